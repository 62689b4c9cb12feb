//! Small changes that would make a refused schedule legal. The legality check has accepted each.

use std::fmt;

use itertools::{Itertools, iproduct};

use crate::isl;
use crate::model::{Aff, Int, LoopLabel};
use crate::schedule::{Illegal, Schedule, Step, check};

/// The most changed schedules that are checked, and the isl operations for each.
const MOST_TRIED: usize = 24;
const OPERATIONS: u32 = 2_000_000;

/// A change to one step of a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    /// The step, and its position.
    step: Step,
    at: usize,
    /// The steps to add in front of it.
    before: Vec<Step>,
    /// The step to put in its place.
    instead: Option<Step>,
}

/// The remedies for `steps`, which are illegal when applied to `original`.
pub fn remedies(original: &Schedule, steps: &[Step]) -> Vec<Remedy> {
    let unchanged =
        |at: usize| Remedy { step: steps[at].clone(), at, before: vec![], instead: None };
    if let Some(expansions) = steps.first().and_then(|_| unchanged(0).confirmed(original, steps)) {
        return vec![expansions];
    }
    isl::budget(OPERATIONS);
    let (mut state, mut candidates) = (original.clone(), Vec::new());
    for (at, step) in steps.iter().enumerate() {
        let preludes = preludes(&state, step).into_iter().filter(|other| !other.is_empty());
        candidates.extend(preludes.map(|before| Remedy { before, ..unchanged(at) }));
        let resized = resized(&state, step).into_iter().filter(|other| other != step);
        candidates.extend(resized.map(|other| Remedy { instead: Some(other), ..unchanged(at) }));
        let Ok(next) = state.then(step) else { break };
        state = next;
    }
    let found = candidates
        .into_iter()
        .take(MOST_TRIED)
        .filter_map(|remedy| remedy.confirmed(original, steps));
    // Of the narrower strips, only the widest is news.
    let is_strip = |remedy: &Remedy| {
        matches!(remedy.instead, Some(Step::UnrollJam { .. } | Step::Vectorize { .. }))
    };
    found.dedup_by(|a, b| a.at == b.at && is_strip(a) && is_strip(b)).collect()
}

impl Remedy {
    pub fn applied_to(&self, steps: &[Step]) -> Vec<Step> {
        let step = self.instead.clone().unwrap_or(self.step.clone());
        [&steps[..self.at], &self.before, &[step], &steps[self.at + 1..]].concat()
    }

    /// The remedy with any expansions that it needs, if it works.
    fn confirmed(mut self, original: &Schedule, steps: &[Step]) -> Option<Remedy> {
        isl::budget(OPERATIONS);
        loop {
            let steps = self.applied_to(steps);
            match check(&original.after(&steps).ok()?) {
                Ok(_) => return Some(self),
                Err(Illegal::SharedScalar(name, _)) if self.instead.is_none() => {
                    self.before.push(Step::Expand { scalar: name, home: None });
                }
                Err(_) => return None,
            }
        }
    }
}

/// Steps that may clear the way for `step`.
fn preludes(state: &Schedule, step: &Step) -> Vec<Vec<Step>> {
    let names = match step {
        Step::Fuse(names) => return shifts(state, names).into_iter().collect(),
        Step::Interchange(names) => names.clone(),
        Step::Tile(sizes) => sizes.iter().map(|&(name, _)| name).collect(),
        Step::TileAtRunTime(sizes) => sizes.iter().map(|&(name, _)| name).collect(),
        Step::UnrollJam { name, .. } | Step::Vectorize { name, .. } => {
            let nest = state.find(*name).map(|path| state.loop_at(&path).perfect_nest());
            nest.into_iter().flatten().map(|node| node.name).collect()
        }
        _ => return Vec::new(),
    };
    let reversals = names.iter().map(|&name| vec![Step::Reverse(name)]);
    skews(state, &names).into_iter().chain(reversals).collect()
}

