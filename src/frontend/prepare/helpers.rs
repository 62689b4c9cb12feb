//! Which calls are inlined into the copy of a function.
//!
//! A small helper always is. A long or deep one is inlined only where that shows something: its call
//! is all that hides a loop's work, and the work differs from one iteration to the next, or is a
//! sweep that several steps of time could share.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::contracts;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::{object, object_size};
use crate::frontend::ir::operations::{is_complex_arithmetic, is_openmps};
use crate::frontend::limits;
use crate::frontend::refusal::Unfit;
use crate::llvm::{CallEffect, Function, Module, Opcode, Value};

/// The most instructions in a small helper, with all that it calls, before any simplification.
const SMALL: usize = 600;
/// The most in a sweep that is inlined into a loop over time.
const SWEEP: usize = 2000;
/// Simplification leaves about a quarter of them, so a longer helper fits in no region.
const LONGEST: usize = 4 * limits::INSTRUCTIONS.1;
/// The most bytes of arrays that a helper may add to the frame of its caller, which may be recursive.
const FRAME: usize = 4096;
/// A helper with more loops is planned once where it stands, and not again in each of its callers.
const LOOPS: usize = 24;
/// The most levels of calls. A chain of Rust's iterator adapters takes three or four for each.
const DEPTH: usize = 24;
/// The most instructions that inlining may add to one function.
const GROWTH: usize = 30_000;

/// A function that does only what recovery can describe, with all that it calls.
#[derive(Clone, Copy, Default)]
struct Helper {
    size: usize,
    frame: usize,
    has_loops: bool,
    /// Whether it holds a nest.
    is_deep: bool,
    /// Whether a nest in it counts backwards from some place, as a stencil does to reach a neighbour.
    looks_back: bool,
}

/// What is known of the functions of one module.
pub struct Helpers<'m> {
    module: &'m Module,
    /// Functions whose `noinline` came with `optnone`, and so says nothing.
    unoptimised: HashSet<Function>,
    /// Functions whose loops have orders of their own, and so stay where they are.
    ordered: HashSet<Function>,
    known: HashMap<Function, Result<Helper, Unfit>>,
}

impl Helper {
    fn is_small(self) -> bool {
        self.size + self.frame / 2 <= SMALL && !self.is_deep
    }
}

impl<'m> Helpers<'m> {
    pub fn new(module: &'m Module, keep_optnone: bool, annotated: HashSet<Function>) -> Self {
        let is_unoptimised =
            |function: &Function| !keep_optnone && function.has_attribute("optnone");
        let unoptimised = module.functions().into_iter().filter(is_unoptimised).collect();
        Self { module, unoptimised, ordered: annotated, known: HashMap::new() }
    }

    /// Takes note that a function has got new loops.
    pub fn rewritten(&mut self, function: Function) {
        self.ordered.insert(function);
        self.forget();
    }

    /// Takes note that some function's attributes have changed.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// Inlines into `function`, if a helper is called in a loop: small ones outside may then set up
    /// its iterators. Returns whether one is.
    pub fn inline(&mut self, function: Function) -> bool {
        let mut room = GROWTH;
        for round in 0..DEPTH {
            let Ok(cfg) = Cfg::new(function) else { return round > 0 };
            let calls = self.worth_inlining(&cfg);
            if round == 0 && calls.iter().all(|&(call, _)| innermost(&cfg, call).is_none()) {
                return false;
            }
            let mut progress = false;
            for (call, size) in calls {
                let own = call.callee().map_or(0, |callee| callee.instructions().len());
                if size <= room && call.inline() {
                    (room, progress) = (room.saturating_sub(own), true);
                }
            }
            if !progress {
                break;
            }
        }
        true
    }

    pub fn is_helper_call(&mut self, call: Value) -> bool {
        self.called(call).is_some()
    }

    /// Why a call of `callee`, which is defined here, is still in a loop of `caller`.
    pub fn excuse(&mut self, caller: Function, callee: Function) -> Unfit {
        let differs = |key| caller.setting(key) != callee.setting(key);
        match self.helper(callee, 0) {
            Err(unfit) => unfit,
            Ok(_) if differs("target-cpu") || differs("target-features") => Unfit::Target,
            Ok(helper) if helper.is_small() => Unfit::Refused,
            Ok(_) => Unfit::ShowsNothing,
        }
    }

