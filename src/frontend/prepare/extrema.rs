//! Writes `a < b ? a : b` on integers as the intrinsic that it is, so that it counts as a reduction.

use crate::llvm::IntPredicate::*;
use crate::llvm::{Builder, Function, Module, Opcode, Value};

pub fn rewrite(module: &Module, function: Function) {
    for select in function
        .instructions()
        .into_iter()
        .filter(|instruction| instruction.is_a(Opcode::LLVMSelect))
    {
        if let Some(name) = intrinsic(select) {
            let operands = &select.operands()[1..];
            select.replace_with(Builder::before(module, select).intrinsic(
                name,
                &[select.ty()],
                operands,
            ));
            select.erase();
        }
    }
}

fn intrinsic(select: Value) -> Option<&'static str> {
    let [test, yes, no] = select.operands()[..] else { return None };
    let [if_same, if_swapped] =
        match test.int_predicate().filter(|_| yes.ty().int_bits().is_some())? {
            LLVMIntSLT | LLVMIntSLE => ["llvm.smin", "llvm.smax"],
            LLVMIntSGT | LLVMIntSGE => ["llvm.smax", "llvm.smin"],
            LLVMIntULT | LLVMIntULE => ["llvm.umin", "llvm.umax"],
            LLVMIntUGT | LLVMIntUGE => ["llvm.umax", "llvm.umin"],
            LLVMIntEQ | LLVMIntNE => return None,
        };
    let compared = test.operands();
    (compared == [yes, no]).then_some(if_same).or((compared == [no, yes]).then_some(if_swapped))
}
