//! Solves several triangular systems at once, where each row waits for the whole of the row before.
//!
//! In a back substitution whose sums start at the newest unknown, no part of a sum can run early.
//! The sums of different right-hand sides still overlap, and share the loads of the matrix.

use itertools::Itertools;

use crate::isl;
use crate::schedule::{LoopNode, Step};
use crate::search::Mechanism;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let Ok(rows) = node.inner_loops().filter(|inner| !inner.is_innermost()).exactly_one() else {
        return Ok(());
    };
    let Ok(sum) = rows.inner_loops().flat_map(LoopNode::leaves).exactly_one() else {
        return Ok(());
    };
    if node.height() == 3
        && site.is_plain()
        && draft.schedule.waits(sum, &[sum], depth + 2)?
        && draft.schedule.must_keep_order(&rows.leaves(), depth + 1)?
        && !draft.schedule.carries(&node.leaves(), depth)?
    {
        for copies in [8, 4] {
            let step = Step::UnrollJam { name: node.name, copies };
            proposals.add(Mechanism::Jam, node, |draft| draft.apply(step))?;
        }
    }
    Ok(())
}
