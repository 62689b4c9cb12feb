//! Tiles two loops of which each is the contiguous one for some access, as in a transpose. What is
//! read against the grain may go through a buffer, so that no stride can make its lines collide.

use itertools::Itertools;

use crate::isl;
use crate::model::{Access, Int, StmtLabel};
use crate::schedule::{Leaf, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::Draft;
use crate::search::site::{Proposals, Site};

/// The bytes in a cell. With wider ones so little of a line is wasted that tiles lose as often as they gain.
const WIDEST: Int = 8;

/// A statement's name, and the number of one of its reads, or `None` for its target.
type Operand = (StmtLabel, Option<usize>);

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: outer, depth: first, .. } = *site;
    let (nest, leaves) = (outer.perfect_nest(), outer.leaves());
    let (inner, last) = (nest[nest.len() - 1], first + nest.len() - 1);
    // A few rows, such as a pixel's channels, are streams that no cache minds.
    let is_few = |depth| leaves.iter().all(|leaf| draft.model.trips(leaf, depth) <= 8.0);
    if first == last || !inner.is_innermost() || !site.is_plain() || is_few(first) || is_few(last) {
        return Ok(());
    }
    let [mut strided, other] = [(first, last), (last, first)]
        .map(|(along, against)| crossing(draft, &leaves, along, against));
    if strided.is_empty() || other.is_empty() {
        return Ok(());
    }
    // Only reads can be packed, so the targets should be those that go with the grain.
    let has_target = |operands: &[Operand]| operands.iter().any(|(_, read)| read.is_none());
    let (mut loops, swaps) =
        ([outer.name, inner.name], has_target(&strided) && !has_target(&other));
    if swaps {
        strided = other;
        loops.reverse();
    }
    let side = draft.square_side(&leaves, 2.0 * strided.len() as f64).max(8);
    let tile = |draft: &mut Draft, side| {
        if swaps {
            draft.apply(Step::Interchange(loops.to_vec()))?;
        }
        draft.apply(Step::Tile(loops.iter().map(|name| (*name, side)).collect()))
    };
    let is_packed = !has_target(&strided)
        && proposals.add(Mechanism::Tile, outer, |draft| {
            tile(draft, side)?;
            let path = [&site.path[..], &[0]].concat();
            let name = draft.schedule.loop_at(&path).name;
            for (statement, read) in &strided {
                draft.apply(Step::Pack { name, statement: *statement, read: read.unwrap_or(0) })?;
            }
            let mut packs = draft.schedule.loop_at(&path).packs.iter();
            packs.try_for_each(|&read| Ok(draft.schedule.packed_box(&path, read).map(drop)?))
        })?;
    if !is_packed {
        proposals.add(Mechanism::Tile, outer, |draft| tile(draft, side.min(16)))?;
    }
    Ok(())
}

/// The accesses in memory that the loop at `along` takes along a row, and the one at `against` moves too.
fn crossing(draft: &Draft, leaves: &[&Leaf], along: usize, against: usize) -> Vec<Operand> {
    let of_leaf = |leaf: &&Leaf| {
        let statement = draft.statement(leaf);
        let counters = pivot(&leaf.rows[along]).zip(pivot(&leaf.rows[against]));
        let crosses = |access: &Access| {
            let memory = draft.schedule.region.arrays[access.array].memory();
            memory.is_some_and(|memory| memory.unit <= WIDEST)
                && counters.is_some_and(|(along, against)| {
                    access.is_contiguous_in(along) && access.uses(against)
                })
        };
        let numbered = (1..).map(Some).zip(statement.reads()).chain([(None, statement.target())]);
        let found = numbered.filter(|(_, access)| crosses(access));
        found.map(|(read, _)| (statement.name, read)).collect_vec()
    };
    leaves.iter().flat_map(of_leaf).collect()
}
