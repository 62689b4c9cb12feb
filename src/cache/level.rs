//! One level of a cache, under one replacement policy.

use serde::Serialize;

use super::geometry::Level;
use super::linked::Linked;
use super::optimal::Optimal;
use super::packed::Packed;

/// Which line a full set gives up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Policy {
    /// The line that has gone unused the longest
    #[default]
    Lru,
    /// The line that came in first
    Fifo,
    /// The line whose next use is furthest away (Belady's rule)
    #[value(alias = "opt")]
    Optimal,
}

/// What one access did to one level.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Hit,
    /// A miss that found room in its set.
    Miss,
    /// A miss that threw out the memory line with this number.
    Eviction(u64),
}

impl Outcome {
    #[inline]
    pub fn is_miss(self) -> bool {
        self != Self::Hit
    }
}

/// The three numbers that Cache Lab reports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub hits: u64,
    pub misses: u64,
    pub evictions: u64,
}

#[derive(Clone)]
enum Sets {
    Packed(Packed),
    Linked(Linked),
    Optimal(Optimal),
}

/// One level, which starts empty. Under LRU and FIFO an access takes constant time whatever the
/// associativity. Clone it to try several continuations of one history.
#[derive(Clone)]
pub struct Cache {
    level: Level,
    sets: Sets,
    counts: Counts,
}

impl Cache {
    pub fn lru(level: Level) -> Self {
        Self::new(level, Policy::Lru, &[])
    }

    /// Only [`Policy::Optimal`] reads `future`: every memory line that will be touched, in order.
    pub(super) fn new(level: Level, policy: Policy, future: &[u64]) -> Self {
        let refresh = policy == Policy::Lru;
        let sets = match policy {
            Policy::Optimal => Sets::Optimal(Optimal::new(level, future)),
            _ if Packed::suits(level) => Sets::Packed(Packed::new(level, refresh)),
            _ => Sets::Linked(Linked::new(level, refresh)),
        };
        Self { level, sets, counts: Counts::default() }
    }

    pub fn level(&self) -> Level {
        self.level
    }

    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// Touches the line that holds `address`.
    #[inline(always)]
    pub fn access(&mut self, address: u64) -> Outcome {
        self.touch(self.level.line_of(address))
    }

    /// Touches each address, moves those that miss to the front, and returns their number.
    pub fn sift(&mut self, addresses: &mut [u64]) -> usize {
        if let Sets::Packed(sets) = &mut self.sets
            && let Some((misses, evictions)) = sets.sift(self.level, addresses)
        {
            self.counts.hits += (addresses.len() - misses) as u64;
            self.counts.misses += misses as u64;
            self.counts.evictions += evictions;
            return misses;
        }
        let mut misses = 0;
        for at in 0..addresses.len() {
            addresses[misses] = addresses[at];
            misses += usize::from(self.access(addresses[at]).is_miss());
        }
        misses
    }

    /// Touches memory line number `line`.
    #[inline(always)]
    pub fn touch(&mut self, line: u64) -> Outcome {
        let set = self.level.set_of_line(line);
        let outcome = match &mut self.sets {
            Sets::Packed(sets) => sets.touch(set, line),
            Sets::Linked(sets) => sets.touch(set, line),
            Sets::Optimal(sets) => sets.touch(set, line),
        };
        match outcome {
            Outcome::Hit => self.counts.hits += 1,
            Outcome::Miss => self.counts.misses += 1,
            Outcome::Eviction(_) => {
                self.counts.misses += 1;
                self.counts.evictions += 1;
            }
        }
        outcome
    }
}