    fn called(&mut self, call: Value) -> Option<Helper> {
        self.helper(call.callee().filter(|callee| callee.is_defined())?, 0).ok()
    }

    fn worth_inlining(&mut self, cfg: &Cfg) -> Vec<(Value, usize)> {
        let (mut calls, mut blocked) = (Vec::new(), HashSet::new());
        for (block, within) in cfg.blocks.iter().zip(&cfg.loop_of) {
            for call in block.instructions() {
                match self.called(call) {
                    Some(helper) => calls.push((call, helper, *within)),
                    None if is_opaque(call) => {
                        blocked.extend(std::iter::successors(*within, |&id| cfg.loops[id].parent));
                    }
                    None => {}
                }
            }
        }
        // One stencil makes sweeps of all the helpers in its loop.
        let stencils = calls.iter().filter(|(_, helper, _)| helper.looks_back);
        let over_time: HashSet<usize> = stencils.filter_map(|&(_, _, within)| within).collect();
        calls.retain(|&(call, helper, within)| {
            let is_sweep =
                |id| over_time.contains(&id) && helper.size <= SWEEP && is_counted(cfg, id);
            let shows = |id| {
                !blocked.contains(&id)
                    && (!helper.has_loops || is_sweep(id) || varies(cfg, id, call))
            };
            helper.is_small() || within.is_some_and(shows)
        });
        calls.into_iter().map(|(call, helper, _)| (call, helper.size)).collect()
    }

    fn helper(&mut self, function: Function, depth: usize) -> Result<Helper, Unfit> {
        if depth > DEPTH {
            return Err(Unfit::TooLarge);
        }
        if let Some(known) = self.known.get(&function) {
            return known.clone();
        }
        self.known.insert(function, Err(Unfit::Recursive));
        let found = self.measure(function, depth);
        self.known.insert(function, found.clone());
        found
    }

    fn measure(&mut self, function: Function, depth: usize) -> Result<Helper, Unfit> {
        let unoptimised = self.unoptimised.contains(&function);
        if function.has_attribute("noinline") && !unoptimised {
            return Err(Unfit::Noinline(function.name()));
        }
        let cfg = Cfg::new(function).map_err(|_| Unfit::Refused)?;
        let has_loops = !cfg.loops.is_empty();
        // Without optimisation `noinline` may be the user's, so loops move only out of private code.
        if has_loops && unoptimised && function.value().is_exported() {
            return Err(Unfit::Noinline(function.name()));
        } else if has_loops && self.ordered.contains(&function) {
            return Err(Unfit::Ordered);
        } else if cfg.doomed[0] {
            return Err(Unfit::NeverReturns);
        } else if function.has_attribute("presplitcoroutine")
            || function.setting("instrument-function-entry").is_some()
            || contracts::admit(self.module, function, !has_loops).is_err()
        {
            return Err(Unfit::Refused);
        }
        if cfg.loops.len() > LOOPS {
            return Err(Unfit::TooLarge);
        }
        let is_deep = cfg.loops.iter().any(|inner| inner.parent.is_some());
        let mut total =
            Helper { has_loops, is_deep, looks_back: looks_back(&cfg), ..Helper::default() };
        let live = cfg.blocks.iter().zip(&cfg.doomed).filter(|(_, doomed)| !**doomed);
        let live = live.map(|(block, _)| block.instructions());
        let is_pad = |all: &Vec<Value>| all.iter().any(|first| first.is_a(Opcode::LLVMLandingPad));
        for instruction in live.filter(|all| !is_pad(all)).flatten() {
            if is_opaque(instruction) {
                let callee = instruction.callee().ok_or(Unfit::CallsIndirectly)?;
                if is_openmps(callee) {
                    return Err(Unfit::Threads);
                } else if !callee.is_defined() {
                    return Err(Unfit::Calls(callee.name()));
                }
                let inner = self.helper(callee, depth + 1)?;
                total.size += inner.size;
                total.frame += inner.frame;
                total.has_loops |= inner.has_loops;
                total.is_deep |= inner.is_deep;
                total.looks_back |= inner.looks_back;
                continue;
            }
            total.size += 1;
            if instruction.allocated_type().is_some() {
                let bytes = object_size(instruction, self.module).ok_or(Unfit::TooLarge)?;
                total.frame += (bytes - 64).clamp(0, 2 * FRAME as i128) as usize;
            }
        }
        (total.size <= LONGEST && total.frame <= FRAME).then_some(total).ok_or(Unfit::TooLarge)
    }
}

