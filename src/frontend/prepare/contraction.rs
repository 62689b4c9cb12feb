//! Decides which products are fused into sums, where the `contract` flag leaves that open.
//!
//! flang sets the flag on all arithmetic. The code generator fuses what it finds in one block with
//! no other use, so new loops, which hoist and share other products, would round otherwise than the
//! plain build. Each sum in a loop is therefore written as the plain build would compute it.

use itertools::Itertools;

use crate::contracts::Objection;
use crate::frontend::ir::cfg::Cfg;
use crate::llvm::Opcode::{LLVMFAdd, LLVMFMul, LLVMFNeg, LLVMFSub};
use crate::llvm::{Builder, Function, Module, Value};

/// `unswitches` tells whether the plain build makes versions of loops for invariant tests.
pub fn pin(module: &Module, function: Function, unswitches: bool) -> Result<(), Objection> {
    let Ok(cfg) = Cfg::new(function) else { return Ok(()) };
    let fuses = |value: &Value| function.rounding(value.ty()).is_some_and(|unit| unit.fuses);
    let free = cfg.repeated().filter(|value| value.may_only_contract()).filter(fuses).collect_vec();
    let is_sum = |value: &&Value| value.is_a(LLVMFAdd) || value.is_a(LLVMFSub);
    let with_product =
        |sum: &&Value| sum.operands().into_iter().any(|term| product(term).is_some());
    let sums = free.iter().filter(is_sum).filter(with_product).copied().collect_vec();
    let fused = if sums.is_empty() {
        Vec::new()
    } else {
        function.fused_terms(&sums, unswitches).ok_or(Objection::UnevenFusion)?
    };
    free.iter().for_each(|value| value.forbid_contraction());

    for (sum, at) in sums.into_iter().zip(fused) {
        let Some((at, (factors, negated))) =
            at.and_then(|at| Some((at, product(sum.operand(at))?)))
        else {
            continue;
        };
        let builder = Builder::before(module, sum);
        let signed = |value, negated| if negated { builder.negate(value) } else { value };
        let subtracts = sum.is_a(LLVMFSub);
        let first = signed(factors[0], negated != (subtracts && at == 1));
        let other = signed(sum.operand(1 - at), subtracts && at == 0);
        let whole = builder.intrinsic("llvm.fmuladd", &[sum.ty()], &[first, factors[1], other]);
        sum.replace_with(whole.with_flags_of(sum));
        sum.erase();
    }
    Ok(())
}

/// The factors of a term, and whether their product is negated.
fn product(term: Value) -> Option<([Value; 2], bool)> {
    let squares = || match term.intrinsic().as_deref() {
        Some("llvm.powi") => term.operand(1).as_int() == Some(2),
        Some("llvm.pow") => term.operand(1).as_float() == Some(2.0),
        _ => false,
    };
    match term.opcode()? {
        LLVMFMul => Some(([term.operand(0), term.operand(1)], false)),
        LLVMFNeg => product(term.operand(0)).map(|(factors, negated)| (factors, !negated)),
        _ => squares().then(|| ([term.operand(0); 2], false)),
    }
}
