//! What remarks need to speak in the source's terms.

use std::collections::HashMap;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::names::in_source;
use crate::frontend::{Recovered, Survey};
use crate::llvm::{Function, Module};
use crate::model::{ArrayId, Location, Operation, ParamSource};

/// What the source says of one function.
#[derive(Default)]
pub struct Wording {
    /// For a name that a schedule can spell, such as `mesh_24`, the source's expression, if it has one.
    spellings: HashMap<String, Option<String>>,
    /// The last line of each loop.
    ends: HashMap<Location, u32>,
}

impl Wording {
    pub fn of(module: &Module, function: Function, survey: &Survey) -> Self {
        let mut this = Self::default();
        for (name, spelling) in survey.regions.iter().flat_map(|own| spellings(module, own)) {
            this.spellings.entry(name).or_insert(spelling);
        }
        let Ok(cfg) = Cfg::new(function) else { return this };
        for id in 0..cfg.loops.len() {
            let Some(start) = cfg.location(id) else { continue };
            let hints = cfg.latch_branch(id).metadata("llvm.loop").map(|list| list.operands());
            let marked = hints.into_iter().flatten().filter_map(|hint| hint.as_location());
            // The end of an OpenMP loop is marked as that of its pragma.
            let blocks = cfg.blocks[cfg.loops[id].blocks.clone()].iter();
            let own = blocks
                .flat_map(|block| block.instructions())
                .filter(|instruction| !instruction.is_inlined());
            let is_own = !cfg.latch_branch(id).is_inlined();
            let lines = marked
                .chain(own.filter_map(|instruction| instruction.location()).filter(|_| is_own));
            let last = lines.filter(|at| at.file == start.file).map(|at| at.line).max();
            this.ends.entry(start.clone()).or_insert(last.unwrap_or(0).max(start.line));
        }
        this
    }

    /// The last line of the loop that starts here.
    pub fn end(&self, start: &Location) -> Option<u32> {
        self.ends.get(start).copied()
    }

    /// Whether lxform made up this name, for a value that the source does not name.
    pub fn is_invented(&self, name: &str) -> bool {
        self.spellings.get(name) == Some(&None)
    }

    /// `text` with the source's expressions for lxform's own names.
    pub fn respell(&self, text: &str) -> String {
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let spell = |piece: &str| {
            let word = piece.trim_end_matches(|letter| !is_word(letter));
            format!(
                "{}{}",
                self.spellings.get(word).and_then(Option::as_deref).unwrap_or(word),
                &piece[word.len()..]
            )
        };
        text.split_inclusive(|letter| !is_word(letter)).map(spell).collect()
    }
}

/// The names of a region's sizes, arrays and scalars, each with what the source calls it.
fn spellings(module: &Module, recovered: &Recovered) -> Vec<(String, Option<String>)> {
    let Recovered { region, binding } = recovered;
    let spell = |id| in_source(binding.values[id], module);
    let sizes = region.params.values().map(|param| match param.source {
        ParamSource::Value(id) => (param.name.clone(), spell(id)),
        _ => (param.name.clone(), None),
    });
    let variable = |scalar: ArrayId| {
        region.statements.values().find_map(|statement| {
            let reads = statement.nodes.values().filter(|node| {
                matches!(node.operation, Operation::Read(at) if statement.accesses[at].array == scalar)
            });
            let set = (statement.target().array == scalar).then_some(statement.origin);
            reads.map(|node| node.value).chain(set).find_map(|id| binding.values[id].variable_name())
        })
    };
    let arrays = region.arrays.iter().map(|(id, array)| match array.memory() {
        Some(memory) => (array.name.clone(), spell(memory.base)),
        None if array.is_scalar() => (array.name.clone(), variable(id)),
        None => (array.name.clone(), Some(array.name.clone())),
    });
    sizes.chain(arrays).collect()
}
