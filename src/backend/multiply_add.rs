//! Pins `llvm.fmuladd` to what the target does at run time.
//!
//! LLVM may round it once or twice, and chooses otherwise for constants than the target does for
//! variables. New loops are unrolled otherwise than the old, so other operands become constants.

use crate::llvm::Opcode::{LLVMFAdd, LLVMFMul};
use crate::llvm::{Block, Builder, Module, Value};

/// Replaces each `llvm.fmuladd` in `blocks` by `llvm.fma`, or by a product and a sum.
pub fn pin(module: &Module, blocks: &[Block]) {
    let is_free = |call: &Value| call.is_intrinsic("llvm.fmuladd");
    for block in blocks {
        for call in block.instructions().into_iter().filter(is_free) {
            let Some(rounding) = block.function().rounding(call.ty()) else { continue };
            let (builder, [a, b, c]) =
                (Builder::before(module, call), [0, 1, 2].map(|at| call.operand(at)));
            let pinned = if rounding.fuses {
                builder.intrinsic("llvm.fma", &[call.ty()], &[a, b, c])
            } else {
                builder.binary(LLVMFAdd, builder.binary(LLVMFMul, a, b).with_flags_of(call), c)
            };
            call.replace_with(pinned.with_flags_of(call));
            call.erase();
        }
    }
}
