//! Frees what can be vectorised in an innermost loop from what cannot.

use itertools::Itertools;

use crate::isl;
use crate::schedule::{Leaf, Schedule, Step};
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

/// Statements that dependences tie together.
pub struct Cycle<'d> {
    pub leaves: Vec<&'d Leaf>,
    /// Whether its iterations must run one by one.
    pub is_ordered: bool,
}

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    if !node.is_innermost() || !site.is_plain() || draft.is_window(node, depth) {
        return Ok(());
    }
    let is_ordered = draft.schedule.must_keep_order(&node.leaves(), depth)?;
    if !is_ordered && draft.lanes(&node.leaves()).is_some() {
        return Ok(());
    }
    let mut groups: Vec<Cycle> = Vec::new();
    for next in cycles(site)? {
        let joins = |last: &Cycle| match (last.is_ordered, next.is_ordered) {
            (false, false) => {
                let both = [&last.leaves[..], &next.leaves].concat();
                draft.schedule.must_keep_order(&both, depth).map(|is_ordered| !is_ordered)
            }
            (before, after) => Ok(before && after),
        };
        match groups.last_mut() {
            Some(last) if joins(last)? => last.leaves.extend(next.leaves),
            _ => groups.push(next),
        }
    }
    if groups.len() > 1 {
        let groups = groups.into_iter().map(|group| group.leaves);
        proposals.add(Mechanism::Distribute, node, |draft| draft.distribute(node.name, groups))?;
    } else if is_ordered {
        let step = Step::SplitIteration(node.name);
        proposals.add(Mechanism::Split, node, |draft| draft.apply(step))?;
    }
    Ok(())
}

/// The cycles of a loop that may be distributed. Scalars keep their statements together.
pub fn cycles<'d>(site: &Site<'_, 'd>) -> isl::Result<Vec<Cycle<'d>>> {
    let leaves = site.node.leaves();
    if leaves.len() < 2 || !leaves.iter().map(|leaf| leaf.statement).all_unique() {
        return Ok(Vec::new());
    }
    let strict = Schedule { expanded: Default::default(), ..site.draft.schedule.clone() };
    let cycle = |group: Vec<usize>| {
        let leaves = group.into_iter().map(|at| leaves[at]).collect_vec();
        let is_ordered =
            site.draft.lanes(&leaves).is_none() || strict.must_keep_order(&leaves, site.depth)?;
        Ok(Cycle { leaves, is_ordered })
    };
    strict.cycles(&site.path)?.into_iter().map(cycle).collect()
}
