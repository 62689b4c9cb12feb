//! Versions for pixels of three or four channels, where that number is known only at run time.
//!
//! A loop over so few channels is nearly all overhead. As a constant, it is written out or merged with the
//! loop over pixels, and the nest often runs ten times as fast.

use itertools::Itertools;

use super::{General, Version, cycles};
use crate::model::{Access, Aff, Int, LoopId, ParamId, ParamSource, Region, Statement};
use crate::schedule::{Count, Step, StepError};
use crate::search::Model;

const CHANNELS: [Int; 2] = [3, 4];
/// A version is a guess, so it must be this many times as fast.
const LEAST_GAIN: f64 = 1.5;
/// The sides of the image at which that is estimated.
const SIDE: f64 = 200.0;
/// The fewest instances that repay a guard, if the search has no steps and so no cutoff.
const LEAST_INSTANCES: Int = 64;

pub fn versions(general: &General) -> Result<Vec<Version>, StepError> {
    let General { original, goals, model, .. } = *general;
    let region = &original.region;
    let counted = model.unknowns.variables.iter().enumerate().filter_map(|(at, variable)| {
        let size = region.count_operand(variable.source)?;
        counts_channels(region, *size).then_some((at, variable.source, size))
    });
    let deepest = region.statements.values().max_by_key(|statement| statement.depth());
    let Some(((at, source, size), deepest)) = counted.exactly_one().ok().zip(deepest) else {
        return Ok(Vec::new());
    };
    let sides = |model: &Model| model.unknowns.typical().iter().map(|n| n.min(SIDE)).collect_vec();
    let (name, mut all) = (region.outermost_names()[0], Vec::new());
    for channels in CHANNELS {
        let mut steps = vec![Step::Specialize { name, sizes: vec![(size.clone(), channels)] }];
        let known = original.after(&steps)?;
        let own_model = model.of(&known.region)?;
        let own = crate::search::one_version(&known, goals, &own_model)?.steps;
        let mut values = sides(model);
        values[at] = channels as f64;
        let before = cycles(model, original, &[], &values)?.min(cycles(
            model,
            original,
            general.steps,
            &values,
        )?);
        let after = cycles(&own_model, &known, &own, &sides(&own_model))?;
        // Left to itself, LLVM makes one short vector of four channels, whether it knows their number or not.
        if LEAST_GAIN * after <= before && !(own.is_empty() && channels % 4 == 0) {
            let least = Step::Cutoff(vec![(Count::Instances(deepest.name), LEAST_INSTANCES)]);
            steps.extend(if own.is_empty() { vec![least] } else { own });
            all.push(Version { source, steps, cycles: [before, after] });
        }
    }
    Ok(all)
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
