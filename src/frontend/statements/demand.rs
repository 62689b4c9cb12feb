//! Finds the values that stores and later code really need, apart from control and addresses.

use std::collections::{HashMap, HashSet};

use crate::frontend::control::domains::Domains;
use crate::frontend::ir::span::{Role, role};
use crate::frontend::memory::arrays::Uses;
use crate::frontend::refusal::Attempt;
use crate::frontend::refusal::Obstacle;
use crate::frontend::symbolic::{Evaluator, Sym};
use crate::llvm::{Opcode, Value};

/// An instruction that is needed.
pub struct Needed {
    pub block: usize,
    pub role: Role,
    /// The operands that are data: not affine addresses, and not the callee.
    pub inputs: Vec<Value>,
    /// Whether it depends only on counters and outside values, and so can be repeated anywhere.
    pub free: bool,
}

#[derive(Default)]
pub struct Demand {
    /// The span's instructions in order, then the phis of its exit.
    pub order: Vec<Value>,
    pub position: HashMap<Value, usize>,
    pub needed: HashMap<Value, Needed>,
    /// The needed phis and loads that have a closed form.
    pub counters: HashMap<Value, Sym>,
    /// The values that guards test.
    pub tests: HashSet<Value>,
    pub live_out: Vec<Value>,
}

impl Demand {
    pub fn new(evaluator: &mut Evaluator, domains: &mut Domains) -> Attempt<(Demand, Uses)> {
        let (cfg, span, module) = (evaluator.cfg, evaluator.span, evaluator.module);
        let mut this = Demand::default();
        let exit_phis = cfg.blocks[span.exit].phis();
        this.order = span
            .instructions(cfg)
            .map(|located| located.1)
            .chain(exit_phis.iter().copied())
            .collect();
        this.position = this.order.iter().copied().zip(0..).collect();
        for &value in &this.order {
            if exit_phis.contains(&value) || is_used_later(evaluator, value)? {
                this.live_out.push(value);
            }
        }

        let has_effect = |value: &Value| {
            matches!(role(*value, module), Ok(Role::Store | Role::Fill | Role::Copy | Role::Errno))
        };
        let mut work: Vec<_> =
            this.order.iter().copied().filter(has_effect).chain(this.live_out.clone()).collect();
        let mut uses = Uses::default();
        while let Some(value) = work.pop() {
            if this.needed.contains_key(&value) || !this.position.contains_key(&value) {
                continue;
            }
            let (block, role) = (cfg.block_of(value).ok_or(Obstacle::Exits)?, role(value, module)?);
            if role == Role::Errno
                && !this.live_out.contains(&value)
                && evaluator.call_once(value, &mut domains.needs)
            {
                continue;
            }
            let is_flag = domains.open.values().any(|open| open.flag == value);
            let counter = match role {
                Role::Phi if cfg.headed_by(block).is_some() && !is_flag => evaluator.read(value),
                Role::Load => evaluator.counter_in_memory(value),
                _ => None,
            };
            let counter = counter.filter(|sym| sym.row().is_none());
            let mut inputs = match counter {
                Some(_) => Vec::new(),
                None => uses.add(evaluator, domains, value, block)?,
            };
            let operands = value.operands();
            inputs.extend(match role {
                _ if counter.is_some() => &[],
                Role::Load | Role::Ignored => &[],
                Role::Store => &operands[..1],
                Role::Fill => &operands[1..3],
                Role::Copy => &operands[2..3],
                _ if value.is_a(Opcode::LLVMCall) => &operands[..operands.len() - 1],
                _ => &operands[..],
            });
            // A loop's flag is also assigned on the way out.
            let exit = cfg.headed_by(block).filter(|_| is_flag).and_then(|id| cfg.exit(id));
            let assigns = |to| role == Role::Phi && (to == block || Some(to) == exit);
            let edges = domains.edges.iter().filter(|((_, to), _)| assigns(*to));
            let reaches = domains.blocks.get(&block).into_iter().chain(edges.map(|edge| edge.1));
            for &test in reaches.flat_map(|reach| reach.guard.tests()) {
                this.tests.insert(test);
                work.push(test);
            }
            work.extend(&inputs);
            this.needed.insert(value, Needed { block, role, inputs, free: counter.is_some() });
            if let Some(sym) = counter {
                domains.needs.extend(&sym.needs);
                this.counters.insert(value, sym);
            }
        }
        this.mark_free();
        let uses = uses.finish(|value| this.position[&value])?;
        Ok((this, uses))
    }

    fn mark_free(&mut self) {
        for value in &self.order {
            let Some(needed) = self.needed.get(value) else { continue };
            let is_cheap = !value.is_a(Opcode::LLVMCall)
                || value.ty().int_bits().is_some() && value.intrinsic().is_some();
            if needed.role == Role::Pure
                && is_cheap
                && needed.inputs.iter().all(|&input| self.is_free(input))
            {
                self.needed.entry(*value).and_modify(|needed| needed.free = true);
            }
        }
    }

    /// Whether a value can be had anywhere without reading memory or a scalar.
    pub fn is_free(&self, value: Value) -> bool {
        self.needed.get(&value).is_none_or(|needed| needed.free)
    }

    /// The needed instructions, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Value, &Needed)> {
        self.order.iter().filter_map(|value| Some((*value, self.needed.get(value)?)))
    }
}

/// Whether a value of the span is used after it, other than by the exit's phis.
fn is_used_later(evaluator: &Evaluator, value: Value) -> Attempt<bool> {
    let (cfg, span) = (evaluator.cfg, evaluator.span);
    let blocks = value.users().into_iter().flat_map(|user| match user.incoming()[..] {
        [] => vec![user.block()],
        ref incoming => {
            incoming.iter().filter(|edge| edge.0 == value).map(|edge| Some(edge.1)).collect()
        }
    });
    let outside =
        blocks.filter_map(|block| cfg.index(block?)).filter(|&block| !span.contains(block));
    let (later, mut failing): (Vec<_>, Vec<_>) =
        outside.partition(|&block| cfg.dominates(span.exit, block));
    // Where a failed check and later code share a path, the old and new values would have to merge.
    let mut seen = HashSet::new();
    while let Some(block) = failing.pop() {
        if block == span.exit {
            return Err(Obstacle::Exits.at(value));
        } else if !span.contains(block) && seen.insert(block) {
            failing.extend(&cfg.predecessors[block]);
        }
    }
    Ok(!later.is_empty())
}
