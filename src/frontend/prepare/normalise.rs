//! Brings a copy of a function into the form that recovery reads.

use std::collections::{HashMap, HashSet};

use super::fortran::descriptors::{self, Strides};
use super::fortran::{allocations, array, assignments, parts, rows, tags, temporaries};
use super::helpers::Helpers;
use super::openmp;
use crate::contracts;
use crate::frontend::Survey;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::Captured;
use crate::frontend::ir::operations::{is_complex_arithmetic, is_pair};
use crate::frontend::limits;
use crate::frontend::refusal::Obstacle;
use crate::llvm::{Builder, Function, Module, Opcode, SavedDeclarations, Value};

/// `early-cse` hands stored values to later loads; `results` reads them back.
const SIMPLIFY: &str = "lower-expect,sroa,early-cse,instsimplify,simplifycfg";
/// Inlined iterators and cleanup blocks leave flags that only jump threading removes.
const AFTER_INLINING: &str = "lower-expect,sroa,instsimplify,simplifycfg,jump-threading,sroa,early-cse,instsimplify,simplifycfg";
const AFTER_UNROLLING: &str =
    "instsimplify,simplifycfg,instsimplify,sroa,early-cse,instsimplify,simplifycfg,sroa";
const AFTER_FORWARDING: &str =
    "adce,loop(loop-deletion),early-cse,instsimplify,simplifycfg,loop-simplify";
const AFTER_FOLDING: &str = "simplifycfg,adce";
const AFTER_PARTING: &str = "instsimplify,adce";
const AFTER_PROMOTION: &str = "mem2reg,adce,lcssa";
const SPLIT_PAIRS: &str = "scalarizer<load-store>,sroa,early-cse,instsimplify";
const THREAD_JUMPS: &str = "jump-threading,instsimplify,simplifycfg";
const CANONICAL: &str = "adce,loop-simplify,lcssa";
/// The most levels of a triangle that are written out.
const UNROLLINGS: usize = 3;
/// The most flat loops that are split in one function.
const FLAT_LOOPS: usize = 12;

/// Prepares functions of one module. Once it is dropped, all else is as it was.
pub struct Normaliser<'m> {
    module: &'m Module,
    pub(in crate::frontend) helpers: Helpers<'m>,
    /// Whether the compiler goes on to unswitch loops, as at `-O3`.
    unswitches: bool,
    _declarations: SavedDeclarations<'m>,
}

impl Drop for Normaliser<'_> {
    fn drop(&mut self) {
        hold_multiply_adds(self.module, false);
    }
}

impl<'m> Normaliser<'m> {
    /// Tells the module's declarations what library functions do, for as long as it lives.
    pub fn new(
        module: &'m Module,
        keep_optnone: bool,
        unswitches: bool,
        annotated: HashSet<Function>,
    ) -> Self {
        let _declarations = module.save_declarations();
        module.run_passes("inferattrs").expect("the pipeline is a constant");
        hold_multiply_adds(module, true);
        Self {
            module,
            helpers: Helpers::new(module, keep_optnone, annotated),
            unswitches,
            _declarations,
        }
    }

    /// Takes note that `function` has adopted its copy.
    pub fn rewritten(&mut self, function: Function) {
        Captured::unmark(function);
        self.helpers.rewritten(function);
    }

    /// Takes note that some function's attributes have changed.
    pub fn forget_helpers(&mut self) {
        self.helpers.forget();
    }

    /// Says of each call that still hides a loop of `function` why it was not inlined.
    pub fn excuse_calls(&mut self, function: Function, survey: &mut Survey) {
        for declined in &mut survey.declined {
            if let Obstacle::Helper(symbol, why) = &mut declined.refusal.obstacle
                && let Some(callee) = self.module.function(symbol)
            {
                *why = self.helpers.excuse(function, callee);
            }
        }
    }

    /// A simplified copy of `function`, which the caller adopts or erases.
    pub fn prepare(&mut self, function: Function) -> Result<Function, Obstacle> {
        self.prepare_for(function, Strides::Unit)
    }

