//! `--tune=time`: runs the best few candidates of the search, and keeps the fastest.
//!
//! Regions are tuned one after another, each beside the choices so far for the others.

mod stopwatch;

use std::fmt;

use anyhow::{Result, anyhow};
use indicatif::ProgressBar;
use itertools::Itertools;

use self::stopwatch::Stopwatch;
use crate::driver::{self, Decision, Options, Study};
use crate::llvm::Module;
use crate::schedule::{self, Step};
use crate::trace::{Entry, Selection};

/// The candidates take turns this often, and the fastest run of each counts.
const ROUNDS: usize = 5;
/// One that is this many times slower than the fastest gets no further turn.
const HOPELESS: u64 = 2;
/// A candidate must take at most this share of the time of the cost model's choice to replace it.
const CLEARLY_FASTER: f64 = 0.98;

/// The result of tuning a module.
#[derive(Default)]
pub struct Tuned {
    /// As `--schedule` takes it.
    pub schedule: String,
    pub trials: Vec<Trial>,
}

/// One candidate for one region.
pub struct Trial {
    function: String,
    nest: String,
    steps: Vec<Step>,
    /// Whether `--auto` chooses it.
    is_default: bool,
    nanoseconds: u64,
}

pub fn tune(module: &Module, options: &Options) -> Result<Tuned> {
    let options = &Options { by_clock: false, is_thorough: true, ..options.clone() };
    let studies = driver::study(module, options)?;
    let decisions = studies.iter().flat_map(|study| &study.decisions);
    let count: usize =
        decisions.map(alternatives).filter(|all| all.len() > 1).map(|all| all.len()).sum();
    if count == 0 {
        return Ok(Tuned::default());
    }
    let (functions, args) = (options.function.clone(), options.args.clone());
    let entry = Entry::of(module, &Selection { entry: None, functions, args })?;
    let bar = crate::progress::bar("timing candidates {wide_bar} {pos}/{len}", count as u64);
    let mut tuner =
        Tuner { module, options, stopwatch: Stopwatch::new(entry)?, bar, trials: Vec::new() };
    let lines: Vec<_> = studies.iter().map(|study| tuner.function(study)).try_collect()?;
    Ok(Tuned { schedule: lines.into_iter().flatten().join("\n"), trials: tuner.trials })
}

/// The cost model's choice, the loops as they are, and the other candidates.
fn alternatives(decision: &Decision) -> Vec<&[Step]> {
    let chosen = if decision.changes() { &decision.plan.steps[..] } else { &[] };
    let others = decision.plan.candidates.iter().map(|candidate| &candidate.steps[..]);
    let without_cutoff =
        |steps: &&[Step]| steps.iter().filter(|step| !matches!(step, Step::Cutoff(_))).join(";");
    let others =
        others.filter(|steps| chosen.is_empty() || *steps != chosen).unique_by(without_cutoff);
    [chosen, &[]].into_iter().dedup().chain(others).collect()
}

struct Tuner<'a> {
    module: &'a Module,
    options: &'a Options,
    stopwatch: Stopwatch,
    bar: ProgressBar,
    trials: Vec<Trial>,
}

impl Tuner<'_> {
    /// The schedule for one function.
    fn function(&mut self, study: &Study) -> Result<Option<String>> {
        let mut chosen =
            study.decisions.iter().map(|decision| alternatives(decision)[0]).collect_vec();
        for (at, decision) in study.decisions.iter().enumerate() {
            let all = alternatives(decision);
            if all.len() < 2 {
                continue;
            }
            let (default, mut programs) = (all[0], Vec::new());
            for steps in all {
                chosen[at] = steps;
                programs
                    .extend(self.build(&study.function, &chosen)?.map(|program| (steps, program)));
                self.bar.inc(1);
            }
            let mut times = vec![None::<u64>; programs.len()];
            for _ in 0..ROUNDS {
                let fastest = times.iter().flatten().min().copied();
                for (time, (_, program)) in times.iter_mut().zip(&programs) {
                    if time.zip(fastest).is_none_or(|(own, fastest)| own <= HOPELESS * fastest) {
                        *time = self.stopwatch.time(program)?.into_iter().chain(*time).min();
                    }
                }
            }
            let timed =
                programs.iter().zip(times).filter_map(|((steps, _), time)| Some((*steps, time?)));
            let timed = timed.collect_vec();
            let handicap = |(steps, time): &&(&[Step], u64)| {
                (*time as f64 * if *steps == default { CLEARLY_FASTER } else { 1.0 }) as u64
            };
            chosen[at] = timed.iter().min_by_key(handicap).map_or(default, |(steps, _)| steps);
            self.trials.extend(timed.into_iter().map(|(steps, nanoseconds)| Trial {
                function: study.function.clone(),
                nest: decision.region.outermost_names().iter().join(" "),
                is_default: steps == default,
                steps: steps.to_vec(),
                nanoseconds,
            }));
        }
        Ok(schedule::text(&study.function, chosen.into_iter().flatten()))
    }

    /// Gives nothing if the steps cannot be carried out.
    fn build(&mut self, function: &str, steps: &[&[Step]]) -> Result<Option<std::path::PathBuf>> {
        let copy = self.module.copy("timed").map_err(|error| anyhow!(error))?;
        let text = schedule::text(function, steps.iter().copied().flatten()).unwrap_or_default();
        match driver::optimise(&copy, &self.options.with_schedule(&text)) {
            Ok(_) => self.stopwatch.build(&copy, function).map(Some),
            Err(driver::Error::Schedule(_)) => Ok(None),
            Err(fault) => Err(fault.into()),
        }
    }
}

/// As `--print candidates` shows it.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let steps = if self.steps.is_empty() {
            "the original".into()
        } else {
            self.steps.iter().join("; ")
        };
        let mark = if self.is_default { " (--auto)" } else { "" };
        write!(
            f,
            "timed {} in {}: {} ns{mark}: {steps}",
            self.nest, self.function, self.nanoseconds
        )
    }
}
