//! Allocates a temporary array once for a whole loop, where flang does so in each iteration.
//!
//! What [`temporaries`](super::temporaries) cannot remove is then a scratch array like any other: the
//! loops around it form a region, and exact dependences decide what may be fused or reordered.

use itertools::Itertools;

use super::ahead::{Ahead, Copies};
use super::calls;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::names::give_name;
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Value};

/// Moves one allocation out of as many loops as leave its size the same. Returns whether there was
/// one. The loops must be in canonical form.
pub fn hoist(module: &Module, function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    in_loops(&cfg).into_iter().any(|allocation| hoist_one(module, &cfg, allocation).is_some())
}

/// The calls of `malloc` that are in some loop.
pub(super) fn in_loops(cfg: &Cfg) -> Vec<Value> {
    cfg.repeated().filter(|&call| calls(call, "malloc")).collect()
}

fn hoist_one(module: &Module, cfg: &Cfg, allocation: Value) -> Option<()> {
    let (own, size) = (cfg.loop_of[cfg.block_of(allocation)?]?, allocation.operand(0));
    let release = release_of(cfg, own, allocation)?;
    let (freed, (_, latch)) = (cfg.block_of(release)?, cfg.preheader_and_latch(own)?);
    (cfg.loop_of[freed] == Some(own) && cfg.dominates(freed, latch)).then_some(())?;
    let before_loop = |id| {
        let mut ahead = Ahead::new(module, cfg, id, &[])?;
        ahead.reach(allocation)?;
        ahead.compute(size)?;
        Some((id, cfg.preheader_and_latch(id)?.0, ahead))
    };
    let around = std::iter::successors(Some(own), |&id| cfg.loops[id].parent);
    let (id, before, ahead) = around.map_while(before_loop).last()?;

    let (before, phis) = (cfg.blocks[before], cfg.blocks[cfg.loops[id].blocks.start].phis());
    let first = phis.into_iter().filter_map(|phi| Some((phi, phi.incoming_from(before)?)));
    let (first, joined) = (Copies(first.collect()), Block::split_before(before.terminator()));
    before.terminator().erase();
    let builder = Builder::at_end(module, before);
    builder.locate_like(allocation);
    let size = ahead.write(&builder, joined, first).of(size);
    let (memory, allocated) = (builder.copy(allocation, &[size]), builder.block());
    builder.jump(joined);

    let given = |from| (if from == allocated { memory } else { memory.ty().zero() }, from);
    let incoming = joined.predecessors().into_iter().map(given).collect_vec();
    let memory = Builder::at_start(module, joined).phi(memory.ty(), &incoming);
    give_name(memory, "temporary");
    allocation.replace_with(memory);
    for exit in cfg.exits(id).map(|(_, to)| cfg.blocks[to]).unique() {
        Builder::before(module, exit.instructions()[exit.phis().len()]).copy(release, &[memory]);
    }
    release.erase();
    allocation.erase();
    Some(())
}

/// The one call that frees this memory, if its address goes nowhere else but to loads and stores in the
/// loop. A way out that ends in `stop` may use it and never free it.
fn release_of(cfg: &Cfg, id: usize, allocation: Value) -> Option<Value> {
    let (mut pointers, mut releases) = (vec![allocation], Vec::new());
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users() {
            cfg.loops[id].blocks.contains(&cfg.block_of(user)?).then_some(())?;
            match user.opcode()? {
                LLVMGetElementPtr => pointers.push(user),
                LLVMLoad => {}
                LLVMStore if user.operand(0) != pointer => {}
                _ if calls(user, "free") && pointer == allocation => releases.push(user),
                _ => return None,
            }
        }
    }
    releases.into_iter().exactly_one().ok()
}
