//! A thread's own variables whose addresses the runtime sees: its bounds, and its partial sums.
//!
//! The runtime uses such an address only during one call. It gets a stand-in that is copied in and
//! out around that call, and the variable can then live in a register.

use itertools::Itertools;

use super::{calls, gives_share};
use crate::frontend::ir::objects::object;
use crate::llvm::{Builder, Function, Module, Opcode, Value};

/// The operand of `__kmpc_reduce` that is the list of the partial sums' addresses.
const LIST: usize = 4;

/// Returns whether any variable got a stand-in.
pub fn separate(module: &Module, function: Function) -> bool {
    if function.instructions().into_iter().all(|call| !gives_share(call) && !reduces(call)) {
        return false;
    }
    let mut has_changed = false;
    for variable in function.blocks()[0].instructions() {
        let is_scalar = |ty: &crate::llvm::Type| {
            (ty.is_float() || ty.int_bits().is_some()) && variable.operand(0).as_int() == Some(1)
        };
        let Some(ty) = variable.allocated_type().filter(is_scalar) else { continue };
        let is_plain = |user: &Value| {
            user.is_a(Opcode::LLVMLoad)
                || user.is_lifetime_marker()
                || (user.is_a(Opcode::LLVMStore) && user.operand(0) != variable)
        };
        let escapes = variable.users().into_iter().filter(|user| !is_plain(user)).collect_vec();
        let readers: Option<Vec<_>> = escapes.iter().map(|&escape| reader(escape)).collect();
        let Some(readers) = readers.filter(|all| !all.is_empty()) else { continue };

        let stand_in = Builder::before(module, variable).alloca(ty).aligned(variable.alignment());
        escapes.iter().for_each(|escape| escape.replace_operand(variable, stand_in));
        for call in readers.into_iter().unique() {
            let (before, after) = (Builder::before(module, call), Builder::after(module, call));
            before.store(before.load(ty, variable), stand_in);
            after.store(after.load(ty, stand_in), variable);
        }
        has_changed = true;
    }
    has_changed
}

fn reduces(instruction: Value) -> bool {
    calls(instruction, &["__kmpc_reduce"]) && instruction.operands().len() > LIST
}

/// The one call of the runtime that uses an address, given where the address escapes.
fn reader(escape: Value) -> Option<Value> {
    if !escape.is_a(Opcode::LLVMStore) {
        return gives_share(escape).then_some(escape);
    }
    let list = object(escape.operand(1));
    list.allocated_type()?;
    let call =
        list.users().into_iter().filter(|user| user.callee().is_some()).exactly_one().ok()?;
    (reduces(call) && call.operand(LIST) == list).then_some(call)
}
