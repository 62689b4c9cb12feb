//! Tells a nest that LLVM's passes made unreadable from one that was written so.

use super::Obstacle;
use super::Refusal;
use super::ir::cfg::Cfg;
use crate::llvm::{Opcode, Value};

/// Replaces a refusal of the nest `id` by its cause, if that is unrolling or vectorising.
pub fn earlier_passes(cfg: &Cfg, id: usize, refusal: Refusal) -> Refusal {
    use Obstacle::*;
    if !matches!(refusal.obstacle, Bound | Exits | Shape(_) | TooLarge(..) | Budget(_) | Swap) {
        return refusal;
    }
    let blocks = cfg.loops[id].blocks.clone();
    let mut latches = blocks.filter_map(|it| cfg.headed_by(it)).map(|it| cfg.latch_branch(it));
    let cause = latches.find_map(|latch| {
        is_vectorised(latch)
            .then_some(Vectorised)
            .or_else(|| is_unrolled(latch).then_some(Unrolled))
    });
    Refusal { obstacle: cause.unwrap_or(refusal.obstacle), ..refusal }
}

fn is_vectorised(latch: Value) -> bool {
    let hints = latch.metadata("llvm.loop").into_iter().flat_map(|it| it.operands());
    let mut names = hints.filter_map(|hint| hint.operands().first()?.as_text());
    names.any(|name| name == "llvm.loop.isvectorized")
}

/// LLVM leaves no mark on the unrolled loop, but its exit shows: `count + 4 == n & -4`, or a
/// counter that takes several steps at once after a remainder of `n & 3` iterations.
fn is_unrolled(latch: Value) -> bool {
    let constant = |it: Value, opcode| it.is_a(opcode).then(|| it.operand(1).as_int()).flatten();
    let Some(test) = latch.branch_condition().filter(|it| it.is_a(Opcode::LLVMICmp)) else {
        return false;
    };
    let narrowed = |it: Value| if it.is_a(Opcode::LLVMTrunc) { it.operand(0) } else { it };
    let advances = test.operands().into_iter().map(narrowed).chain(counters(latch));
    let mut steps = advances.filter_map(|it| constant(it, Opcode::LLVMAdd)).map(i64::unsigned_abs);
    let Some(factor) = steps.find(|&it| it > 1 && it.is_power_of_two()) else { return false };
    let Some(block) = latch.block() else { return false };
    let masks = block.function().instructions().into_iter();
    masks.filter_map(|it| constant(it, Opcode::LLVMAnd)).any(|mask| mask as u64 == factor - 1)
}

/// What the phis of a loop receive from its latch.
fn counters(latch: Value) -> impl Iterator<Item = Value> {
    let phis = latch.block().into_iter().flat_map(|it| it.successors()).flat_map(|it| it.phis());
    let incoming = phis.flat_map(Value::incoming);
    incoming.filter(move |it| Some(it.1) == latch.block()).map(|it| it.0)
}