    /// Another, for the calls with strided arguments that the first `copy` leaves to the original body.
    pub fn prepare_strided(&mut self, function: Function, copy: Function) -> Option<Function> {
        copy.has_way_back().then(|| self.prepare_for(function, Strides::Any).ok())?
    }

    fn prepare_for(&mut self, function: Function, strides: Strides) -> Result<Function, Obstacle> {
        if function.blocks().into_iter().any(|block| block.is_address_taken()) {
            return Err(Obstacle::Irreducible);
        }
        let callees = function.instructions().into_iter().filter_map(Value::callee);
        if callees.into_iter().any(|callee| callee.has_attribute("returns_twice")) {
            return Err(Obstacle::ReturnsTwice);
        }
        let copy = function.copy();
        copy.remove_attribute("optnone");
        run(copy, SIMPLIFY);
        if openmp::promote(self.module, function, copy) {
            run(copy, SIMPLIFY);
        }
        let has_temporaries = temporaries::are_flangs_own(self.module, copy);
        let own_tags = tags::all(copy);
        if self.helpers.inline(copy) {
            tags::forget_arguments(self.module, copy, &own_tags);
            run(copy, AFTER_INLINING);
        }
        if super::choices::load_before_choosing(self.module, copy) {
            run(copy, SIMPLIFY);
        }
        if super::moved::localise(self.module, copy) {
            run(copy, SIMPLIFY);
        }
        if has_only_pairs(copy) {
            run(copy, SPLIT_PAIRS);
        }
        if super::exits::has_relayed_jumps(copy) {
            run(copy, THREAD_JUMPS);
        }
        if let Err(objection) = contracts::admit_rounding(copy) {
            copy.erase();
            return Err(objection.into());
        }
        super::references::share_loads(copy);
        descriptors::drop_unread_copies(copy);
        if descriptors::specialise(
            self.module,
            copy,
            &openmp::shared_addresses(function, copy),
            strides,
        ) {
            run(copy, SIMPLIFY);
        }
        super::iterators::rewrite(self.module, copy);
        if let Err(objection) = super::contraction::pin(self.module, copy, self.unswitches) {
            copy.erase();
            return Err(objection.into());
        }
        if super::complex::fold(self.module, copy) {
            run(copy, AFTER_FOLDING);
        }
        if self.module.is_fortran() {
            remove_runtime_calls(self.module, copy, has_temporaries);
            if parts::split(self.module, copy) {
                run(copy, AFTER_PARTING);
            }
        }
        super::scratch::fix_lengths(self.module, copy);
        if super::windows::centre(self.module, copy) {
            run(copy, CANONICAL);
        }
        if super::allocations::may_hoist(copy) {
            run(copy, CANONICAL);
            super::allocations::hoist(self.module, copy);
        }
        for _ in (0..UNROLLINGS).take_while(|_| super::scratch::may_unroll(self.module, copy)) {
            run(copy, CANONICAL);
            if !super::scratch::unroll(self.module, copy) {
                break;
            }
            run(copy, AFTER_UNROLLING);
            if super::choices::load_before_choosing(self.module, copy) {
                run(copy, AFTER_UNROLLING);
            }
        }
        unfold_switches(copy);
        unsink_stores(self.module, copy);
        run(copy, CANONICAL);
        super::positions::rewrite(self.module, copy);
        super::extrema::rewrite(self.module, copy);
        run(copy, CANONICAL);
        super::ranges::count(self.module, copy);
        if openmp::restore_nests(self.module, copy) {
            run(copy, CANONICAL);
        }
        for _ in (0..FLAT_LOOPS).take_while(|_| super::flat::split(self.module, copy)) {
            run(copy, CANONICAL);
        }
        super::exits::rewrite(self.module, copy, || run(copy, CANONICAL));
        if super::fields::promote(self.module, copy) {
            run(copy, AFTER_PROMOTION);
        }
        super::maxima::rewrite(self.module, copy);
        super::rotation::rewrite(self.module, copy);
        super::stepping::rewrite(self.module, copy);
        Ok(copy)
    }
}

