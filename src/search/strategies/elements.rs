//! Runs the elements of a mesh as lanes, where each gathers a few values and computes much from them.
//!
//! LLVM leaves such a loop scalar, since it cannot tell what an index array reaches.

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
    if site.is_plain()
        && leaves.iter().any(gathers)
        && let Some(serial) = draft.serial(&site.path)?
    {
        proposals
            .add(Mechanism::RegisterTile, node, |draft| draft.vectorize(node.name, 1, &serial))?;
    }
    Ok(())
}
