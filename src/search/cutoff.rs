//! The sizes from which a plan beats the original, as tests that are cheap at run time.
//!
//! Each variable first gets the least value from which the plan wins while the others are typical.
//! Sizes that are small together may still lose, so tests of products are added until no sample does.
//! The sample that is dearest to exclude goes first, since its test is likely to exclude many others.

use itertools::Itertools;

use super::cost::TYPICAL_WINDOW;
use super::draft::Draft;
use super::measure::{Measure, PARITY};
use crate::isl;
use crate::model::Int;
use crate::schedule::{Count, Step};

/// The values of a variable that are tried. Those just past a power of two have the worst remainders.
const LADDER: [f64; 27] = [
    1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 9.0, 12.0, 16.0, 17.0, 24.0, 32.0, 33.0, 48.0, 64.0, 100.0,
    128.0, 200.0, 256.0, 400.0, 640.0, 1000.0, 4e3, 16e3, 64e3, 256e3,
];
/// The points at which several variables are small together.
const SAMPLES: usize = 300;
/// The most variables whose products are tested.
const FACTORS: usize = 5;
/// A further test costs time in every call. This is that cost, as a share of all that the samples gain.
const FURTHER_TEST: f64 = 0.03;
/// A variable of this many times its typical value stands for one without bound. A plan that loses
/// there must be kept off by a test of the others.
const UNBOUNDED: f64 = 30.0;

/// There, no cache holds anything, and a plan for locality only adds a little counting.
const SLACK: f64 = 1.05;

/// The model errs most at small sizes, and little is to be won there. So a plan runs only where it
/// is estimated to save this part of what it typically saves.
const LEAST_PART: f64 = 0.3;

/// A sample that saves less, but at least half of that, is excluded only at no more than this cost. It is
/// the gain of one sample that runs twice as fast.
const DOUBT: f64 = std::f64::consts::LN_2;

/// The sizes at which a plan runs; by default, all.
#[derive(Default)]
pub struct Cutoff {
    /// The operands of a `cutoff` step.
    pub least: Vec<(Count, Int)>,
    /// A `limit` for each window that must not be wide. These follow the plan's steps.
    pub limits: Vec<Step>,
}

/// A product of variables, and the least that it may be.
type Test = (Vec<usize>, f64);

/// One choice of sizes.
struct Sample {
    values: Vec<f64>,
    prospect: Prospect,
}

#[derive(Clone, Copy, PartialEq)]
enum Prospect {
    /// The logarithm of the speed-up.
    Gains(f64),
    Doubtful,
    Loses,
}

/// There is no answer if no such tests keep the plan from losing.
pub fn derive(draft: &Draft, measure: &Measure) -> isl::Result<Option<Cutoff>> {
    let (unknowns, outline) = (&draft.model.unknowns, draft.model.outline(&draft.schedule)?);
    let typical = unknowns.typical();
    let bar = match measure.worst_share(&outline, &typical) {
        share @ ..=PARITY => PARITY - LEAST_PART * (PARITY - share),
        _ => return Ok(None),
    };
    let share = |values: &[f64]| measure.worst_share(&outline, values);
    let share_at = |at: usize, value: f64| {
        let mut values = typical.clone();
        values[at] = value;
        share(&values)
    };
    let ladders = (0..typical.len()).map(|at| {
        let wins = |&&value: &&f64| share_at(at, value) <= bar;
        let below = LADDER.iter().rev().filter(|&&value| value < typical[at]);
        [typical[at]].into_iter().chain(below.take_while(wins).copied()).collect_vec()
    });
    let ladders = ladders.collect_vec();
    let least = |(at, ladder): (usize, &Vec<f64>)| (vec![at], ladder[ladder.len() - 1]);
    let mut tests = ladders.iter().enumerate().map(least).filter(|test| test.1 > 1.0).collect_vec();
    let bounded = |values: Vec<f64>| {
        let prospect = match share(&values) {
            share if share <= bar => Prospect::Gains(-share.ln()),
            share if share <= bar.midpoint(PARITY) => Prospect::Doubtful,
            _ => Prospect::Loses,
        };
        Sample { values, prospect }
    };
    let mut samples = grid(&ladders).into_iter().map(bounded).collect_vec();
    let name = |&at: &usize| draft.schedule.region.loops[unknowns.variables[at].source].name;
    let mut limits = Vec::new();
    for at in 0..typical.len().min(FACTORS) {
        // LLVM's vectors along a window may win once that is wide enough to fill them.
        let mut widest = None;
        if typical[at] <= TYPICAL_WINDOW && share_at(at, UNBOUNDED * typical[at]) > SLACK {
            let wider = LADDER.into_iter().filter(|&value| value > typical[at]);
            widest = wider.take_while(|&value| share_at(at, value) <= bar).last();
        }
        limits.extend(widest.map(|most| Step::Limit { name: name(&at), most: most as Int }));
        let mut others = ladders.clone();
        others[at] = vec![widest.unwrap_or(UNBOUNDED * typical[at])];
        for mut values in grid(&others).into_iter().take(SAMPLES / 2) {
            let prospect = match share(&values) {
                share @ ..=SLACK => Prospect::Gains(-share.min(1.0).ln()),
                _ => Prospect::Loses,
            };
            values[at] = widest.unwrap_or(f64::INFINITY);
            samples.push(Sample { values, prospect });
        }
    }
    let limit = |draft: &mut Draft| limits.iter().try_for_each(|step| draft.apply(step.clone()));
    if exclude_losses(&mut tests, samples, &typical).is_none()
        || !limits.is_empty() && draft.with(limit)?.is_none()
    {
        return Ok(None);
    }
    tests.sort_by_key(|(factors, _)| factors.len());
    let operand = |(factors, least): &Test| {
        (Count::Iterations(factors.iter().map(name).collect()), *least as Int)
    };
    Ok(Some(Cutoff { least: tests.iter().map(operand).collect(), limits }))
}

