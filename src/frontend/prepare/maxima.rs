//! Makes a reduction of the greatest magnitude so far, as in `if (fabs(d) > change) change = fabs(d)`.
//!
//! The order of a floating-point maximum shows only in a NaN, and in the sign of a zero. Here no term
//! is -0, and a NaN is passed over. So `m = d > m ? d : m`, where `m` starts at the constant `c`, is
//! `m = max(m, d > c ? d : c)`, which gives the same bits in any order.

use std::collections::HashSet;

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::operations::is_sqrt;
use crate::llvm::FloatPredicate::*;
use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Function, Module, Value};

/// The metadata on a maximum that the source takes by a comparison, which LLVM leaves scalar.
pub const COMPARED: &str = "lxform.compared";
/// The most operations that are followed back from a term.
const DEEPEST: usize = 6;

/// The greater of a running maximum and a term.
#[derive(Clone, Copy)]
struct Update {
    result: Value,
    so_far: Value,
    term: Value,
}

pub fn rewrite(module: &Module, function: Function) {
    let updates = function.instructions().into_iter().filter_map(Update::of);
    let updates = updates.filter_map(|update| Some((update, update.start()?))).collect_vec();
    let Some(Ok(cfg)) = (!updates.is_empty()).then(|| Cfg::new(function)) else { return };
    let is_in_loop = |value| cfg.block_of(value).is_some_and(|block| cfg.loop_of[block].is_some());
    let updates = updates.into_iter().filter(|(update, _)| is_in_loop(update.result));
    let replaced = updates.map(|(Update { result, so_far, term }, start)| {
        let builder = Builder::before(module, result);
        let number = builder.select(builder.compare_floats(LLVMRealOGT, term, start), term, start);
        let maximum = builder.intrinsic("llvm.maxnum", &[result.ty()], &[so_far, number]);
        maximum.set_metadata(COMPARED, result.is_a(LLVMSelect).then(|| module.md_node(&[])));
        (result, maximum.of_plain_numbers())
    });
    for (old, new) in replaced.collect_vec() {
        old.replace_with(new);
        old.erase();
    }
}

impl Update {
    fn of(result: Value) -> Option<Update> {
        let orders = match result.operands()[..] {
            _ if !result.ty().is_float() || result.has_plain_numbers() => return None,
            [a, b, _] if result.is_intrinsic("llvm.maxnum") => {
                vec![[a, b], [b, a]]
            }
            [test, term, so_far] if result.is_a(LLVMSelect) => match test.float_predicate()? {
                LLVMRealOGT | LLVMRealOGE if test.operands() == [term, so_far] => {
                    vec![[so_far, term]]
                }
                LLVMRealOLT | LLVMRealOLE if test.operands() == [so_far, term] => {
                    vec![[so_far, term]]
                }
                _ => return None,
            },
            _ => return None,
        };
        let [so_far, term] = orders.into_iter().find(|[_, term]| is_magnitude(*term, DEEPEST))?;
        Some(Update { result, so_far, term })
    }

    /// The one constant from which the maximum has grown, by nothing but such updates.
    fn start(self) -> Option<Value> {
        let (mut work, mut seen, mut starts) = (vec![self.so_far], HashSet::new(), Vec::new());
        while let Some(value) = work.pop() {
            match value.as_float() {
                _ if !seen.insert(value) => {}
                Some(number) if number.is_nan() || number == 0.0 && number.is_sign_negative() => {
                    return None;
                }
                Some(_) => starts.push(value),
                None if value.is_a(LLVMPHI) => work.extend(value.operands()),
                None => work.push(Update::of(value)?.so_far),
            }
        }
        starts.into_iter().exactly_one().ok().filter(|_| seen.contains(&self.result))
    }
}

/// Whether a value has no minus sign, unless it is a NaN.
fn is_magnitude(value: Value, depth: usize) -> bool {
    let operand = |at| depth > 0 && is_magnitude(value.operand(at), depth - 1);
    let is_square = || value.operand(0) == value.operand(1);
    match (value.opcode(), value.intrinsic().as_deref()) {
        (_, Some("llvm.fabs")) => true,
        (_, Some("llvm.fmuladd")) => is_square() && operand(2),
        (_, Some("llvm.sqrt")) | (Some(LLVMFPExt | LLVMFPTrunc), _) => operand(0),
        (Some(LLVMCall), None) => is_sqrt(value) && operand(0),
        (Some(LLVMFMul), _) if is_square() => true,
        (Some(LLVMFAdd | LLVMFMul | LLVMFDiv), _) => operand(0) && operand(1),
        _ => value.as_float().is_some_and(f64::is_sign_positive),
    }
}
