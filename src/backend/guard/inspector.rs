//! The functions that test rows, made from `rows.ll` for each function that needs them.

use crate::backend::{Unwritten, Written};
use crate::contracts;
use crate::llvm::{Function, Module, Value};
use crate::model::Int;

const LIBRARY: &str = include_str!("rows.ll");
/// What the library's names start with.
const PREFIX: &str = "lxform.rows.";
/// These stay functions, and the rest is inlined. Only `blocks` has a large frame.
const PARTS: [&str; 2] = ["apart", "blocks"];
/// The most stack that they take.
pub const STACK_BYTES: Int = 17 << 10;

/// The library's entry point. Its parts count as code of `whole`, and are added to `created` unless
/// it has them already.
pub fn of(
    module: &Module,
    like: Function,
    whole: Function,
    created: &mut Vec<Function>,
) -> Written<Function> {
    let find = |created: &[Function]| {
        created.iter().copied().find(|part| part.name().contains(&format!(".{PREFIX}apart")))
    };
    if let Some(known) = find(created) {
        return Ok(known);
    }
    module.link_privately(LIBRARY);
    let linked = module.functions().into_iter();
    let (parts, helpers): (Vec<_>, Vec<_>) = linked
        .filter(|function| function.name().starts_with(PREFIX))
        .partition(|function| PARTS.contains(&&function.name()[PREFIX.len()..]));
    let is_helper = |call: &Value| call.callee().is_some_and(|callee| helpers.contains(&callee));
    for part in &parts {
        while part.instructions().into_iter().find(is_helper).is_some_and(Value::inline) {}
    }
    Function::erase_all(helpers);
    for &part in &parts {
        contracts::split_off(module, part, like, whole, &format!(".{}", part.name()));
        // Unrolling and vectorising these loops would only add code.
        part.add_attribute("optsize");
    }
    created.extend(parts);
    find(created).ok_or(Unwritten("linking failed"))
}
