//! Chooses steps. Whatever it chooses goes through the same legality check as a user's schedule.
//!
//! Under `--auto`, [strategies] propose steps for a subtree, and the [beam] keeps those that the
//! [cost] model prefers. The other options are [requests] for one transformation.

mod beam;
mod cost;
mod cutoff;
mod draft;
mod measure;
mod note;
mod order;
mod reorder;
mod requests;
mod serial;
mod shape;
mod site;
mod strategies;
mod strips;
mod versions;

pub use cost::{Machine, Model};
pub use note::{Mechanism, Note, Outcome};

use self::cutoff::Cutoff;
use self::draft::Draft;
use self::measure::Measure;
use crate::isl;
use crate::schedule::{Schedule, Step, StepError, Storage};

/// A plan that leaves this share of the time or more gains little, and has to pay for each step past its first.
/// Each makes the build longer, and most narrow the sizes at which the plan wins.
const MODEST: f64 = 2.0 / 3.0;
const PER_STEP: f64 = 1.02;
/// What a plan pays for threads. Sizes too small to fork run its loops too, in place of the best serial ones.
const THREADS: f64 = 1.15;

/// Which transformations to look for.
#[derive(Clone, Debug, Default)]
pub struct Goals {
    pub interchange: bool,
    pub distribute: bool,
    pub fuse: bool,
    pub tile: Option<Vec<i64>>,
    pub auto: bool,
    pub force: bool,
    pub parallel: bool,
    /// Whether to keep more candidates, for the clock to choose among.
    pub is_thorough: bool,
}

/// Steps to apply to the source's order, and why.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    /// The complete candidates of the search, best first.
    pub candidates: Vec<Candidate>,
    /// Whether the search ran out of budget, so that this is only the best plan until then.
    pub is_cut_short: bool,
}

impl Plan {
    /// The steps of each version, in the order in which their guards are tried.
    pub fn versions(&self) -> impl Iterator<Item = &[Step]> {
        self.steps.split_inclusive(|step| matches!(step, Step::Otherwise(_)))
    }

    /// Puts a step before all others, here and in each candidate.
    pub fn prefix(&mut self, step: &Step) {
        let lists = self.candidates.iter_mut().map(|candidate| &mut candidate.steps);
        let lists = lists.chain([&mut self.steps]).filter(|steps| !steps.is_empty());
        lists.for_each(|steps| steps.insert(0, step.clone()));
    }
}

/// A legal plan without its cutoff.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub steps: Vec<Step>,
    /// Its estimated time, as a share of the original's.
    pub score: f64,
}

pub fn plan(original: &Schedule, goals: &Goals, model: &Model) -> isl::Result<Plan> {
    if original.region.limits().planning.is_some() {
        return Ok(Plan::default());
    }
    let mut plan = one_version(original, goals, model)?;
    if goals.auto && !goals.force && !plan.is_cut_short {
        match versions::add(&mut plan, original, goals, model) {
            Err(StepError::Analysis(error)) if error.is_internal() => return Err(error),
            Ok(()) | Err(_) => {}
        }
    }
    Ok(plan)
}

fn one_version(original: &Schedule, goals: &Goals, model: &Model) -> isl::Result<Plan> {
    let measure = Measure::new(model, original)?;
    let start = Draft::new(original, model, goals);
    let found = match goals.auto {
        true => beam::search(start, &measure)?,
        false => beam::Found { drafts: vec![start], is_cut_short: false },
    };
    let mut finalists = Vec::new();
    for mut draft in found.drafts {
        requests::carry_out(&mut draft, goals)?;
        let serial = (goals.parallel && goals.auto && !goals.force).then(|| draft.clone());
        if goals.parallel {
            requests::parallel::all(&mut draft);
        }
        // Threads must beat the same plan without them, which keeps the reasons against them.
        let serial = serial.filter(|serial| serial.steps != draft.steps).map(|mut serial| {
            let added = draft.notes[serial.notes.len()..].iter();
            let refusals = added.filter(|note| !matches!(note.outcome, Outcome::Applied(..)));
            serial.notes.extend(refusals.cloned());
            serial
        });
        for draft in [draft].into_iter().chain(serial) {
            finalists.push((measure.score(&draft)?, draft));
        }
    }
    if !goals.force {
        let price = |(score, draft): &(f64, Draft)| {
            let steps = if *score < MODEST { 0 } else { draft.steps.len().saturating_sub(1) };
            let forks = draft.steps.iter().any(|step| matches!(step, Step::Parallel { .. }));
            score * PER_STEP.powi(steps as i32) * if forks { THREADS } else { 1.0 }
        };
        finalists.sort_by(|a, b| price(a).total_cmp(&price(b)));
    }
    let mut plan = Plan { is_cut_short: found.is_cut_short, ..Plan::default() };
    for (score, draft) in finalists.iter().filter(|(_, draft)| !draft.steps.is_empty()) {
        plan.candidates.push(Candidate { steps: declared(draft, original)?, score: *score });
    }
    let has_cutoff = !goals.force && (goals.auto || goals.parallel || goals.tile.is_some());
    let is_requested = goals.fuse || goals.distribute || goals.parallel || goals.tile.is_some();
    plan.notes = finalists[0].1.notes.clone();
    plan.notes.iter_mut().for_each(Note::withdraw);
    for (_, best) in finalists.iter().take_while(|(_, draft)| !draft.steps.is_empty()) {
        let cutoff = if has_cutoff { cutoff::derive(best, &measure)? } else { None };
        if has_cutoff && cutoff.is_none() && !is_requested {
            continue;
        }
        let Cutoff { least, limits } = cutoff.unwrap_or_default();
        let least = (!least.is_empty()).then_some(Step::Cutoff(least));
        plan.steps = least.into_iter().chain(declared(best, original)?).chain(limits).collect();
        plan.notes = best.notes.clone();
        break;
    }
    if goals.auto || goals.interchange {
        reorder::explain_kept_orders(&Draft::new(original, model, goals), &mut plan.notes)?;
    }
    Ok(plan)
}

/// A draft's steps, after an `expand` for each scalar of the source that needs a buffer.
fn declared(draft: &Draft, original: &Schedule) -> isl::Result<Vec<Step>> {
    let mut steps = Vec::new();
    for &id in &draft.schedule.expanded {
        if original.region.arrays.is_valid(id) && !Storage::of(&draft.schedule, id)?.fits_registers
        {
            steps
                .push(Step::Expand { scalar: draft.schedule.region.array_operand(id), home: None });
        }
    }
    Ok([steps, draft.steps.clone()].concat())
}
