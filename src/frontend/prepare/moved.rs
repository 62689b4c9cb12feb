//! Makes local variables of the structs that a caller has moved into a function.
//!
//! Rust passes an iterator or a closure by its address. In `collect`, the count of elements so far is
//! a field of such a closure, and as memory it would be no counter.

use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Function, Module, Value};

/// The most bytes in such a struct.
const LARGEST: u64 = 256;

/// Returns whether any argument was copied. SROA then finds its fields.
pub fn localise(module: &Module, function: Function) -> bool {
    let mut copied = false;
    for (at, argument) in function.arguments().into_iter().enumerate() {
        let is_ours = ["noalias", "dead_on_return"].map(|name| function.argument_has(at, name));
        let layout = ["dereferenceable", "align"].map(|name| function.argument_number(at, name));
        let ([true, true], [Some(bytes @ ..=LARGEST), Some(alignment)]) = (is_ours, layout) else {
            continue;
        };
        let Some(accesses) = accesses(module, argument, 0, bytes) else { continue };
        if accesses.iter().any(|access| access.is_a(LLVMStore)) {
            let builder = Builder::before(module, function.blocks()[0].instructions()[0]);
            let local = builder.alloca(module.int(8).array(bytes)).aligned(alignment as u32);
            argument.replace_with(local);
            let (pointer, length) = (module.pointer(), module.int(64).constant(bytes.into()));
            let operands = [local, argument, length, module.int(1).zero()];
            builder.intrinsic("llvm.memcpy", &[pointer, pointer, length.ty()], &operands);
            copied = true;
        }
    }
    copied
}

/// The loads and stores through a pointer that is `offset` bytes into a struct, if it has no other use
/// and all of them lie within its `bytes`.
fn accesses(module: &Module, pointer: Value, offset: u64, bytes: u64) -> Option<Vec<Value>> {
    let mut all = Vec::new();
    for user in pointer.users() {
        let data = match user.opcode().filter(|_| !user.is_ordered())? {
            LLVMLoad => user,
            LLVMStore if user.operand(0) != pointer => user.operand(0),
            LLVMGetElementPtr => {
                let further = u64::try_from(user.constant_offset(module)?).ok()?;
                all.extend(accesses(module, user, offset.checked_add(further)?, bytes)?);
                continue;
            }
            _ => return None,
        };
        (offset.checked_add(module.store_size(data.ty())?)? <= bytes).then(|| all.push(user))?;
    }
    Some(all)
}
