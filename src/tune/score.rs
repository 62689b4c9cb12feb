//! The misses of a lowered schedule: counted, or for a long run estimated from its start.

use std::collections::HashMap;

use super::Untunable;
use super::setting::Setting;
use super::walk::{Compiler, Reads, Walker};
use crate::lower::Program;
use crate::model::StmtLabel;

/// The most work in counting the instances of one nest, which is about three for each run of an
/// innermost loop.
const COUNTING: u64 = 100_000_000;

/// What the simulator says of a schedule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Score {
    /// For each level of the cache.
    pub misses: Vec<u64>,
    /// Whether every access was simulated.
    pub is_exact: bool,
    pub work: u64,
}

impl Score {
    /// What the search minimises.
    pub fn total(&self) -> u64 {
        self.misses.iter().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// Whether it has fewer misses than `other` in some level, and more in none.
    pub fn beats(&self, other: &Score) -> bool {
        self.total() < other.total() && self.misses.iter().zip(&other.misses).all(|(a, b)| a <= b)
    }
}

pub struct Scorer<'a> {
    setting: &'a Setting,
    /// The instances of each of the source's statements.
    instances: HashMap<StmtLabel, u64>,
}

impl<'a> Scorer<'a> {
    pub fn new(original: &Program, setting: &'a Setting) -> Result<Self, Untunable> {
        let statements = &original.region.statements;
        let mut walker = Walker::new(None, statements.len());
        let ops = Compiler::new(original, setting, Reads::AsInSource).compile(&original.code);
        if !ops.iter().all(|op| walker.run(op, COUNTING.saturating_sub(walker.work))) {
            return Err(Untunable::TooLarge);
        }
        let names = statements.values().map(|statement| statement.name);
        Ok(Scorer { setting, instances: names.zip(walker.counts).collect() })
    }

    /// Each outermost loop gets its share of `work`. Where that ends it early, the instances that
    /// are left are taken to miss as often as those that ran.
    pub fn score(&self, program: &Program, reads: Reads, work: u64) -> Score {
        let statements = &program.region.statements;
        let ops = Compiler::new(program, self.setting, reads).compile(&program.code);
        let mut walker = Walker::new(Some(&self.setting.cache), statements.len());
        let total = statements
            .values()
            .map(|statement| self.instances.get(&statement.name))
            .collect::<Vec<_>>();
        let mut rates: Vec<Option<Vec<f64>>> = vec![None; statements.len()];
        let mut is_exact = true;
        for (at, op) in ops.iter().enumerate() {
            let (counts, misses) = (walker.counts.clone(), walker.misses());
            // What one loop leaves unused goes to those after it.
            let share = work.saturating_sub(walker.work) / (ops.len() - at).min(4) as u64;
            if walker.run(op, share.max(work / 16)) {
                continue;
            }
            is_exact = false;
            let ran = |id: usize| total[id].map_or(0, |_| walker.counts[id] - counts[id]);
            let all = (0..counts.len()).map(ran).fold(0, u64::saturating_add).max(1) as f64;
            let now = walker.misses();
            let rate = || now.iter().zip(&misses).map(|(now, old)| (now - old) as f64 / all);
            for id in (0..counts.len()).filter(|&id| ran(id) > 0) {
                rates[id] = Some(rate().collect());
            }
        }
        let mut misses = walker.misses();
        // A statement that never got its turn counts as missing each time.
        let always = vec![1.0; misses.len()];
        let present = program.runs().map(|run| run.statement.index());
        for id in present.collect::<std::collections::BTreeSet<_>>() {
            let left = total[id].map_or(0, |all| all.saturating_sub(walker.counts[id]));
            for (level, rate) in misses.iter_mut().zip(rates[id].as_ref().unwrap_or(&always)) {
                *level = level.saturating_add((left as f64 * rate) as u64);
            }
        }
        Score { misses, is_exact, work: walker.work }
    }
}
