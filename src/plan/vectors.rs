//! Vectors for innermost loops that LLVM's vectoriser would handle badly.

use super::cost::pivot;
use super::draft::{Draft, Keep, Mechanism};
use crate::isl;
use crate::schedule::{Node, Step};

/// LLVM gives a conditional store a masked store in every iteration, which some processors take long
/// over. Ours is skipped when no lane is on.
pub fn conditional_stores(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, band)) = draft.lookup(&name).filter(|(_, it)| it.is_plain()) else {
            continue;
        };
        let [Node::Leaf(leaf)] = &band.body[..] else { continue };
        let (statement, depth) = (draft.statement(leaf), path.len() - 1);
        let (Some(counter), Some(bytes)) = (pivot(&leaf.rows[depth]), statement.lane_bytes())
        else {
            continue;
        };
        let lanes = draft.model.machine.lanes(bytes);
        let is_long = draft
            .schedule
            .domain(leaf)
            .image(&leaf.rows)
            .split(depth)
            .fixed_box()?
            .is_none_or(|it| it[0].1 >= lanes.into());
        let is_dense =
            statement.accesses.iter().all(|it| !it.uses(counter) || it.is_contiguous_in(counter));
        let is_rewritten =
            draft.steps.iter().any(|step| step.anchor().is_some_and(|it| name.starts_with(it)));
        if !statement.guard.is_always()
            && is_long
            && is_dense
            && is_rewritten
            && !draft.is_hinted(&[leaf], |hints| hints.no_vectorize)
            && !draft.schedule.carries(&[leaf], depth)?
        {
            let step = Step::Vectorize(name, lanes.into());
            draft.consider(Mechanism::RegisterTile, &band, Keep::Always, |draft| {
                draft.apply(step)
            })?;
        }
    }
    Ok(())
}
