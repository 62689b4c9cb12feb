//! Counts the iterations of a loop from a row's `begin()` to its `end()`.
//!
//! The two are separate loads from a table, and only their difference can be shown to be the same
//! for all rows. `p != end` therefore becomes `n != end - begin`, which is what `size()` gives too.

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::object;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntNE};
use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Function, GepIndex, Module, Value};

/// The most operations between a row's address and the counter that chooses it.
const DEEPEST: usize = 6;

/// The loops must be in canonical form.
pub fn count(module: &Module, function: Function) {
    let Ok(cfg) = Cfg::new(function) else { return };
    for (id, inner) in cfg.loops.iter().enumerate().filter(|(_, inner)| inner.parent.is_some()) {
        for test in cfg.blocks[inner.blocks.start].instructions() {
            count_one(module, &cfg, id, test);
        }
    }
}

fn count_one(module: &Module, cfg: &Cfg, id: usize, test: Value) -> Option<()> {
    // `p < end` is left alone: for a sentinel, the difference may have the wrong sign.
    let predicate = test.int_predicate().filter(|kind| matches!(kind, LLVMIntEQ | LLVMIntNE))?;
    let (blocks, (before, latch)) = (&cfg.loops[id].blocks, cfg.preheader_and_latch(id)?);
    let [before, header, latch] = [before, blocks.start, latch].map(|block| cfg.blocks[block]);
    let [pointer, end] = test.operands()[..] else { return None };
    (pointer.ty() == module.pointer() && header.phis().contains(&pointer)).then_some(())?;
    let (begin, next) = (pointer.incoming_from(before)?, pointer.incoming_from(latch)?);
    let [GepIndex::Scaled(steps, bytes)] = next.gep_indices(module)?[..] else { return None };
    let step = i128::from(steps.as_int()?) * i128::from(bytes);
    let is_row = begin.is_a(LLVMLoad)
        && end.is_a(LLVMLoad)
        && object(begin.operand(0)) == object(end.operand(0))
        && moves(cfg, begin.operand(0), DEEPEST);
    (is_row && step > 0 && next.operand(0) == pointer).then_some(())?;

    let word = module.int(8 * module.pointer_bytes());
    let passed = Builder::at_start(module, header).phi(word, &[(word.zero(), before)]);
    let more =
        Builder::before(module, latch.terminator()).binary(LLVMAdd, passed, word.constant(step));
    passed.add_incoming(more, latch);
    let builder = Builder::before(module, test);
    let [end, begin] = [end, begin].map(|address| builder.cast(LLVMPtrToInt, address, word));
    let counted = builder.compare(predicate, passed, builder.binary(LLVMSub, end, begin));
    test.replace_with(counted);
    Some(())
}

/// Whether an address follows the counter of some loop.
fn moves(cfg: &Cfg, value: Value, room: usize) -> bool {
    let Some(block) = cfg.block_of(value).filter(|_| room > 0) else { return false };
    (value.is_a(LLVMPHI) && cfg.headed_by(block).is_some())
        || value.operands().into_iter().any(|operand| moves(cfg, operand, room - 1))
}
