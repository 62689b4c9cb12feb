//! An order in which the guard may read tables whose length a store to a row might change.
//!
//! The guard goes up each written table, and stops at the first row that overlaps a size, a pointer
//! or a table. Suppose that it has passed the rows below `r`. Then the original follows the ideal
//! run at least until it stores to a row from `r` on, and for that it loads a pointer from `r` on.
//! So the table reaches `r`, whatever the order of the loops. Two things remain to be shown: that the
//! table starts low enough, and that no store to a row of *another* table gets in first.
//!
//! Once all written rows have passed, the whole run is ideal, and so the other tables exist too.

use itertools::Itertools;

use super::cells::Cell;
use super::order::{Point, after, precedes};
use crate::frontend::domains::Domains;
use crate::frontend::ir::binding::RowWalk;
use crate::frontend::ir::objects::object_size;
use crate::frontend::memory::arrays::{Arrays, Use};
use crate::frontend::refusal::{Attempt, Obstacle};
use crate::frontend::symbolic::Evaluator;
use crate::isl::{self, Map, Set};
use crate::model::{Aff, Cond, Int, RowsUsed};

/// An instruction, and the number of the row that it loads or stores to.
type Touch = (Point, Aff);

/// A table with rows that are written.
struct Written<'a> {
    used: &'a RowsUsed,
    /// The loads of its pointers that no test of data can skip.
    loads: Vec<Touch>,
    stores: Vec<Touch>,
    /// The rows that the guard reads, less those that lie in a variable of known size.
    doubtful: Set,
}

/// The walk for `tables`, unless no store to a row can change the course of the loops.
pub fn walk(
    evaluator: &Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    cells: &[Cell],
    tables: &[RowsUsed],
) -> Attempt<Option<RowWalk>> {
    let steers = |store: &&Use| {
        store.base.row.is_some() && cells.iter().any(|cell| cell.is_exposed_to(store))
    };
    let Some(culprit) = arrays.stores().find(steers) else { return Ok(None) };
    let mut written = Vec::new();
    for used in tables.iter().filter(|used| used.is_written) {
        let table = Written::new(evaluator, domains, arrays, used);
        written.push((!table.doubtful.is_empty()?, table));
    }
    written.sort_by_key(|(in_doubt, table)| (*in_doubt, table.stores.first().map(|store| store.0)));
    let certain = written.iter().filter(|(in_doubt, _)| !in_doubt).count();
    let written = written.into_iter().map(|(_, table)| table).collect_vec();
    let (certain, doubtful) = written.split_at(certain);

    let judge = Judge { evaluator, domains, tables: doubtful };
    let alone = |table: &Written| vec![table.used.array];
    let mut groups = certain.iter().map(alone).collect_vec();
    if judge.allows(Pace::OneByOne)? {
        groups.extend(doubtful.iter().map(alone));
    } else if judge.allows(Pace::InStep)? {
        groups.push(doubtful.iter().flat_map(alone).collect());
    } else {
        return Err(Obstacle::TableLength.at(culprit.site.0));
    }
    let starts: Vec<_> = doubtful.iter().map(|table| judge.starts_in_time(table)).try_collect()?;
    Ok(Some(RowWalk { when: Cond::all(starts), groups }))
}

impl<'a> Written<'a> {
    fn new(evaluator: &Evaluator, domains: &Domains, arrays: &Arrays, used: &'a RowsUsed) -> Self {
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for access in &arrays.uses {
            let place = &arrays.places[&access.site];
            let Some((row, (cell, _))) = access.base.row.as_ref().zip(place.cells.as_ref()) else {
                continue;
            };
            if place.array == used.array {
                let is_sure = |point: &Point| domains.blocks[&point.block].guard.is_always();
                let load = Point::of(evaluator, row.load).filter(is_sure);
                loads.extend(load.map(|point| (point, cell[0].clone())));
                let point = Point::within(evaluator, access.block, access.site.0);
                stores.extend(access.is_write().then(|| (point, cell[0].clone())));
            }
        }
        let row = Aff::var(0);
        let read = row.clone().at_least(used.first[0].clone());
        let read = read.and(row.clone().at_most(used.last[0].clone())).and(used.when.clone());
        let inside = arrays.arrays[used.array].memory().and_then(|memory| {
            let size = object_size(evaluator.binding.values[memory.base], evaluator.module)?;
            let slot = row.clone() * memory.table?.step + memory.table?.offset;
            let last = size - Int::from(evaluator.module.pointer_bytes());
            Some(slot.clone().at_least(0).and(slot.at_most(last)))
        });
        let doubtful = Set::new(1, &read.and(inside.map_or(Cond::TRUE, |inside| inside.negated())));
        loads.dedup();
        Written { used, loads, stores, doubtful }
    }
}

