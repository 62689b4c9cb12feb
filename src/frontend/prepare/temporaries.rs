//! Computes the elements of flang's temporary arrays where they are read.
//!
//! For `maxval(a(i, :) + b)`, or a `where` over sections, flang allocates an array, fills it in one
//! loop and reads it in the next. The calls of `malloc` and `free` hide the loops around them.

use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::object;
use crate::frontend::ir::span::{Role, role};
use crate::llvm::IntPredicate::LLVMIntSGT;
use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Function, Module, Value};

/// The most operations between an element and what it is computed from.
const DEEPEST: usize = 24;

/// Memory that is written at one place, and whose address goes nowhere else. That excludes the
/// program's own allocatable arrays, which are compared with null.
struct Temporary {
    allocation: Value,
    store: Value,
    loads: Vec<Value>,
    /// The addresses and the calls of `free`.
    others: Vec<Value>,
}

/// One of flang's nests over elements. Each loop counts up from 1, and another counter down to 0.
#[derive(Clone)]
struct Sweep {
    blocks: Range<usize>,
    /// Outermost first.
    counters: Vec<Value>,
    /// Of the outermost loop.
    length: Value,
}

/// Which element is read.
#[derive(Clone)]
enum Position {
    First,
    Current(Sweep),
}

/// Removes one temporary that is allocated in a loop, and leaves the loop that filled it empty.
/// Returns whether there was one. The loops must be in canonical form.
pub fn forward(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let allocations = allocations_in_loops(&cfg).into_iter();
    let temporaries = allocations.filter_map(Temporary::of).collect_vec();
    temporaries.iter().any(|temporary| temporary.forward(module, &cfg).is_some())
}

/// Whether a function may have any, and flang's own loops fill them all. Those write each element, and
/// step by no stride of 0. A helper's loops need not, so this is asked before helpers are inlined.
pub fn are_flangs_own(module: &Module, function: Function) -> bool {
    let Some(Ok(cfg)) = module.is_fortran().then(|| Cfg::new(function)) else { return false };
    let is_helper = |user: &Value| user.callee().is_some_and(|callee| callee.is_defined());
    let allocations = allocations_in_loops(&cfg);
    !allocations.is_empty() && !allocations.iter().any(|call| call.users().iter().any(is_helper))
}

fn allocations_in_loops(cfg: &Cfg) -> Vec<Value> {
    cfg.repeated().filter(|&call| calls(call, "malloc")).collect()
}

fn calls(call: Value, name: &str) -> bool {
    call.callee().is_some_and(|callee| !callee.is_defined() && callee.name() == name)
}

