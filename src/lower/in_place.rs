//! The inputs that may be the very same array as an output, as in `scale(a, a)`.
//!
//! That is allowed if each cell of the input is read before it is overwritten, both in the source and
//! in the new loops. Packing and register tiles only make reads earlier and writes later.

use itertools::{Itertools, iproduct};

use crate::deps;
use crate::isl::{self, Set};
use crate::model::{Access, ArrayId, Assumption, Extent, Memory, Region, StmtId};
use crate::schedule::{LoopKind, LoopNode, Placed, Schedule};

/// The operations for one pair. Past them, it is taken to need disjoint memory.
const OPERATIONS: u32 = 100_000;

/// An access, with its statement.
type User<'a> = (StmtId, &'a Access);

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

fn accesses(region: &Region, array: ArrayId) -> Vec<User<'_>> {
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
        && pair.iter().all(|&id| region.arrays[id].memory().is_none_or(Memory::is_rectangle))
        && !pair.iter().any(|id| region.displaced.contains(id))
        && pair.iter().flat_map(|&id| accesses(region, id)).all(|(_, access)| is_plain(access))
}

fn may_coincide(schedule: &Schedule, [input, output]: [ArrayId; 2]) -> isl::Result<bool> {
    let region = &schedule.region;
    let (reads, mut writes) = (accesses(region, input), accesses(region, output));
    // Subscripts can be compared one by one only within the rows that the output is known to have.
    for dim in 1..region.arrays[output].rank {
        let [read, known] = [&reads, &writes].map(|users| columns(region, users, dim));
        if !read.is_subset(&known)? {
            return Ok(false);
        }
    }
    writes.retain(|(_, access)| access.is_write);
    let placed = schedule.placed();
    let pieces = |id| placed.iter().filter(move |own| own.leaf.statement == id);
    for (&read, &write) in iproduct!(&reads, &writes) {
        if !in_order(region, write, read).is_empty()? {
            return Ok(false);
        }
        let pairs = in_order(region, read, write);
        for (source, sink) in iproduct!(pieces(read.0), pieces(write.0)) {
            if !schedule.keeps(source, sink, &pairs)? || misleads(schedule, source, sink, &pairs)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

/// The values of one subscript.
fn columns(region: &Region, users: &[User], dim: usize) -> Set {
    let of =
        |&(id, access): &User| Set::of(&region.statements[id]).image(&access.subscripts[dim..=dim]);
    Set::union_of(1, users.iter().map(of))
}

/// The pairs of instances in which the source makes one access and then the other, to the same cell.
fn in_order(region: &Region, (s, from): User, (t, to): User) -> Set {
    let same = deps::same_cell(&region.statements[s], from, &region.statements[t], to);
    deps::instances(region, s, t).such_that(&deps::precedes(region, s, t)).such_that(&same)
}

/// Whether some of `pairs` span iterations of an innermost loop that LLVM is told are independent.
fn misleads(schedule: &Schedule, source: &Placed, sink: &Placed, pairs: &Set) -> isl::Result<bool> {
    let is_written_out = |node: &&LoopNode| matches!(node.kind, LoopKind::Unrolled(_));
    for depth in 0..source.common_depth(sink) {
        let apart = schedule.distance(source.leaf, sink.leaf, depth).equals(0).negated();
        if [source, sink].iter().all(|own| own.loops[depth + 1..].iter().all(is_written_out))
            && schedule.restrict(pairs, source.leaf, sink.leaf, depth).meets(&apart)?
            && !schedule.carries(&[source.leaf, sink.leaf], depth)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
