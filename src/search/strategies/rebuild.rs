//! New loops in the source's order, where recovery has already taken work out of them.

use crate::isl;
use crate::schedule::Step;
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

pub fn propose(site: &Site, proposals: &mut Proposals) -> isl::Result<()> {
    let Site { draft, node, .. } = *site;
    let is_spared = draft.schedule.region.spared.iter().any(|&(id, _)| node.source == Some(id));
    if is_spared && draft.steps.is_empty() {
        proposals
            .add(Mechanism::Hoist, node, |draft| draft.apply(Step::Rebuild(node.name.clone())))?;
    }
    Ok(())
}
