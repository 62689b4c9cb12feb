//! Indices that counters choose, as at the borders of an array.

use super::{Evaluator, NeedKind, Sym};
use crate::llvm::{Opcode, Value};
use crate::model::{Aff, Atom, Cond, Int, Poly, Premise};

/// The most blocks on a way from a test to the phi that it chooses for.
const LONGEST_WAY: usize = 5;

impl Evaluator<'_> {
    /// `(i + 1) % n` or `(i - r + n) % n`: an index that goes at most once round a period.
    pub(super) fn wrapped(&mut self, value: Value) -> Option<Sym> {
        let signed = value.is_a(Opcode::LLVMSRem);
        let mut sym = self.read_exact(value.operand(0), value, signed)?;
        let divisor = self.read_exact(value.operand(1), value, signed)?;
        sym.needs.extend(&divisor.needs);
        let index = sym.poly.as_affine().filter(Aff::has_vars)?;
        let period = divisor.poly.as_affine().filter(|aff| !aff.has_vars())?;
        let (size, 1) = period.terms().next()? else { return None };
        let turns = index.terms().find(|term| term.0 == size).map_or(0, |term| term.1);
        let offset = index.clone() - period.clone() * turns;
        let near = Cond::all([
            index.at_least(0),
            offset.clone().at_least(-period.clone()),
            offset.clone().at_most(period.clone() * 2 - 1),
        ]);
        // Adding the period shows that the index is meant to be near. `i % n` alone may go far.
        let need = if turns > 0 {
            NeedKind::Holds(Premise::NearPeriod, near)
        } else {
            NeedKind::Proved(near)
        };
        sym.needs.push(value, self.site(value), need);
        Some(Sym { poly: offset.wrapped_once(period).into(), ..sym })
    }

    /// `i == 0 ? n - 1 : i - 1`.
    pub(super) fn selected(&mut self, value: Value) -> Option<Sym> {
        let (yes, no) = (self.read(value.operand(1))?, self.read(value.operand(2))?);
        self.choice(value.operand(0), yes, no)
    }

    /// A test as a number, as in `at - (i > 0)`.
    pub(super) fn truth(&mut self, test: Value, if_true: Int) -> Option<Sym> {
        self.choice(test, Sym::constant(if_true), Sym::constant(0))
    }

    /// What LLVM makes of `i < 0 ? -i : i`, and of `i < 2 ? 0 : i - 2`.
    pub(super) fn folded(&mut self, call: Value) -> Option<Sym> {
        let name = call.intrinsic().filter(|name| name == "llvm.abs" || name == "llvm.usub.sat")?;
        let is_abs = name == "llvm.abs";
        let mut sym = self.read_exact(call.operand(0), call, is_abs)?;
        let index = sym.poly.as_affine()?;
        let value = if is_abs {
            index.clone().maximum(-index)
        } else {
            let less = self.read_exact(call.operand(1), call, false)?;
            sym.needs.extend(&less.needs);
            (index - less.poly.as_affine()?).maximum(0.into())
        };
        value.has_vars().then(|| Sym { poly: value.into(), signed: false, unsigned: true, ..sym })
    }

    /// A choice by branches, which end at `block`.
    pub(super) fn joined(&mut self, phi: Value, block: usize) -> Option<Sym> {
        self.way(phi, self.cfg.dominator[block], block, LONGEST_WAY)
    }

    /// What the phi gets, if control goes on from `from` to its block.
    fn way(&mut self, phi: Value, from: usize, end: usize, room: usize) -> Option<Sym> {
        let cfg = self.cfg;
        if cfg.loop_of[from] != cfg.loop_of[end] || !self.span.contains(from) {
            return None;
        }
        let mut side = |to: usize| match to {
            _ if to == end => self.read(phi.incoming_from(cfg.blocks[from])?),
            _ if from < to && to < end => self.way(phi, to, end, room.checked_sub(1)?),
            _ => None,
        };
        match cfg.successors[from][..] {
            [only] => side(only),
            [only, past] | [past, only] if past > end => side(only),
            [yes, no] => {
                let (yes, no) = (side(yes)?, side(no)?);
                self.choice(cfg.blocks[from].terminator().branch_condition()?, yes, no)
            }
            _ => None,
        }
    }

    fn choice(&mut self, test: Value, mut yes: Sym, no: Sym) -> Option<Sym> {
        match (&mut yes.base, &no.base) {
            (None, None) => {}
            (Some(ours), Some(theirs)) if ours.is_same(theirs) => ours.inbounds &= theirs.inbounds,
            _ => return None,
        }
        let cond = self.condition(test, false, &mut yes.needs)?;
        yes.needs.extend(&no.needs);
        let (signed, unsigned) = (yes.signed && no.signed, yes.unsigned && no.unsigned);
        if let Some(poly) = general_case(&cond, &yes.poly, &no.poly) {
            return Some(Sym { poly: poly.clone(), signed, unsigned, ..yes });
        }
        // A test of a remainder, as before an unrolled loop, is no border, and can keep isl for minutes.
        let divides = |aff: &&Aff| aff.count(|atom| matches!(atom, Atom::Floor(..))) > 0;
        let tested = cond.expressions();
        let moves = tested.iter().any(|aff| aff.has_vars()) && !tested.iter().any(divides);
        (moves && yes.base.is_none()).then(|| Sym {
            poly: Poly::choose(&cond, &yes.poly, &no.poly),
            signed,
            unsigned,
            ..yes
        })
    }
}

/// In `n == 0 ? p : p + n` the choice makes no difference.
fn general_case<'a>(cond: &Cond, yes: &'a Poly, no: &'a Poly) -> Option<&'a Poly> {
    let gap = yes.clone() - no.clone();
    let gap = gap.divided(gap.content().max(1)).as_affine()?;
    [gap.clone(), -gap].into_iter().find_map(|gap| match gap.equals(0) {
        agree if *cond == agree => Some(no),
        agree if *cond == agree.negated() => Some(yes),
        _ => None,
    })
}
