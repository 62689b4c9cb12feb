//! Runs neighbouring columns as lanes, when all that ties them together is a scratch line.
//!
//! Each lane gets a line of its own. The last column runs by itself, and leaves the real line as the
//! source would.

use itertools::Itertools;

use crate::isl;
use crate::model::{ArrayId, Int};
use crate::schedule::{Step, Storage};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::Abandoned;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let (region, leaves) = (&draft.schedule.region, node.leaves());
    let (Some(source), Some(lanes)) = (node.source, draft.lanes(&leaves)) else { return Ok(()) };
    let targets =
        leaves.iter().map(|leaf| (draft.statement(leaf).target(), pivot(&leaf.rows[depth])));
    let shared = targets.filter(|(target, counter)| {
        region.arrays[target.array].memory().is_some()
            && target.subscripts.iter().any(|subscript| subscript.has_vars())
            && counter.is_some_and(|at| !target.uses(at))
    });
    let lines: Vec<ArrayId> = shared.map(|(target, _)| target.array).unique().collect();
    if lines.is_empty() || node.is_innermost() || !site.is_plain() || !draft.may_add_statements() {
        return Ok(());
    }
    // A strip is one line of the cache wide, so that no line is fetched twice.
    let machine = &draft.model.machine;
    let lanes = Int::from(lanes * (machine.line as u32 / machine.vector_bytes).max(1));
    let bytes: Int = lines.iter().map(|&line| region.arrays[line].unit()).sum();
    let most = Storage::FRAME_BYTES / (bytes * lanes);
    proposals.add(Mechanism::Privatize, node, |draft| {
        for &line in &lines {
            region.plain_accesses(line, source).ok_or(Abandoned::Inapplicable)?;
            let array = region.array_operand(line);
            draft.apply(Step::Privatize { name: node.name, array, most })?;
        }
        draft.apply(Step::Peel { name: node.name, count: -1 })?;
        draft.apply(Step::Vectorize { name: node.name, lanes })
    })?;
    Ok(())
}
