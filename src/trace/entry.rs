//! Choosing the function to run, and its arguments.

use std::collections::HashSet;

use itertools::Itertools;
use regex::Regex;

use super::error::TraceError;
use super::instrument::source_name;
use crate::llvm::{CallEffect, Function, Module, Opcode, Type, Value};

/// What the user said about which code to run.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// The function's symbol.
    pub entry: Option<String>,
    /// Narrows the choice where there is no `main` to run.
    pub functions: Option<Regex>,
    /// Values for arguments and for numeric globals.
    pub args: Vec<(String, i64)>,
}

/// What a bare function is given for one argument.
#[derive(Debug, Clone)]
pub enum Argument {
    /// A number; a type that is none gets zero.
    Number(i64),
    /// Memory that is zero, but for an integer of this width and value if it stands for a size.
    Buffer { name: String, size: Option<(u32, i64)> },
}

/// The call that starts a run. It holds no handles, so it serves any version of the module.
#[derive(Debug, Clone)]
pub struct Entry {
    pub function: String,
    /// `None` for a whole program, which gets `argc` and `argv`.
    pub arguments: Option<Vec<Argument>>,
    /// The symbols of globals, and what they start as.
    pub globals: Vec<(String, i64)>,
}

impl Entry {
    /// A program whose `main` has this symbol.
    pub fn program(main: &str) -> Self {
        Self { function: main.to_owned(), arguments: None, globals: Vec::new() }
    }

    /// `module` has had its scalar stack slots promoted.
    pub fn choose(module: &Module, selection: &Selection) -> Result<Self, TraceError> {
        let function = choose_function(module, selection)?;
        let whole = function.name() == "main";
        let parameters = if whole { Vec::new() } else { function.arguments() };
        let mut values = vec![None; parameters.len()];
        let mut globals = Vec::new();
        for (name, value) in &selection.args {
            let position = parameters.iter().enumerate().position(|(at, &parameter)| {
                is_number(parameter)
                    && (argument_name(parameter, at) == *name || format!("arg{}", at + 1) == *name)
            });
            let ty = match (position, numeric_global(module, name)) {
                (Some(at), _) => {
                    values[at] = Some(*value);
                    number_type(parameters[at])
                }
                (None, Some(global)) => {
                    globals.push((global.name(), *value));
                    global.global_type()
                }
                (None, None) => {
                    let numbers =
                        parameters.iter().enumerate().filter(|parameter| is_number(*parameter.1));
                    let known =
                        numbers.map(|(at, &parameter)| argument_name(parameter, at)).collect();
                    let (function, name) = (function.name(), name.clone());
                    return Err(TraceError::UnknownArgument { function, name, known });
                }
            };
            if let Some(bits @ ..64) = ty.and_then(|ty| ty.int_bits())
                && !(-1 << (bits - 1)..1 << bits).contains(&i128::from(*value))
            {
                return Err(TraceError::OutOfRange { name: name.clone(), value: *value, bits });
            }
        }
        if whole {
            return Ok(Self { globals, ..Self::program("main") });
        }

        let mut missing = Vec::new();
        let mut arguments = Vec::new();
        for (at, (&parameter, value)) in parameters.iter().zip(values).enumerate() {
            let name = argument_name(parameter, at);
            if value.is_none() && is_size_argument(parameter) {
                missing.push(name.clone());
            }
            arguments.push(if parameter.ty().is_pointer() {
                Argument::Buffer {
                    name,
                    size: number_type(parameter).and_then(Type::int_bits).zip(value),
                }
            } else {
                Argument::Number(value.unwrap_or(1))
            });
        }
        let given = |global: &Value| globals.iter().any(|(name, _)| *name == global.name());
        let unset = unset_sizes(module, function).filter(|global| !given(global));
        missing.extend(unset.filter_map(source_name));
        if !missing.is_empty() {
            return Err(TraceError::MissingSize { function: function.name(), missing });
        }
        Ok(Self { function: function.name(), arguments: Some(arguments), globals })
    }

    pub fn buffers(&self) -> usize {
        self.arguments
            .iter()
            .flatten()
            .filter(|argument| matches!(argument, Argument::Buffer { .. }))
            .count()
    }
}

