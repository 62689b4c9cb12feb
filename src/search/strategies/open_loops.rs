//! Runs neighbouring iterations as lanes through a loop that data ends, until the last has finished.
//!
//! A lane that has finished idles while the others go on. Few registers are therefore best: just
//! enough to fill the time in which one iteration waits for the last.

use crate::isl;
use crate::schedule::Leaf;
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let (region, leaves) = (&draft.schedule.region, node.leaves());
    let is_open = |leaf: &&Leaf| {
        let inner = draft.statement(leaf).repeats().map(|id| region.loops[id].row());
        inner.is_some_and(|row| leaf.rows[depth + 1..].contains(&row))
    };
    if site.is_plain()
        && leaves.iter().any(is_open)
        && let Some(serial) = draft.serial(&site.path)?
    {
        for registers in [1, 2] {
            proposals.add(Mechanism::RegisterTile, node, |draft| {
                draft.vectorize(node.name, registers, &serial)
            })?;
        }
    }
    Ok(())
}
