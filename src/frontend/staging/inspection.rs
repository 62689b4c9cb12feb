//! Inspectors: loops of the guard that visit each slot of a table once, in the order in which the
//! ideal run first comes to them.
//!
//! Each visit shows that the slot gives the original no cause to leave the ideal run: a length is
//! the expected one, or a row that is written overlaps no size, pointer or table. So the original
//! also comes to the next slot, which therefore exists. The guard stops at the first that fails.

use itertools::Itertools;

use super::cells::Cell;
use super::order::Point;
use crate::frontend::control::domains::Domains;
use crate::frontend::ir::binding::{Claim, Inspection, Probe, Slot};
use crate::frontend::memory::arrays::{Arrays, Use};
use crate::frontend::memory::lengths::Length;
use crate::frontend::prepare::rotation::is_table_of_turns;
use crate::frontend::refusal::{Attempt, Failure, Obstacle};
use crate::frontend::symbolic::{Evaluator, Row};
use crate::isl::{self, AstInput, Set};
use crate::llvm::Value;
use crate::model::Cond;

/// Instances of an instruction, and what to show of the slots that they read.
pub struct Visit {
    pub point: Point,
    pub instances: Set,
    pub probe: Probe,
}

impl Visit {
    pub fn of_length(evaluator: &Evaluator, length: &Length, instances: Set) -> Visit {
        let slot = Slot { table: length.field.table, offsets: length.offsets.clone() };
        let point = Point::within(evaluator, length.block, length.value);
        Visit { point, instances, probe: Probe { slot, claim: Claim::Length(length.value) } }
    }
}

/// The inspection that ends the guard's stages, if there is anything to inspect.
pub fn whole(
    evaluator: &mut Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    cells: &[Cell],
) -> Attempt<Option<Inspection>> {
    spare_inner_tables(arrays)?;
    let everywhere = |length: &Length| {
        Visit::of_length(evaluator, length, domains.blocks[&length.block].domain.clone())
    };
    let mut visits = arrays.lengths.iter().map(everywhere).collect_vec();
    let lengths = arrays.lengths.iter().map(Cell::of_lengths).collect_vec();
    let steers = |store: &Use| cells.iter().chain(&lengths).any(|cell| cell.is_exposed_to(store));
    let to_rows = arrays.stores().filter(|store| store.base.row.is_some()).collect_vec();
    // The probes watch only cells that are never written.
    let mut counters = cells.iter().filter(|cell| !cell.known_stores.is_empty());
    if let Some(counter) =
        counters.find(|cell| to_rows.iter().any(|store| cell.is_exposed_to(store)))
    {
        return Err(Failure::Distrust(counter.loads[0]));
    }
    if to_rows.iter().any(|store| steers(store)) {
        for store in to_rows {
            let visit = row_of(evaluator, domains, arrays, store);
            let visit = visit.ok_or_else(|| Obstacle::TableLength.at(store.site.0))?;
            if visits.iter().all(|known| known.point != visit.point) {
                visits.push(visit);
            }
        }
    }
    Ok((!visits.is_empty()).then(|| arrange(evaluator, domains, visits)).transpose()?)
}

/// The guard cannot watch every inner table, so type tags must show that no store reaches one.
fn spare_inner_tables(arrays: &Arrays) -> Attempt<()> {
    let is_exposed =
        |load: Value| arrays.stores().any(|store| !load.has_other_type_than(store.site.0));
    for length in arrays.lengths.iter().filter(|length| length.offsets.len() > 1) {
        if length.field.loads.iter().any(|&(load, _)| is_exposed(load)) {
            return Err(Failure::Distrust(length.value));
        }
    }
    let paths = arrays.uses.iter().filter_map(|access| Some(access.base.row.as_ref()?.path()));
    let mut loads = paths.filter(|path| path.len() > 1).flatten().map(|row| row.load);
    loads
        .find(|&load| is_exposed(load) && !is_table_of_turns(load))
        .map_or(Ok(()), |load| Err(Obstacle::InnerTables.at(load)))
}

/// A load of the row that a store writes, which comes before it whatever the data.
fn row_of(
    evaluator: &mut Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    store: &Use,
) -> Option<Visit> {
    let (array, own) = (arrays.places[&store.site].array, store.base.row.as_ref()?);
    let stored = Point::within(evaluator, store.block, store.site.0);
    let rows = arrays.uses_of(array).filter_map(|access| access.base.row.as_ref());
    let is_same = |row: &&Row| row.offsets() == own.offsets();
    let is_sure = |point: &Point| {
        *point < stored
            && evaluator.cfg.dominates(point.block, store.block)
            && domains.blocks[&point.block].guard.is_always()
    };
    let points = rows.filter(is_same).filter_map(|row| Point::of(evaluator, row.load));
    let point = points.filter(is_sure).min()?;
    let offsets = own.offsets().into_iter().map(|bytes| evaluator.affine(&domains.lower(bytes)));
    let slot = Slot { table: store.base.pointer, offsets: offsets.collect::<Option<_>>()? };
    let instances = domains.blocks[&point.block].domain.clone();
    Some(Visit { point, instances, probe: Probe { slot, claim: Claim::Spares(array) } })
}

/// Loops over the first instance that reads each slot.
pub fn arrange(
    evaluator: &Evaluator,
    domains: &Domains,
    mut visits: Vec<Visit>,
) -> isl::Result<Inspection> {
    visits.sort_by_key(|visit| visit.point);
    let (mut inputs, mut probes) = (Vec::new(), Vec::new());
    for Visit { point, instances, mut probe } in visits {
        // Each row is a counter or its negative, and so also leads back from a time to the counter.
        let (rows, offsets) = (point.rows(evaluator, domains), &mut probe.slot.offsets);
        let times = instances.image(&[&offsets[..], &rows].concat()).split(offsets.len());
        *offsets = offsets.iter().map(|offset| offset.at(&rows)).collect();
        let headers = point.loops(evaluator).into_iter();
        let headers = headers.map(|id| Point::start_of(evaluator.cfg.loops[id].blocks.start));
        inputs.push(AstInput {
            domain: times.lexmin().reverse().domain().coalesce(),
            path: headers.chain([point]).map(Point::rank).collect(),
            whole: (0..rows.len()).collect(),
            indivisible: None,
        });
        probes.push(probe);
    }
    Ok(Inspection { code: isl::generate(&inputs, &Cond::TRUE)?, probes })
}
