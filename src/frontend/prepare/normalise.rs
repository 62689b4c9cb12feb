//! Brings a copy of a function into the form that recovery reads.

use std::collections::{HashMap, HashSet};

use crate::contracts;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::object_size;
use crate::frontend::limits;
use crate::frontend::refusal::Obstacle;
use crate::llvm::{Builder, CallEffect, Function, Module, Opcode, SavedDeclarations, Value};

/// `early-cse` hands stored values to later loads; `roots` reads them back.
const SIMPLIFY: &str = "lower-expect,sroa,early-cse,instsimplify,simplifycfg";
/// Inlined iterators and cleanup blocks leave flags that only jump threading removes.
const AFTER_INLINING: &str =
    "sroa,instsimplify,simplifycfg,jump-threading,sroa,early-cse,instsimplify,simplifycfg";
const CANONICAL: &str = "adce,loop-simplify,lcssa";

/// The most instructions in a helper, with all that it calls, before any simplification.
const HELPER_SIZE: usize = 600;
const HELPER_DEPTH: usize = 12;
/// The most instructions that inlining may add to one function.
const GROWTH: usize = 30_000;

/// Prepares functions of one module. Once it is dropped, all else is as it was.
pub struct Normaliser<'m> {
    module: &'m Module,
    /// Functions whose `noinline` came with `optnone`, and so says nothing.
    unoptimised: HashSet<Function>,
    /// Functions whose loops have orders of their own, and so stay where they are.
    annotated: HashSet<Function>,
    /// The size of each function that may be inlined.
    helpers: HashMap<Function, Option<usize>>,
    _declarations: SavedDeclarations<'m>,
}

impl Drop for Normaliser<'_> {
    fn drop(&mut self) {
        hold_multiply_adds(self.module, false);
    }
}

impl<'m> Normaliser<'m> {
    /// Tells the module's declarations what library functions do, for as long as it lives.
    pub fn new(module: &'m Module, keep_optnone: bool, annotated: HashSet<Function>) -> Self {
        let _declarations = module.save_declarations();
        module.run_passes("inferattrs").expect("the pipeline is a constant");
        hold_multiply_adds(module, true);
        let is_unoptimised =
            |function: &Function| !keep_optnone && function.has_attribute("optnone");
        let unoptimised = module.functions().into_iter().filter(is_unoptimised).collect();
        Self { module, unoptimised, annotated, helpers: HashMap::new(), _declarations }
    }

    /// A simplified copy of `function`, which the caller adopts or erases.
    pub fn prepare(&mut self, function: Function) -> Result<Function, Obstacle> {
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
        if self.inline_helpers(copy) {
            run(copy, AFTER_INLINING);
        }
        if let Err(objection) = contracts::admit_rounding(copy) {
            copy.erase();
            return Err(objection.into());
        }
        unfold_switches(copy);
        unsink_stores(self.module, copy);
        super::extrema::rewrite(self.module, copy);
        run(copy, CANONICAL);
        super::rotation::rewrite(self.module, copy);
        Ok(copy)
    }

    /// Inlines all helpers if one is called in a loop: those outside may set up its iterators.
    fn inline_helpers(&mut self, function: Function) -> bool {
        let Ok(cfg) = Cfg::new(function) else { return false };
        let in_loop = |call| cfg.block_of(call).is_some_and(|block| cfg.loop_of[block].is_some());
        if !self.helper_calls(function).into_iter().any(|(call, _)| in_loop(call)) {
            return false;
        }
        let mut room = GROWTH;
        for _ in 0..HELPER_DEPTH {
            let mut progress = false;
            for (call, size) in self.helper_calls(function) {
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

    pub(in crate::frontend) fn is_helper_call(&mut self, call: Value) -> bool {
        call.callee().is_some_and(|callee| self.helper_size(callee, 0).is_some())
    }

    fn helper_calls(&mut self, function: Function) -> Vec<(Value, usize)> {
        let calls = function.instructions().into_iter();
        calls.filter_map(|call| Some((call, self.helper_size(call.callee()?, 0)?))).collect()
    }

    /// The size of a function that does only what recovery can describe.
    fn helper_size(&mut self, function: Function, depth: usize) -> Option<usize> {
        if !function.is_defined() || depth > HELPER_DEPTH {
            return None;
        }
        if let Some(&known) = self.helpers.get(&function) {
            return known;
        }
        self.helpers.insert(function, None);
        let cfg = Cfg::new(function).ok()?;
        let unoptimised = self.unoptimised.contains(&function);
        let levels = (0..cfg.loops.len()).map(|id| cfg.height(id)).max().unwrap_or(0);
        let refuses = function.has_attribute("noinline") && !unoptimised;
        // Without optimisation `noinline` may be the user's, so loops move only out of private code.
        let deepest = usize::from(!unoptimised || !function.value().is_exported());
        let is_special = function.has_attribute("presplitcoroutine")
            || function.setting("instrument-function-entry").is_some()
            || (levels > 0 && self.annotated.contains(&function))
            || contracts::admit(self.module, function, levels == 0).is_err();
        if refuses || is_special || levels > deepest {
            return None;
        }
        let mut size = 0;
        let live = cfg.blocks.iter().zip(&cfg.doomed).filter(|(_, doomed)| !**doomed);
        let live = live.map(|(block, _)| block.instructions());
        for instruction in
            live.filter(|all| !all.iter().any(|it| it.is_a(Opcode::LLVMLandingPad))).flatten()
        {
            let is_call =
                instruction.is_a(Opcode::LLVMCall) || instruction.is_a(Opcode::LLVMInvoke);
            let is_opaque = instruction.intrinsic().is_none()
                && instruction.call_effect() == CallEffect::Unknown;
            size += if is_call && is_opaque {
                self.helper_size(instruction.callee()?, depth + 1)?
            } else if instruction.allocated_type().is_some() {
                // Its arrays would grow the caller's frame, and that may be a recursive function.
                1 + usize::try_from(object_size(instruction, self.module)?).ok()?.saturating_sub(64)
                    / 2
            } else {
                1
            };
        }
        let size = Some(size).filter(|&size| size <= HELPER_SIZE && !cfg.doomed[0]);
        self.helpers.insert(function, size);
        size
    }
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
        let is_step = |it: &Value| it.is_a(Opcode::LLVMGetElementPtr);
        let after_phis = &instructions[block.phis().len()..];
        let (steps, rest) =
            after_phis.split_at(after_phis.iter().take_while(|it| is_step(it)).count());
        let Some(&store) = rest.first().filter(|it| it.is_a(Opcode::LLVMStore)) else { continue };
        let step_base = |it: &Value| steps.contains(it).then(|| it.operand(0));
        let root = std::iter::successors(Some(store.operand(1)), step_base).last();
        let Some(root) = root.filter(|it| block.phis().contains(it)) else { continue };
        let sources: Vec<_> = root.incoming().into_iter().map(|(_, from)| from).collect();
        let bumped = |it: &Value| it.is_a(Opcode::LLVMGetElementPtr) && it.operand(0) == root;
        if root.incoming().iter().any(|it| bumped(&it.0))
            || sources.iter().any(|it| it.successors().len() > 1)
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
                let operands: Vec<_> =
                    operands.map(|it| copies.get(&it).copied().unwrap_or(it)).collect();
                copies.insert(original, builder.copy(original, &operands));
            }
        }
        store.erase();
    }
}
