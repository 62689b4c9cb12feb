//! Computes the elements of flang's temporary arrays where they are read.
//!
//! For `maxval(a(i, :) + b)`, or a `where` over sections, flang allocates an array, fills it in one
//! loop and reads it in the next. The calls of `malloc` and `free` hide the loops around them.

use std::collections::HashMap;

use itertools::Itertools;

use super::sweep::{DEEPEST, Sweep};
use super::{allocations, calls, comes_first};
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::object;
use crate::frontend::ir::span::{Role, role};
use crate::llvm::IntPredicate::LLVMIntSGT;
use crate::llvm::Opcode::*;
use crate::llvm::{Builder, Function, Module, Value};

/// Memory that is written at one place, and whose address goes nowhere else. It may also be one of the
/// program's own allocatable arrays.
struct Temporary {
    allocation: Value,
    store: Value,
    loads: Vec<Value>,
    /// The addresses and the calls of `free`.
    others: Vec<Value>,
}

/// Which element is read.
#[derive(Clone)]
enum Position {
    First,
    Current(Sweep),
}

/// Removes one temporary that is allocated in a loop, and leaves the loop that filled it empty; or
/// else spreads one out. Returns whether there was one. The loops must be in canonical form.
pub fn forward(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let allocations = allocations::in_loops(&cfg).into_iter();
    let temporaries = allocations.filter_map(Temporary::of).collect_vec();
    temporaries.iter().any(|temporary| temporary.forward(module, &cfg).is_some())
        || temporaries.iter().any(|temporary| temporary.spread(module, &cfg).is_some())
}

/// Whether a function may have any, and flang's own loops fill them all. Those write each element, and
/// step by no stride of 0. A helper's loops need not, so this is asked before helpers are inlined.
pub fn are_flangs_own(module: &Module, function: Function) -> bool {
    let Some(Ok(cfg)) = module.is_fortran().then(|| Cfg::new(function)) else { return false };
    let is_helper = |user: &Value| user.callee().is_some_and(|callee| callee.is_defined());
    let allocations = allocations::in_loops(&cfg);
    !allocations.is_empty() && !allocations.iter().any(|call| call.users().iter().any(is_helper))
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

    /// Under `where`, flang keeps the values that pass the mask side by side. If it has room for all,
    /// this gives each the place of its element, which is affine.
    fn spread(&self, module: &Module, cfg: &Cfg) -> Option<()> {
        let filling = self.sweep_around(cfg, self.store)?;
        let bytes = module.alloc_size(self.store.operand(1).indexed_type()?)? as i64;
        let size = if_positive(self.allocation.operand(0));
        let [factor, count] = size.operands()[..] else { return None };
        let has_room = size.is_a(LLVMMul)
            && factor.as_int() == Some(bytes)
            && if_positive(count) == if_positive(filling.length);
        has_room.then_some(())?;
        let mut tests = Vec::new();
        for (test, _) in filling.mask(cfg, self.store, ordinal(self.store.operand(1))?)? {
            filling.collect(module, cfg, test, &mut tests, DEEPEST)?;
        }
        let is_saved = |load: &Value| {
            let mask = Temporary::of(object(load.operand(0)));
            mask.and_then(|mask| cfg.block_of(mask.store))
                .is_some_and(|at| at < filling.blocks.start)
        };
        tests.iter().filter(|step| step.is_a(LLVMLoad)).all(is_saved).then_some(())?;
        let mut accesses = vec![(self.store.operand(1), filling.counters[0])];
        for &load in &self.loads {
            let Position::Current(reading) = self.position(cfg, &filling, load)? else {
                return None;
            };
            accesses.push((load.operand(0), reading.counters[0]));
        }
        for (address, counter) in accesses {
            let builder = Builder::before(module, address);
            address.set_operand(1, builder.binary(LLVMSub, counter, counter.ty().constant(1)));
        }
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
            let ours = filling.mask(cfg, self.store, stored_at)?;
            let theirs = reading.mask(cfg, load, read_at)?;
            let agree = |((ours, side), (theirs, other_side))| {
                side == other_side && filling.matches(cfg, &reading, [ours, theirs], DEEPEST)
            };
            ours.len() == theirs.len()
                && ours.into_iter().zip(theirs).all(agree)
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
        for (test, _) in
            numbered.and_then(|at| filling.mask(cfg, self.store, at)).unwrap_or_default()
        {
            if filling.collect(module, cfg, test, &mut sources, DEEPEST).is_none() {
                return false;
            }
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

/// The number that a size is, unless flang has clamped it for an empty array.
fn if_positive(size: Value) -> Value {
    let clamped = |size: &Value| match size.operands()[..] {
        [number, zero, _] if size.is_intrinsic("llvm.smax") && zero.as_int() == Some(0) => {
            Some(number)
        }
        [test, number, _] if size.is_a(LLVMSelect) && test.int_predicate() == Some(LLVMIntSGT) => {
            let tested = test.operand(0);
            let is_same =
                number == tested || number.is_intrinsic("llvm.smax") && number.operand(0) == tested;
            (is_same && test.operand(1).as_int() == Some(0)).then_some(number)
        }
        _ => None,
    };
    std::iter::successors(Some(size), clamped).take(DEEPEST).last().unwrap_or(size)
}

/// The `n` in `&temporary[n - 1]`.
fn ordinal(address: Value) -> Option<Value> {
    let [_, index] = address.operands()[..] else { return None };
    let is_plain = address.is_a(LLVMGetElementPtr) && index.is_a(LLVMSub);
    (is_plain && index.operand(1).as_int() == Some(1)).then(|| index.operand(0))
}
