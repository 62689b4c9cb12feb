//! One number for a draft: its time as a share of the original's, over several cases of sizes and data.

use itertools::Itertools;

use super::Model;
use super::cost::{Estimate, Outline, Sizes};
use super::draft::Draft;
use crate::isl;
use crate::schedule::{Schedule, Step};

/// The values of one variable that stand for a short loop, and of all for a small problem.
const SHORT: f64 = 3.0;
const SMALL: f64 = 100.0;
const MOST_GROWTH: f64 = 10.0;
/// The share of the cases that are taken to be within a plan's `limit`.
const WITHIN_LIMIT: f64 = 0.9;
/// The same, if that is hardly more than a typical size.
const WITHIN_TIGHT_LIMIT: f64 = 0.8;
/// The weight of the typical sizes. The other cases share the rest.
const TYPICAL_WEIGHT: f64 = 0.8;

/// A share of the original's time up to this is no loss.
pub const PARITY: f64 = 1.005;

pub struct Measure<'a> {
    model: &'a Model,
    /// What LLVM makes of the original.
    source: Outline,
    /// Choices of sizes, the typical first. Each has the original's cycles for each density of data.
    cases: Vec<Vec<(Sizes, f64)>>,
}

impl<'a> Measure<'a> {
    pub fn new(model: &'a Model, original: &Schedule) -> isl::Result<Self> {
        let (source, typical) = (model.source(original)?, model.unknowns.typical());
        let shortened = |at: usize| {
            // The others make up for it, as the sides of an image do for its few channels.
            let others = (typical.len() - 1).max(1) as f64;
            let growth = (typical[at] / SHORT).powf(1.0 / others).clamp(1.0, MOST_GROWTH);
            let mut values = typical.iter().map(|value| (value * growth).round()).collect_vec();
            values[at] = SHORT;
            values
        };
        let small = typical.iter().map(|value| value.min(SMALL)).collect();
        let points = [typical.clone(), small].into_iter().chain((0..typical.len()).map(shortened));
        let case = |values: Vec<f64>| {
            let timed = |sizes| (model.estimate(&source, &sizes).cycles, sizes);
            model
                .cases(&values)
                .into_iter()
                .map(timed)
                .map(|(cycles, sizes)| (sizes, cycles))
                .collect()
        };
        let cases = points.map(case).collect();
        Ok(Measure { model, source, cases })
    }

    /// Under 1 only if the draft gains at the typical sizes whatever the data, and by more than the
    /// model's error. Where it loses at other sizes it counts as the original, which a cutoff will run.
    pub fn score(&self, draft: &Draft) -> isl::Result<f64> {
        if draft.steps.is_empty() {
            return Ok(1.0);
        }
        let outline = self.model.outline(&draft.schedule)?;
        let of_case = |case: &Vec<(Sizes, f64)>| {
            let case: Vec<_> = case.iter().filter(|(sizes, _)| outline.admits(sizes)).collect();
            let each = case
                .iter()
                .map(|(sizes, before)| share(self.model.estimate(&outline, sizes), *before).ln());
            let (sum, worst) =
                each.fold((0.0, f64::MIN), |(sum, worst), one| (sum + one, one.max(worst)));
            if worst > 0.0 { worst } else { sum / case.len() as f64 }
        };
        let typical = of_case(&self.cases[0]);
        if typical.exp() > PARITY {
            return Ok(typical.exp());
        }
        let others: f64 = self.cases[1..].iter().map(|case| of_case(case).min(0.0)).sum();
        let others = others / (self.cases.len() - 1) as f64;
        let reach = draft.steps.iter().map(reach).fold(1.0, f64::min);
        Ok((reach * (TYPICAL_WEIGHT * typical + (1.0 - TYPICAL_WEIGHT) * others)).exp())
    }

    /// The estimated cycles at the typical sizes, for a remark.
    pub fn cycles(&self, draft: &Draft) -> isl::Result<f64> {
        let (sizes, before) = &self.cases[0][0];
        if draft.steps.is_empty() {
            return Ok(*before);
        }
        Ok(self.model.estimate(&self.model.outline(&draft.schedule)?, sizes).cycles)
    }

    /// The most time that `outline` may take at these values of the variables, whatever the data and the
    /// caches, as a share of the original's.
    pub fn worst_share(&self, outline: &Outline, values: &[f64]) -> f64 {
        let of = |sizes: &Sizes| {
            share(
                self.model.estimate(outline, sizes),
                self.model.estimate(&self.source, sizes).cycles,
            )
        };
        let cases = self.model.cases(values).into_iter().filter(|sizes| outline.admits(sizes));
        cases.map(|sizes| of(&Sizes { is_roomy: true, ..sizes })).fold(0.0, f64::max)
    }
}

/// The share of the cases that a step leaves to the new loops.
fn reach(step: &Step) -> f64 {
    match step {
        Step::Limit { most: ..2000, .. } => WITHIN_TIGHT_LIMIT,
        Step::Limit { .. } | Step::Privatize { .. } | Step::Roll { .. } => WITHIN_LIMIT,
        _ => 1.0,
    }
}

fn share(estimate: Estimate, before: f64) -> f64 {
    (estimate.cycles + estimate.error).max(1.0) / before.max(1.0)
}
