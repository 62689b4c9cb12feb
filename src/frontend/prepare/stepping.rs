//! Advances a floating-point coordinate, as in `x += dx`, at the start of its loop's body.
//!
//! Those additions must be made one by one. At the end of the body they would put all that reads the
//! coordinate within their cycle of dependences. Now that reads a copy, and can run as lanes.

use crate::frontend::ir::cfg::Cfg;
use crate::llvm::Opcode::{LLVMFAdd, LLVMFSub};
use crate::llvm::{Builder, Function, Module, Value};

/// The loops must be in canonical form.
pub fn rewrite(module: &Module, function: Function) {
    let Ok(cfg) = Cfg::new(function) else { return };
    for (id, own) in cfg.loops.iter().enumerate() {
        let Some((_, latch)) = cfg.preheader_and_latch(id) else { continue };
        let (header, body) = (own.blocks.start, own.blocks.start + 1);
        let is_inside = |value| cfg.block_of(value).is_some_and(|at| own.blocks.contains(&at));
        if own.children.is_empty() || cfg.loop_of[body] != Some(id) || !cfg.dominates(body, latch) {
            continue;
        }
        for phi in cfg.blocks[header].phis() {
            let steps = |next: &Value| {
                matches!(next.opcode(), Some(LLVMFAdd | LLVMFSub))
                    && next.operand(0) == phi
                    && !is_inside(next.operand(1))
                    && next.users() == [phi]
            };
            let Some(next) = phi.incoming_from(cfg.blocks[latch]).filter(steps) else { continue };
            let in_body = |&user: &Value| {
                user != next
                    && is_inside(user)
                    && cfg.block_of(user).is_some_and(|at| cfg.dominates(body, at))
            };
            let readers: Vec<_> = phi.users().into_iter().filter(in_body).collect();
            let is_nested =
                |&user: &Value| cfg.block_of(user).is_some_and(|at| cfg.loop_of[at] != Some(id));
            if readers.iter().any(is_nested) && cfg.blocks[body].phis().is_empty() {
                let first = cfg.blocks[body].instructions()[0];
                let copy = Builder::before(module, first).freeze(phi);
                readers.iter().for_each(|reader| reader.replace_operand(phi, copy));
                if first != next {
                    next.move_before(first);
                }
            }
        }
    }
}
