//! Turns small local arrays into scalars.
//!
//! `float part[4]` is used afresh in each iteration of the loops around it, but as memory it would
//! tie those iterations together. Once the short loops that index it are unrolled, each element is a
//! variable, and variables have no false dependences.
//!
//! A small window that skips some of its cells, as `if (dy || dx)` does, is unrolled too. Its domain
//! would be a union, which costs isl much and vectors more.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use crate::contracts::hints;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::{object, object_size};
use crate::frontend::ir::span::{Role, role};
use crate::frontend::limits;
use crate::llvm::{Block, Builder, Function, Module, Opcode, Value};

/// The most bytes in an array that becomes scalars.
const SMALL: i128 = 256;
/// The most bytes that arrays declared in loops may add to a function's frame.
const FRAME: u64 = 4096;
/// The most runs of its loops' headers that a window with a hole may multiply to: 3 × 3 × 3 cells.
const WINDOW: usize = 64;
/// The most copies of one instruction.
const COPIES: usize = 192;

/// To C an array whose length is a `const int` has variable length, and is allocated where it is
/// declared. This gives it a place in the frame.
pub fn fix_lengths(module: &Module, function: Function) {
    let (entry, mut room) = (function.blocks()[0], FRAME);
    let is_dynamic = |local: &Value| {
        local.allocated_type().is_some()
            && (local.block() != Some(entry) || !local.operand(0).is_constant())
    };
    let scopes = |name: &str| {
        let all = function.instructions().into_iter();
        all.filter(|call| call.is_intrinsic(name)).collect_vec()
    };
    let dynamic = function.instructions().into_iter().filter(is_dynamic).collect_vec();
    // flang saves the stack for a `local` variable of `do concurrent`, which needs none.
    let (saves, restores) = (scopes("llvm.stacksave"), scopes("llvm.stackrestore"));
    let Some(cfg) =
        (!dynamic.is_empty() || !saves.is_empty()).then(|| Cfg::new(function).ok()).flatten()
    else {
        return;
    };
    let mut fixed = |local: &Value| {
        cfg.loop_of[cfg.block_of(*local)?]?;
        let length = u64::try_from(local.operand(0).as_int()?).ok()?;
        let element = local.allocated_type().filter(|_| local.ty() == module.pointer())?;
        room = room.checked_sub(module.alloc_size(element)?.checked_mul(length)?)?;
        is_released(*local).then(|| element.array(length))
    };
    let types = dynamic.iter().map(&mut fixed).collect::<Option<Vec<_>>>();
    let Some(types) = types else { return };
    for (local, ty) in dynamic.into_iter().zip(types) {
        let (name, first) = (local.name(), entry.instructions()[0]);
        let place = Builder::before(module, first).alloca(ty).aligned(local.alignment());
        local.replace_with(place);
        local.erase();
        place.set_name(&name);
    }
    restores.into_iter().for_each(Value::erase);
    saves.into_iter().filter(|save| save.users().is_empty()).for_each(Value::erase);
}

/// Whether an array is dead by the time that it is allocated again, as one from `alloca()` need not
/// be: its address reaches nothing but its own accesses, which the allocation dominates.
pub fn is_released(local: Value) -> bool {
    indices(local).is_some_and(|found| !found.iter().any(|index| index.ty().is_pointer()))
}

/// The variable indices of a local's accesses and the pointers that move within it, if its address is
/// used for nothing else.
fn indices(local: Value) -> Option<Vec<Value>> {
    let (mut found, mut work) = (Vec::new(), vec![local]);
    while let Some(pointer) = work.pop() {
        for user in pointer.users() {
            match (user.opcode()?, user.intrinsic().as_deref()) {
                (Opcode::LLVMGetElementPtr, _) => {
                    found.extend_from_slice(&user.operands()[1..]);
                    work.push(user);
                }
                (Opcode::LLVMPHI | Opcode::LLVMSelect, _) if !found.contains(&user) => {
                    found.push(user);
                    work.push(user);
                }
                (Opcode::LLVMLoad | Opcode::LLVMICmp | Opcode::LLVMPHI | Opcode::LLVMSelect, _) => {
                }
                (Opcode::LLVMStore, _) if user.operand(0) != pointer => {}
                (_, Some("llvm.lifetime.start" | "llvm.lifetime.end")) => {}
                (_, Some("llvm.memset" | "llvm.memcpy" | "llvm.memmove")) => {
                    found.push(user.operand(2));
                }
                _ => return None,
            }
        }
    }
    Some(found.into_iter().filter(|index| !index.is_constant()).collect())
}

/// For each small array that some variable indexes, those indices.
fn small_arrays(module: &Module, function: Function) -> Vec<Vec<Value>> {
    let locals = function.blocks()[0].instructions().into_iter();
    let locals = locals.filter(|&local| is_small(module, local));
    // A pointer to the least element so far becomes a choice of values once the loop is gone.
    let counts = |index: &Value| !index.ty().is_pointer() || is_bumped(*index);
    let each =
        locals.filter_map(indices).map(|found| found.into_iter().filter(counts).collect_vec());
    each.filter(|found| !found.is_empty()).collect()
}

fn is_bumped(phi: Value) -> bool {
    phi.incoming().iter().any(|(next, _)| *next != phi && object(*next) == phi)
}

pub fn is_small(module: &Module, local: Value) -> bool {
    local.allocated_type().is_some()
        && object_size(local, module).is_some_and(|bytes| bytes <= SMALL)
}

