//! Tells a nest that LLVM's passes made unreadable from one that was written so.

use crate::frontend::Obstacle;
use crate::frontend::Refusal;
use crate::frontend::ir::cfg::Cfg;
use crate::llvm::{Opcode, Value};

/// Replaces a refusal of the nest `id` by its cause, if that is unrolling or vectorising.
pub fn earlier_passes(cfg: &Cfg, id: usize, refusal: Refusal) -> Refusal {
    use Obstacle::*;
    if !matches!(refusal.obstacle, Bound | Exits | Shape(_) | TooLarge(..) | Analysis(_) | Swap) {
        return refusal;
    }
    let blocks = cfg.loops[id].blocks.clone();
    let mut latches =
        blocks.filter_map(|block| cfg.headed_by(block)).map(|id| cfg.latch_branch(id));
    let cause = latches.find_map(|latch| {
        is_vectorised(latch)
            .then_some(Vectorised)
            .or_else(|| is_unrolled(latch).then_some(Unrolled))
    });
    Refusal { obstacle: cause.unwrap_or(refusal.obstacle), ..refusal }
}

fn is_vectorised(latch: Value) -> bool {
    let hints = latch.metadata("llvm.loop").into_iter().flat_map(|node| node.operands());
    let mut names = hints.filter_map(|hint| hint.operands().first()?.as_text());
    names.any(|name| name == "llvm.loop.isvectorized")
}

/// LLVM leaves no mark on the unrolled loop, but its exit shows: `count + 4 == n & -4`, or a
/// counter that takes several steps at once after a remainder of `n & 3` iterations.
fn is_unrolled(latch: Value) -> bool {
    let constant = |instruction: Value, opcode| {
        instruction.is_a(opcode).then(|| instruction.operand(1).as_int()).flatten()
    };
    let Some(test) = latch.branch_condition().filter(|test| test.is_a(Opcode::LLVMICmp)) else {
        return false;
    };
    let narrowed =
        |value: Value| if value.is_a(Opcode::LLVMTrunc) { value.operand(0) } else { value };
    let advances = test.operands().into_iter().map(narrowed).chain(counters(latch));
    let mut steps =
        advances.filter_map(|advance| constant(advance, Opcode::LLVMAdd)).map(i64::unsigned_abs);
    let Some(factor) = steps.find(|&step| step > 1 && step.is_power_of_two()) else { return false };
    let Some(block) = latch.block() else { return false };
    let masks = block.function().instructions().into_iter();
    masks.filter_map(|mask| constant(mask, Opcode::LLVMAnd)).any(|mask| mask as u64 == factor - 1)
}

/// What the phis of a loop receive from its latch.
fn counters(latch: Value) -> impl Iterator<Item = Value> {
    let phis = latch
        .block()
        .into_iter()
        .flat_map(|block| block.successors())
        .flat_map(|successor| successor.phis());
    let incoming = phis.flat_map(Value::incoming);
    incoming.filter(move |edge| Some(edge.1) == latch.block()).map(|edge| edge.0)
}
