//! The source's names for IR values.

use super::objects::Captured;
use crate::llvm::{GepIndex, Module, Opcode, Value, demangle};

/// How the IR's name starts if it is to be preferred to any other.
const GIVEN: &str = "lxform.named.";

/// Chooses the [`identifier`] of an instruction.
pub fn give_name(value: Value, name: &str) {
    // LLVM numbers a name that is taken, which the last dot keeps apart.
    value.set_name(&format!("{GIVEN}{name}."));
}

/// A name for a value that a schedule can spell: the source's, the IR's, or its position's.
pub fn identifier(value: Value, module: &Module) -> Option<String> {
    let ir_name = || Some(source_name(&value.name())).filter(|name| !name.is_empty());
    let argument = || value.as_argument().map(|(_, at)| format!("arg{}", at + 1));
    let name = match value.opcode() {
        _ if Captured::of(value).is_some() => identifier(value.operand(0), module),
        _ if value.name().starts_with(GIVEN) => value.name().split('.').nth(2).map(str::to_owned),
        Some(Opcode::LLVMLoad) => {
            value.variable_name().or_else(|| loaded(value.operand(0), module))
        }
        // clang calls every such pointer `add.ptr` or `arrayidx`.
        Some(Opcode::LLVMGetElementPtr) => {
            value.variable_name().or_else(|| identifier(value.operand(0), module)).or_else(ir_name)
        }
        _ => value.variable_name().or_else(|| slice_part(value)).or_else(ir_name).or_else(argument),
    }?;
    let name = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
    Some(if name.starts_with(char::is_numeric) { format!("_{name}") } else { name })
}

/// What the source calls a value, such as `n` or `mesh->nodes`, if the IR tells.
pub fn in_source(value: Value, module: &Module) -> Option<String> {
    // LLVM names the pieces of a variable after it.
    let is_variable = value.allocated_type().is_some() && !value.name().contains('.');
    let is_declared = value.opcode().is_none() || is_variable || value.name().starts_with(GIVEN);
    match value.opcode() {
        _ if is_declared || Captured::of(value).is_some() => identifier(value, module),
        Some(Opcode::LLVMGetElementPtr) => {
            value.spelling().or_else(|| in_source(value.operand(0), module))
        }
        Some(Opcode::LLVMLoad) if value.operand(0).is_global() => {
            value.spelling().or_else(|| identifier(value, module))
        }
        _ => value.spelling(),
    }
}

/// The array at `base`, for a sentence.
pub fn array_in_words(base: Value, module: &Module) -> String {
    in_source(base, module).map_or("an unnamed array".into(), |name| format!("`{name}`"))
}

/// The name of a loop's counter: a phi, or the load of a global.
pub fn counter_name(counter: Value) -> Option<String> {
    let global = counter.is_a(Opcode::LLVMLoad).then(|| counter.operand(0));
    let global = global.filter(|address| address.is_global());
    global.map(|global| source_name(&global.name())).or_else(|| counter.variable_name())
}

/// A variable's symbol without its mangling and its scopes.
fn source_name(symbol: &str) -> String {
    demangle(symbol).rsplit("::").next().unwrap_or(symbol).to_owned()
}

/// rustc passes the slice `a` as the pointer `a.0` and the length `a.1`.
fn slice_part(value: Value) -> Option<String> {
    let ((function, at), name) = (value.as_argument()?, value.name());
    if value.ty().is_pointer() {
        return name.strip_suffix(".0").map(str::to_owned);
    }
    let slice = slice_part(
        Some(function.arguments()[at.checked_sub(1)?]).filter(|data| data.ty().is_pointer())?,
    )?;
    (name == format!("{slice}.1")).then(|| format!("{slice}_len"))
}

/// The name of a global, or of the pointer to a struct with the offset of the field.
fn loaded(address: Value, module: &Module) -> Option<String> {
    let Some(steps) = address.gep_indices(module) else {
        let is_base = address.opcode().is_none() || address.allocated_type().is_some();
        let name = is_base.then(|| identifier(address, module))??;
        return Some(if address.is_global() { name } else { format!("{name}_0") });
    };
    let bytes = steps.into_iter().map(|step| match step {
        GepIndex::Bytes(bytes) => Some(i128::from(bytes)),
        GepIndex::Scaled(index, bytes) => Some(i128::from(index.as_int()?) * i128::from(bytes)),
    });
    let base = Some(address.operand(0)).filter(|base| base.opcode().is_none())?;
    Some(format!("{}_{}", identifier(base, module)?, bytes.sum::<Option<i128>>()?))
}

/// A constant or an outside value as it would be written.
pub fn literal(value: Value, module: &Module) -> String {
    let float = || value.as_float().map(|number| format!("{number:?}"));
    let name = || identifier(value, module);
    value
        .as_int()
        .map(|number| {
            if value.ty().int_bits() == Some(1) { number & 1 } else { number }.to_string()
        })
        .or_else(float)
        .or_else(name)
        .unwrap_or_else(|| "_".into())
}
