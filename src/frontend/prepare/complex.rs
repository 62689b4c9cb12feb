//! Makes one operation of each part of a complex product.
//!
//! clang computes `ac - bd` and `ad + bc`, and calls a routine to recover infinities if both are NaN.
//! As branches and a call, that would keep every loop around it scalar. The backend writes the
//! operations out again, in the new loops and in the old.

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::operations::{ComplexPart, is_pair};
use crate::llvm::FloatPredicate::LLVMRealUNO;
use crate::llvm::Opcode::{self, *};
use crate::llvm::{Block, Builder, Function, Module, Value};
use crate::model::Part;

/// Returns whether there was any product. Its branches are then dead.
pub fn fold(module: &Module, function: Function) -> bool {
    // Some 32-bit targets have a convention of their own for the routine.
    let Some(Ok(cfg)) = (module.pointer_bytes() == 8).then(|| Cfg::new(function)) else {
        return false;
    };
    let calls = cfg
        .repeated()
        .filter(|call| matches!(call.declared_callee().as_deref(), Some("__mulsc3" | "__muldc3")));
    calls.collect_vec().into_iter().filter_map(|call| fold_one(module, call)).count() > 0
}

fn fold_one(module: &Module, call: Value) -> Option<()> {
    let [a, b, c, d, _] = call.operands()[..] else { return None };
    let recovery = call.block()?;
    let [joined] = recovery.successors()[..] else { return None };
    let (second, imaginary) = tested_before(recovery, joined)?;
    let (first, real) = tested_before(second, joined)?;
    let is_textbook =
        is_sum(real, LLVMFSub, [[a, c], [b, d]]) && is_sum(imaginary, LLVMFAdd, [[a, d], [b, c]]);
    let is_pure =
        |each: &Value| *each == call || each.is_a(LLVMBr) || extracted(call, *each).is_some();
    (is_textbook
        && second.instructions().len() == 2
        && recovery.instructions().iter().all(is_pure))
    .then_some(())?;

    let part_of = |phi: Value| {
        let [ours, theirs, recovered] =
            [first, second, recovery].map(|from| phi.incoming_from(from));
        let part = extracted(call, recovered?)?;
        let plain = Some(if part == Part::Real { real } else { imaginary });
        (ours == plain && theirs == plain && phi.operands().len() == 3).then_some((phi, part))
    };
    let parts: Vec<_> = joined.phis().into_iter().map(part_of).collect::<Option<_>>()?;
    let builder = Builder::before(module, first.terminator());
    for (phi, part) in parts {
        phi.replace_with(ComplexPart { part, factors: [a, b, c, d] }.call(module, &builder));
        phi.erase();
    }
    first.terminator().set_operand(0, module.int(1).zero());
    Some(())
}

/// The one block before `block`, and the value that is NaN if it comes here instead of going to `joined`.
fn tested_before(block: Block, joined: Block) -> Option<(Block, Value)> {
    let [before] = block.predecessors()[..] else { return None };
    let test = before
        .terminator()
        .branch_condition()
        .filter(|_| before.successors() == [block, joined])?;
    let [value, other] = test.operands()[..] else { return None };
    let is_nan = test.float_predicate() == Some(LLVMRealUNO)
        && (other == value || other.as_float() == Some(0.0));
    is_nan.then_some((before, value))
}

/// Whether `sum` joins these two products, and each of the three is rounded by itself.
fn is_sum(sum: Value, opcode: Opcode, products: [[Value; 2]; 2]) -> bool {
    let is_strict = |value: Value, opcode| value.is_a(opcode) && !value.has_fast_math_flags();
    let is_product = |at: usize, [x, y]: [Value; 2]| {
        let product = sum.operand(at);
        is_strict(product, LLVMFMul)
            && (product.operands() == [x, y] || product.operands() == [y, x])
    };
    let has_order = |[first, second]: [usize; 2]| {
        is_product(first, products[0]) && is_product(second, products[1])
    };
    is_strict(sum, opcode) && (has_order([0, 1]) || opcode == LLVMFAdd && has_order([1, 0]))
}

/// The part of the routine's result that `value` is.
fn extracted(call: Value, value: Value) -> Option<Part> {
    (value.operands().first() == Some(&call)).then_some(())?;
    let at = match value.opcode()? {
        LLVMExtractElement if is_pair(call.ty()) => value.operand(1).as_int()?,
        LLVMExtractValue => value.field_path().into_iter().exactly_one().ok()?.into(),
        _ => return None,
    };
    [Part::Real, Part::Imaginary].get(usize::try_from(at).ok()?).copied()
}
