//! Counts a small window that wraps round from its centre: `for (i = y - 1; i <= y + 1; i++)` becomes
//! `for (d = -1; d <= 1; d++) i = y + d`.
//!
//! The borders of `(i + n) % n` are then those of the loop over `y`, which can be split there.

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::IntPredicate::{LLVMIntSLE, LLVMIntSLT};
use crate::llvm::Opcode::{LLVMAdd, LLVMSRem, LLVMSub, LLVMURem};
use crate::llvm::{Builder, Function, Module, Value};

/// The farthest that a window reaches from its centre.
const RADIUS: i64 = 4;

/// Says whether there was such a loop.
pub fn centre(module: &Module, function: Function) -> bool {
    let has_remainder = function.instructions().into_iter().any(is_remainder);
    let Some(Ok(cfg)) = has_remainder.then(|| Cfg::new(function)) else { return false };
    (0..cfg.loops.len()).filter_map(|id| centre_one(module, &cfg, id)).count() > 0
}

fn is_remainder(value: Value) -> bool {
    value.is_a(LLVMSRem) || value.is_a(LLVMURem)
}

/// A value as another plus a small constant, where that cannot wrap.
fn offset(value: Value) -> Option<(Value, i64)> {
    let sign = [(LLVMAdd, 1), (LLVMSub, -1)].into_iter().find(|&(opcode, _)| value.is_a(opcode))?.1;
    let by = value.operand(1).as_int().filter(|by| (-RADIUS..=RADIUS).contains(by))?;
    value.no_signed_wrap().then(|| (value.operand(0), sign * by))
}

fn centre_one(module: &Module, cfg: &Cfg, id: usize) -> Option<()> {
    let (blocks, (before, latch)) = (&cfg.loops[id].blocks, cfg.preheader_and_latch(id)?);
    let [before, header, latch] = [before, blocks.start, latch].map(|block| cfg.blocks[block]);
    let test = header.terminator().branch_condition()?;
    let predicate = test.int_predicate().filter(|&own| own == LLVMIntSLE || own == LLVMIntSLT)?;
    let counter = Some(test.operand(0)).filter(|counter| header.phis().contains(counter))?;
    let (centre, first) = offset(counter.incoming_from(before)?)?;
    let (_, end) = offset(test.operand(1)).filter(|&(own, _)| own == centre)?;
    let mut all = cfg.blocks[blocks.clone()].iter().flat_map(|block| block.instructions());
    let is_window = first < 0
        && cfg.loops[id].parent.is_some()
        && counter.incoming().len() == 2
        && blocks.contains(&cfg.successors[blocks.start][0])
        && !blocks.contains(&cfg.successors[blocks.start][1])
        && offset(counter.incoming_from(latch)?) == Some((counter, 1))
        && counter.ty().int_bits() >= Some(8)
        && all.any(is_remainder);
    is_window.then_some(())?;

    let (ty, phis) = (counter.ty(), header.phis().len());
    let top = Builder::before(module, header.instructions()[phis]);
    let distance =
        Builder::at_start(module, header).phi(ty, &[(ty.constant(first.into()), before)]);
    let next = Builder::before(module, latch.terminator()).add_nsw(distance, ty.constant(1));
    distance.add_incoming(next, latch);
    test.replace_with(top.compare(predicate, distance, ty.constant(end.into())));
    counter.replace_with(top.add_nsw(centre, distance));
    Some(())
}