impl Temporary {
    fn of(allocation: Value) -> Option<Self> {
        calls(allocation, "malloc").then_some(())?;
        let (mut stores, mut loads, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let mut pointers = vec![allocation];
        while let Some(pointer) = pointers.pop() {
            for user in pointer.users() {
                match user.opcode().filter(|_| !user.is_ordered())? {
                    LLVMLoad => loads.push(user),
                    LLVMStore if user.operand(0) != pointer => stores.push(user),
                    LLVMGetElementPtr if pointer == allocation => {
                        others.push(user);
                        pointers.push(user);
                    }
                    _ if calls(user, "free") && pointer == allocation => others.push(user),
                    _ => return None,
                }
            }
        }
        Some(Self { allocation, store: stores.into_iter().exactly_one().ok()?, loads, others })
    }

    fn forward(&self, module: &Module, cfg: &Cfg) -> Option<()> {
        let filling = self.sweep_around(cfg, self.store)?;
        let element = self.store.operand(0);
        let mut recipe = Vec::new();
        filling.collect(module, cfg, element, &mut recipe, DEEPEST)?;
        let read = |&load: &Value| {
            let position = self.position(cfg, &filling, load)?;
            let is_kept = self.stays_computable(module, cfg, &filling, &recipe, load, &position);
            (load.ty() == element.ty() && is_kept).then_some((load, position))
        };
        for (load, position) in self.loads.iter().map(read).collect::<Option<Vec<_>>>()? {
            let counters = match position {
                Position::First => {
                    filling.counters.iter().map(|own| own.ty().constant(1)).collect()
                }
                Position::Current(sweep) => sweep.counters,
            };
            let builder = Builder::before(module, load);
            let mut copies: HashMap<_, _> =
                filling.counters.iter().copied().zip(counters).collect();
            for &step in &recipe {
                let copied = |operand| copies.get(&operand).copied().unwrap_or(operand);
                let copy =
                    builder.copy(step, &step.operands().into_iter().map(copied).collect_vec());
                copies.insert(step, copy);
            }
            load.replace_with(copies.get(&element).copied().unwrap_or(element));
            load.erase();
        }
        self.store.erase();
        self.others.iter().chain([&self.allocation]).for_each(|other| other.erase());
        Some(())
    }

    /// The loops around an access that are not around the allocation too.
    fn sweep_around(&self, cfg: &Cfg, access: Value) -> Option<Sweep> {
        let (outside, mut id) =
            (cfg.loop_of[cfg.block_of(self.allocation)?], cfg.loop_of[cfg.block_of(access)?]?);
        let mut sweep = Sweep::of(cfg, id)?;
        while cfg.loops[id].parent != outside {
            id = cfg.loops[id].parent?;
            let outer = Sweep::of(cfg, id)?;
            sweep = Sweep { counters: [outer.counters, sweep.counters].concat(), ..outer };
        }
        Some(sweep)
    }

    /// The iteration of `filling` that stored what `load` reads.
    fn position(&self, cfg: &Cfg, filling: &Sweep, load: Value) -> Option<Position> {
        let [written, read] = [self.store.operand(1), load.operand(0)];
        let block = cfg.block_of(load)?;
        (cfg.dominates(filling.blocks.start, block) && block >= filling.blocks.end).then_some(())?;
        let is_whole = filling.is_dense(cfg, written);
        if read == self.allocation {
            return is_whole.then_some(Position::First);
        }
        let reading = self.sweep_around(cfg, load)?;
        let is_same = if is_whole {
            filling.counters.len() == reading.counters.len()
                && filling.matches(cfg, &reading, [written, read], DEEPEST)
        } else {
            let (stored_at, read_at) = (ordinal(written)?, ordinal(read)?);
            // Under `where`, each loop numbers the elements that pass the mask.
            let (ours, side) = filling.mask(cfg, self.store, stored_at)?;
            let (theirs, other_side) = reading.mask(cfg, load, read_at)?;
            side == other_side
                && filling.matches(cfg, &reading, [ours, theirs], DEEPEST)
                && filling.matches(cfg, &reading, [filling.length, reading.length], DEEPEST)
        };
        (is_same && written.indexed_type() == read.indexed_type())
            .then_some(Position::Current(reading))
    }

    /// Whether the loads of `recipe`, and those of a mask, give at `load` what they gave in `filling`.
    fn stays_computable(
        &self,
        module: &Module,
        cfg: &Cfg,
        filling: &Sweep,
        recipe: &[Value],
        load: Value,
        position: &Position,
    ) -> bool {
        let mut sources = recipe.to_vec();
        let numbered = ordinal(self.store.operand(1));
        if let Some((mask, _)) = numbered.and_then(|at| filling.mask(cfg, self.store, at))
            && filling.collect(module, cfg, mask, &mut sources, DEEPEST).is_none()
        {
            return false;
        }
        sources.retain(|source| source.is_a(LLVMLoad));
        let (end, reading) = match position {
            Position::First if self.is_beside(cfg, load) => {
                (cfg.block_of(load).map(|at| at + 1), None)
            }
            Position::First => return false,
            Position::Current(sweep) => (Some(sweep.blocks.end), Some(sweep)),
        };
        let Some(end) = end else { return false };
        let spares = |change: Value, address: Value, source: &Value| {
            let (target, origin) = (object(address), object(source.operand(0)));
            // An assignment may overwrite the very element that it has just read.
            let is_in_place = |sweep: &Sweep| {
                sweep.holds(cfg, change)
                    && comes_first(cfg, load, change)
                    && change.operand(0).ty() == source.ty()
                    && sweep.steps_through(cfg, address, DEEPEST)
                    && filling.matches(cfg, sweep, [source.operand(0), address], DEEPEST)
            };
            let is_private = |pointer| Temporary::of(pointer).is_some();
            (target != origin && (is_private(target) || is_private(origin)))
                || change.is_a(LLVMStore)
                    && (change.has_other_type_than(*source) || reading.is_some_and(is_in_place))
        };
        let between = cfg.blocks[filling.blocks.start..end].iter();
        between.flat_map(|block| block.instructions()).all(|change| {
            let address = match role(change, module) {
                // The arrays of an inlined function are gone when its caller reads the result.
                _ if change.is_lifetime_marker() => change.operand(0),
                Ok(Role::Pure | Role::Phi | Role::Load | Role::Ignored) => return true,
                _ if calls(change, "malloc") => return true,
                Ok(Role::Store) => change.operand(1),
                _ if calls(change, "free") => change.operand(0),
                _ => return false,
            };
            sources.iter().all(|source| spares(change, address, source))
        })
    }

    /// Whether the same loops are around this access as around the allocation.
    fn is_beside(&self, cfg: &Cfg, access: Value) -> bool {
        [access, self.allocation]
            .map(|value| Some(cfg.loop_of[cfg.block_of(value)?]))
            .iter()
            .all_equal()
    }
}

/// The `n` in `&temporary[n - 1]`.
fn ordinal(address: Value) -> Option<Value> {
    let [_, index] = address.operands()[..] else { return None };
    let is_plain = address.is_a(LLVMGetElementPtr) && index.is_a(LLVMSub);
    (is_plain && index.operand(1).as_int() == Some(1)).then(|| index.operand(0))
}

/// Whether `first` runs before `second` on every path to that.
fn comes_first(cfg: &Cfg, first: Value, second: Value) -> bool {
    let (Some(from), Some(to)) = (cfg.block_of(first), cfg.block_of(second)) else { return false };
    let mut both = cfg.blocks[to].instructions().into_iter();
    cfg.dominates(from, to)
        && (from != to || both.find(|&value| value == first || value == second) == Some(first))
}

fn adds_one(next: Value, to: Value) -> bool {
    next.is_a(LLVMAdd) && next.operands() == [to, to.ty().constant(1)]
}

impl Sweep {
    fn of(cfg: &Cfg, id: usize) -> Option<Self> {
        let (blocks, (before, latch)) =
            (cfg.loops[id].blocks.clone(), cfg.preheader_and_latch(id)?);
        let [before, header, latch] = [before, blocks.start, latch].map(|block| cfg.blocks[block]);
        let ends = |phi: Value| {
            let phi = Some(phi).filter(|phi| phi.block() == Some(header) && phi.is_a(LLVMPHI))?;
            phi.incoming_from(before).zip(phi.incoming_from(latch))
        };
        let test = header.terminator().branch_condition()?;
        let left = (test.int_predicate() == Some(LLVMIntSGT)).then(|| test.operand(0))?;
        let (length, fewer) = ends(left)?;
        let counts_up = |&phi: &Value| {
            ends(phi).is_some_and(|(first, next)| first.as_int() == Some(1) && adds_one(next, phi))
        };
        let is_plain = test.operand(1).as_int() == Some(0)
            && fewer.is_a(LLVMSub)
            && fewer.operands() == [left, left.ty().constant(1)]
            && blocks.contains(&cfg.successors[blocks.start][0])
            && cfg.exits(id).count() == 1;
        let counter = header.phis().into_iter().find(counts_up).filter(|_| is_plain)?;
        Some(Self { blocks, counters: vec![counter], length })
    }

