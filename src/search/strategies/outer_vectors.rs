//! Runs neighbouring iterations of an outer loop as lanes, each with its sums in their own order.
//!
//! This is for inner loops that stay within a row, as in a filter, or that go over the same data
//! again and again. Elsewhere an interchange gives longer streams.

use itertools::Itertools;

use crate::isl;
use crate::model::Access;
use crate::schedule::Leaf;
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
    if !site.is_plain()
        || !deep.iter().any(accumulates)
        || deep.iter().any(|leaf| draft.statement(leaf).repeats().is_some())
        || !deepest.all(|leaf| is_dense(site, leaf))
    {
        return Ok(());
    }
    // What follows the sums may take them lane by lane, as a running total does.
    let Some(serial) = draft.serial(&site.path)? else { return Ok(()) };
    let held = deep.iter().map(|leaf| draft.statement(leaf).target().array).unique().count() as u32;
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

/// Whether the lanes find their operands side by side, and in the cache.
fn is_dense(site: &Site, leaf: &Leaf) -> bool {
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
    draft.moving(leaf, across).filter(|access| access.uses(inner)).all(|access| {
        access.is_mostly_contiguous_in(across)
            && (access.is_mostly_contiguous_in(inner) || is_reused(access))
    })
}
