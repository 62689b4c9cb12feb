//! Undoes what clang's lowering of OpenMP hides in the body of a parallel region.
//!
//! The calls of the runtime stay where they are, so each thread runs the iterations that it ran
//! before. A region is one thread's share, or one chunk of it.

mod captures;
mod collapse;
mod counters;
mod privates;

use crate::contracts::hints;
use crate::frontend::ir::cfg::Cfg;
use crate::llvm::{Function, Module, Opcode, Value};

/// The loop hint of a loop that only hands out work, and that the source does not have.
const DISPATCH: &str = "lxform.dispatch";

/// Makes variables in memory plain values, in the simplified `copy` of `function`. Returns whether
/// that changed anything.
pub fn promote(module: &Module, function: Function, copy: Function) -> bool {
    captures::bind(module, function, copy) | privates::separate(module, copy)
}

/// Gives collapsed loops their levels back, in a function whose loops are in canonical form. Returns
/// whether there were any.
pub fn restore_nests(module: &Module, function: Function) -> bool {
    if !shares_work(function) {
        return false;
    }
    let Ok(cfg) = Cfg::new(function) else { return false };
    for id in 0..cfg.loops.len() {
        counters::start_at_lower_bound(module, &cfg, id);
    }
    for id in (0..cfg.loops.len()).filter(|&id| fetches_chunks(&cfg, id)) {
        mark_dispatch(module, cfg.latch_branch(id));
    }
    collapse::rewrite(module, &cfg)
}

/// Whether a function that is not yet simplified may have loops that were collapsed into one.
pub fn may_be_collapsed(cfg: &Cfg) -> bool {
    cfg.repeated().any(|value| value.divides() && value.operand(1).as_int() != Some(1))
        && shares_work(cfg.blocks[0].function())
}

/// In the body of one of flang's parallel regions, the loads of the addresses of the shared variables.
pub fn shared_addresses(function: Function, copy: Function) -> Vec<Value> {
    let is_body = function.is_private() && function.name().contains("..omp_par");
    let Some(&list) = copy.arguments().get(2).filter(|_| is_body) else { return Vec::new() };
    let mut loads = copy.blocks()[0].instructions();
    loads.retain(|load| {
        load.is_a(Opcode::LLVMLoad)
            && load.ty().is_pointer()
            && (load.operand(0) == list || load.operand(0).operands().first() == Some(&list))
            && load.operand(0).is_a(Opcode::LLVMGetElementPtr) != (load.operand(0) == list)
    });
    loads
}

/// Whether the loop only hands out work.
pub fn is_dispatch(cfg: &Cfg, id: usize) -> bool {
    hints::is_marked(cfg.latch_branch(id), DISPATCH)
}

fn mark_dispatch(module: &Module, latch: Value) {
    hints::mark(module, latch, DISPATCH);
}

fn calls(instruction: Value, prefixes: &[&str]) -> bool {
    let callee = instruction.callee().filter(|callee| !callee.is_defined());
    instruction.is_a(Opcode::LLVMCall)
        && callee.is_some_and(|callee| prefixes.iter().any(|name| callee.name().starts_with(name)))
}

/// Whether this call tells a thread its share, through its arguments.
fn gives_share(instruction: Value) -> bool {
    calls(instruction, &["__kmpc_for_static_init_", "__kmpc_dispatch_next_"])
}

fn shares_work(function: Function) -> bool {
    function.instructions().into_iter().any(gives_share)
}

/// Whether this is a bound or a stride that the runtime gave.
fn is_given(value: Value) -> bool {
    value.is_a(Opcode::LLVMLoad)
        && value.operand(0).allocated_type().is_some()
        && value.operand(0).users().into_iter().any(gives_share)
}

/// Whether the loop asks for the next chunk, or steps to it by the runtime's stride.
fn fetches_chunks(cfg: &Cfg, id: usize) -> bool {
    let own = cfg.loops[id].blocks.clone().filter(|&block| cfg.loop_of[block] == Some(id));
    let mut instructions = own.flat_map(|block| cfg.blocks[block].instructions());
    instructions.any(|instruction| {
        calls(instruction, &["__kmpc_dispatch_next_"])
            || (instruction.is_a(Opcode::LLVMAdd)
                && instruction.operand(0).is_a(Opcode::LLVMPHI)
                && is_given(instruction.operand(1)))
    })
}
