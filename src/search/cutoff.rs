//! The sizes from which a plan beats the original, as tests that are cheap at run time.
//!
//! Each variable first gets the least value from which the plan wins while the others are typical.
//! Sizes that are small together may still lose, so tests of products are added until no sample does.

use itertools::Itertools;

use super::draft::Draft;
use super::measure::{Measure, PARITY};
use crate::isl;
use crate::model::Int;
use crate::schedule::Count;

/// The values of a variable that are tried. Those just past a power of two have the worst remainders.
const LADDER: [f64; 27] = [
    1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 9.0, 12.0, 16.0, 17.0, 24.0, 32.0, 33.0, 48.0, 64.0, 100.0,
    128.0, 200.0, 256.0, 400.0, 640.0, 1000.0, 4e3, 16e3, 64e3, 256e3,
];
/// The points at which several variables are small together.
const SAMPLES: usize = 300;
/// The most variables whose products are tested.
const FACTORS: usize = 5;
/// The most tests of products.
const PRODUCTS: usize = 5;
/// A variable of this many times its typical value stands for one without bound. A plan that loses
/// there must be kept off by a test of the others.
const UNBOUNDED: f64 = 30.0;

/// There, no cache holds anything, and a plan for locality only adds a little counting.
const SLACK: f64 = 1.05;

/// The model errs most at small sizes, and little is to be won there. So a plan runs only where it
/// is estimated to save this part of what it typically saves.
const LEAST_PART: f64 = 0.3;

pub enum Cutoff {
    /// The plan wins at all sizes.
    Always,
    /// The operands of a `cutoff` step.
    From(Vec<(Count, Int)>),
    /// No such tests keep it from losing.
    Never,
}

/// A product of variables, and the least that it may be.
type Test = (Vec<usize>, f64);

pub fn derive(draft: &Draft, measure: &Measure) -> isl::Result<Cutoff> {
    let (unknowns, outline) = (&draft.model.unknowns, draft.model.outline(&draft.schedule)?);
    let typical = unknowns.typical();
    let bar = match measure.worst_share(&outline, &typical) {
        share @ ..=PARITY => PARITY - LEAST_PART * (PARITY - share),
        _ => return Ok(Cutoff::Never),
    };
    let share = |values: &[f64]| measure.worst_share(&outline, values) / bar;
    let ladders = (0..typical.len()).map(|at| {
        let wins = |&&value: &&f64| {
            let mut values = typical.clone();
            values[at] = value;
            share(&values) <= 1.0
        };
        let below = LADDER.iter().rev().filter(|&&value| value < typical[at]);
        [typical[at]].into_iter().chain(below.take_while(wins).copied()).collect_vec()
    });
    let ladders = ladders.collect_vec();
    let least = |(at, ladder): (usize, &Vec<f64>)| (vec![at], ladder[ladder.len() - 1]);
    let mut tests = ladders.iter().enumerate().map(least).filter(|test| test.1 > 1.0).collect_vec();
    let mut points =
        samples(&ladders).into_iter().map(|values| (share(&values), values)).collect_vec();
    for at in 0..typical.len().min(FACTORS) {
        let mut others = ladders.clone();
        others[at] = vec![UNBOUNDED * typical[at]];
        for mut values in samples(&others).into_iter().take(SAMPLES / 2) {
            let share = share(&values) * bar / SLACK;
            values[at] = f64::INFINITY;
            points.push((share, values));
        }
    }
    for remaining in (0..=PRODUCTS).rev() {
        if points.iter().all(|(share, _)| *share <= 1.0) {
            break;
        }
        let Some(test) = product_test(&points, &typical, remaining <= 1) else {
            return Ok(Cutoff::Never);
        };
        points.retain(|(_, values)| product(&test.0, values) >= test.1);
        tests.retain(|earlier| earlier.0 != test.0);
        tests.push(test);
    }
    let name = |&at: &usize| draft.schedule.region.loops[unknowns.variables[at].source].name;
    let operand = |(factors, least): &Test| {
        (Count::Iterations(factors.iter().map(name).collect()), *least as Int)
    };
    Ok(if tests.is_empty() {
        Cutoff::Always
    } else {
        Cutoff::From(tests.iter().map(operand).collect())
    })
}

/// Points of the grid: all if they are few, and else its corners and a fixed scattering.
fn samples(ladders: &[Vec<f64>]) -> Vec<Vec<f64>> {
    if ladders.iter().map(|ladder| ladder.len() as f64).product::<f64>() <= SAMPLES as f64 {
        return ladders
            .iter()
            .map(|ladder| ladder.iter().rev().copied())
            .multi_cartesian_product()
            .collect();
    }
    let ends = ladders.iter().map(|ladder| [ladder[ladder.len() - 1], ladder[0]]);
    let diagonal = (0..LADDER.len()).map(|rung| {
        ladders.iter().map(|ladder| ladder[ladder.len().saturating_sub(1 + rung)]).collect()
    });
    let mut state = 1u64;
    let mut draw = |ladder: &Vec<f64>| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        // Squaring favours the small values, which are last.
        let place = ((state >> 40) as f64 / f64::from(1 << 24)).powi(2);
        ladder[ladder.len() - 1 - (place * ladder.len() as f64) as usize]
    };
    let scattered = std::iter::repeat_with(|| ladders.iter().map(&mut draw).collect());
    ends.multi_cartesian_product().take(32).chain(diagonal).chain(scattered).take(SAMPLES).collect()
}

/// The test that excludes the most losing points for the gain that it gives up, and lets the typical
/// sizes pass. If `is_last`, it must exclude them all.
fn product_test(points: &[(f64, Vec<f64>)], typical: &[f64], is_last: bool) -> Option<Test> {
    let (losers, winners): (Vec<_>, Vec<_>) = points.iter().partition(|(share, _)| *share > 1.0);
    let all = (0..typical.len()).collect_vec();
    let subsets = all.iter().copied().take(FACTORS).powerset().skip(1).chain([all.clone()]);
    let tests = subsets.flat_map(|factors| {
        let sizes = losers.iter().map(|(_, values)| product(&factors, values));
        let sizes = sizes.sorted_by(f64::total_cmp).collect_vec();
        // The ladder has gaps, so the test lies a step above the largest loser that it excludes.
        let test =
            |count: usize| ((factors.clone(), (sizes[count - 1] * 1.25).floor() + 1.0), count);
        let bounded = sizes.partition_point(|size| size.is_finite());
        [bounded, bounded * 3 / 4, bounded / 2, bounded / 4]
            .into_iter()
            .filter(|&count| count > 0)
            .map(test)
            .collect_vec()
    });
    let worth = |((factors, least), count): &(Test, usize)| {
        let lost = winners.iter().filter(|(_, values)| product(factors, values) < *least);
        let lost: f64 = lost.map(|(share, _)| 1.0 - share).sum();
        // A further test costs time in every call.
        *count as f64 / (lost + 0.1 * winners.len() as f64 + 0.01 * factors.len() as f64)
    };
    let tests = tests.filter(|((factors, least), count)| {
        product(factors, typical) >= *least && (!is_last || *count == losers.len())
    });
    tests.max_by(|a, b| worth(a).total_cmp(&worth(b))).map(|(test, _)| test)
}

fn product(factors: &[usize], values: &[f64]) -> f64 {
    factors.iter().map(|&at| values[at]).product()
}