/// The least skews that make the named loops, and those between them, permutable.
fn skews(state: &Schedule, names: &[LoopLabel]) -> Option<Vec<Step>> {
    let paths: Vec<_> = names.iter().map(|&name| state.find(name)).try_collect().ok()?;
    let (top, path) = paths.iter().minmax_by_key(|path| path.len()).into_option()?;
    let (from, mut state, mut steps) = (top.len() - 1, state.clone(), Vec::new());
    for inner in from + 1..path.len() {
        let leaves = state.loop_at(&path[..=inner]).leaves();
        let least = |outer| Some((outer, state.least_skew(&leaves, from, outer, inner).ok()??));
        let name = |depth: usize| state.loop_at(&path[..=depth]).name;
        let by = match (from..inner).filter_map(least).min_by_key(|term| term.1) {
            Some((_, 0)) => continue,
            Some((outer, factor)) => vec![(name(outer), factor)],
            // No one loop carries all that runs backwards, so each takes its own share.
            None => {
                let mut skewed = state.clone();
                let mut by = Vec::new();
                for outer in (from..inner).rev() {
                    let leaves = skewed.loop_at(&path[..=inner]).leaves();
                    let factor = skewed.least_skew(&leaves, outer, outer, inner).ok()??;
                    let part = vec![(name(outer), factor)];
                    skewed =
                        skewed.then(&Step::Skew { name: name(inner), by: part.clone() }).ok()?;
                    by.extend(part.into_iter().filter(|&(_, factor)| factor != 0));
                }
                by
            }
        };
        let step = Step::Skew { name: name(inner), by };
        state = state.then(&step).ok()?;
        steps.push(step);
    }
    Some(steps)
}

/// The least delays that let each loop join those before it.
fn shifts(state: &Schedule, names: &[LoopLabel]) -> Option<Vec<Step>> {
    let paths: Vec<_> = names.iter().map(|&name| state.find(name)).try_collect().ok()?;
    let (mut state, mut steps) = (state.clone(), Vec::new());
    for (at, path) in paths.iter().enumerate().skip(1) {
        let earlier =
            paths[..at].iter().flat_map(|path| state.loop_at(path).leaves()).collect_vec();
        let delay =
            state.least_shift(&earlier, &state.loop_at(path).leaves(), path.len() - 1).ok()??;
        if delay != 0 {
            steps.push(Step::Shift { name: names[at], by: delay });
            state = state.then(steps.last()?).ok()?;
        }
    }
    Some(steps)
}

/// The step with one other size: a tile of one iteration or of all, or a narrower strip.
fn resized(state: &Schedule, step: &Step) -> Vec<Step> {
    let extent = |name: LoopLabel| {
        let values = state.values(&state.find(name).ok()?);
        Some(values.greatest(&Aff::var(0)).ok()?? - values.least(&Aff::var(0)).ok()?? + 1)
    };
    let narrower = |count: Int| (1..count.max(1).ilog2() + 1).rev().map(|power| 1 << power);
    match step {
        Step::Tile(sizes) => {
            let other = |(at, whole): (usize, bool)| {
                let mut sizes = sizes.clone();
                sizes[at].1 = if whole { extent(sizes[at].0)? } else { 1 };
                Some(Step::Tile(sizes))
            };
            iproduct!(0..sizes.len(), [false, true]).filter_map(other).collect()
        }
        Step::UnrollJam { name, copies: count } => {
            narrower(*count).map(|copies| Step::UnrollJam { name: *name, copies }).collect()
        }
        Step::Vectorize { name, lanes: count } => {
            narrower(*count).map(|lanes| Step::Vectorize { name: *name, lanes }).collect()
        }
        _ => Vec::new(),
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.instead {
            Some(other) => write!(f, "`{other}` in place of `{}`", self.step),
            None => write!(f, "`{}` before `{}`", self.before.iter().format("; "), self.step),
        }
    }
}
