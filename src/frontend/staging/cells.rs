//! The cells of memory that the region takes to be constant, and which stores might reach them.

use std::cell::LazyCell;

use itertools::Itertools;

use crate::frontend::control::domains::Domains;
use crate::frontend::ir::objects::{self, are_distinct};
use crate::frontend::memory::arrays::Use;
use crate::frontend::memory::lengths::Length;
use crate::frontend::symbolic::{Evaluator, NeedKind};
use crate::llvm::Value;
use crate::model::{Extent, Int, Poly};

/// A size, pointer or index in memory on which control flow or an address depends.
#[derive(Clone)]
pub struct Cell {
    /// Those that read it. The others are taken to equal the first.
    pub loads: Vec<Value>,
    /// A pointer and an offset from it, unless it is at another place in each iteration.
    pub place: Option<(Value, Poly)>,
    /// For a counter in memory, the stores whose effect on it the ideal run knows.
    pub known_stores: Vec<Value>,
}

impl Cell {
    pub fn new(loads: Vec<Value>, place: Option<(Value, Poly)>) -> Cell {
        Cell { loads, place, known_stores: Vec::new() }
    }

    /// `accesses` are those of the region whose cells are known.
    fn of_counter(
        load: Value,
        counter: objects::Cell,
        accesses: &[(Value, objects::Cell)],
    ) -> Cell {
        let known =
            accesses.iter().filter(|(_, cell)| *cell == counter || cell.is_beside(&counter));
        let known_stores = known.map(|&(access, _)| access).collect();
        Cell {
            loads: vec![load],
            place: Some((counter.object, counter.start().into())),
            known_stores,
        }
    }

    pub fn all(evaluator: &Evaluator, domains: &Domains) -> Vec<Cell> {
        let cell_of = |access| objects::Cell::of(access, evaluator.module);
        let accesses = LazyCell::new(|| {
            let all = evaluator.span.instructions(evaluator.cfg);
            all.filter_map(|(_, access)| Some((access, cell_of(access)?))).collect_vec()
        });
        let cells = domains.needs.0.iter().filter_map(|need| match &need.kind {
            NeedKind::Unchanged(base, offset) => Some(Cell::new(
                evaluator.binding.equals(need.culprit).collect(),
                Some((*base, offset.clone())),
            )),
            NeedKind::SameRow(loads) => Some(Cell::new(loads.to_vec(), None)),
            NeedKind::Reloaded => {
                Some(Cell::of_counter(need.culprit, cell_of(need.culprit)?, &accesses))
            }
            _ => None,
        });
        cells.collect_vec()
    }

    /// All the fields that one instruction takes a length from.
    pub fn of_lengths(length: &Length) -> Cell {
        Cell::new(length.field.loads.iter().map(|&(load, _)| load).collect(), None)
    }

    /// Whether neither the objects nor the type tags show that `store` misses the cell.
    pub fn is_exposed_to(&self, store: &Use) -> bool {
        let is_elsewhere = |(base, _): &(Value, Poly)| {
            store.base.row.is_none() && are_distinct(store.base.pointer, *base)
        };
        !self.place.as_ref().is_some_and(is_elsewhere)
            && !self.known_stores.contains(&store.site.0)
            && !self.loads.iter().all(|load| load.has_other_type_than(store.site.0))
    }

    pub fn extent(&self, evaluator: &mut Evaluator) -> Option<Extent> {
        let (base, offset) = self.place.clone()?;
        let length = Int::from(evaluator.module.store_size(self.loads[0].ty())?).into();
        Some(Extent::Bytes {
            name: String::new(),
            base: evaluator.binding.id(base),
            offset,
            length,
        })
    }
}
