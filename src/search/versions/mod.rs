//! Further versions of a region, for sizes that its general plan serves badly.
//!
//! Each is found by the same search, on other sizes. Its guard is tried first, and turns other calls away
//! after a comparison or two.

mod channels;
mod small;

use super::{Goals, Mechanism, Model, Note, Outcome, Plan};
use crate::model::LoopId;
use crate::schedule::{Schedule, Step, StepError};

/// A further version may add only a little code.
const MOST_STATEMENTS: usize = 8;

/// A region with its general plan.
struct General<'a> {
    original: &'a Schedule,
    goals: &'a Goals,
    model: &'a Model,
    steps: &'a [Step],
}

struct Version {
    /// The loop whose size it is for.
    source: LoopId,
    steps: Vec<Step>,
    /// At its sizes, without it and with it.
    cycles: [f64; 2],
}

/// Puts those that pay in front of `plan`.
pub fn add(
    plan: &mut Plan,
    original: &Schedule,
    goals: &Goals,
    model: &Model,
) -> Result<(), StepError> {
    let region = &original.region;
    if region.statements.len() > MOST_STATEMENTS {
        return Ok(());
    }
    let general = General { original, goals, model, steps: &plan.steps };
    let mut versions = channels::versions(&general)?;
    if versions.is_empty() {
        versions.extend(small::version(&general)?);
    }
    for Version { source, mut steps, cycles } in versions.into_iter().rev() {
        plan.notes.push(Note {
            mechanism: Mechanism::Specialize,
            name: region.loops[source].name,
            source: Some(source),
            outcome: Outcome::Applied(steps.clone(), cycles),
        });
        let end = Step::Otherwise(region.outermost_names()[0]);
        steps.extend((!plan.steps.is_empty()).then_some(end));
        plan.steps.splice(..0, steps);
    }
    Ok(())
}

/// With no steps, the cycles of what LLVM makes of the loops.
fn cycles(
    model: &Model,
    start: &Schedule,
    steps: &[Step],
    values: &[f64],
) -> Result<f64, StepError> {
    let outline = if steps.is_empty() {
        model.source(start)?
    } else {
        model.outline(&start.after(steps)?)?
    };
    Ok(model.estimate(&outline, &model.unknowns.at(values)).cycles)
}
