//! Splits off the iterations in which subscripts are clamped or wrap round, or that a test of the
//! counter sets apart, so that LLVM can vectorise the others.

use crate::isl;
use crate::schedule::{Band, Leaf, Step};
use crate::search::Mechanism;
use crate::search::draft::SHORTEST_INTERIOR;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, band, depth, .. } = *site;
    let is_long = |leaf: &&Leaf| {
        leaf.edge.is_none() && draft.model.trips(leaf, depth) >= SHORTEST_INTERIOR as f64
    };
    let vanishes = |inner: &Band| inner.kind.lanes().is_some() || draft.is_window(inner, depth + 1);
    if !band.inner_loops().all(vanishes) || !band.leaves().iter().any(is_long) {
        return Ok(());
    }
    let is_split =
        proposals.add(Mechanism::Interior, band, |draft| draft.split_borders(&band.name))?;
    // With any other step, lowering cuts the loop at its tests anyway.
    if !is_split
        && draft.steps.is_empty()
        && band.is_innermost()
        && draft.schedule.tests_counter(&site.path)?
    {
        proposals.add(Mechanism::Interior, band, |draft| {
            draft.apply(Step::Interior(band.name.clone()))
        })?;
    }
    Ok(())
}
