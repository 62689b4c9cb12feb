//! Open loops: those that data ends, by their own test or by a `break`.
//!
//! Such a loop is described as if it ran on to its affine bound, or for ever if it has none. A flag
//! guards all of its statements, and each exit that data decides clears the flag (Benabderrahmane et
//! al., CC 2010). Dependences, legality and vector masks then need no new case. The loop's last
//! statement tells the new code whether any instance is still running, so that it can stop.

use std::collections::BTreeMap;

use crate::contracts::hints;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::span::{Role, role};
use crate::llvm::{Builder, Module, Value};

/// The flag of each open loop.
pub type Flags = BTreeMap<usize, Value>;

/// Adds a phi that stands for the flag of a loop. The IR never uses it.
pub fn add_flag(module: &Module, cfg: &Cfg, id: usize) -> Option<Value> {
    let (before, latch) = cfg.preheader_and_latch(id)?;
    let (header, bit) = (cfg.blocks[cfg.loops[id].blocks.start], module.int(1));
    let flag = Builder::at_start(module, header).phi(bit, &[(bit.constant(1), cfg.blocks[before])]);
    flag.add_incoming(flag, cfg.blocks[latch]);
    Some(flag)
}

/// Whether the language lets the loop be taken to end.
pub fn must_progress(cfg: &Cfg, id: usize) -> bool {
    hints::entries(cfg.latch_branch(id)).iter().any(|entry| entry.name == "mustprogress")
        || cfg.blocks[0].function().has_attribute("mustprogress")
}

/// Whether a loop inside this one stores to memory. It does better as a region of its own, where no
/// flag guards its statements.
pub fn holds_sweeps(module: &Module, cfg: &Cfg, id: usize) -> bool {
    let writes = |role| matches!(role, Role::Store | Role::Fill | Role::Copy);
    cfg.loops[id].children.iter().any(|&child| roles(module, cfg, child).any(writes))
}

pub fn touches_memory(module: &Module, cfg: &Cfg, id: usize) -> bool {
    roles(module, cfg, id)
        .any(|role| matches!(role, Role::Load | Role::Store | Role::Fill | Role::Copy))
}

fn roles<'a>(module: &'a Module, cfg: &'a Cfg, id: usize) -> impl Iterator<Item = Role> + 'a {
    let blocks = cfg.blocks[cfg.loops[id].blocks.clone()].iter();
    let instructions = blocks.flat_map(|block| block.instructions());
    instructions.filter_map(|instruction| role(instruction, module).ok())
}
