//! Vectors that LLVM's vectoriser would not find, or would handle badly.

use itertools::Itertools;

use super::cost::pivot;
use super::draft::{Draft, Keep, Mechanism};
use crate::isl;
use crate::schedule::{Leaf, Node, Step};

/// LLVM gives a conditional store a masked store in every iteration, which some processors take long
/// over. Ours is skipped when no lane is on.
pub fn conditional_stores(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, band)) = draft.lookup(&name).filter(|(_, it)| it.is_plain()) else {
            continue;
        };
        let [Node::Leaf(leaf)] = &band.body[..] else { continue };
        let (statement, depth) = (draft.statement(leaf), path.len() - 1);
        let (Some(counter), Some(bytes)) = (pivot(&leaf.rows[depth]), statement.lane_bytes())
        else {
            continue;
        };
        let lanes = draft.model.machine.lanes(bytes);
        let is_long = draft
            .schedule
            .domain(leaf)
            .image(&leaf.rows)
            .split(depth)
            .fixed_box()?
            .is_none_or(|it| it[0].1 >= lanes.into());
        let is_dense =
            statement.accesses.iter().all(|it| !it.uses(counter) || it.is_contiguous_in(counter));
        let is_rewritten =
            draft.steps.iter().any(|step| step.anchor().is_some_and(|it| name.starts_with(it)));
        if !statement.guard.is_always()
            && is_long
            && is_dense
            && is_rewritten
            && !draft.is_hinted(&[leaf], |hints| hints.no_vectorize)
            && !draft.schedule.carries(&[leaf], depth)?
        {
            let step = Step::Vectorize(name, lanes.into());
            draft.consider(Mechanism::RegisterTile, &band, Keep::Always, |draft| {
                draft.apply(step)
            })?;
        }
    }
    Ok(())
}

/// Runs neighbouring iterations of an outer loop as lanes, each with its sums in their own order.
///
/// This is for inner loops that stay within a row, as in a filter. Elsewhere an interchange gives
/// longer streams.
pub fn outer_loops(draft: &mut Draft, root: &Node) -> isl::Result<bool> {
    let mut any = false;
    for name in draft.names().into_iter().rev() {
        let Some((path, band)) =
            draft.lookup(&name).filter(|(_, it)| it.is_plain() && !it.is_innermost())
        else {
            continue;
        };
        let (leaves, depth) = (band.leaves(), path.len() - 1);
        let is_ours = root.leaves().iter().any(|it| it.statement == leaves[0].statement);
        let is_dense = |leaf: &&Leaf| {
            let (statement, region) = (draft.statement(leaf), &draft.schedule.region);
            let (Some(across), Some(inner)) =
                (pivot(&leaf.rows[depth]), leaf.rows.last().and_then(pivot))
            else {
                return false;
            };
            let moving = statement
                .accesses
                .iter()
                .filter(|it| it.uses(across) && region.arrays[it.array].memory().is_some());
            moving.into_iter().all(|it| {
                it.is_contiguous_in(across) && (!it.uses(inner) || it.is_contiguous_in(inner))
            })
        };
        let bytes: Option<Vec<_>> =
            leaves.iter().map(|it| draft.statement(it).lane_bytes()).collect();
        let Some(bytes) = bytes
            .and_then(|it| it.into_iter().max())
            .filter(|_| is_ours && leaves.iter().all(is_dense))
        else {
            continue;
        };
        let deep = leaves.iter().filter(|it| it.rows.len() > path.len());
        let held =
            deep.clone().map(|it| draft.statement(it).target().array).unique().count() as u32;
        let accumulates = deep.clone().any(|it| {
            it.rows
                .last()
                .and_then(pivot)
                .is_some_and(|inner| !draft.statement(it).target().uses(inner))
        });
        let machine = &draft.model.machine;
        let trips = deep
            .filter_map(|it| Some(draft.model.extent(it.statement, pivot(&it.rows[depth])?)))
            .fold(0.0, f64::max);
        let vectors = (machine.registers / 2 / held.max(1))
            .clamp(1, 8)
            .min(trips as u32 / machine.lanes(bytes));
        if accumulates
            && vectors > 0
            && !draft.is_hinted(&leaves, |hints| hints.no_vectorize)
            && !draft.schedule.carries(&leaves, depth)?
        {
            let step = Step::Vectorize(name, (vectors * machine.lanes(bytes)).into());
            any |= draft.consider(Mechanism::RegisterTile, &band, Keep::IfFaster, |draft| {
                draft.apply(step)
            })?;
        }
    }
    Ok(any)
}
