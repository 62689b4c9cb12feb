//! Fuses neighbouring nests by rows, so that each finds in the cache what the one before touched.
//! Their innermost loops stay apart, and keep their own vectors.

use itertools::Itertools;

use crate::isl;
use crate::model::LoopLabel;
use crate::schedule::LoopNode;
use crate::search::Mechanism;
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::site::{Proposals, Site};

/// The most nests that are added to one at a time.
const FOLLOWERS: usize = 4;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let is_open = |node: &&LoopNode| node.is_plain(site.depth) && !node.is_innermost();
    let followers = site.later_loops().take_while(is_open).take(FOLLOWERS).collect_vec();
    for count in (1..=followers.len()).filter(|_| is_open(&site.node)) {
        let (name, run) = (site.node.name, &followers[..count]);
        if !proposals.add(Mechanism::Fuse, site.node, |draft| fuse(draft, name, run))? {
            break;
        }
        if site.node.height() > 2 {
            proposals.add(Mechanism::Fuse, site.node, |draft| {
                fuse(draft, name, run)?;
                let (_, fused) = draft.lookup(name)?;
                let rows = fused.inner_loops().filter(|node| !node.is_innermost()).collect_vec();
                rows.split_first().map_or(Ok(()), |(first, rest)| fuse(draft, first.name, rest))
            })?;
        }
    }
    Ok(())
}

/// Adds each of `followers` to a loop. Fails at one that shares no array with those before it, or
/// that is their alternative.
pub fn fuse(draft: &mut Draft, name: LoopLabel, followers: &[&LoopNode]) -> Trial {
    followers.iter().try_for_each(|next| {
        let (path, fused) = draft.lookup(name)?;
        let depth = path.len() - 1;
        if !draft.share_arrays(&fused, next) || !draft.run_together(&fused, next, depth)? {
            return Err(Abandoned::Inapplicable);
        }
        draft.fuse(&fused, next, depth)
    })
}
