//! Two loops that together walk one run of elements become one.
//!
//! In a filter over pixels whose channels lie side by side, that loop's iterations then run as lanes.
//! In an integer total that its author has blocked by hand, LLVM would write out the short inner loop,
//! and then have to gather its vectors or add up each one.

use crate::isl;
use crate::model::{Access, Int};
use crate::schedule::{Leaf, Node, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::Draft;
use crate::search::site::{Proposals, Site};

/// The most channels in a pixel.
const CHANNELS: f64 = 8.0;
/// LLVM leaves a longer block a loop.
const LONGEST_BLOCK: f64 = 64.0;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: outer, depth, .. } = *site;
    let ([Node::Loop(inner)], true) = (&outer.body[..], site.is_plain()) else { return Ok(()) };
    let (leaves, step) = (outer.leaves(), Step::Collapse { outer: outer.name, inner: inner.name });
    let are_runs = |longest| leaves.iter().all(|leaf| is_one_run(draft, leaf, depth, longest));
    let is_total = |leaf: &&Leaf| {
        let statement = draft.statement(leaf);
        let moves = |row| pivot(row).is_none_or(|counter| statement.target().uses(counter));
        statement.reduction.is_some() && !leaf.rows[depth..].iter().any(moves)
    };
    if inner.is_innermost() {
        if leaves.iter().all(is_total) && are_runs(LONGEST_BLOCK) {
            proposals.add(Mechanism::Fuse, outer, |draft| draft.apply(step))?;
        }
    } else if let Some(lanes) = draft.lanes(&leaves)
        && are_runs(CHANNELS)
        && !draft.schedule.carries(&leaves, depth)?
        && !draft.schedule.carries(&leaves, depth + 1)?
    {
        proposals.add(Mechanism::RegisterTile, outer, |draft| {
            draft.apply(step)?;
            draft.split_borders(outer.name)?;
            draft.apply(Step::Vectorize { name: outer.name, lanes: Int::from(4 * lanes) })
        })?;
    }
    Ok(())
}

/// Whether the loops at `depth` and the next take each access along neighbouring elements, or nowhere.
fn is_one_run(draft: &Draft, leaf: &Leaf, depth: usize, longest: f64) -> bool {
    let (region, model) = (&draft.schedule.region, draft.model);
    let Some((pixel, channel)) = pivot(&leaf.rows[depth]).zip(pivot(&leaf.rows[depth + 1])) else {
        return false;
    };
    let count = model.known_extent(leaf.source, channel);
    let Some(count) = count.filter(|&count| count <= longest) else { return false };
    let is_dense = |access: &Access| {
        let straight = access.straightened(pixel);
        let [far, near] = [pixel, channel].map(|at| model.step_bytes(region, &straight, at));
        far == count * near && (near == 0.0 || straight.is_contiguous_in(channel))
    };
    region.in_memory(draft.statement(leaf)).all(is_dense)
}
