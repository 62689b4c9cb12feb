//! Has the calls that fail the guard run the code that the compiler alone would have made.
//!
//! LLVM's choices of registers and of branches turn on small things, and a tight loop can take three
//! times as long after one of them has changed.

use std::collections::HashSet;

use crate::contracts;
use crate::frontend::{Binding, Cfg};
use crate::llvm::{Block, Builder, Function, Module, Opcode, Value};

const SUFFIX: &str = ".lxform.original";

/// Whether a call of `whole` that fails the guard may just as well start again, in a clone of it.
///
/// The region must be all of the function's loops and calls, and nothing may be stored before it. And
/// no caller may be about to inline the function, since the clone would stay a call.
pub fn may_restart(module: &Module, binding: &Binding, whole: Function) -> bool {
    let is_called = whole.value().users().into_iter().any(|user| user.callee() == Some(whole));
    let may_be_inlined = is_called || module.is_for_link_time();
    if may_be_inlined && !whole.has_attribute("noinline") || !whole.can_forward_arguments() {
        return false;
    }
    let Ok(cfg) = Cfg::new(binding.entry.function()) else { return false };
    let is_plain = |value: Value| {
        let is_call = value.is_a(Opcode::LLVMCall) || value.is_a(Opcode::LLVMInvoke);
        !is_call || value.is_lifetime_marker() || value.is_speculatable()
    };
    let inside = HashSet::<_>::from_iter(&binding.blocks);
    let mut outside = cfg.blocks.iter().zip(&cfg.loop_of).filter(|(own, _)| !inside.contains(own));
    let has_no_effect = |value: Value| value.is_lifetime_marker() || !value.has_side_effects();
    outside
        .all(|(block, within)| within.is_none() && block.instructions().into_iter().all(is_plain))
        && up_to(binding.entry).into_iter().flat_map(Block::instructions).all(has_no_effect)
}

/// A block, and all from which it can be reached.
fn up_to(last: Block) -> HashSet<Block> {
    let (mut found, mut work) = (HashSet::new(), vec![last]);
    while let Some(block) = work.pop() {
        if found.insert(block) {
            work.extend(block.predecessors());
        }
    }
    found
}

/// Replaces the `original` loops by a call of a clone of `whole`. The ways on from the `large` blocks go to a
/// second new function, so that small sizes do not wait while the rest of the guard saves registers.
pub fn restart(
    module: &Module,
    original: Block,
    large: &[Block],
    whole: Function,
) -> [Function; 2] {
    let (clone, copy) = (whole.restart_from(&[original]), original.function());
    contracts::split_off(module, clone, whole, whole, SUFFIX);
    clone.remove_attribute("skipprofile");
    let guarded = copy.restart_from(large);
    contracts::split_off(module, guarded, copy, whole, ".lxform.guard");
    [clone, guarded]
}

/// Whether this is such a clone, on which no pass of lxform's may run.
pub fn is_untouched(part: Function) -> bool {
    part.name().ends_with(SUFFIX)
}

/// Keeps what the guard has learnt of the sizes from the original loops.
///
/// LLVM would thread each failed test past the loops' own first tests. Those would then no longer
/// dominate the loops, which would be optimised otherwise than without lxform, and often worse. It
/// threads no jump through `llvm.is.constant`, which costs nothing, and which goes away with the
/// guard if inlining makes `size` a constant.
pub fn shield(module: &Module, original: Block, size: Value) {
    let loops = Block::split_before(original.terminator());
    let unknown = original.function().append_block("lxform.unknown");
    original.terminator().erase();
    let builder = Builder::at_end(module, original);
    builder.branch(builder.intrinsic("llvm.is.constant", &[size.ty()], &[size]), loops, unknown);
    builder.move_to(unknown);
    builder.intrinsic("llvm.sideeffect", &[], &[]);
    builder.jump(loops);
}
