//! Reads once each scalar that is passed by reference and never written.
//!
//! Fortran passes its sizes so, and flang loads them at each use. A load under a test of data could
//! not move into a guard, although the procedure has nearly always read the same size before.

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::{Function, Opcode, Value};

pub fn share_loads(function: Function) {
    let is_plain_load = |user: &Value| user.is_a(Opcode::LLVMLoad) && !user.is_ordered();
    // With `noalias`, only a store through the argument itself could change what is read from it.
    let arguments = function.arguments().into_iter().enumerate();
    let unaliased = arguments.filter(|&(at, _)| function.argument_has(at, "noalias"));
    let uses = unaliased.map(|(_, argument)| argument.users());
    let uses =
        uses.filter(|users| users.len() > 1 && users.iter().all(is_plain_load)).collect_vec();
    let Some(Ok(cfg)) = (!uses.is_empty()).then(|| Cfg::new(function)) else { return };
    for loads in uses {
        let placed = loads.into_iter().filter_map(|load| Some((cfg.block_of(load)?, load)));
        let mut kept: Vec<(usize, Value)> = Vec::new();
        for (block, load) in placed.sorted_by_key(|&(block, _)| block) {
            let serves = |&&(earlier, first): &&(usize, Value)| {
                earlier != block && cfg.dominates(earlier, block) && first.ty() == load.ty()
            };
            if let Some(&(_, first)) = kept.iter().find(serves) {
                load.replace_with(first);
                load.erase();
            } else {
                kept.push((block, load));
            }
        }
    }
}
