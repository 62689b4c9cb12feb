//! flang's nests over the elements of an array expression.

use std::ops::Range;

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::span::{Role, role};
use crate::llvm::IntPredicate::LLVMIntSGT;
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Module, Value};

/// The most operations between an element and what it is computed from.
pub const DEEPEST: usize = 24;

/// One of flang's nests over elements. Each loop counts up from 1, and another counter down to 0.
#[derive(Clone)]
pub struct Sweep {
    pub blocks: Range<usize>,
    /// Outermost first.
    pub counters: Vec<Value>,
    /// Of the outermost loop.
    pub length: Value,
}

fn adds_one(next: Value, to: Value) -> bool {
    next.is_a(LLVMAdd) && next.operands() == [to, to.ty().constant(1)]
}

impl Sweep {
    pub fn of(cfg: &Cfg, id: usize) -> Option<Self> {
        let (blocks, (before, latch)) =
            (cfg.loops[id].blocks.clone(), cfg.preheader_and_latch(id)?);
        let [before, header, latch] = [before, blocks.start, latch].map(|block| cfg.blocks[block]);
        let ends = |phi: Value| {
            let phi = Some(phi).filter(|phi| phi.block() == Some(header) && phi.is_a(LLVMPHI))?;
            phi.incoming_from(before).zip(phi.incoming_from(latch))
        };
        let test = header.terminator().branch_condition()?;
        let left = (test.int_predicate() == Some(LLVMIntSGT)).then(|| test.operand(0))?;
        let (length, fewer) = ends(left)?;
        let counts_up = |&phi: &Value| {
            ends(phi).is_some_and(|(first, next)| first.as_int() == Some(1) && adds_one(next, phi))
        };
        let is_plain = test.operand(1).as_int() == Some(0)
            && fewer.is_a(LLVMSub)
            && fewer.operands() == [left, left.ty().constant(1)]
            && blocks.contains(&cfg.successors[blocks.start][0])
            && cfg.exits(id).count() == 1;
        let counter = header.phis().into_iter().find(counts_up).filter(|_| is_plain)?;
        Some(Self { blocks, counters: vec![counter], length })
    }

    pub fn holds(&self, cfg: &Cfg, value: Value) -> bool {
        cfg.block_of(value).is_some_and(|block| self.blocks.contains(&block))
    }

    /// Whether an address is that of the current element in an array of this nest's own shape: each
    /// counter less 1, times some extents.
    pub fn is_dense(&self, cfg: &Cfg, address: Value) -> bool {
        let (&[_, index], true) = (&address.operands()[..], address.is_a(LLVMGetElementPtr)) else {
            return false;
        };
        let (mut terms, mut counters) = (vec![index], Vec::new());
        while let Some(term) = terms.pop().filter(|_| counters.len() < DEEPEST) {
            match (term.opcode(), &term.operands()[..]) {
                (Some(LLVMAdd), both) => terms.extend(both),
                (Some(LLVMMul), &[steps, extent]) if self.is_fixed(cfg, extent, DEEPEST) => {
                    terms.push(steps)
                }
                (Some(LLVMSub), &[counter, one]) if one.as_int() == Some(1) => {
                    counters.push(counter)
                }
                _ => return false,
            }
        }
        counters.len() == self.counters.len()
            && self.counters.iter().all(|own| counters.contains(own))
    }

    /// Adds the instructions that compute `value` from the counter, operands first.
    pub fn collect(
        &self,
        module: &Module,
        cfg: &Cfg,
        value: Value,
        steps: &mut Vec<Value>,
        room: usize,
    ) -> Option<()> {
        if !self.counters.contains(&value) && self.holds(cfg, value) && !steps.contains(&value) {
            matches!(role(value, module), Ok(Role::Pure | Role::Load)).then_some(())?;
            for operand in value.operands() {
                self.collect(module, cfg, operand, steps, room.checked_sub(1)?)?;
            }
            steps.push(value);
        }
        Some(())
    }

    /// The tests and their outcomes under which `access` runs, if `number` counts how often it has.
    pub fn mask(&self, cfg: &Cfg, access: Value, number: Value) -> Option<Vec<(Value, bool)>> {
        let (header, own) = (self.blocks.start, cfg.block_of(access)?);
        let (before, latch) = cfg.preheader_and_latch(cfg.loop_of[own]?)?;
        let [first, next] = [before, latch].map(|from| number.incoming_from(cfg.blocks[from]));
        let counts = |&(value, from): &(Value, Block)| match cfg.index(from) {
            Some(from) if cfg.dominates(own, from) => adds_one(value, number),
            _ => value == number,
        };
        let is_tree = (header + 1..latch).all(|block| cfg.predecessors[block].len() == 1);
        let is_count = cfg.block_of(number) == Some(header)
            && first?.as_int() == Some(1)
            && next?.is_a(LLVMPHI)
            && cfg.block_of(next?) == Some(latch)
            && next?.incoming().iter().all(counts);
        (self.counters.len() == 1 && is_tree && is_count).then_some(())?;
        let above = |&block: &usize| Some(cfg.dominator[block]).filter(|&above| above > header);
        let outcome = |(block, tested): (usize, usize)| {
            let test = cfg.blocks[tested].terminator().branch_condition()?;
            Some((test, cfg.successors[tested][0] == block))
        };
        Some(std::iter::successors(Some(own), above).tuple_windows().filter_map(outcome).collect())
    }

    /// Whether a value of this loop and one of `other` are computed alike from their counters.
    pub fn matches(
        &self,
        cfg: &Cfg,
        other: &Sweep,
        [ours, theirs]: [Value; 2],
        room: usize,
    ) -> bool {
        let is_read = ours.is_a(LLVMLoad) && self.holds(cfg, ours) && other.holds(cfg, theirs);
        let is_arithmetic =
            || ours.is_speculatable() && !ours.is_a(LLVMLoad) && !ours.is_a(LLVMFreeze);
        (ours == theirs && !self.holds(cfg, ours))
            || self.counters.iter().zip(&other.counters).contains(&(&ours, &theirs))
            || room > 0
                && ours.is_same_operation(theirs)
                && (is_read || is_arithmetic())
                && (ours.operands().into_iter().zip(theirs.operands()))
                    .all(|pair| self.matches(cfg, other, pair.into(), room - 1))
    }

    /// Whether `value` differs in each iteration. A factor is the stride of a section, and so not 0.
    pub fn steps_through(&self, cfg: &Cfg, value: Value, room: usize) -> bool {
        let is_linear = [LLVMAdd, LLVMSub, LLVMMul, LLVMGetElementPtr].map(|kind| value.is_a(kind));
        let mut moving = value.operands();
        moving.retain(|&operand| !self.is_fixed(cfg, operand, room));
        self.counters == [value]
            || room > 0
                && is_linear.contains(&true)
                && matches!(moving[..], [only] if self.steps_through(cfg, only, room - 1))
    }

    fn is_fixed(&self, cfg: &Cfg, value: Value, room: usize) -> bool {
        let is_fixed = |operand| self.is_fixed(cfg, operand, room - 1);
        !self.holds(cfg, value)
            || room > 0
                && value.is_speculatable()
                && !value.is_a(LLVMLoad)
                && value.operands().into_iter().all(is_fixed)
    }
}
