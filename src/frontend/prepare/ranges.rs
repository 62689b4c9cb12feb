//! Measures an iterator over a row from the row's `begin()`.
//!
//! `begin()` and `end()` are separate loads from a table, and only their difference can be shown to be
//! the same for all rows. `p != end` therefore becomes `p - begin != end - begin`, whose right side
//! is what `size()` gives too.

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::object;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntNE, LLVMIntULT};
use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Function, GepIndex, Module, Value};

/// The most operations between a row's address and the counter that chooses it.
const DEEPEST: usize = 6;

/// The loops must be in canonical form.
pub fn count(module: &Module, function: Function) {
    let Ok(cfg) = Cfg::new(function) else { return };
    for inner in cfg.loops.iter().filter(|inner| inner.parent.is_some()) {
        for test in cfg.blocks[inner.blocks.start].instructions() {
            measure(module, &cfg, test);
        }
    }
}

/// Rewrites a comparison of an iterator with the end of its row, or their difference.
fn measure(module: &Module, cfg: &Cfg, test: Value) -> Option<()> {
    let word = module.int(8 * module.pointer_bytes());
    let address =
        |bits: Value| (bits.is_a(LLVMPtrToInt) && bits.ty() == word).then(|| bits.operand(0));
    let (pointer, end) = match (test.int_predicate(), &test.operands()[..]) {
        (Some(LLVMIntEQ | LLVMIntNE | LLVMIntULT), &[pointer, end]) => (pointer, end),
        (_, &[end, pointer]) if test.is_a(LLVMSub) => (address(pointer)?, address(end)?),
        _ => return None,
    };
    (pointer.ty() == module.pointer() && pointer.is_a(LLVMPHI) && end.is_a(LLVMLoad))
        .then_some(())?;
    let (begin, ascends) = start(module, cfg, pointer, DEEPEST)?;
    let tables = [begin, end].map(|field| object(field.operand(0)));
    (are_alike(tables, DEEPEST) && moves(cfg, begin.operand(0), DEEPEST)).then_some(())?;
    (ascends || test.int_predicate() != Some(LLVMIntULT)).then_some(())?;

    let builder = Builder::before(module, test);
    let [pointer, begin, end] =
        [pointer, begin, end].map(|at| builder.cast(LLVMPtrToInt, at, word));
    let passed = builder.binary(LLVMSub, pointer, begin);
    // Where the end lies before the beginning, `<` sees an empty row.
    let length = match test.int_predicate() {
        Some(LLVMIntULT) => builder.intrinsic("llvm.usub.sat", &[word], &[end, begin]),
        _ => builder.binary(LLVMSub, end, begin),
    };
    test.replace_with(match test.int_predicate() {
        Some(predicate) => builder.compare(predicate, passed, length),
        None => builder.binary(LLVMSub, length, passed),
    });
    Some(())
}

/// The load that an iterator starts from, and whether it is sure never to be below that address.
fn start(module: &Module, cfg: &Cfg, pointer: Value, room: usize) -> Option<(Value, bool)> {
    let is_forward = |step: Value| {
        let is_positive = |by: &GepIndex| match by {
            GepIndex::Bytes(_) => true,
            GepIndex::Scaled(count, _) => count.as_int().is_some_and(|count| count >= 0),
        };
        step.is_inbounds()
            && step.gep_indices(module).is_some_and(|all| all.iter().all(is_positive))
    };
    let (earlier, ascends) = match (pointer.opcode()?, &pointer.operands()[..]) {
        (LLVMLoad, _) => return Some((pointer, true)),
        (LLVMGetElementPtr, &[from, ..]) => (from, is_forward(pointer)),
        (LLVMPHI, &[only]) => (only, true),
        (LLVMPHI, _) => {
            let (before, latch) =
                cfg.preheader_and_latch(cfg.headed_by(cfg.block_of(pointer)?)?)?;
            let [first, next] = [before, latch].map(|from| pointer.incoming_from(cfg.blocks[from]));
            let next =
                next.filter(|next| next.is_a(LLVMGetElementPtr) && next.operand(0) == pointer)?;
            (first?, is_forward(next))
        }
        _ => return None,
    };
    let (begin, so_far) = start(module, cfg, earlier, room.checked_sub(1)?)?;
    Some((begin, so_far && ascends))
}

/// Whether two values are one, unless memory has changed between their loads.
fn are_alike([a, b]: [Value; 2], room: usize) -> bool {
    let operands = || a.operands().into_iter().zip(b.operands());
    a == b
        || room > 0
            && (a.is_a(LLVMLoad) || a.is_a(LLVMGetElementPtr))
            && a.is_same_operation(b)
            && operands().all(|pair| are_alike(pair.into(), room - 1))
}

/// Whether an address follows the counter of some loop.
fn moves(cfg: &Cfg, value: Value, room: usize) -> bool {
    let Some(block) = cfg.block_of(value).filter(|_| room > 0) else { return false };
    (value.is_a(LLVMPHI) && cfg.headed_by(block).is_some())
        || value.operands().into_iter().any(|operand| moves(cfg, operand, room - 1))
}
