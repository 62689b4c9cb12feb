//! Versions for pixels of three or four channels, where that number is known only at run time.
//!
//! A loop over so few channels is nearly all overhead. As a constant, it is written out or merged with the
//! loop over pixels, and the nest often runs ten times as fast. Any other number costs a test for each version.

use itertools::Itertools;

use super::{Goals, Mechanism, Model, Note, Outcome, Plan};
use crate::model::{Access, Aff, Int, LoopId, ParamId, ParamSource, Region, Statement};
use crate::schedule::{Count, Schedule, Step, StepError};

const CHANNELS: [Int; 2] = [3, 4];
/// A version is a guess, so it may add only a little code, and must be this many times as fast.
const MOST_STATEMENTS: usize = 8;
const LEAST_GAIN: f64 = 1.5;
/// The sides of the image at which that is estimated.
const SIDE: f64 = 200.0;
/// The fewest instances that repay a guard, if the search has no steps and so no cutoff.
const LEAST_INSTANCES: Int = 64;

/// Puts those versions that pay in front of `plan`.
pub fn add_versions(
    plan: &mut Plan,
    original: &Schedule,
    goals: &Goals,
    model: &Model,
) -> Result<(), StepError> {
    let (region, general) = (&original.region, plan.steps.clone());
    let deepest = region.statements.values().max_by_key(|statement| statement.depth());
    let Some(deepest) = deepest.filter(|_| region.statements.len() <= MOST_STATEMENTS) else {
        return Ok(());
    };
    let counted = model.unknowns.variables.iter().enumerate().filter_map(|(at, variable)| {
        let size = region.count_operand(variable.source)?;
        counts_channels(region, *size).then_some((at, variable.source, size))
    });
    let Ok((at, source, size)) = counted.exactly_one() else { return Ok(()) };
    let sides = |model: &Model| model.unknowns.typical().iter().map(|n| n.min(SIDE)).collect_vec();
    let name = region.outermost_names()[0];
    for channels in CHANNELS.into_iter().rev() {
        let mut steps = vec![Step::Specialize { name, sizes: vec![(size.clone(), channels)] }];
        let known = original.after(&steps)?;
        let own_model = model.of(&known.region)?;
        let own = super::one_version(&known, goals, &own_model)?.steps;
        let mut values = sides(model);
        values[at] = channels as f64;
        let before =
            cycles(model, original, &[], &values)?.min(cycles(model, original, &general, &values)?);
        let after = cycles(&own_model, &known, &own, &sides(&own_model))?;
        // Left to itself, LLVM makes one short vector of four channels, whether it knows their number or not.
        if LEAST_GAIN * after > before || own.is_empty() && channels % 4 == 0 {
            continue;
        }
        let least = Step::Cutoff(vec![(Count::Instances(deepest.name), LEAST_INSTANCES)]);
        steps.extend(if own.is_empty() { vec![least] } else { own });
        plan.notes.push(Note {
            mechanism: Mechanism::Specialize,
            name: region.loops[source].name,
            source: Some(source),
            outcome: Outcome::Applied(steps.clone(), [before, after]),
        });
        steps.extend((!plan.steps.is_empty()).then_some(Step::Otherwise(name)));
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

/// Whether a size is the length of an image's pixels.
///
/// The last side of a grid is such a length too, so the loops must treat it unlike the others. They
/// reach for neighbouring pixels and never for neighbouring channels, or something else goes by channel.
fn counts_channels(region: &Region, size: ParamId) -> bool {
    let sizes = |access: &Access| {
        region.arrays[access.array].memory().map_or(&[][..], |memory| &memory.sizes)
    };
    let accesses = region
        .statements
        .values()
        .flat_map(|statement| region.in_memory(statement).map(move |access| (statement, access)));
    let (pixels, others): (Vec<_>, Vec<_>) =
        accesses.partition(|(_, access)| sizes(access).last() == Some(&Aff::param(size)));
    let is_counter = |subscript: &Aff| (0..region.loops.len()).any(|at| *subscript == Aff::var(at));
    let is_channel = |id: &LoopId| region.count_operand(*id).is_some_and(|own| *own == size);
    let is_area = |id: ParamId| matches!(region.params[id].source, ParamSource::Derived(_));
    let is_image = |&(statement, access): &(&Statement, &Access)| match sizes(access).len() {
        1 => statement.domain.expressions().into_iter().flat_map(Aff::params).any(is_area),
        dimensions => dimensions == 2,
    };
    let is_whole = |(_, access): &(_, &Access)| {
        access.subscripts.last().is_some_and(|last| is_counter(last) || !last.has_vars())
    };
    let is_width = |(_, access): &(_, &Access)| {
        sizes(access).iter().rev().skip(1).any(|side| side.params().contains(&size))
    };
    let has_neighbours = |(_, access): &(_, &Access)| {
        access.subscripts.iter().rev().nth(1).is_some_and(|x| x.has_vars() && !is_counter(x))
    };
    let by_channel = |(statement, access): &(&Statement, &Access)| {
        let mut counters = statement.loops.iter().positions(is_channel);
        counters.any(|at| access.subscripts.first() == Some(&Aff::var(at)))
    };
    let mixes = |(statement, _): &(&Statement, _)| {
        statement.loops.iter().positions(is_channel).any(|at| !statement.target().uses(at))
    };
    pixels.iter().any(is_image)
        && pixels.iter().all(is_whole)
        && !pixels.iter().chain(&others).any(is_width)
        && (pixels.iter().any(|each| has_neighbours(each) || mixes(each))
            || others.iter().any(by_channel))
}
