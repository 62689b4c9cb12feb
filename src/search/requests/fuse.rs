//! `--fuse`: merges neighbouring loops that share an array, outer ones first.

use super::Keep;
use crate::isl;
use crate::search::Mechanism;
use crate::search::draft::Draft;
use crate::search::site::Site;

pub fn all(draft: &mut Draft) -> isl::Result<()> {
    let mut at = 0;
    while let Some(site) = draft.names().get(at).copied().and_then(|name| Site::named(draft, name))
    {
        let (node, depth) = (site.node.clone(), site.depth);
        let next = site.later_loops().next().filter(|next| {
            site.is_plain()
                && next.is_plain(depth)
                && (draft.share_arrays(&node, next) || draft.goals.force)
        });
        let is_fused = match next.cloned() {
            Some(next) => draft.consider(Mechanism::Fuse, &node, Keep::Always, |draft| {
                draft.fuse(&node, &next, depth)
            })?,
            None => false,
        };
        let again = draft.names().iter().position(|name| is_fused && *name == node.name);
        at = again.unwrap_or(at + 1);
    }
    Ok(())
}
