//! Trying candidates within a budget, and remembering the best.

use std::collections::HashMap;

use indicatif::ProgressBar;
use itertools::Itertools;

use super::score::{Score, Scorer};
use super::setting::Setting;
use super::walk::Reads;
use super::{Limits, Tuning, Untunable};
use crate::isl;
use crate::lower::{self, Program, Unlowered};
use crate::model::{Aff, StmtId};
use crate::schedule::{self, Schedule, Step};

/// One kind of small change to a candidate.
pub type Neighbours<'a, T> = &'a dyn Fn(&T) -> Vec<T>;

/// The work in scoring one candidate, and in scoring a finalist. See [`Score::work`].
const SAMPLE: u64 = 6_000_000;
const FINAL: u64 = 200_000_000;
const FINALISTS: usize = 3;
/// The work that checking and lowering a candidate counts as, and more for each of its leaves.
const CHECKING: [u64; 2] = [1_000_000, 250_000];

pub(super) struct Search<'a> {
    pub original: &'a Schedule,
    pub setting: &'a Setting,
    pub limits: &'a Limits,
    scorer: Scorer<'a>,
    source: Program,
    pub before: Score,
    /// The score of each candidate, by its text; none if it is illegal or gets no code.
    tried: HashMap<String, Option<u64>>,
    /// The legal candidates, in the order in which they were tried.
    scored: Vec<(Vec<Step>, Score)>,
    spent: u64,
    /// Where the current part of the search must stop.
    allowed: u64,
    bar: ProgressBar,
}

impl<'a> Search<'a> {
    pub fn new(
        original: &'a Schedule,
        setting: &'a Setting,
        limits: &'a Limits,
        label: &str,
    ) -> Result<Self, Untunable> {
        let source = match schedule::verdict(original)?.map(|legal| lower::lower(&legal, 1)) {
            Ok(Ok(source)) => source,
            Ok(Err(Unlowered::Analysis(error))) => return Err(error.into()),
            _ => return Err(Untunable::TooLarge),
        };
        let scorer = Scorer::new(&source, setting)?;
        let before = scorer.score(&source, Reads::AsInSource, SAMPLE);
        let bar = crate::progress::bar("tuning {prefix} [{bar:20}] {msg}", limits.work);
        let bar = bar.with_prefix(label.to_owned());
        let (tried, scored, spent, allowed) = Default::default();
        Ok(Search {
            original,
            setting,
            limits,
            scorer,
            source,
            before,
            tried,
            scored,
            spent,
            allowed,
            bar,
        })
    }

    /// Lets what follows use one of `parts` equal parts of the work that is left.
    pub fn allow(&mut self, parts: usize) {
        self.allowed = self.spent + self.limits.work.saturating_sub(self.spent) / parts as u64;
    }

    /// How much work the current part may still do.
    pub fn left(&self) -> u64 {
        self.allowed.saturating_sub(self.spent)
    }

    pub fn spend(&mut self, work: u64) {
        self.spent += work;
        self.bar.set_position(self.spent);
    }

    /// The source's order after these steps. isl's budget starts afresh.
    pub fn after(&self, steps: &[Step]) -> Option<Schedule> {
        isl::budget(self.limits.operations);
        self.original.after(steps).ok()
    }

    /// The step, if one is needed, that makes the bounds of a statement's loops constants. That fails
    /// if a schedule cannot name one of their sizes.
    pub fn specialization(&self, id: StmtId) -> Option<Vec<Step>> {
        let (region, values) = (&self.original.region, &self.setting.params);
        let statement = &region.statements[id];
        let params = statement.domain.expressions().into_iter().flat_map(Aff::params).unique();
        let sizes = params.map(|id| (region.size_operand(id), values[id.index()]));
        let (name, sizes) = (region.loops[statement.loops[0]].name, sizes.collect_vec());
        if sizes.is_empty() {
            return Some(Vec::new());
        }
        let can_be_written = sizes.iter().all(|(size, _)| schedule::is_word(&size.to_string()));
        can_be_written.then(|| vec![Step::Specialize { name, sizes }])
    }

    /// The misses with these steps, unless they are illegal or the work is spent.
    pub fn attempt(&mut self, steps: &[Step]) -> Option<u64> {
        let text = steps.iter().join(";");
        if steps.is_empty() {
            return Some(self.before.total());
        } else if self.left() == 0 || self.tried.contains_key(&text) {
            return *self.tried.get(&text)?;
        }
        let schedule = self.after(steps);
        let leaves = schedule.as_ref().map_or(0, |schedule| schedule.placed().len() as u64);
        let program = schedule.as_ref().and_then(code);
        let score = program.map(|program| self.scorer.score(&program, Reads::OnDemand, SAMPLE));
        self.spend(
            CHECKING[0] + CHECKING[1] * leaves + score.as_ref().map_or(0, |score| score.work),
        );
        let total = score.as_ref().map(Score::total);
        self.tried.insert(text, total);
        self.scored.extend(score.map(|score| (steps.to_vec(), score)));
        let message = format!("{} misses, from {}", self.best().1, self.before.total());
        self.bar.set_message(message);
        total
    }

    /// Goes from `start` to the best of its neighbours of one kind, then of the next kind, and so
    /// on round and round until none is better. `kinds` gives the neighbours.
    pub fn descend<T: Clone>(
        &mut self,
        start: T,
        kinds: &[Neighbours<T>],
        steps: impl Fn(&T) -> Vec<Step>,
    ) -> (T, u64) {
        let mut best = (start.clone(), self.attempt(&steps(&start)).unwrap_or(u64::MAX));
        let mut idle = 0;
        for neighbours in kinds.iter().cycle() {
            if idle == kinds.len() {
                break;
            }
            idle += 1;
            for other in neighbours(&best.0) {
                if let Some(misses) = self.attempt(&steps(&other)).filter(|&misses| misses < best.1)
                {
                    (best, idle) = ((other, misses), 0);
                }
            }
        }
        best
    }

    /// The steps with the fewest misses so far; of equals, the first that was tried.
    pub fn best(&self) -> (&[Step], u64) {
        let scored = self.scored.iter().map(|(steps, score)| (&steps[..], score.total()));
        let original = (&[][..], self.before.total());
        [original].into_iter().chain(scored).min_by_key(|scored| scored.1).unwrap_or(original)
    }

    /// The best candidate that is worse than the source in no level. Estimates are first replaced
    /// by a much longer simulation.
    pub fn finish(self) -> Tuning {
        let longer = |program: &Program, reads| {
            self.scorer.score(program, reads, FINAL.min(self.limits.work / 4).max(SAMPLE))
        };
        let before = match self.before.is_exact {
            true => self.before.clone(),
            false => longer(&self.source, Reads::AsInSource),
        };
        let hopeful = self.scored.iter().filter(|(_, score)| match score.is_exact {
            true => score.beats(&before),
            false => score.total() < self.before.total(),
        });
        let mut finalists = hopeful.sorted_by_key(|(_, score)| score.total()).take(FINALISTS);
        let winner = finalists.find_map(|(steps, score)| {
            let score = match score.is_exact {
                true => score.clone(),
                false => longer(&code(&self.after(steps)?)?, Reads::OnDemand),
            };
            score.beats(&before).then(|| (steps.clone(), score))
        });
        let (steps, after) = winner.unwrap_or((Vec::new(), before.clone()));
        Tuning { steps, before, after, candidates: self.tried.len() }
    }
}

/// The loops of a schedule that the legality check accepts.
fn code(schedule: &Schedule) -> Option<Program> {
    lower::lower(&schedule::check(schedule).ok()?, 1).ok()
}
