//! Jams independent problems, where each row of one waits for the row before and is a chain in itself.
//!
//! In a back substitution whose sums start at the newest unknown, no part of a sum can run early.
//! The sums of different right-hand sides still overlap, and share the loads of the matrix.

use crate::isl;
use crate::schedule::Step;
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    if node.height() != 3 || !site.is_plain() {
        return Ok(());
    }
    let mut is_serial = false;
    for rows in node.inner_loops() {
        for chain in rows.inner_loops().map(|inner| inner.leaves()) {
            let [sum] = chain[..] else { continue };
            is_serial = is_serial
                || draft.schedule.waits(sum, &chain, depth + 2)?
                    && draft.schedule.must_keep_order(&rows.leaves(), depth + 1)?;
        }
    }
    if is_serial && !draft.schedule.carries(&node.leaves(), depth)? {
        for copies in [8, 4] {
            let step = Step::UnrollJam { name: node.name, copies };
            proposals.add(Mechanism::Jam, node, |draft| draft.apply(step))?;
        }
    }
    Ok(())
}
