//! `--check`: a region runs both ways, and the program aborts if they differ.
//!
//! ```text
//! guard ── copy of the original ── undo ── new loops ── compare ── exit
//! ```
//!
//! Every store of either version is noted in a journal, so the comparison trusts neither the model
//! nor the plan, and touches no byte that the loops do not.

mod journal;
mod report;
pub mod strict;

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use self::journal::Journal;
use self::report::Culprit;
use super::{Emitter, Written, libc};
use crate::llvm::{Block, Builder, Opcode, Value};
use crate::model::Location;

/// The first half of a check: the original loops have run, and memory is as it was before them.
pub struct Rehearsal<'m> {
    journal: Journal<'m>,
    blocks: Vec<Block>,
    /// What the original's stores write, by the order of their numbers.
    culprits: Vec<Culprit>,
    /// The original's values for the binding's outputs.
    results: Vec<Value>,
    /// The function's own variables, as opposed to the buffers of the new loops.
    locals: HashSet<Value>,
}

impl<'a> Emitter<'a> {
    /// Runs a copy of the original loops, and takes back what they wrote.
    pub(super) fn rehearse(&mut self) -> Written<Rehearsal<'a>> {
        let (module, binding) = (self.module, self.binding);
        let is_local = |value: &Value| value.allocated_type().is_some();
        let locals = self.function.instructions().into_iter().filter(is_local).collect();
        let journal = Journal::open(module, &self.builder)?;
        let mut culprits = Vec::new();
        if self.program.region.errno().is_some() {
            let store = journal::store_of_int(module, libc::errno(module, &self.builder));
            journal.note(&self.builder, &store, Some(0));
            culprits.push(Culprit { array: None, location: self.place(), ty: store.element });
        }

        let originals = [&[self.original], &binding.blocks[..]].concat();
        let blocks = Block::copy_all(&originals);
        let copy_of: HashMap<_, _> =
            originals.iter().copied().zip(blocks.iter().copied()).collect();
        let instructions =
            |blocks: &[Block]| blocks.iter().flat_map(|block| block.instructions()).collect_vec();
        let pairs = instructions(&originals).into_iter().zip(instructions(&blocks)).collect_vec();
        for &(original, copy) in &pairs {
            for store in journal::stores(module, copy) {
                let culprit = self.culprit(original, store.element);
                let number = culprits.iter().position(|known| *known == culprit);
                journal.note(
                    &Builder::before(module, copy),
                    &store,
                    number.or(Some(culprits.len())),
                );
                culprits.extend(number.is_none().then_some(culprit));
            }
        }

        let [ended, strayed] = ["lxform.rehearsed", "lxform.strayed"].map(|name| self.block(name));
        for &block in &blocks {
            block.redirect(|to| match to {
                _ if to == binding.exit => ended,
                _ if blocks.contains(&to) => to,
                _ => strayed,
            });
        }
        self.builder.jump(blocks[0]);
        self.builder.move_to(strayed);
        self.fail(self.place(), "the original loops fail a test that the new ones omit", &[]);

        self.builder.move_to(ended);
        let values: HashMap<_, _> = pairs.into_iter().collect();
        let copied = |value| values.get(&value).copied().unwrap_or(value);
        let result = |&(value, _): &(Value, _)| {
            if value.block() != Some(binding.exit) {
                return copied(value);
            }
            let incoming = value.incoming().into_iter();
            let incoming =
                incoming.filter_map(|(value, from)| Some((copied(value), *copy_of.get(&from)?)));
            self.builder.phi(value.ty(), &incoming.collect_vec())
        };
        let results = binding.outputs.iter().map(result).collect();
        journal.exchange(&self.builder);
        Ok(Rehearsal { journal, blocks, culprits, results, locals })
    }

    /// Notes the stores of the new loops in `body`, and compares their outcome with the original's.
    pub(super) fn compare(
        &mut self,
        rehearsal: Rehearsal,
        body: &[Block],
        results: &[Value],
    ) -> Written<()> {
        let Rehearsal { journal, blocks, culprits, locals, .. } = &rehearsal;
        let buffers: HashSet<_> = self.buffers.values().copied().map(underlying_object).collect();
        let is_buffer = |pointer: Value| {
            buffers.contains(&pointer)
                || (pointer.allocated_type().is_some() && !locals.contains(&pointer))
        };
        for instruction in body.iter().flat_map(|block| block.instructions()) {
            for store in journal::stores(self.module, instruction) {
                if !is_buffer(underlying_object(store.address)) {
                    journal.note(&Builder::before(self.module, instruction), &store, None);
                }
            }
        }
        let any_zero = strict::may_swap_zeros(blocks);
        self.report_memory(journal, culprits, any_zero)?;
        let outputs = self.binding.outputs.iter().zip(rehearsal.results.iter().zip(results));
        for (&(_, scalar), (&expected, &found)) in outputs {
            self.report_result(scalar, [found, expected], any_zero);
        }
        journal.close(&self.builder);
        Ok(())
    }

    /// Where the region starts.
    fn place(&self) -> Option<Location> {
        self.program.region.loops.values().find_map(|source| source.location.clone())
    }
}

/// The pointer that an address, or a lane of addresses, is derived from.
fn underlying_object(address: Value) -> Value {
    let step = |pointer: &Value| match pointer.opcode()? {
        Opcode::LLVMGetElementPtr | Opcode::LLVMExtractElement => Some(pointer.operand(0)),
        Opcode::LLVMInsertElement => Some(pointer.operand(1)),
        _ => None,
    };
    std::iter::successors(Some(address), step).last().unwrap_or(address)
}