/// Whether this is a call that no region can hold.
fn is_opaque(instruction: Value) -> bool {
    (instruction.is_a(Opcode::LLVMCall) || instruction.is_a(Opcode::LLVMInvoke))
        && instruction.intrinsic().is_none()
        && instruction.call_effect() == CallEffect::Unknown
        && !is_complex_arithmetic(instruction)
}

fn innermost(cfg: &Cfg, instruction: Value) -> Option<usize> {
    cfg.loop_of[cfg.block_of(instruction)?]
}

/// Whether a function has a nest that reaches back to neighbours, and so may be a step of a loop over time.
pub fn is_stencil(function: Function) -> bool {
    crate::frontend::has_loops(function) && Cfg::new(function).is_ok_and(|cfg| looks_back(&cfg))
}

fn looks_back(cfg: &Cfg) -> bool {
    let is_nested =
        |within: &Option<usize>| within.is_some_and(|id| cfg.loops[id].parent.is_some());
    let nested = cfg.blocks.iter().zip(&cfg.loop_of).filter(|(_, within)| is_nested(within));
    nested.flat_map(|(block, _)| block.instructions()).any(|step| match step.opcode() {
        Some(Opcode::LLVMSub) => may_be_subscript(step, 6),
        Some(Opcode::LLVMAdd | Opcode::LLVMGetElementPtr) => {
            step.operands().iter().any(|by| by.as_int().is_some_and(i64::is_negative))
                && may_be_subscript(step, 6)
        }
        _ => false,
    })
}

/// Whether a value leads, within so many operations, to an address, an accessor or a variable.
fn may_be_subscript(value: Value, depth: usize) -> bool {
    use Opcode::*;
    match value.opcode() {
        Some(LLVMGetElementPtr | LLVMCall | LLVMInvoke) => true,
        Some(LLVMStore) => value.operand(1).allocated_type().is_some(),
        Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMSExt | LLVMZExt) if depth > 0 => {
            value.users().into_iter().any(|user| may_be_subscript(user, depth - 1))
        }
        _ => false,
    }
}

/// Whether a loop has one way out, and compares integers there.
fn is_counted(cfg: &Cfg, id: usize) -> bool {
    let exit = cfg.exits(id).filter(|&(_, to)| !cfg.doomed[to]).exactly_one().ok();
    let test = exit.and_then(|(from, _)| cfg.blocks[from].terminator().branch_condition());
    test.and_then(Value::int_predicate).is_some()
}

/// Whether an argument of `call` follows the loop's counter, or is a local that each iteration
/// starts or sets. Otherwise the helper repeats itself, and is as well optimised where it is.
fn varies(cfg: &Cfg, id: usize, call: Value) -> bool {
    let blocks = &cfg.loops[id].blocks;
    let is_inside = |value| cfg.block_of(value).is_some_and(|block| blocks.contains(&block));
    let (mut work, mut seen) = (call.operands(), HashSet::new());
    while let Some(value) = work.pop() {
        let local = Some(object(value)).filter(|local| local.allocated_type().is_some());
        if (value.is_a(Opcode::LLVMPHI) && cfg.block_of(value) == Some(blocks.start))
            || local.is_some_and(|local| setters(local).into_iter().any(is_inside))
        {
            return true;
        }
        if is_inside(value) && seen.insert(value) {
            work.extend(value.operands().into_iter().unique());
        }
    }
    false
}

/// The instructions that start the life of a local, or store into it.
fn setters(address: Value) -> Vec<Value> {
    let of = |user: Value| match user.opcode() {
        Some(Opcode::LLVMGetElementPtr) => setters(user),
        Some(Opcode::LLVMStore) => vec![user],
        _ => Vec::from_iter(user.is_lifetime_marker().then_some(user)),
    };
    address.users().into_iter().flat_map(of).collect()
}
