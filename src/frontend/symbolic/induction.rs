//! Closed forms of phis: counters, bumped pointers, and their values after a loop.

use std::collections::HashMap;
use std::rc::Rc;

use itertools::Itertools;

use super::{Base, Evaluator, Need, NeedKind, Needs, Sym};
use crate::llvm::{Opcode, Value};
use crate::model::{Aff, Cond, Poly, Premise, one_var};

impl Evaluator<'_> {
    pub(super) fn phi(&mut self, phi: Value) -> Option<Sym> {
        let block = self.inside(phi)?;
        let sym = self.closed_form(phi, block)?;
        // A loop that has been left has no current iteration.
        let mut left = self.cfg.loops.iter().positions(|natural| !natural.blocks.contains(&block));
        let uses = |id| sym.poly.uses(id) || sym.row_offsets().iter().any(|offset| offset.uses(id));
        (!left.any(uses)).then_some(sym)
    }

    fn closed_form(&mut self, phi: Value, block: usize) -> Option<Sym> {
        let incoming =
            phi.incoming().into_iter().map(|(value, from)| Some((value, self.cfg.index(from)?)));
        let incoming: Vec<_> = incoming.collect::<Option<_>>()?;
        if let Some(id) = self.cfg.headed_by(block) {
            let (before, latch) = self.cfg.preheader_and_latch(id)?;
            let from = |wanted| incoming.iter().find(|edge| edge.1 == wanted).map(|edge| edge.0);
            return self.induction(phi, id, from(before)?, from(latch)?);
        }
        match incoming[..] {
            [(value, from)] if self.cfg.loop_of[from] == self.cfg.loop_of[block] => {
                self.read(value)
            }
            [(value, from)] => self.after_loop(phi, self.cfg.loop_of[from]?, from, value),
            [a, b] => self
                .after_guarded_loop(phi, block, a, b)
                .or_else(|| self.after_guarded_loop(phi, block, b, a))
                .or_else(|| self.joined(phi, block))
                .or_else(|| self.only_input(phi)),
            _ => self.joined(phi, block).or_else(|| self.only_input(phi)),
        }
    }

    /// The one value that a phi gets wherever it gets any, as after a loop with several exits.
    fn only_input(&mut self, phi: Value) -> Option<Sym> {
        let mut defined = phi.operands().into_iter().filter(|input| !input.is_undefined());
        // The guard would look at the row wherever it may be used, and not only where it is loaded.
        self.read(defined.all_equal_value().ok()?).filter(|sym| sym.row().is_none())
    }

    /// `start + step * n`. The step is what remains of `next` when the phi stands for itself.
    pub(super) fn induction(
        &mut self,
        phi: Value,
        id: usize,
        start: Value,
        next: Value,
    ) -> Option<Sym> {
        let mut sym = self.read(start)?;
        let itself = self.cfg.loops.len() + self.depth;
        let placeholder = match sym.base {
            Some(_) => Sym { base: Some(Base::new(phi)), ..Sym::default() },
            None => Sym { poly: Aff::var(itself).into(), ..Sym::default() },
        };
        let open = self.known.iter().filter(|(value, _)| self.invariants.is_open(**value));
        let mut scratch: HashMap<_, _> = open.map(|(value, sym)| (*value, sym.clone())).collect();
        scratch.insert(phi, Some(placeholder.clone()));
        let known = std::mem::replace(&mut self.known, scratch);
        let advanced = self.invariants.open(phi).then(|| self.read(next)).flatten();
        self.invariants.close();
        self.known = known;

        let advanced = advanced?;
        // A step that grows, as that of a counter over the rows of a triangle does, sums to a square.
        let step = advanced.poly - placeholder.poly;
        let growth = step.as_affine().map_or(0, |step| step.coefficient(id));
        let step = Some(step - (Aff::var(id) * growth).into()).filter(Poly::is_invariant)?;
        if growth != 0 {
            sym.poly = sym.poly + self.triangle(Aff::var(id))? * growth;
        }
        if let Some(base) = &mut sym.base {
            let moved = advanced.base.filter(|base| base.pointer == phi && base.row.is_none())?;
            base.inbounds &= moved.inbounds;
        }
        sym.poly = sym.poly + self.multiply(step, Aff::var(id).into())?;
        for need in advanced.needs.0 {
            sym.needs.0.push(resolved(need, itself, &sym.poly)?);
        }
        // With `nsw` on `phi + step` no value wraps, by induction; likewise with `nuw`.
        let adds = matches!(next.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMSub))
            && self.is_same(next.operand(0), phi);
        let by = adds.then(|| self.read_step(next.operand(1))).flatten().unwrap_or_default();
        sym.signed &= by.signed && next.no_signed_wrap();
        sym.unsigned &= by.unsigned && next.no_unsigned_wrap();
        Some(sym)
    }

    fn read_step(&mut self, step: Value) -> Option<Sym> {
        self.invariant(step)?;
        self.read(step)
    }

    /// `value` in the iteration in which the loop is left.
    fn after_loop(&mut self, phi: Value, id: usize, exiting: usize, value: Value) -> Option<Sym> {
        let moves = |sym: &Sym| sym.row_offsets().iter().any(|offset| offset.uses(id));
        let mut sym = self.read(value).filter(|sym| !moves(sym))?;
        let (before, latch) = self.cfg.preheader_and_latch(id)?;
        if !sym.poly.uses(id) {
            return Some(sym);
        }
        let stays = self.cfg.successors[exiting][0] != self.cfg.block_of(phi)?;
        let test = self.cfg.blocks[exiting].terminator().branch_condition()?;
        let cond = self
            .condition(test, true, &mut sym.needs)
            .filter(|_| self.cfg.dominates(exiting, latch))?;
        let last = match if stays { cond.negated() } else { cond } {
            Cond::NonNegative(excess) => {
                let slope = excess.slope(id).filter(|&slope| slope > 0)?;
                -(excess - Aff::var(id) * slope).floor_div(slope)
            }
            Cond::Zero(excess) => {
                let slope = excess.slope(id).filter(|&slope| slope != 0)?;
                let distance = (Aff::var(id) * slope - excess) * slope.signum();
                distance.floor_div(slope.abs())
            }
            _ => return None,
        };
        sym.needs.push(phi, before, NeedKind::Holds(Premise::Counted, last.clone().at_least(0)));
        Some(Sym { poly: sym.poly.substitute(&one_var(id, last)), ..sym })
    }

    /// The phi after `if (n > 0) do … while`, on the assumption that the loop ran.
    fn after_guarded_loop(
        &mut self,
        phi: Value,
        block: usize,
        skip: (Value, usize),
        ran: (Value, usize),
    ) -> Option<Sym> {
        let guard = Some(skip.1).filter(|&guard| guard == self.cfg.dominator[block])?;
        let (side, &entered) =
            self.cfg.successors[guard].iter().find_position(|&&to| to != block)?;
        self.cfg.headed_by(*self.cfg.successors[entered].first()?)?;
        let mut sym = self.read(ran.0)?;
        let test = self.cfg.blocks[guard].terminator().branch_condition()?;
        let mut needs = Needs::default();
        let cond = self.condition(test, false, &mut needs)?;
        needs.push(
            phi,
            guard,
            NeedKind::Holds(Premise::Counted, if side == 0 { cond } else { cond.negated() }),
        );
        sym.needs.extend(&needs);
        Some(sym)
    }
}

/// `need`, with a phi's closed form in place of the variable that stood for it.
fn resolved(need: Rc<Need>, var: usize, closed: &Poly) -> Option<Rc<Need>> {
    let kind = match &need.kind {
        NeedKind::Within(premise, poly, low, high) if poly.uses(var) => {
            NeedKind::Within(premise.clone(), poly.compose(var, closed)?, *low, *high)
        }
        NeedKind::Holds(premise, cond) if cond.uses(var) => {
            NeedKind::Holds(premise.clone(), cond.substitute(&one_var(var, closed.as_affine()?)))
        }
        NeedKind::Proved(cond) if cond.uses(var) => return None,
        _ => return Some(need),
    };
    Some(Rc::new(Need { kind, ..*need }))
}
