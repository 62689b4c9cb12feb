//! What remarks need to speak in the source's terms.

use std::collections::HashMap;

use crate::frontend::Survey;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::names::identifier;
use crate::llvm::{Function, Module, Opcode};
use crate::model::Location;

/// What the source says of one function.
#[derive(Default)]
pub struct Wording {
    /// For a name that a schedule can spell, such as `mesh_24`, the source's expression.
    spellings: HashMap<String, String>,
    /// The last line of each loop.
    ends: HashMap<Location, u32>,
}

impl Wording {
    pub fn of(module: &Module, function: Function, survey: &Survey) -> Self {
        let mut this = Self::default();
        for load in function
            .instructions()
            .into_iter()
            .filter(|instruction| instruction.is_a(Opcode::LLVMLoad))
        {
            if load.variable_name().is_none()
                && let Some((name, spelling)) = identifier(load, module).zip(load.spelling())
            {
                this.spellings.entry(name).or_insert(spelling);
            }
        }
        // Regions number the arrays whose names clash.
        for recovered in &survey.regions {
            for array in recovered.region.arrays.values().filter(|array| array.name.contains('_')) {
                let base = array.memory().map(|memory| recovered.binding.values[memory.base]);
                if let Some(spelling) = base.and_then(|base| base.spelling()) {
                    this.spellings.entry(array.name.clone()).or_insert(spelling);
                }
            }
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

    /// `text` with the source's expressions for lxform's own names.
    pub fn respell(&self, text: &str) -> String {
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let spell = |piece: &str| {
            let word = piece.trim_end_matches(|letter| !is_word(letter));
            format!(
                "{}{}",
                self.spellings.get(word).map_or(word, String::as_str),
                &piece[word.len()..]
            )
        };
        text.split_inclusive(|letter| !is_word(letter)).map(spell).collect()
    }
}
