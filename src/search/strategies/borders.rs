//! Splits off the iterations in which subscripts are clamped or wrap round, or that a test of the
//! counter sets apart, so that LLVM can vectorise the others.

use crate::isl;
use crate::schedule::{Leaf, LoopNode, Step};
use crate::search::Mechanism;
use crate::search::draft::SHORTEST_INTERIOR;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let is_long = |leaf: &&Leaf| {
        leaf.edge.is_none() && draft.model.trips(leaf, depth) >= SHORTEST_INTERIOR as f64
    };
    let vanishes =
        |inner: &LoopNode| inner.kind.lanes().is_some() || draft.is_window(inner, depth + 1);
    if !node.inner_loops().all(vanishes) || !node.leaves().iter().any(is_long) {
        return Ok(());
    }
    let is_split =
        proposals.add(Mechanism::Interior, node, |draft| draft.split_borders(node.name))?;
    // With any other step, lowering cuts the loop at its tests anyway.
    if !is_split
        && draft.steps.is_empty()
        && node.is_innermost()
        && draft.schedule.tests_counter(&site.path)?
    {
        proposals.add(Mechanism::Interior, node, |draft| draft.apply(Step::Interior(node.name)))?;
    }
    Ok(())
}
