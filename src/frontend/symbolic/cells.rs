//! Counters that live in memory, as those at file scope or in a struct do.
//!
//! A load of such a cell is read as the value that the last store gave it. The stores stay, so the
//! cell is an array that is written, and the guard tests that no other array overlaps it.

use itertools::Itertools;

use super::{Evaluator, NeedKind, Sym};
use crate::frontend::ir::objects::{Cell, are_distinct};
use crate::frontend::ir::span::{Role, role};
use crate::llvm::{Opcode, Value};

/// Where the contents of a cell come from.
enum Source {
    Stored(Value),
    /// They are as at the start of the current iteration of this loop, which stores to the cell.
    Carried(usize),
}

impl Evaluator<'_> {
    /// The closed form of a load that is used as data, if it has one.
    pub fn counter_in_memory(&mut self, load: Value) -> Option<Sym> {
        let cell = Cell::of(load, self.module).filter(|_| self.is_transparent(load))?;
        self.stores_to(&cell)?;
        let is_reloaded = |sym: &Sym| {
            let mut needs = sym.needs.0.iter();
            needs.any(|need| need.culprit == load && matches!(need.kind, NeedKind::Reloaded))
        };
        self.read(load).filter(is_reloaded)
    }

    /// A load of a cell that the span stores to.
    pub(super) fn reloaded(&mut self, load: Value) -> Option<Sym> {
        let (block, cell) = (self.inside(load)?, Cell::of(load, self.module)?);
        let stores = self.stores_to(&cell)?;
        let mut sym = match self.source(&stores, block, Some(load))? {
            Source::Stored(value) => self.read(value)?,
            Source::Carried(id) => match self.first_load(&cell, &stores, id)? {
                first if first == load => self.counted(load, &cell, &stores, id)?,
                first => self.read(first)?,
            },
        };
        sym.needs.push(load, block, NeedKind::Reloaded);
        Some(sym)
    }

    /// Whether a value is a counter's phi, or reloads what the load that stands for one gave.
    pub(super) fn is_same(&mut self, value: Value, phi: Value) -> bool {
        let mut first = || {
            let cell = Cell::of(value, self.module)?;
            let stores = self.stores_to(&cell)?;
            match self.source(&stores, self.inside(value)?, Some(value))? {
                Source::Carried(id) => self.first_load(&cell, &stores, id),
                Source::Stored(_) => None,
            }
        };
        value == phi || first() == Some(phi)
    }

    /// The load that stands for the phi which the cell would have in a loop's header.
    fn first_load(&self, cell: &Cell, stores: &[Value], id: usize) -> Option<Value> {
        let header = self.cfg.blocks[self.cfg.loops[id].blocks.start].instructions();
        let mut early = header.into_iter().take_while(|store| !stores.contains(store));
        early.find(|&load| Cell::of(load, self.module).as_ref() == Some(cell))
    }

    fn counted(&mut self, load: Value, cell: &Cell, stores: &[Value], id: usize) -> Option<Sym> {
        let (before, latch) = self.cfg.preheader_and_latch(id)?;
        let at_end = |block| match self.source(stores, block, None)? {
            Source::Stored(value) => Some(value),
            Source::Carried(outer) => self.first_load(cell, stores, outer),
        };
        let start = if before == self.span.entry { self.at_entry(cell) } else { at_end(before) };
        let next = at_end(latch)?;
        self.induction(load, id, start?, next)
    }

    /// What was stored to a cell just before the span, if nothing may have changed it since.
    fn at_entry(&self, cell: &Cell) -> Option<Value> {
        for earlier in self.cfg.blocks[self.span.entry].instructions().into_iter().rev() {
            match (role(earlier, self.module).ok()?, Cell::of(earlier, self.module)) {
                (Role::Store, Some(other)) if other == *cell => return Some(earlier.operand(0)),
                (Role::Store, Some(other)) if other.is_beside(cell) => {}
                (Role::Store, _) if are_distinct(earlier.operand(1), cell.object) => {}
                (Role::Pure | Role::Phi | Role::Load | Role::Ignored, _) => {}
                _ => return None,
            }
        }
        None
    }

    /// The span's stores to a cell, if it has some, and none to just a part of it.
    pub(super) fn stores_to(&mut self, cell: &Cell) -> Option<Vec<Value>> {
        let (cfg, span, module) = (self.cfg, self.span, self.module);
        self.inside(cell.object).is_none().then_some(())?;
        let all = self.stores.get_or_insert_with(|| {
            let stores = span.instructions(cfg).filter(|(_, store)| store.is_a(Opcode::LLVMStore));
            stores.filter_map(|(_, store)| Some((store, Cell::of(store, module)?))).collect()
        });
        let near = all.iter().filter(|(_, other)| other.object == cell.object);
        let hitting = near.filter(|(_, other)| !other.is_beside(cell)).collect_vec();
        let are_whole = !hitting.is_empty() && hitting.iter().all(|(_, other)| other == cell);
        are_whole.then(|| hitting.into_iter().map(|(store, _)| *store).collect())
    }

    /// The source of a cell's contents before an instruction, or else at the end of its block.
    fn source(&self, stores: &[Value], block: usize, before: Option<Value>) -> Option<Source> {
        let cfg = self.cfg;
        let stored_in = stores.iter().filter_map(|&store| cfg.block_of(store)).collect_vec();
        let stores_in =
            |id: usize| stored_in.iter().any(|block| cfg.loops[id].blocks.contains(block));
        let mut here = block;
        while self.span.contains(here) {
            let instructions = cfg.blocks[here].instructions().into_iter();
            let earlier = instructions.take_while(|&passed| Some(passed) != before);
            if let Some(store) = earlier.filter(|store| stores.contains(store)).last() {
                return Some(Source::Stored(store.operand(0)));
            }
            if let Some(id) = cfg.headed_by(here).filter(|&id| stores_in(id)) {
                return Some(Source::Carried(id));
            }
            let above = cfg.dominator[here];
            let around = std::iter::successors(cfg.loop_of[above], |&id| cfg.loops[id].parent);
            let mut left = around.take_while(|&id| !cfg.loops[id].blocks.contains(&here));
            if stored_in.iter().any(|&between| above < between && between < here)
                || left.any(stores_in)
            {
                return None;
            }
            here = above;
        }
        None
    }
}
