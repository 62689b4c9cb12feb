//! Rows that feed one another, each a chain in itself, overlap if each runs behind the one before.

use itertools::Itertools;

use super::jam::Jam;
use crate::isl;
use crate::schedule::Step;
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: rows, depth, .. } = *site;
    let leaves = rows.leaves();
    // A statement that runs once in each row would put a test on every copy, all along the rows.
    let is_perfect = leaves.iter().map(|leaf| draft.statement(leaf).depth()).all_equal();
    if rows.body.len() == 1
        && is_perfect
        && let Some(Jam { waiting: Some(columns), copies }) = Jam::of(site)?
        && draft.schedule.must_keep_order(&leaves, depth)?
        && draft.schedule.is_uniform(&leaves, depth)?
        && let Some(least) = draft.schedule.least_skew(&leaves, depth, depth, depth + 1)?
    {
        for copies in [copies, copies.min(4)] {
            proposals.add(Mechanism::Wavefront, columns, |draft| {
                draft.apply(Step::Skew { name: columns.name, by: vec![(rows.name, least + 1)] })?;
                draft.apply(Step::UnrollJam { name: rows.name, copies })
            })?;
        }
    }
    Ok(())
}
