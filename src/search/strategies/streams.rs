//! Single loops over long arrays take turns on short strips. Each keeps its own vectors, and finds
//! in the cache what the one before touched.

use itertools::Itertools;

use super::fusion::fuse;
use crate::isl;
use crate::schedule::{Band, Step};
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    if site.depth > 0 {
        return Ok(());
    }
    let is_stream = |band: &&Band| band.is_plain(site.depth) && band.is_innermost();
    let run = [site.band].into_iter().chain(site.later_loops()).take_while(is_stream).collect_vec();
    let before =
        site.draft.schedule.roots[..site.path[0]].iter().rev().find_map(|node| node.as_loop());
    let continues =
        before.filter(is_stream).is_some_and(|band| site.draft.share_arrays(band, site.band));
    if run.len() < 2 || continues {
        return Ok(());
    }
    for count in (2..=run.len()).rev() {
        let (name, run) = (&site.band.name, &run[..count]);
        let is_proposed = proposals.add(Mechanism::Fuse, site.band, |draft| {
            fuse(draft, name, &run[1..])?;
            let leaves = run.iter().flat_map(|band| band.leaves()).collect_vec();
            draft.apply(Step::Tile(vec![(name.clone(), draft.strip_length(&leaves, 0.125))]))?;
            draft.distribute(name, run.iter().map(|band| band.leaves()))
        })?;
        if is_proposed {
            break;
        }
    }
    Ok(())
}
