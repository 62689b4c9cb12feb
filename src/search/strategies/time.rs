//! Tiles through time, for stencils: several steps run on a part of the data while it is in the cache.

use itertools::Itertools;

use crate::isl;
use crate::model::{Aff, Int, LoopLabel};
use crate::schedule::{Leaf, LoopNode, Node, Step};
use crate::search::Mechanism;
use crate::search::cost::{advances, pivot};
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::site::{Proposals, Site};

/// The time steps in a tile of a one-dimensional stencil.
const FLAT_STEPS: Int = 32;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: time, depth, .. } = *site;
    let deepest = time.leaves().into_iter().max_set_by_key(|leaf| leaf.rows.len().min(depth + 3));
    let repeats = |leaf: &&Leaf| {
        pivot(&leaf.rows[depth]).is_some_and(|step| !advances(draft.statement(leaf).target(), step))
    };
    // With divisions in the bounds of a row, the new loops lose more than the cache gives.
    let is_regular = |leaf: &&Leaf| {
        let accesses = draft.statement(leaf).accesses.iter();
        accesses.filter_map(|access| access.subscripts.last()).all(Aff::is_linear)
    };
    if time.is_innermost()
        || !site.is_plain()
        || !deepest.iter().all(|leaf| repeats(leaf) && is_regular(leaf))
    {
        return Ok(());
    }
    let is_store = |leaf: &Leaf| {
        draft.schedule.region.arrays[draft.statement(leaf).target().array].memory().is_some()
    };
    let sets_edges =
        time.body.iter().any(|node| matches!(node, Node::Leaf(leaf) if is_store(leaf)));
    proposals.add(Mechanism::TimeTile, time, |draft| {
        match time.inner_loops().map(LoopNode::height).all_equal() && !sets_edges {
            true => draft.merge_body(time.name)?,
            false => draft.apply(Step::Align(time.name))?,
        }
        let (_, merged) = draft.lookup(time.name)?;
        let space = merged.perfect_nest().get(1).ok_or(Abandoned::Inapplicable)?.name;
        let factor = draft.schedule.least_skew(&merged.leaves(), depth, depth, depth + 1)?;
        let factor = factor.filter(|&factor| factor > 0).ok_or(Abandoned::Inapplicable)?;
        draft.apply(Step::Skew { name: space, by: vec![(time.name, factor)] })?;
        match &deepest[0].rows[depth + 2..] {
            [] => strips(draft, time, space),
            inner => {
                let extent = |counter| draft.model.extent(deepest[0].statement, counter);
                let cells: f64 = inner.iter().filter_map(pivot).map(extent).product();
                rows(draft, time.name, space, cells * draft.cell_bytes(&deepest) * factor as f64)
            }
        }
    })?;
    Ok(())
}

/// Rows stay whole, so that the innermost loops stay long. Each step keeps `bytes` more in use.
fn rows(draft: &mut Draft, time: LoopLabel, rows: LoopLabel, bytes: f64) -> Trial {
    // Rows in the second cache are quickest, but few steps there save less than more in the third.
    let fitting = |level: usize| 0.4 * draft.model.machine.caches[level] / bytes;
    let steps = fitting(1).max(fitting(2).min(8.0)).min(16.0) as Int;
    draft.apply(Step::Tile(vec![(time, 1 << steps.max(2).ilog2())]))?;
    draft.apply(Step::Interchange(vec![rows, time]))
}

/// With one dimension there are no rows, so strips that fill the first cache take their place.
fn strips(draft: &mut Draft, time: &LoopNode, space: LoopLabel) -> Trial {
    let length = draft.strip_length(&time.leaves(), 0.5);
    draft.apply(Step::Tile(vec![(time.name, FLAT_STEPS), (space, length)]))?;
    match time.inner_loops().count() {
        1 => Ok(()),
        _ => draft.distribute(space, time.body.iter().map(Node::leaves)),
    }
}
