//! Runs as lanes the iterations of a loop that all make the same calls, so that a vector makes each once.
//!
//! The weight `exp(-(dx * dx + dy * dy) / s)` is the same for every pixel. LLVM must repeat the call,
//! since it may set `errno`, and it cannot be hoisted, since the loops inside change its argument.

use crate::isl;
use crate::schedule::Leaf;
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let repeats_call = |leaf: &&Leaf| {
        let errno = draft.statement(leaf).repeated_call();
        errno.zip(pivot(&leaf.rows[depth])).is_some_and(|(errno, counter)| errno.uses(counter))
    };
    if site.is_plain()
        && node.leaves().iter().any(repeats_call)
        && let Some(serial) = draft.serial(&site.path)?
    {
        proposals
            .add(Mechanism::RegisterTile, node, |draft| draft.vectorize(node.name, 1, &serial))?;
    }
    Ok(())
}
