//! Frees a loop that reads cells which it will overwrite later, as the row of a knapsack does.
//!
//! ```text
//! for strips of w, downwards:
//!   for w:  part[w] = best[w - weight] + value
//!   for w:  best[w] = max(best[w], part[w])
//! ```

use itertools::Itertools;

use crate::isl;
use crate::schedule::Step;
use crate::search::Mechanism;
use crate::search::cost::reads_across_gap;
use crate::search::draft::{Abandoned, Draft};
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, .. } = *site;
    let leaves = node.leaves();
    let all = leaves.iter().map(|leaf| draft.statement(leaf)).collect_vec();
    let region = &draft.schedule.region;
    let Some(reader) = all.iter().rfind(|reader| reads_across_gap(region, reader, &all)) else {
        return Ok(());
    };
    if !node.is_innermost() || !site.is_plain() || !draft.may_add_statements() {
        return Ok(());
    }
    let stores = region.arrays[reader.target().array].memory().is_some();
    proposals.add(Mechanism::Distribute, node, |draft: &mut Draft| {
        if stores {
            draft.apply(Step::Detach(reader.name))?;
        }
        draft.apply(Step::Tile(vec![(node.name, draft.strip_length(&leaves, 0.25))]))?;
        let (_, strip) = draft.lookup(node.name)?;
        let leaves = strip.leaves();
        let at = leaves.iter().position(|leaf| draft.statement(leaf).name == reader.name);
        let count = at.ok_or(Abandoned::Inapplicable)? + usize::from(!stores);
        draft.distribute(node.name, [leaves[..count].to_vec()])
    })?;
    Ok(())
}