/// Points of the grid: all if they are few, and else its corners and a fixed scattering.
fn grid(ladders: &[Vec<f64>]) -> Vec<Vec<f64>> {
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

/// Adds tests, or raises them, until no sample that passes loses. Fails if the typical sizes would not pass.
fn exclude_losses(tests: &mut Vec<Test>, mut samples: Vec<Sample>, typical: &[f64]) -> Option<()> {
    let all = (0..typical.len()).collect_vec();
    let subsets = all.iter().copied().take(FACTORS).powerset().skip(1).chain([all.clone()]);
    let subsets = subsets.unique().collect_vec();
    let further = FURTHER_TEST * samples.iter().map(Sample::gain).sum::<f64>();
    loop {
        let prices = subsets.iter().map(|factors| {
            let is_new = tests.iter().all(|test| test.0 != *factors);
            Prices::of(factors, &samples, if is_new { further } else { 0.0 })
        });
        let prices = prices.collect_vec();
        let mut dearest: Option<(f64, Test)> = None;
        for sample in samples.iter().filter(|sample| !matches!(sample.prospect, Prospect::Gains(_)))
        {
            let ways = prices.iter().filter_map(|prices| prices.to_exclude(sample, typical));
            let cheapest = ways.min_by(|a, b| a.0.total_cmp(&b.0));
            let way = match sample.prospect {
                Prospect::Loses => Some(cheapest?),
                _ => cheapest.filter(|(price, _)| *price <= DOUBT),
            };
            dearest = dearest.into_iter().chain(way).max_by(|a, b| a.0.total_cmp(&b.0));
        }
        let Some((_, test)) = dearest else { return Some(()) };
        samples.retain(|sample| product(&test.0, &sample.values) >= test.1);
        tests.retain(|earlier| earlier.0 != test.0);
        tests.push(test);
    }
}

impl Sample {
    fn gain(&self) -> f64 {
        if let Prospect::Gains(gain) = self.prospect { gain } else { 0.0 }
    }
}

/// What a test of one product gives up, for each least value.
struct Prices<'a> {
    factors: &'a [usize],
    fixed: f64,
    /// The samples' products in order, each with the gains up to there.
    forgone: Vec<(f64, f64)>,
}

impl<'a> Prices<'a> {
    fn of(factors: &'a [usize], samples: &[Sample], fixed: f64) -> Self {
        let each = samples.iter().map(|sample| (product(factors, &sample.values), sample.gain()));
        let forgone = each.sorted_by(|a, b| a.0.total_cmp(&b.0)).scan(0.0, |sum, (size, gain)| {
            *sum += gain;
            Some((size, *sum))
        });
        Prices { factors, fixed, forgone: forgone.collect() }
    }

    fn to_exclude(&self, sample: &Sample, typical: &[f64]) -> Option<(f64, Test)> {
        // The ladder has gaps, so the test lies a step above the sample.
        let least = (product(self.factors, &sample.values) * 1.25).floor() + 1.0;
        let excluded = &self.forgone[..self.forgone.partition_point(|(size, _)| *size < least)];
        let price = self.fixed + excluded.last()?.1;
        (product(self.factors, typical) >= least).then(|| (price, (self.factors.to_vec(), least)))
    }
}

fn product(factors: &[usize], values: &[f64]) -> f64 {
    factors.iter().map(|&at| values[at]).product()
}
