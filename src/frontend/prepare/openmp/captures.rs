//! Variables that a parallel region shares with the function around it.
//!
//! clang passes each by its address, so every use is a load that any store might change. The
//! function that owns a variable waits while the region runs. If nothing else can write the
//! variable, it is loaded once, and what the owner knows of its value holds in the region too.

use std::collections::HashMap;

use itertools::Itertools;

use super::calls;
use crate::frontend::ir::objects::Captured;
use crate::llvm::{Builder, Function, Module, Opcode, Value};

/// The most calls between a variable's owner and its use. Debug information adds one to each region.
const DEEPEST: usize = 6;
/// The operand of `__kmpc_fork_call` that is the body. Its arguments from the third on follow it.
const BODY: usize = 2;

/// Replaces the loads of each such variable in `copy`. Returns whether there were any.
pub fn bind(module: &Module, function: Function, copy: Function) -> bool {
    if !is_forked(function, DEEPEST) {
        return false;
    }
    let (mut bound, mut first_holder, mut has_changed) = (HashMap::new(), None, false);
    for (argument, address) in function.arguments().into_iter().zip(copy.arguments()) {
        let variable = origin(argument, DEEPEST);
        let Some(ty) = variable.allocated_type() else { continue };
        let Some(stores) = stores_through(variable, 2 * DEEPEST) else { continue };
        let loads = address.users().into_iter().filter(|user| user.is_a(Opcode::LLVMLoad));
        let loads = loads.filter(|load| load.ty() == ty).collect_vec();
        if loads.is_empty() || stores.iter().any(|&store| store.operand(1) != variable) {
            continue;
        }
        let only = stores.into_iter().exactly_one().ok();
        let held = only.map(|store| spilled(store.operand(0))).filter(|held| held.ty() == ty);
        let load = |kind: Captured| {
            let entry = Builder::before(module, copy.blocks()[0].instructions()[0]);
            kind.mark(module, entry.load(ty, address).aligned(loads[0].alignment()))
        };
        // What is known of arguments relates only those of one function.
        let argument = held.and_then(Value::as_argument).filter(|&(holder, _)| {
            only.is_some_and(comes_first) && *first_holder.get_or_insert(holder) == holder
        });
        let value = match held.map(|held| (held, argument)) {
            Some((held, _)) if held.is_constant() && !held.is_thread_dependent() => held,
            Some((held, Some((holder, at)))) => *bound.entry(held).or_insert_with(|| {
                load(match holder.argument_has(at, "noalias") {
                    _ if is_forked(holder, DEEPEST) => Captured::Value,
                    true => Captured::Restricted,
                    false => Captured::Argument,
                })
            }),
            _ => load(Captured::Value),
        };
        for load in loads {
            load.replace_with(value);
            load.erase();
        }
        has_changed = true;
    }
    has_changed
}

/// Whether a store is sure to have set its variable before any call is given that.
fn comes_first(store: Value) -> bool {
    let Some(entry) = owner(store).map(|function| function.blocks()[0]) else { return false };
    let is_use =
        |user: &Value| !user.is_lifetime_marker() && user.operands().contains(&store.operand(1));
    entry.instructions().into_iter().find(is_use) == Some(store)
}

fn is_fork(instruction: Value) -> bool {
    calls(instruction, &["__kmpc_fork_call"])
        && instruction.callee().is_some_and(|callee| callee.name() == "__kmpc_fork_call")
}

/// Whether this is the body of a parallel region, or the function that such a body wraps.
fn is_forked(function: Function, depth: usize) -> bool {
    let forks = |&user: &Value| {
        is_fork(user) || owner(user).is_some_and(|caller| is_forked(caller, depth - 1))
    };
    depth > 0
        && function.is_private()
        && function.name().contains(".omp_outlined")
        && function.value().users().iter().any(forks)
}

fn owner(instruction: Value) -> Option<Function> {
    Some(instruction.block()?.function())
}

/// The arguments of the private function that `call` runs, each with the value that it gets.
fn passed(call: Value) -> Option<Vec<(Value, Value)>> {
    let operands = call.operands();
    let (callee, skipped, values) = match is_fork(call) {
        true => (operands.get(BODY)?.as_function()?, 2, &operands[BODY + 1..]),
        false => (call.callee()?, 0, &operands[..]),
    };
    let arguments = callee.arguments().into_iter().skip(skipped);
    let pairs = arguments.zip(values[..values.len().checked_sub(1)?].iter().copied());
    (callee.is_private() && callee.is_defined()).then(|| pairs.collect())
}

/// The value that all callers pass, followed outwards as far as they agree.
fn origin(value: Value, depth: usize) -> Value {
    let value = spilled(value);
    let from_caller = |call| {
        let (_, given) = passed(call)?.into_iter().find(|&(argument, _)| argument == value)?;
        Some(origin(given, depth - 1))
    };
    let Some((function, _)) = value.as_argument().filter(|_| depth > 0) else { return value };
    let origins = function.value().users().into_iter().map(from_caller);
    origins.dedup().exactly_one().ok().flatten().unwrap_or(value)
}

/// The store and the loads of a local variable that is set once, and whose address goes nowhere.
fn slot(address: Value) -> Option<(Value, Vec<Value>)> {
    let ty = address.allocated_type()?;
    let users = address.users().into_iter().filter(|&user| !user.is_lifetime_marker());
    let (loads, others): (Vec<_>, Vec<_>) =
        users.partition(|user| user.is_a(Opcode::LLVMLoad) && user.ty() == ty);
    let store = others.into_iter().exactly_one().ok()?;
    let sets = store.is_a(Opcode::LLVMStore) && store.operand(0) != address;
    (sets && store.operand(0).ty() == ty).then_some((store, loads))
}

/// Before LLVM's passes, each argument goes through a variable.
fn spilled(value: Value) -> Value {
    let slot = value.is_a(Opcode::LLVMLoad).then(|| slot(value.operand(0))).flatten();
    slot.filter(|(_, loads)| loads.contains(&value)).map_or(value, |(store, _)| store.operand(0))
}

/// Every store through `pointer`, if all that can come to hold it are known.
fn stores_through(pointer: Value, depth: usize) -> Option<Vec<Value>> {
    let (depth, mut stores) = (depth.checked_sub(1)?, Vec::new());
    for user in pointer.users().into_iter().unique() {
        let holders = match user.opcode()? {
            _ if user.is_ordered() => return None,
            _ if user.is_lifetime_marker() => continue,
            Opcode::LLVMLoad => continue,
            Opcode::LLVMStore if user.operand(0) == pointer => slot(user.operand(1))?.1,
            Opcode::LLVMStore => {
                stores.push(user);
                continue;
            }
            _ => {
                let receivers = passed(user)?.into_iter().filter(|&(_, given)| given == pointer);
                let receivers = receivers.map(|(argument, _)| argument).collect_vec();
                let uses = user.operands().into_iter().filter(|&given| given == pointer).count();
                (receivers.len() == uses).then_some(receivers)?
            }
        };
        for holder in holders {
            stores.extend(stores_through(holder, depth)?);
        }
    }
    Some(stores)
}