/// How the guard goes through several tables.
#[derive(Clone, Copy)]
enum Pace {
    /// All rows of the first, then all of the second.
    OneByOne,
    /// The first row of each, then the second of each.
    InStep,
}

struct Judge<'a, 'e> {
    evaluator: &'a Evaluator<'e>,
    domains: &'a Domains,
    /// In the order of their first stores.
    tables: &'a [Written<'a>],
}

impl Judge<'_, '_> {
    fn domain(&self, point: Point) -> &Set {
        &self.domains.blocks[&point.block].domain
    }

    /// Whether for each row, the original loads that or a higher one before any store to a row of
    /// another table that the guard has yet to see.
    fn allows(&self, pace: Pace) -> isl::Result<bool> {
        if self.tables.len() < 2 {
            return Ok(true);
        }
        for (own, table) in self.tables.iter().enumerate() {
            let mut unproved = table.doubtful.clone();
            for (load, loaded) in &table.loads {
                // The dimensions are the load's counters, the row to be read, and a store's counters.
                let depth = load.loops(self.evaluator).len();
                let row = Aff::var(depth);
                let mut proofs = self.domain(*load).resized(depth + 1);
                proofs = proofs.such_that(&row.clone().at_most(loaded.clone()));
                for (at, other) in self.tables.iter().enumerate().filter(|&(at, _)| at != own) {
                    for (store, stored) in &other.stores {
                        let counters =
                            (0..store.loops(self.evaluator).len()).map(|at| depth + 1 + at);
                        let stored = stored.at(&counters.map(Aff::var).collect_vec());
                        let lead = (stored - other.used.first[0].clone())
                            - (row.clone() - table.used.first[0].clone());
                        let is_unseen = match pace {
                            Pace::OneByOne => Cond::from(at > own),
                            Pace::InStep => lead.at_least(Int::from(at < own)),
                        };
                        let is_first =
                            precedes(self.evaluator, self.domains, (*store, depth + 1), (*load, 0));
                        let spoilt =
                            proofs.product(self.domain(*store)).such_that(&is_unseen.and(is_first));
                        proofs = proofs.subtract(&spoilt.resized(depth + 1)).coalesce();
                    }
                }
                unproved = unproved.subtract(&proofs.image(&[row])).coalesce();
            }
            if !unproved.is_empty()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// When the table has the lowest row that the guard reads. Its base points into it, so that is
    /// in doubt only below the base, where the original must load as low before any store to a row.
    fn starts_in_time(&self, table: &Written) -> isl::Result<Cond> {
        let mut unproved = table.doubtful.such_that(&Aff::var(0).at_most(-1));
        let upwards = Map::new(1, 1, &Aff::var(1).at_least(Aff::var(0)));
        for (load, loaded) in &table.loads {
            if unproved.is_empty()? {
                break;
            }
            let stores = self.tables.iter().flat_map(|table| &table.stores);
            let early = stores.fold(self.domain(*load).clone(), |early, (store, _)| {
                early.subtract(&after(self.evaluator, self.domains, *store, *load)).coalesce()
            });
            unproved =
                unproved.subtract(&early.image(std::slice::from_ref(loaded)).apply(&upwards));
        }
        Ok(unproved.params().coalesce().to_cond()?.negated())
    }
}
