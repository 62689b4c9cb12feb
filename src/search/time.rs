//! Tiles through time, for stencils: several steps run on a part of the data while it is in the cache.

use itertools::Itertools;

use super::cost::{advances, pivot};
use super::draft::{Abandoned, Draft, Keep, Mechanism, Trial};
use super::fission;
use super::tiling::merge_body;
use crate::isl;
use crate::model::Int;
use crate::schedule::{Band, Leaf, Node, Step};

/// The time steps in a tile of a one-dimensional stencil.
const FLAT_STEPS: Int = 32;

pub fn all(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, time)) = draft.lookup(&name).filter(|(_, it)| it.is_plain()) else {
            continue;
        };
        let depth = path.len() - 1;
        let deepest = time.leaves().into_iter().max_set_by_key(|it| it.rows.len().min(depth + 3));
        let repeats = |leaf: &&Leaf| {
            pivot(&leaf.rows[depth]).is_some_and(|it| !advances(draft.statement(leaf).target(), it))
        };
        // With divisions in the bounds of a row, the new loops lose more than the cache gives.
        let is_regular = |leaf: &&Leaf| {
            let mut columns =
                draft.statement(leaf).accesses.iter().filter_map(|it| it.subscripts.last());
            columns.all(|it| it.is_linear())
        };
        if time.is_innermost() || !deepest.iter().all(|it| repeats(it) && is_regular(it)) {
            continue;
        }
        draft.consider(Mechanism::TimeTile, &time, Keep::IfFaster, |draft| {
            merge_body(draft, &name)?;
            let (_, merged) = draft.lookup(&name).ok_or(Abandoned::Inapplicable)?;
            let space = merged.perfect_nest().get(1).ok_or(Abandoned::Inapplicable)?.name.clone();
            let factor = draft.schedule.least_skew(&merged.leaves(), depth, depth, depth + 1)?;
            let factor = factor.filter(|&it| it > 0).ok_or(Abandoned::Inapplicable)?;
            draft.apply(Step::Skew(space.clone(), vec![(name.clone(), factor)]))?;
            match &deepest[0].rows[depth + 2..] {
                [] => strips(draft, &time, space),
                inner => {
                    let cells = inner.iter().filter_map(pivot);
                    let cells: f64 =
                        cells.map(|it| draft.model.extent(deepest[0].statement, it)).product();
                    rows(draft, &name, space, cells * draft.cell_bytes(&deepest) * factor as f64)
                }
            }
        })?;
    }
    Ok(())
}

/// Rows stay whole, so that the innermost loops stay long. Each step keeps `bytes` more in use.
fn rows(draft: &mut Draft, time: &str, rows: String, bytes: f64) -> Trial {
    // Rows in the second cache are quickest, but few steps there save less than more in the third.
    let fitting = |level: usize| 0.4 * draft.model.machine.caches[level] / bytes;
    let steps = fitting(1).max(fitting(2).min(8.0)).min(16.0) as Int;
    if steps < 2 && !draft.force {
        return Err(Abandoned::Inapplicable);
    }
    draft.apply(Step::Tile(vec![(time.into(), steps.max(2))]))?;
    draft.apply(Step::Interchange(vec![rows, time.into()]))
}

/// With one dimension there are no rows, so strips that fill the first cache take their place.
fn strips(draft: &mut Draft, time: &Band, space: String) -> Trial {
    let length = draft.strip_length(&time.leaves(), 0.5);
    draft.apply(Step::Tile(vec![(time.name.clone(), FLAT_STEPS), (space.clone(), length)]))?;
    match time.body.iter().filter_map(Node::as_loop).count() {
        1 => Ok(()),
        _ => draft.apply(fission::distribute(draft, &space, time.body.iter().map(Node::leaves))),
    }
}
