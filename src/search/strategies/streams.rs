//! Single loops over long arrays take turns on short strips. Each keeps its own vectors, and finds
//! in the cache what the one before touched.

use itertools::Itertools;

use super::fusion::fuse;
use crate::isl;
use crate::schedule::{LoopNode, Step};
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    if site.depth > 0 {
        return Ok(());
    }
    let is_stream =
        |loop_node: &&LoopNode| loop_node.is_plain(site.depth) && loop_node.is_innermost();
    let run = [site.node].into_iter().chain(site.later_loops()).take_while(is_stream).collect_vec();
    let before =
        site.draft.schedule.roots[..site.path[0]].iter().rev().find_map(|node| node.as_loop());
    let continues = before
        .filter(is_stream)
        .is_some_and(|loop_node| site.draft.share_arrays(loop_node, site.node));
    if run.len() < 2 || continues {
        return Ok(());
    }
    for count in (2..=run.len()).rev() {
        let (name, run) = (site.node.name, &run[..count]);
        let is_proposed = proposals.add(Mechanism::Fuse, site.node, |draft| {
            fuse(draft, name, &run[1..])?;
            let leaves = run.iter().flat_map(|loop_node| loop_node.leaves()).collect_vec();
            draft.apply(Step::Tile(vec![(name, draft.strip_length(&leaves, 0.125))]))?;
            draft.distribute(name, run.iter().map(|loop_node| loop_node.leaves()))
        })?;
        if is_proposed {
            break;
        }
    }
    Ok(())
}
