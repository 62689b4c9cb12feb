//! Takes away the freedoms by which two right versions of a loop could differ.

use crate::llvm::{Block, Builder, Function, Module, Opcode, Value};

/// Makes each operation in `blocks` give one result, whatever LLVM does to the loops around it.
pub fn impose(module: &Module, function: Function, blocks: &[Block]) {
    function.take_attributes(function, |name| {
        !(name.ends_with("-fp-math") && name != "denormal-fp-math")
    });
    // A variable that is not yet set may be anything, and something else at each use.
    function.blocks().into_iter().flat_map(Block::phis).for_each(define_operands);
    for instruction in blocks.iter().flat_map(|block| block.instructions()) {
        define_operands(instruction);
        // A code generator that is told to contract does so even without flags.
        if instruction.take_fast_math_flags() && instruction.is_a(Opcode::LLVMFMul) {
            fence(module, instruction);
        }
        // This also drops a pragma's leave to reorder sums.
        instruction.drop_poison_flags();
        // LLVM's own `sin`, or a vector library's, need not agree with the C library's.
        if instruction.ty().floating_element().is_some() {
            instruction.set_call_attribute("nobuiltin", true);
        }
    }
}

fn define_operands(instruction: Value) {
    for (at, operand) in instruction.operands().into_iter().enumerate() {
        if operand.is_undefined() {
            instruction.set_operand(at, operand.ty().zero());
        }
    }
}

fn fence(module: &Module, product: Value) {
    let (ty, block) = (product.ty(), product.block().map(Block::instructions).unwrap_or_default());
    let Some(&next) = block.iter().skip_while(|&&other| other != product).nth(1) else { return };
    let fenced =
        Builder::before(module, next).intrinsic("llvm.arithmetic.fence", &[ty], &[product]);
    product.replace_with(fenced);
    fenced.set_operand(0, product);
}

/// Whether `blocks` take a minimum or maximum that may be either of two zeros.
pub fn may_swap_zeros(blocks: &[Block]) -> bool {
    let callees = blocks.iter().flat_map(|block| block.instructions()).filter_map(Value::callee);
    callees.map(Function::name).any(|name| {
        ["llvm.minnum.", "llvm.maxnum.", "fmin", "fmax"].iter().any(|start| name.starts_with(start))
    })
}
