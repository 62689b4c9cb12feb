//! Belady's replacement: evict the line whose next use is furthest away.
//!
//! No cache of the same shape that loads every line it misses can miss less often.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::geometry::Level;
use super::level::Outcome;

const NEVER: u32 = u32::MAX;

#[derive(Clone)]
pub struct Optimal {
    /// For each touch, when its line is touched again.
    next_use: Vec<u32>,
    now: u32,
    /// The lines in each set, as (next use, line).
    sets: FxHashMap<usize, BTreeSet<(u32, u64)>>,
    ways: usize,
}

impl Optimal {
    /// A cache for touching exactly the lines of `future`, which has fewer than 2^32 of them.
    pub fn new(level: Level, future: &[u64]) -> Self {
        let mut next_use = vec![NEVER; future.len()];
        let mut upcoming = FxHashMap::default();
        for (time, &line) in future.iter().enumerate().rev() {
            next_use[time] = upcoming.insert(line, time as u32).unwrap_or(NEVER);
        }
        Self { next_use, now: 0, sets: FxHashMap::default(), ways: level.ways() as usize }
    }

    pub fn touch(&mut self, set: usize, line: u64) -> Outcome {
        let set = self.sets.entry(set).or_default();
        // A resident line is filed under the time of its next use, which is now.
        let outcome = if set.remove(&(self.now, line)) {
            Outcome::Hit
        } else if set.len() < self.ways {
            Outcome::Miss
        } else {
            set.pop_last().map_or(Outcome::Miss, |(_, line)| Outcome::Eviction(line))
        };
        set.insert((self.next_use.get(self.now as usize).copied().unwrap_or(NEVER), line));
        self.now += 1;
        outcome
    }
}
