//! The objects that pointers lead into, as far as the IR shows them.

use crate::llvm::{Module, Opcode, Value};
use crate::model::Int;

/// The pointer that `pointer` is derived from by address arithmetic.
pub fn object(pointer: Value) -> Value {
    let step = |it: &Value| it.is_a(Opcode::LLVMGetElementPtr).then(|| it.operand(0));
    std::iter::successors(Some(pointer), step).take(64).last().unwrap_or(pointer)
}

pub fn object_size(pointer: Value, module: &Module) -> Option<Int> {
    let local = pointer.allocated_type().filter(|_| pointer.operand(0).as_int() == Some(1));
    Some(module.alloc_size(local.or(pointer.defined_type())?)?.into())
}

fn is_local(pointer: Value) -> bool {
    let restricted =
        pointer.as_argument().is_some_and(|(function, at)| function.argument_has(at, "noalias"));
    restricted || pointer.allocated_type().is_some()
}

pub fn is_identified(pointer: Value) -> bool {
    is_local(pointer) || pointer.is_global()
}

/// Whether two pointers cannot reach the same bytes, if one of them is written through.
pub fn are_distinct(a: Value, b: Value) -> bool {
    let (a, b) = (object(a), object(b));
    let against_argument = |a, b: Value| is_local(a) && b.as_argument().is_some();
    a != b
        && ((is_identified(a) && is_identified(b))
            || against_argument(a, b)
            || against_argument(b, a))
}
