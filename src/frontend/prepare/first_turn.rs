//! Takes out of a loop what only its first iteration does to find its element.
//!
//! `skip` and `step_by` keep a field that has one value in the first call of `next`, and another in
//! all later calls. The loop is rotated past the last use of that field: the way in keeps the code
//! for the first call, and the way back gets a copy, which simplifies to a plain step.

use std::collections::HashSet;

use itertools::Itertools;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::span::{Role, role};
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Function, Module, Value};

/// The most instructions that are copied.
const LONGEST_HEAD: usize = 80;

/// Rotates one such loop, and returns whether there was one. The loops must be in canonical form.
pub fn rotate(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let found = (0..cfg.loops.len()).find_map(|id| Some((id, rest_of_body(module, &cfg, id)?)));
    let Some((id, rest)) = found else { return false };
    let (header, body) = (cfg.blocks[cfg.loops[id].blocks.start], Block::split_before(rest));

    // With all values in memory, a copy of some blocks needs no new phis.
    function.run_passes("reg2mem").expect("the pipeline is a constant");
    let rotated = copy_head(function, header, body).is_some();
    function.run_passes("sroa,instsimplify,simplifycfg").expect("the pipeline is a constant");
    rotated
}

/// Has the latch go to `body` through a copy of the blocks from `header` to there.
fn copy_head(function: Function, header: Block, body: Block) -> Option<()> {
    let cfg = Cfg::new(function).ok()?;
    let (first, end) = (cfg.index(header)?, cfg.index(body)?);
    let (_, latch) = cfg.preheader_and_latch(cfg.headed_by(first)?)?;
    let copies = Block::copy_all(&cfg.blocks[first..end]);
    cfg.blocks[latch].redirect(|to| if to == header { copies[0] } else { to });
    Some(())
}

/// The first instruction after those that treat the first iteration apart, if all of those only
/// compute and test.
fn rest_of_body(module: &Module, cfg: &Cfg, id: usize) -> Option<Value> {
    let (blocks, (_, latch)) = (&cfg.loops[id].blocks, cfg.preheader_and_latch(id)?);
    let is_inside = |value: Value| cfg.block_of(value).is_some_and(|at| blocks.contains(&at));
    let phis = cfg.blocks[blocks.start].phis();
    let settles = |phi: &Value| {
        phi.ty().int_bits().is_some()
            && phi.incoming_from(cfg.blocks[latch]).is_some_and(|next| !is_inside(next))
    };
    let mut special: HashSet<_> = phis.iter().copied().filter(settles).collect();
    let is_special = |value: Value, special: &HashSet<Value>| {
        value.operands().iter().any(|operand| special.contains(operand))
    };
    let mut head = Vec::new();
    for at in blocks.clone().take_while(|&at| cfg.loop_of[at] == Some(id)) {
        head.extend(cfg.blocks[at].instructions().into_iter().map(|value| (at, value)));
    }
    let mut last = None;
    for (position, &(_, value)) in head.iter().enumerate() {
        if !value.is_a(LLVMPHI) && is_special(value, &special) {
            last = Some(position);
            // What takes in a counter is the next element's place, and no longer special.
            let is_settled = |operand: &Value| special.contains(operand) || !is_inside(*operand);
            if value.operands().iter().all(is_settled) {
                special.insert(value);
            }
        }
    }
    let is_sure =
        |&&(at, value): &&(usize, Value)| !value.is_a(LLVMPHI) && cfg.dominates(at, latch);
    let (length, &(_, rest)) = head[last? + 1..].iter().find_position(is_sure)?;
    let head = &head[..=last? + length];
    let has_no_effect = |&(_, value): &(usize, Value)| {
        matches!(role(value, module), Ok(Role::Pure | Role::Phi | Role::Load | Role::Ignored))
    };
    let is_data = |&(_, value): &(usize, Value)| {
        value.ty().is_float() && !value.is_a(LLVMPHI) && !value.is_a(LLVMLoad)
    };
    (head.len() <= LONGEST_HEAD && head.iter().all(has_no_effect) && !head.iter().any(is_data))
        .then_some(rest)
}
