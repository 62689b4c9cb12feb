//! Runs the recurrences of neighbouring rows as lanes, as in the sweeps of a tridiagonal solver.
//!
//! Each lane's operands are then loaded and stored one by one. That pays where a step divides,
//! since jammed rows would all wait for one divider.

use itertools::Itertools;

use super::jam::Jam;
use crate::isl;
use crate::model::{OpKind, Operation};
use crate::schedule::Step;
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

/// Rows a power of two apart share a set of the cache, so more of them evict one another.
const MOST_ROWS: u32 = 8;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: rows, depth, .. } = *site;
    let leaves = rows.leaves();
    let mut nodes = leaves.iter().flat_map(|leaf| draft.statement(leaf).nodes.values());
    let divides = nodes.any(|node| {
        matches!(node.operation, Operation::Apply(OpKind::Infix("/") | OpKind::Sqrt, _))
            && !node.is_integer
    });
    if let Some(lanes) = draft.lanes(&leaves).filter(|_| divides)
        && let Some(Jam { waiting: Some(_), .. }) = Jam::of(site)?
        && !draft.schedule.carries(&leaves, depth)?
    {
        for lanes in [lanes.clamp(4, MOST_ROWS), 4].into_iter().dedup() {
            let step = Step::Vectorize { name: rows.name, lanes: lanes.into() };
            proposals.add(Mechanism::RegisterTile, rows, |draft| draft.apply(step))?;
        }
    }
    Ok(())
}
