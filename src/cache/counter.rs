//! Counts and nothing else, in batches: each level sifts a batch down to its misses for the next.

use super::access::{Access, Kind};
use super::geometry::Level;
use super::level::{Cache, Policy};
use super::simulator::{Config, Detail, LevelResult, for_each_line};

/// Small enough to stay in the real first-level cache.
const BATCH: usize = 1024;

/// Gives the counts of a [`Simulation`](super::Simulation), several times as fast.
pub struct Counter {
    pending: [u64; BATCH],
    length: usize,
    /// The address bits in which the first and last byte of an access differ if it spans lines.
    line_bits: u64,
    first: Level,
    caches: Vec<Cache>,
}

impl Counter {
    /// `None` if `config` asks for more than counts, or for a policy that must see the future.
    pub fn new(config: &Config) -> Option<Self> {
        let first = config.cache.first();
        let cache = |&level| Cache::new(level, config.policy, &[]);
        (config.detail == Detail::Counts && config.policy != Policy::Optimal).then(|| Self {
            pending: [0; BATCH],
            length: 0,
            line_bits: if config.ignore_sizes { 0 } else { !(first.line_bytes() - 1) },
            first,
            caches: config.cache.levels().iter().map(cache).collect(),
        })
    }

    #[inline(always)]
    pub fn feed(&mut self, Access { kind, address, size }: Access) {
        let last = address.wrapping_add(size.into()).wrapping_sub(1);
        if (address ^ last) & self.line_bits == 0 && kind != Kind::Modify {
            self.push(address);
        } else {
            self.feed_in_pieces(kind, address, size);
        }
    }

    /// Each level's results, nearest first.
    pub fn finish(mut self) -> Vec<LevelResult> {
        self.drain();
        let result = |cache: &Cache| LevelResult {
            level: cache.level(),
            counts: cache.counts(),
            profile: None,
        };
        self.caches.iter().map(result).collect()
    }

    #[inline(never)]
    fn feed_in_pieces(&mut self, kind: Kind, address: u64, size: u32) {
        let access = Access { kind, address, size };
        for_each_line(access, self.first, self.line_bits == 0, |address, _| self.push(address));
    }

    #[inline(always)]
    fn push(&mut self, address: u64) {
        let length = self.length;
        self.pending[length % BATCH] = address;
        self.length = length + 1;
        if length + 1 == BATCH {
            self.drain();
        }
    }

    #[inline(never)]
    fn drain(&mut self) {
        let mut length = std::mem::take(&mut self.length);
        for cache in &mut self.caches {
            length = cache.sift(&mut self.pending[..length]);
        }
    }
}