/// Clears a Fortran procedure's loops of calls that assign arrays, or allocate and free temporaries.
fn remove_runtime_calls(module: &Module, function: Function, may_forward: bool) {
    run(function, "loop-simplify");
    while may_forward && temporaries::forward(module, function) {
        run(function, AFTER_FORWARDING);
    }
    while rows::expand(module, function) {}
    array::fold_fields(function);
    run(function, CANONICAL);
    while assignments::expand(module, function) {
        run(function, CANONICAL);
    }
    run(function, "instsimplify");
    while allocations::hoist(module, function) {}
}

/// LLVM folds no call that is `nobuiltin`. It would round `llvm.fmuladd` of constants once, whatever
/// the target does.
fn hold_multiply_adds(module: &Module, holds: bool) {
    let intrinsics = module
        .functions()
        .into_iter()
        .filter(|function| !function.is_defined() && function.name().starts_with("llvm.fmuladd."));
    for call in intrinsics.flat_map(|intrinsic| intrinsic.value().users()) {
        call.set_call_attribute("nobuiltin", holds);
    }
}

/// Whether there are vectors, but only pairs that are moved about.
fn has_only_pairs(function: Function) -> bool {
    let mut vectors = function.instructions();
    vectors.retain(|value| value.ty().is_vector());
    let is_moved_pair = |value: &Value| {
        use Opcode::*;
        let is_moved = [LLVMLoad, LLVMInsertElement, LLVMPHI, LLVMSelect].map(Some);
        is_pair(value.ty()) && (is_moved.contains(&value.opcode()) || is_complex_arithmetic(*value))
    };
    !vectors.is_empty() && vectors.iter().all(is_moved_pair)
}

/// Recovery reads only two-way branches, and LLVM itself makes a `switch` of `x == 1 || x == 5`.
fn unfold_switches(function: Function) {
    let Ok(cfg) = Cfg::new(function) else { return };
    for (block, _) in cfg.blocks.iter().zip(&cfg.loop_of).filter(|(_, within)| within.is_some()) {
        let last = block.terminator();
        if last.is_a(Opcode::LLVMSwitch) && block.successors().len() <= limits::CASES.1 + 1 {
            last.branch_instead();
        }
    }
}

fn run(function: Function, passes: &str) {
    function.run_passes(passes).expect("the pipeline is a constant");
}

/// LLVM merges the stores of two branches into one, through a phi of addresses. This moves such a
/// store back, so that each has one array.
fn unsink_stores(module: &Module, function: Function) {
    for block in function.blocks() {
        let instructions = block.instructions();
        let is_step = |instruction: &Value| instruction.is_a(Opcode::LLVMGetElementPtr);
        let after_phis = &instructions[block.phis().len()..];
        let (steps, rest) = after_phis
            .split_at(after_phis.iter().take_while(|instruction| is_step(instruction)).count());
        let Some(&store) = rest.first().filter(|instruction| instruction.is_a(Opcode::LLVMStore))
        else {
            continue;
        };
        let step_base = |address: &Value| steps.contains(address).then(|| address.operand(0));
        let base = std::iter::successors(Some(store.operand(1)), step_base).last();
        let Some(base) = base.filter(|phi| block.phis().contains(phi)) else { continue };
        let sources: Vec<_> = base.incoming().into_iter().map(|(_, from)| from).collect();
        let bumped =
            |value: &Value| value.is_a(Opcode::LLVMGetElementPtr) && value.operand(0) == base;
        if base.incoming().iter().any(|edge| bumped(&edge.0))
            || sources.iter().any(|source| source.successors().len() > 1)
        {
            continue;
        }
        for from in sources {
            let builder = Builder::before(module, from.terminator());
            let value_from = |phi: Value| Some((phi, phi.incoming_from(from)?));
            let mut copies: HashMap<_, _> =
                block.phis().into_iter().filter_map(value_from).collect();
            for &original in steps.iter().chain([&store]) {
                let operands = original.operands().into_iter();
                let operands: Vec<_> = operands
                    .map(|operand| copies.get(&operand).copied().unwrap_or(operand))
                    .collect();
                copies.insert(original, builder.copy(original, &operands));
            }
        }
        store.erase();
    }
}