    fn holds(&self, cfg: &Cfg, value: Value) -> bool {
        cfg.block_of(value).is_some_and(|block| self.blocks.contains(&block))
    }

    /// Whether an address is that of the current element in an array of this nest's own shape: each
    /// counter less 1, times some extents.
    fn is_dense(&self, cfg: &Cfg, address: Value) -> bool {
        let (&[_, index], true) = (&address.operands()[..], address.is_a(LLVMGetElementPtr)) else {
            return false;
        };
        let (mut terms, mut counters) = (vec![index], Vec::new());
        while let Some(term) = terms.pop().filter(|_| counters.len() < DEEPEST) {
            match (term.opcode(), &term.operands()[..]) {
                (Some(LLVMAdd), both) => terms.extend(both),
                (Some(LLVMMul), &[steps, extent]) if self.is_fixed(cfg, extent, DEEPEST) => {
                    terms.push(steps)
                }
                (Some(LLVMSub), &[counter, one]) if one.as_int() == Some(1) => {
                    counters.push(counter)
                }
                _ => return false,
            }
        }
        counters.len() == self.counters.len()
            && self.counters.iter().all(|own| counters.contains(own))
    }

    /// Adds the instructions that compute `value` from the counter, operands first.
    fn collect(
        &self,
        module: &Module,
        cfg: &Cfg,
        value: Value,
        steps: &mut Vec<Value>,
        room: usize,
    ) -> Option<()> {
        if !self.counters.contains(&value) && self.holds(cfg, value) && !steps.contains(&value) {
            matches!(role(value, module), Ok(Role::Pure | Role::Load)).then_some(())?;
            for operand in value.operands() {
                self.collect(module, cfg, operand, steps, room.checked_sub(1)?)?;
            }
            steps.push(value);
        }
        Some(())
    }

