//! New loops in the source's order, where recovery has already taken work out of them, or where the
//! guard knows what LLVM cannot find out.

use crate::isl;
use crate::schedule::Step;
use crate::search::Mechanism;
use crate::search::cost::stays_scalar;
use crate::search::site::{Proposals, Site};

pub fn propose(site: &Site, proposals: &mut Proposals) -> isl::Result<()> {
    let Site { draft, node, .. } = *site;
    let is_spared = draft.schedule.region.spared.iter().any(|&(id, _)| node.source == Some(id));
    let statements: Vec<_> = node.leaves().iter().map(|leaf| draft.statement(leaf)).collect();
    let is_freed = node.is_innermost()
        && stays_scalar(&draft.schedule.region, &statements)
        && statements.iter().flat_map(|own| &own.accesses).all(|access| access.address.is_none());
    if (is_spared || is_freed) && draft.steps.is_empty() {
        proposals.add(Mechanism::Hoist, node, |draft| draft.apply(Step::Rebuild(node.name)))?;
    }
    Ok(())
}
