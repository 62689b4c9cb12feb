//! Splits off the iterations in which subscripts are clamped or wrap round, or that a test of the
//! counter sets apart, so that the others run plain statements on plain rows.

use super::draft::{Abandoned, Draft, Keep, Mechanism, Trial};
use crate::isl;
use crate::model::{Aff, Cond, Int};
use crate::schedule::{Leaf, Step};

/// A shorter interior, such as that of a filter's window, would fill no vector.
const SHORTEST: Int = 12;

/// For the innermost loops, which LLVM can then vectorise.
pub fn innermost(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, band)) = draft.lookup(&name) else { continue };
        let is_long = |leaf: &&Leaf| {
            !leaf.is_border && draft.model.trips(leaf, path.len() - 1) >= SHORTEST as f64
        };
        if draft.is_last(&band, path.len() - 1) && band.leaves().iter().any(is_long) {
            // With any other step, the loop is cut at its tests anyway.
            let is_tested = draft.steps.is_empty()
                && band.is_innermost()
                && draft.schedule.tests_counter(&path)?;
            draft.consider(Mechanism::Interior, &band, Keep::Always, |draft| {
                if is_tested { draft.apply(Step::Interior(name)) } else { split(draft, &name) }
            })?;
        }
    }
    Ok(())
}

/// Leaves only its interior to a loop, if it has borders. Fails if that would be little.
pub fn split(draft: &mut Draft, name: &str) -> Trial {
    let (path, band) = draft.lookup(name).ok_or(Abandoned::Inapplicable)?;
    let depth = path.len() - 1;
    if band.leaves().iter().all(|it| draft.schedule.straight(it, depth) == Cond::TRUE) {
        return Ok(());
    }
    let [all, borders] = draft.schedule.borders(&path);
    if borders.is_empty()? {
        return Ok(());
    }
    let inside = all.subtract(&borders).coalesce();
    let further = (0..=depth).map(|at| Aff::var(at) + if at == depth { SHORTEST } else { 0 });
    if inside.intersect(&inside.image(&further.collect::<Vec<_>>())).is_empty()? {
        return Err(Abandoned::Inapplicable);
    }
    draft.apply(Step::Interior(name.into()))
}