    /// The test and its outcome under which `access` runs, if `number` counts how often it has.
    fn mask(&self, cfg: &Cfg, access: Value, number: Value) -> Option<(Value, bool)> {
        let (header, own) = (self.blocks.start, cfg.block_of(access)?);
        let (&[tested], [_]) = (&cfg.predecessors[own][..], &self.counters[..]) else {
            return None;
        };
        let is_phi = |value: Value| value.is_a(LLVMPHI) && value.operands().len() == 2;
        (is_phi(number) && cfg.block_of(number) == Some(header)).then_some(())?;
        let (inside, outside): (Vec<_>, Vec<_>) =
            number.operands().into_iter().partition(|&input| self.holds(cfg, input));
        let (&[next], &[first]) = (&inside[..], &outside[..]) else { return None };
        let counts = is_phi(next)
            && first.as_int() == Some(1)
            && cfg.predecessors[tested] == [header]
            && next.incoming_from(cfg.blocks[tested]) == Some(number)
            && adds_one(next.incoming_from(cfg.blocks[own])?, number);
        let test = cfg.blocks[tested].terminator().branch_condition().filter(|_| counts)?;
        Some((test, cfg.successors[tested][0] == own))
    }

    /// Whether a value of this loop and one of `other` are computed alike from their counters.
    fn matches(&self, cfg: &Cfg, other: &Sweep, [ours, theirs]: [Value; 2], room: usize) -> bool {
        let is_read = ours.is_a(LLVMLoad) && self.holds(cfg, ours) && other.holds(cfg, theirs);
        let is_arithmetic =
            || ours.is_speculatable() && !ours.is_a(LLVMLoad) && !ours.is_a(LLVMFreeze);
        (ours == theirs && !self.holds(cfg, ours))
            || self.counters.iter().zip(&other.counters).contains(&(&ours, &theirs))
            || room > 0
                && ours.is_same_operation(theirs)
                && (is_read || is_arithmetic())
                && (ours.operands().into_iter().zip(theirs.operands()))
                    .all(|pair| self.matches(cfg, other, pair.into(), room - 1))
    }

    /// Whether `value` differs in each iteration. A factor is the stride of a section, and so not 0.
    fn steps_through(&self, cfg: &Cfg, value: Value, room: usize) -> bool {
        let is_linear = [LLVMAdd, LLVMSub, LLVMMul, LLVMGetElementPtr].map(|kind| value.is_a(kind));
        let mut moving = value.operands();
        moving.retain(|&operand| !self.is_fixed(cfg, operand, room));
        self.counters == [value]
            || room > 0
                && is_linear.contains(&true)
                && matches!(moving[..], [only] if self.steps_through(cfg, only, room - 1))
    }

    fn is_fixed(&self, cfg: &Cfg, value: Value, room: usize) -> bool {
        let is_fixed = |operand| self.is_fixed(cfg, operand, room - 1);
        !self.holds(cfg, value)
            || room > 0
                && value.is_speculatable()
                && !value.is_a(LLVMLoad)
                && value.operands().into_iter().all(is_fixed)
    }
}
