//! Narrow sets, as short arrays that are searched from the newest line to the oldest.

use super::geometry::Level;
use super::level::Outcome;

/// Beyond this many ways a hash lookup beats the search.
const MAX_WAYS: u64 = 16;

#[derive(Clone)]
pub struct Packed {
    /// Line numbers plus one, so that memory fresh from the system is an empty cache.
    tags: Vec<u64>,
    ways: usize,
    /// Whether a hit makes its line the newest (LRU) or not (FIFO).
    refresh: bool,
}

impl Packed {
    /// One-byte lines use all 2^64 line numbers, which leaves no tag to mean "empty".
    pub fn suits(level: Level) -> bool {
        level.ways() <= MAX_WAYS && level.line_bytes() > 1
    }

    pub fn new(level: Level, refresh: bool) -> Self {
        Self { tags: vec![0; level.lines() as usize], ways: level.ways() as usize, refresh }
    }

    #[inline(always)]
    pub fn touch(&mut self, set: usize, line: u64) -> Outcome {
        let (tag, first) = (line + 1, set * self.ways);
        if self.tags[first] == tag {
            return Outcome::Hit;
        }
        let set = &mut self.tags[first..first + self.ways];
        if !self.refresh && set.contains(&tag) {
            return Outcome::Hit;
        }
        // Put the tag in front and push the others back, as far as its old place.
        let mut pushed = tag;
        for way in set {
            pushed = std::mem::replace(way, pushed);
            if pushed == tag {
                return Outcome::Hit;
            }
        }
        pushed.checked_sub(1).map_or(Outcome::Miss, Outcome::Eviction)
    }
}
