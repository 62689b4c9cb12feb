//! Undoes what flang makes of Fortran's arrays: descriptors, temporaries and calls of its runtime.

mod ahead;
pub mod allocations;
pub mod array;
pub mod assignments;
pub mod descriptors;
pub mod parts;
pub mod rows;
mod sweep;
pub mod tags;
pub mod temporaries;

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::Value;

/// Whether this is a call that has flang's runtime assign an array.
pub fn is_assignment(call: Value) -> bool {
    calls(call, "_FortranAAssign")
}

/// Whether this is a call of a library's function.
fn calls(call: Value, name: &str) -> bool {
    call.declared_callee().as_deref() == Some(name)
}

/// Whether `first` runs before `second` on every path to that.
fn comes_first(cfg: &Cfg, first: Value, second: Value) -> bool {
    let (Some(from), Some(to)) = (cfg.block_of(first), cfg.block_of(second)) else { return false };
    let mut both = cfg.blocks[to].instructions().into_iter();
    cfg.dominates(from, to)
        && (from != to || both.find(|&value| value == first || value == second) == Some(first))
}
