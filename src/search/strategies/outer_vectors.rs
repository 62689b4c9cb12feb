//! Runs neighbouring iterations of an outer loop as lanes, each with its sums in their own order.
//!
//! This is for inner loops that stay within a row, as in a filter, or that go over the same data
//! again, as the sweeps down and up a column do. Elsewhere an interchange gives longer streams.

use itertools::Itertools;

use crate::isl;
use crate::model::Access;
use crate::schedule::{Leaf, LoopNode};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let leaves = node.leaves();
    let deep = leaves.iter().copied().filter(|leaf| leaf.rows.len() > depth + 1).collect_vec();
    let accumulates = |leaf: &&Leaf| {
        let inner = leaf.rows.last().and_then(pivot);
        inner.is_some_and(|inner| !draft.statement(leaf).target().uses(inner))
    };
    // Outside the innermost loops, a scattered access is paid for once in a whole sum.
    let mut deepest = leaves.iter().max_set_by_key(|leaf| leaf.rows.len()).into_iter();
    let Some(lanes) = draft.lanes(&leaves) else { return Ok(()) };
    let sweeps_again = sweeps_again(site);
    if !site.is_plain()
        || !(sweeps_again || deep.iter().any(accumulates))
        || deep.iter().any(|leaf| draft.statement(leaf).repeats().is_some())
        || !deepest.all(|leaf| is_dense(site, leaf, sweeps_again))
    {
        return Ok(());
    }
    // What follows the sums may take them lane by lane, as a running total does.
    let Some(serial) = draft.serial(&site.path)? else { return Ok(()) };
    let targets = |inner: &LoopNode| {
        inner.leaves().iter().map(|leaf| draft.statement(leaf).target().array).unique().count()
    };
    let held = node.inner_loops().map(targets).max().unwrap_or(1) as u32;
    let trips = deep.iter().map(|leaf| draft.model.trips(leaf, depth)).fold(0.0, f64::max);
    let most = (draft.model.machine.registers / 2 / held).clamp(1, 8).min(trips as u32 / lanes);
    for vectors in [most, most / 2].into_iter().filter(|&vectors| vectors > 0) {
        proposals.add(Mechanism::RegisterTile, node, |draft| {
            draft.split_borders(node.name)?;
            draft.vectorize(node.name, vectors, &serial)
        })?;
    }
    Ok(())
}

/// Whether two of the inner loops go down the same columns of an array.
fn sweeps_again(site: &Site) -> bool {
    let Site { draft, node, depth, .. } = *site;
    let columns = |leaf: &Leaf| {
        let counters = pivot(&leaf.rows[depth]).zip(leaf.rows.last().and_then(pivot));
        let each = counters.into_iter().flat_map(|(across, inner)| {
            let is_column = move |own: &&Access| own.is_contiguous_in(across) && own.uses(inner);
            draft.moving(leaf, across).filter(is_column)
        });
        each.map(|access| access.array).collect_vec()
    };
    let swept =
        |inner: &LoopNode| inner.leaves().into_iter().flat_map(columns).unique().collect_vec();
    !node.inner_loops().flat_map(swept).all_unique()
}

/// Whether the lanes find their operands side by side, and in the cache.
fn is_dense(site: &Site, leaf: &Leaf, sweeps_again: bool) -> bool {
    let Site { draft, depth, .. } = *site;
    let Some((across, inner)) = pivot(&leaf.rows[depth]).zip(leaf.rows.last().and_then(pivot))
    else {
        return false;
    };
    // A strip that an inner loop reads again stays in the cache; so may a table of weights.
    let is_reused = |access: &Access| {
        let nest = draft.schedule.roots[site.path[0]].leaves();
        let is_written =
            nest.iter().any(|other| draft.statement(other).target().array == access.array);
        let rows = &leaf.rows[if is_written { depth } else { 0 }..];
        rows.iter().filter_map(pivot).any(|counter| !access.uses(counter))
    };
    // The parts of complex numbers take turns.
    let is_along = |access: &Access, counter| {
        let region = &draft.schedule.region;
        let pair = 2.0 * region.arrays[access.array].unit() as f64;
        access.is_mostly_contiguous_in(counter)
            || draft.statement(leaf).has_complex_product()
                && draft.model.step_bytes(region, access, counter) == pair
    };
    draft.moving(leaf, across).filter(|access| access.uses(inner)).all(|access| {
        is_along(access, across) && (sweeps_again || is_along(access, inner) || is_reused(access))
    })
}
