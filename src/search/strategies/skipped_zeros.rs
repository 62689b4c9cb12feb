//! Register tiles for a product that skips zero factors, when a sample shows that few are zero.

use super::kernel;
use crate::isl;
use crate::schedule::Step;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, .. } = *site;
    let statements = node.leaves().into_iter().map(|leaf| draft.statement(leaf));
    let mut skipping = statements.filter(|own| {
        own.depth() > 2
            && !own.target().certain
            && draft.schedule.region.tested_counters(own).is_some()
    });
    let dense =
        draft.with(|draft| skipping.try_for_each(|own| draft.apply(Step::Speculate(own.name))))?;
    let Some(site) = dense.as_ref().and_then(|dense| Site::named(dense, node.name)) else {
        return Ok(());
    };
    for tiled in site.proposals(kernel::propose)? {
        proposals.add(tiled.mechanism, &tiled.subject, |draft| {
            *draft = tiled.draft;
            Ok(())
        })?;
    }
    Ok(())
}