/// For each branch in a loop three or more deep that leaves no loop, its condition.
fn inner_tests(cfg: &Cfg) -> Vec<Vec<Value>> {
    let is_deep =
        |id: usize| cfg.loops[id].parent.is_some_and(|outer| cfg.loops[outer].parent.is_some());
    let stays = |&block: &usize| {
        let within = cfg.loop_of[block];
        within.is_some_and(is_deep)
            && cfg.successors[block].iter().all(|&to| cfg.loop_of[to] == within)
    };
    let tests = (0..cfg.blocks.len()).filter(stays);
    tests
        .filter_map(|block| Some(vec![cfg.blocks[block].terminator().branch_condition()?]))
        .collect()
}

pub fn may_unroll(module: &Module, function: Function) -> bool {
    let has_tests = |cfg: Cfg| !inner_tests(&cfg).is_empty();
    !small_arrays(module, function).is_empty() || Cfg::new(function).is_ok_and(has_tests)
}

/// Unrolls windows with holes, and the loops that keep small arrays from becoming scalars, and says
/// whether there were any. The inner loops of a triangle are left for the next call. The loops must be
/// in canonical form.
pub fn unroll(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let headers = cfg.loops.iter().map(|looped| cfg.blocks[looped.blocks.start]).collect_vec();
    let nests = Nests { module, cfg: &cfg, trips: Block::trip_counts(&headers) };
    let mut chosen = BTreeSet::new();
    let arrays =
        small_arrays(module, function).into_iter().filter_map(|indices| nests.counting(indices));
    let windows = inner_tests(&cfg).into_iter().filter_map(|test| nests.counting(test));
    let is_window = |loops: &BTreeSet<usize>| {
        let cells = loops.iter().map(|&id| nests.trips[id]).product::<Option<usize>>();
        loops.len() > 1 && cells.is_some_and(|cells| cells <= WINDOW)
    };
    for loops in arrays.chain(windows.filter(is_window)) {
        let all = chosen.union(&loops).copied().collect();
        if loops.iter().all(|&id| nests.is_worth_it(id, &all)) {
            chosen = all;
        }
    }
    chosen.retain(|&id| nests.trips[id].is_some());
    Block::unroll_fully(&chosen.iter().rev().map(|&id| headers[id]).collect_vec());
    !chosen.is_empty()
}

struct Nests<'a> {
    module: &'a Module,
    cfg: &'a Cfg,
    trips: Vec<Option<usize>>,
}

impl Nests<'_> {
    /// The loops whose counters alone give these indices, and those inside them.
    fn counting(&self, mut work: Vec<Value>) -> Option<BTreeSet<usize>> {
        let (mut loops, mut seen) = (BTreeSet::new(), HashSet::new());
        while let Some(value) = work.pop() {
            if value.as_int().is_some() || is_small(self.module, value) || !seen.insert(value) {
                continue;
            }
            let block = self.cfg.block_of(value)?;
            match role(value, self.module).ok()? {
                // A running counter leaves an inner loop through such a phi.
                Role::Phi if value.operands().len() == 1 => {}
                Role::Phi => {
                    let blocks = &self.cfg.loops[self.cfg.headed_by(block)?].blocks;
                    loops.extend(blocks.clone().filter_map(|inner| self.cfg.headed_by(inner)));
                }
                Role::Pure => {}
                _ => return None,
            }
            work.extend(value.operands());
        }
        Some(loops)
    }

    /// A loop whose bounds are the counters of others is taken to be no longer than they are.
    fn most_trips(&self, id: usize) -> Option<usize> {
        self.trips[id].or_else(|| {
            let (exiting, _) = self.cfg.exits(id).exactly_one().ok()?;
            let test = self.cfg.blocks[exiting].terminator().branch_condition()?;
            let around = self.counting(vec![test])?.into_iter().filter(|&other| other < id);
            around.map(|other| self.most_trips(other)).max()?
        })
    }

    /// Whether a loop stays around this one, and could be described once `unrolled` are gone.
    fn is_worth_it(&self, id: usize, unrolled: &BTreeSet<usize>) -> bool {
        let cfg = self.cfg;
        let around = |inner| std::iter::successors(inner, |&id: &usize| cfg.loops[id].parent);
        let Some(staying) = around(Some(id)).find(|id| !unrolled.contains(id)) else {
            return false;
        };
        let (mut size, mut stores) = (0, 0);
        for block in cfg.loops[staying].blocks.clone() {
            let mut gone = around(cfg.loop_of[block]).filter(|id| unrolled.contains(id));
            // A header runs once more than the body, unless the test is at the bottom.
            let copies = gone.try_fold(1, |copies: usize, id| {
                let (_, latch) = cfg.preheader_and_latch(id)?;
                let is_rotated = cfg.successors[latch].len() > 1;
                let is_free = hints::are_absent(cfg.latch_branch(id));
                let bodies = self.most_trips(id).filter(|_| is_free)? - usize::from(!is_rotated);
                copies.checked_mul(bodies.max(1)).filter(|&copies| copies <= COPIES)
            });
            let Some(copies) = copies else { return false };
            for instruction in cfg.blocks[block].instructions() {
                // A `switch` is yet to become branches.
                if instruction.is_a(Opcode::LLVMSwitch) {
                    continue;
                }
                let Ok(role) = role(instruction, self.module) else { return false };
                // Counters, tests and the accesses to small arrays vanish with the loops.
                let is_kept = |at| !is_small(self.module, object(instruction.operand(at)));
                stores += copies * usize::from(role == Role::Store && is_kept(1));
                size += match role {
                    Role::Load | Role::Store if is_kept(usize::from(role == Role::Store)) => {
                        4 * copies
                    }
                    Role::Pure | Role::Errno if instruction.ty().is_float() => copies,
                    Role::Pure => copies.div_ceil(4),
                    _ => 0,
                };
            }
        }
        limits::INSTRUCTIONS.check(size).and(limits::STATEMENTS.check(stores)).is_ok()
    }
}
