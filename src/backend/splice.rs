//! Opens a region's entry for the guard, and joins the new loops to its exit.

use std::collections::HashSet;

use crate::frontend::Binding;
use crate::llvm::{Block, Builder, Module, Value};

/// Moves the branch of `entry` into a block of its own, which starts the original loops. Returns that,
/// and a builder at the entry's now open end.
pub fn open<'m>(module: &'m Module, binding: &Binding, entry: Block) -> (Block, Builder<'m>) {
    let branch = entry.terminator();
    let original = Block::split_before(branch);
    original.set_name("lxform.original");
    entry.terminator().erase();
    let builder = Builder::at_end(module, entry);
    let instructions = binding.blocks.iter().flat_map(|block| block.instructions());
    if let Some(located) = [branch]
        .into_iter()
        .chain(instructions)
        .find(|instruction| instruction.location().is_some())
    {
        builder.locate_like(located);
    }

    // The new loops have no lifetime markers, so what they use must be alive throughout.
    let inside = binding
        .blocks
        .iter()
        .flat_map(|block| block.instructions())
        .filter(|instruction| instruction.is_lifetime_marker());
    for local in inside
        .map(|marker| marker.operand(0))
        .filter(|slot| slot.block().is_some())
        .collect::<Vec<_>>()
    {
        local
            .users()
            .into_iter()
            .filter(|instruction| instruction.is_lifetime_marker())
            .for_each(Value::erase);
    }
    (original, builder)
}

pub struct Outputs {
    /// What the code after the region uses for each of the binding's outputs.
    values: Vec<Value>,
    /// The blocks that can only see the original's values.
    before_exit: HashSet<Block>,
}

impl Outputs {
    pub fn of(binding: &Binding) -> Self {
        let (mut before_exit, mut work) = (HashSet::new(), binding.entry.successors());
        while let Some(block) = work.pop() {
            if block != binding.exit && before_exit.insert(block) {
                work.extend(block.successors());
            }
        }
        Self { values: binding.outputs.iter().map(|&(value, _)| value).collect(), before_exit }
    }

    /// Ends the new code, whose `results` stand for the binding's outputs from the exit on.
    pub fn join(
        &mut self,
        module: &Module,
        binding: &Binding,
        builder: &Builder,
        results: &[Value],
    ) {
        let (done, exit) = (builder.block(), binding.exit);
        let predecessors = exit.predecessors();
        builder.jump(exit);
        for (output, &result) in self.values.iter_mut().zip(results) {
            let value = *output;
            if value.block() == Some(exit) {
                value.add_incoming(result, done);
                continue;
            }
            let users = value.users();
            let incoming: Vec<_> =
                predecessors.iter().map(|&from| (value, from)).chain([(result, done)]).collect();
            let merged = Builder::at_start(module, exit).phi(value.ty(), &incoming);
            *output = merged;
            for user in users {
                let sources = user.incoming();
                for at in (0..user.operands().len()).filter(|&at| user.operand(at) == value) {
                    let block = sources.get(at).map(|source| source.1).or(user.block());
                    if block.is_some_and(|block| !self.before_exit.contains(&block)) {
                        user.set_operand(at, merged);
                    }
                }
            }
        }
    }
}
