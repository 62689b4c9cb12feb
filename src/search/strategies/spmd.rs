//! Runs whole iterations of a loop as lanes, with all that they hold, where LLVM leaves them scalar.
//!
//! The elements of a mesh each gather a few values and compute much from them, and LLVM cannot tell
//! what an index array reaches. In a loop that data ends, a lane that has finished idles while the others
//! go on. Few registers are therefore best: just enough to fill the time in which one iteration waits
//! for the last.

use crate::isl;
use crate::schedule::Leaf;
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let leaves = node.leaves();
    // What an inner loop gathers anew in each iteration is other strategies' concern.
    let gathers = |leaf: &&Leaf| {
        let (Some(across), inner) = (pivot(&leaf.rows[depth]), &leaf.rows[depth + 1..]) else {
            return false;
        };
        draft.moving(leaf, across).any(|access| {
            !access.is_write
                && !access.is_contiguous_in(across)
                && (access.address.is_some() || draft.statement(leaf).sqrt().is_some())
                && inner.iter().filter_map(pivot).all(|counter| !access.uses(counter))
        })
    };
    let holds_open_loop = leaves.iter().any(|leaf| {
        let inner = draft.statement(leaf).repeats().map(|id| draft.schedule.region.loops[id].row());
        inner.is_some_and(|row| leaf.rows[depth + 1..].contains(&row))
    });
    if site.is_plain()
        && (holds_open_loop || leaves.iter().any(gathers))
        && let Some(serial) = draft.serial(&site.path)?
    {
        for registers in 1..=1 + u32::from(holds_open_loop) {
            proposals.add(Mechanism::RegisterTile, node, |draft| {
                draft.vectorize(node.name, registers, &serial)
            })?;
        }
    }
    Ok(())
}
