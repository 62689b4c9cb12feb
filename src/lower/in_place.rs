//! The inputs that may be the very same array as an output, as in `scale(a, a)`.
//!
//! That adds a dependence from each read of the input to each write of its cell in the output. The
//! new loops keep it if the two are in one instance, or if the write depends on the reader anyway.

use itertools::{Itertools, iproduct};

use crate::deps::Kind;
use crate::isl::{self, Set};
use crate::model::{Access, Aff, ArrayId, Assumption, Cond, Extent, Region, StmtId};
use crate::schedule::Schedule;

/// The operations for one pair. Past them, it is taken to need disjoint memory.
const OPERATIONS: u32 = 100_000;

/// Each input, with an output that it may coincide with.
pub(super) fn pairs(schedule: &Schedule) -> Vec<[ArrayId; 2]> {
    // A parked value would overwrite input that is yet to be read.
    if !schedule.parking_tiles().is_empty() {
        return Vec::new();
    }
    let tested = schedule.region.assumptions.iter().flat_map(|assumption| match assumption {
        Assumption::Disjoint(Extent::Cells { array: a, .. }, Extent::Cells { array: b, .. }) => {
            vec![[*a, *b], [*b, *a]]
        }
        _ => Vec::new(),
    });
    let allows = |pair| isl::with_budget(OPERATIONS, || may_coincide(schedule, pair)) == Ok(true);
    // The source also made the stores that a copy spares its array.
    let has_copy = |array| schedule.region.copies.values().any(|copy| copy.original == array);
    let tested = tested.filter(|pair| !pair.iter().copied().any(has_copy));
    tested.filter(|&pair| are_alike(&schedule.region, pair) && allows(pair)).collect()
}

fn accesses(region: &Region, array: ArrayId) -> Vec<(StmtId, &Access)> {
    let each = region.statements.iter().flat_map(|(id, statement)| {
        statement.accesses.iter().filter(|access| access.array == array).map(move |own| (id, own))
    });
    each.collect()
}

/// Whether the first is only read, and both are read and written cell by cell, in cells of one size.
fn are_alike(region: &Region, pair: [ArrayId; 2]) -> bool {
    let is_plain = |access: &Access| {
        access.address.is_none()
            && access.width == 1.into()
            && !(access.is_write && access.array == pair[0])
    };
    pair.iter().map(|&id| (region.arrays[id].unit(), region.arrays[id].rank)).all_equal()
        && !pair.iter().any(|id| region.displaced.contains(id))
        && pair.iter().flat_map(|&id| accesses(region, id)).all(|(_, access)| is_plain(access))
}

fn may_coincide(schedule: &Schedule, [input, output]: [ArrayId; 2]) -> isl::Result<bool> {
    let region = &schedule.region;
    let domain =
        |id: StmtId| Set::new(region.statements[id].depth(), &region.statements[id].domain);
    let (reads, mut writes) = (accesses(region, input), accesses(region, output));
    writes.retain(|(_, access)| access.is_write);
    for (&(reader, read), &(writer, write)) in iproduct!(&reads, &writes) {
        // Subscripts can be compared one by one only within the cells of one array.
        if !domain(reader)
            .image(&read.subscripts)
            .is_subset(&domain(writer).image(&write.subscripts))?
        {
            return Ok(false);
        }
        let [ours, theirs] = [reader, writer].map(|id| region.statements[id].depth());
        let later = (ours..ours + theirs).map(Aff::var).collect_vec();
        let cells = read.subscripts.iter().zip(&write.subscripts);
        let same_cell = Cond::all(cells.map(|(read, write)| write.at(&later).equals(read.clone())));
        let mut unordered = domain(reader).product(&domain(writer)).such_that(&same_cell);
        if reader == writer {
            let same = later.iter().enumerate().map(|(at, var)| var.clone().equals(Aff::var(at)));
            unordered = unordered.such_that(&Cond::all(same).negated());
        }
        for flow in schedule.deps.list.iter().filter(|dependence| {
            (dependence.source.statement, dependence.sink.statement) == (reader, writer)
                && dependence.kind == Kind::Flow
                && !dependence.is_reduction
        }) {
            unordered = unordered.subtract(&flow.pairs);
        }
        if !unordered.is_empty()? {
            return Ok(false);
        }
    }
    Ok(true)
}