/// `main`, unless an argument is given that it cannot take; or else the one function that is
/// selected, preferring those that nothing calls and then those that are exported.
fn choose_function(module: &Module, selection: &Selection) -> Result<Function, TraceError> {
    let defined = |name: &str| module.function(name).filter(|function| function.is_defined());
    if let Some(name) = &selection.entry {
        return defined(name).ok_or_else(|| TraceError::UnknownEntry(name.clone()));
    }
    let for_main = selection.args.iter().all(|(name, _)| numeric_global(module, name).is_some());
    if let Some(main) = defined("main").filter(|_| for_main) {
        return Ok(main);
    }
    let mut candidates = module.functions();
    candidates.retain(|candidate| {
        let name = candidate.name();
        let selected = selection.functions.as_ref().is_none_or(|only| only.is_match(&name));
        candidate.is_defined() && name != "main" && selected
    });
    let takes_the_args = |function: &Function| {
        let names = function.arguments().into_iter().filter_map(source_name).collect::<Vec<_>>();
        selection
            .args
            .iter()
            .all(|arg| names.contains(&arg.0) || numeric_global(module, &arg.0).is_some())
    };
    let uncalled = |function: &Function| {
        let mut callers = function.value().users().into_iter().filter_map(Value::block);
        callers.all(|block| block.function() == *function || block.function().name() == "main")
    };
    let exported = |function: &Function| function.value().is_exported();
    for prefer in [&takes_the_args as &dyn Fn(&Function) -> bool, &uncalled, &exported] {
        if candidates.iter().any(prefer) {
            candidates.retain(prefer);
        }
    }
    match candidates[..] {
        [] => defined("main").ok_or(TraceError::NoEntry),
        [function] => Ok(function),
        _ => Err(TraceError::AmbiguousEntry(candidates.into_iter().map(Function::name).collect())),
    }
}

/// Its name in the source or the IR; where it has none, `arg1` is the first.
fn argument_name(argument: Value, position: usize) -> String {
    source_name(argument).unwrap_or_else(|| format!("arg{}", position + 1))
}

fn is_number(argument: Value) -> bool {
    number_type(argument).is_some()
}

/// The type of a numeric argument; or of the integer behind a pointer that is only ever read as
/// one, which is how Fortran passes sizes.
fn number_type(argument: Value) -> Option<Type> {
    if !argument.ty().is_pointer() {
        return Some(argument.ty()).filter(|ty| ty.number(0).is_some());
    }
    let read = |user: Value| {
        Some(user.ty()).filter(|ty| user.is_a(Opcode::LLVMLoad) && ty.int_bits() >= Some(32))
    };
    argument.users().into_iter().map(read).all_equal_value().ok()?
}

fn is_size_argument(argument: Value) -> bool {
    let values = if argument.ty().is_pointer() { argument.users() } else { vec![argument] };
    number_type(argument).and_then(Type::int_bits).is_some() && values.into_iter().any(is_size)
}

fn numeric_global(module: &Module, name: &str) -> Option<Value> {
    module.globals().into_iter().find(|global| {
        let settable = !global.is_read_only_global() || global.is_imported();
        let numeric = global.global_type().is_some_and(|ty| ty.number(0).is_some());
        settable && numeric && source_name(*global).as_deref() == Some(name)
    })
}

/// The integer globals that `function` uses as sizes and does not set, and that start as zero or
/// are defined elsewhere.
fn unset_sizes(module: &Module, function: Function) -> impl Iterator<Item = Value> {
    module.globals().into_iter().filter(move |global| {
        let mut users = global.users();
        users.retain(|user| user.block().is_some_and(|block| block.function() == function));
        global.global_type().is_some_and(|ty| ty.int_bits().is_some())
            && global.initial_value().is_none_or(|value| value.as_int() == Some(0))
            && (global.is_imported() || !global.is_read_only_global())
            && users.iter().all(|user| user.is_a(Opcode::LLVMLoad))
            && users.into_iter().any(is_size)
    })
}

/// Whether `value` may decide which addresses are touched.
fn is_size(value: Value) -> bool {
    let (mut pending, mut seen) = (vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        for user in value.users() {
            use Opcode::*;
            match user.opcode() {
                Some(LLVMGetElementPtr | LLVMBr | LLVMSwitch | LLVMAlloca | LLVMIntToPtr) => {
                    return true;
                }
                Some(LLVMCall | LLVMInvoke) if user.call_effect() == CallEffect::Unknown => {
                    return true;
                }
                Some(LLVMStore) if user.operand(1).is_a(LLVMAlloca) => return true,
                _ if user.ty().is_pointer() => return true,
                _ if seen.insert(user) => pending.push(user),
                _ => {}
            }
        }
    }
    false
}
