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
        let (tag, set) = (line + 1, &mut self.tags[set * self.ways..][..self.ways]);
        if !self.refresh && set.contains(&tag) {
            return Outcome::Hit;
        }
        match put_in_front(set, tag) {
            None => Outcome::Hit,
            Some(0) => Outcome::Miss,
            Some(evicted) => Outcome::Eviction(evicted - 1),
        }
    }

    /// [`Cache::sift`](super::Cache::sift) for LRU caches of the usual shapes, with the search
    /// unrolled. Returns the misses and the evictions; for another cache it does nothing.
    pub fn sift(&mut self, level: Level, addresses: &mut [u64]) -> Option<(usize, u64)> {
        let sift = match self.ways {
            _ if !self.refresh || !level.sets().is_power_of_two() => return None,
            1 => sift::<1>,
            2 => sift::<2>,
            4 => sift::<4>,
            8 => sift::<8>,
            12 => sift::<12>,
            16 => sift::<16>,
            _ => return None,
        };
        Some(sift(&mut self.tags, level, addresses))
    }
}

fn sift<const WAYS: usize>(tags: &mut [u64], level: Level, addresses: &mut [u64]) -> (usize, u64) {
    let (sets, _) = tags.as_chunks_mut::<WAYS>();
    let (mut misses, mut evictions) = (0, 0);
    for at in 0..addresses.len() {
        let address = addresses[at];
        let line = level.line_of(address);
        if let Some(evicted) = put_in_front(&mut sets[line as usize & (sets.len() - 1)], line + 1) {
            addresses[misses] = address;
            misses += 1;
            evictions += u64::from(evicted != 0);
        }
    }
    (misses, evictions)
}

/// Pushes the others back as far as the tag's old place. If it had none, returns what fell out.
#[inline(always)]
fn put_in_front(set: &mut [u64], tag: u64) -> Option<u64> {
    if set[0] == tag {
        return None;
    }
    let mut pushed = tag;
    for way in set {
        pushed = std::mem::replace(way, pushed);
        if pushed == tag {
            return None;
        }
    }
    Some(pushed)
}
