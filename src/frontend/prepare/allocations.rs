//! Allocates once, before its loop, an array of variable length that each iteration declares.
//!
//! It is then a scratch line like any other, which `privatize` can give to each lane.

use itertools::Itertools;

use super::fields::is_entered;
use super::scratch::is_released;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::span::{Role, role};
use crate::frontend::refusal::Obstacle;
use crate::llvm::{Builder, Function, Module, Opcode, Value};

/// The most operations that give a length.
const DEEPEST: usize = 6;

pub fn may_hoist(function: Function) -> bool {
    function.instructions().into_iter().any(is_save)
}

/// The loops must be in canonical form. Inner ones come first, so an array may leave several.
pub fn hoist(module: &Module, function: Function) {
    let count = Cfg::new(function).map_or(0, |cfg| cfg.loops.len());
    for id in (0..count).rev() {
        Cfg::new(function).ok().and_then(|cfg| hoist_from(module, &cfg, id));
    }
}

fn is_save(call: Value) -> bool {
    call.is_intrinsic("llvm.stacksave")
}

fn hoist_from(module: &Module, cfg: &Cfg, id: usize) -> Option<()> {
    let (blocks, (before, latch)) = (&cfg.loops[id].blocks, cfg.preheader_and_latch(id)?);
    let (exiting, exit) = cfg.exits(id).exactly_one().ok()?;
    let all =
        cfg.blocks[blocks.clone()].iter().flat_map(|block| block.instructions()).collect_vec();
    let save = all.iter().copied().filter(|&call| is_save(call)).exactly_one().ok()?;
    let restore = save.users().into_iter().exactly_one().ok()?;
    let arrays = all.iter().copied().filter(|local| local.allocated_type().is_some()).collect_vec();
    // The first iteration is sure to allocate them, before it has any effect.
    let is_quiet = |&&value: &&Value| {
        value == save
            || arrays.contains(&value)
            || value == cfg.blocks[exiting].terminator()
            || matches!(
                role(value, module),
                Ok(Role::Phi | Role::Pure | Role::Load | Role::Ignored)
            )
    };
    let opening = all.iter().take_while(is_quiet).collect_vec();
    let opens =
        |value: &Value| opening.contains(&value) && cfg.block_of(*value) == Some(exiting + 1);
    let is_after_save =
        |local: &Value| all.iter().find(|&&first| first == save || first == *local) == Some(&save);
    let is_inside = |value| cfg.block_of(value).is_some_and(|block| blocks.contains(&block));
    let fits = exiting == blocks.start
        && cfg.successors[before].len() == 1
        && cfg.predecessors[exit] == [exiting]
        && restore.is_intrinsic("llvm.stackrestore")
        && cfg.block_of(restore).is_some_and(|block| cfg.dominates(block, latch))
        && opens(&save)
        && all
            .iter()
            .all(|&other| matches!(role(other, module), Ok(_) | Err(Obstacle::Allocation)))
        && arrays.iter().all(|local| opens(local) && is_after_save(local) && is_released(*local))
        && arrays.iter().all(|local| is_fixed(local.operand(0), &is_inside, DEEPEST));
    fits.then_some(())?;

    let (before, exit) = (cfg.blocks[before], cfg.blocks[exit]);
    let (runs, end) = (is_entered(module, before, cfg.blocks[exiting], exit), before.terminator());
    let builder = Builder::before(module, end);
    save.move_before(end);
    for local in arrays {
        let length = copied(&builder, local.operand(0), &is_inside);
        local.set_operand(0, builder.select(runs, length, length.ty().zero()));
        local.move_before(end);
    }
    restore.move_before(exit.instructions()[exit.phis().len()]);
    Some(())
}

fn is_fixed(value: Value, is_inside: &dyn Fn(Value) -> bool, depth: usize) -> bool {
    !is_inside(value)
        || depth > 0
            && value.is_speculatable()
            && !value.is_a(Opcode::LLVMLoad)
            && value.operands().into_iter().all(|operand| is_fixed(operand, is_inside, depth - 1))
}

fn copied(builder: &Builder, value: Value, is_inside: &dyn Fn(Value) -> bool) -> Value {
    if !is_inside(value) {
        return value;
    }
    let operands = value.operands().into_iter().map(|operand| copied(builder, operand, is_inside));
    builder.copy(value, &operands.collect_vec())
}
