//! A hierarchy of levels, fed one access at a time.

use super::access::{Access, Kind, Origin};
use super::geometry::Level;
use super::level::{Cache, Counts, Outcome, Policy};
use super::profile::{Profile, Profiler, Verdict};
use super::spec::CacheSpec;

/// How much to find out. Each costs more than the one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Hits, misses and evictions.
    #[default]
    Counts,
    /// Also each miss's class, and a [`Profile`].
    Profile,
    /// Also [`Profile::elements`].
    Elements,
}

/// What to simulate.
#[derive(Debug, Clone)]
pub struct Config {
    pub cache: CacheSpec,
    pub policy: Policy,
    pub detail: Detail,
    /// Cache Lab's rule: an access touches the line of its first byte and no other. Otherwise
    /// it touches each line that it covers, and each of those counts as a hit or a miss.
    pub ignore_sizes: bool,
}

impl Config {
    /// LRU, with sizes ignored if `cache` is Cache Lab's.
    pub fn new(cache: &CacheSpec, detail: Detail) -> Self {
        let ignore_sizes = cache.is_cache_lab();
        Self { cache: cache.clone(), policy: Policy::Lru, detail, ignore_sizes }
    }
}

/// What happened to one line of one access.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Touch {
    /// The set, in the first level.
    pub set: usize,
    /// The outcome in the first level.
    pub outcome: Outcome,
    /// The class in the first level; `None` under [`Detail::Counts`].
    pub verdict: Option<Verdict>,
    /// How many levels missed.
    pub levels_missed: usize,
}

/// What one level saw.
#[derive(Debug, Clone)]
pub struct LevelResult {
    pub level: Level,
    pub counts: Counts,
    /// `None` under [`Detail::Counts`].
    pub profile: Option<Profile>,
}

#[derive(Clone)]
struct Stage {
    cache: Cache,
    profiler: Option<Box<Profiler>>,
}

impl Stage {
    #[inline(always)]
    fn touch(&mut self, address: u64, origin: &Origin) -> (Outcome, Option<Verdict>) {
        let level = self.cache.level();
        let line = level.line_of(address);
        let outcome = self.cache.touch(line);
        let profiler = self.profiler.as_mut();
        (
            outcome,
            profiler
                .map(|profiler| profiler.record(level.set_of_line(line), line, outcome, origin)),
        )
    }
}

/// A hierarchy that starts empty.
#[derive(Clone)]
pub struct Simulator {
    first: Stage,
    outer: Vec<Stage>,
    ignore_sizes: bool,
    by_element: bool,
}

impl Simulator {
    /// An LRU hierarchy.
    pub fn new(cache: &CacheSpec, detail: Detail) -> Self {
        Self::configured(&Config::new(cache, detail), std::iter::empty())
    }

    /// Only [`Policy::Optimal`] reads `future`: every access that will be made, in order.
    pub(super) fn configured(config: &Config, future: impl Iterator<Item = Access>) -> Self {
        let mut arriving = Vec::new();
        if config.policy == Policy::Optimal {
            for access in future {
                let level = config.cache.first();
                for_each_line(access, level, config.ignore_sizes, |at, _| arriving.push(at));
            }
        }
        let mut stage = |level: Level| {
            let lines: Vec<u64> = arriving.iter().map(|&at| level.line_of(at)).collect();
            let cache = |level| Cache::new(level, config.policy, &lines);
            if !arriving.is_empty() && config.cache.levels().len() > 1 {
                // The future of the next level is the misses of this one.
                let mut rehearsal = cache(level);
                arriving.retain(|&address| rehearsal.access(address).is_miss());
            }
            let profiler = (config.detail >= Detail::Profile)
                .then(|| Box::new(Profiler::new(cache(level.fully_associative()))));
            Stage { cache: cache(level), profiler }
        };
        Self {
            first: stage(config.cache.first()),
            outer: config.cache.levels()[1..].iter().copied().map(stage).collect(),
            ignore_sizes: config.ignore_sizes,
            by_element: config.detail == Detail::Elements,
        }
    }

    /// Makes `access`, and tells `observe` about each line that it touches.
    #[inline(always)]
    pub fn access(&mut self, access: Access, origin: &Origin, mut observe: impl FnMut(Touch)) {
        let level = self.first.cache.level();
        let size = u64::from(access.size);
        let within_line = (access.address & (level.line_bytes() - 1)) + size <= level.line_bytes();
        if within_line && access.kind != Kind::Modify && !self.by_element {
            observe(self.touch(access.address, origin));
        } else {
            self.access_in_pieces(access, origin, &mut observe);
        }
    }

    /// Touches the one line that holds `address`.
    #[inline(always)]
    pub fn touch(&mut self, address: u64, origin: &Origin) -> Touch {
        let (outcome, verdict) = self.first.touch(address, origin);
        let mut levels_missed = 0;
        if outcome.is_miss() {
            levels_missed = 1;
            for stage in &mut self.outer {
                if !stage.touch(address, origin).0.is_miss() {
                    break;
                }
                levels_missed += 1;
            }
        }
        let level = self.first.cache.level();
        Touch { set: level.set_of_line(level.line_of(address)), outcome, verdict, levels_missed }
    }

    /// Each level's results, nearest first.
    pub fn finish(self) -> Vec<LevelResult> {
        let result = |Stage { cache, profiler }| LevelResult {
            level: cache.level(),
            counts: cache.counts(),
            profile: profiler.map(|profiler| profiler.profile),
        };
        [self.first].into_iter().chain(self.outer).map(result).collect()
    }

    #[inline(never)]
    fn access_in_pieces(&mut self, access: Access, at: &Origin, observe: &mut dyn FnMut(Touch)) {
        for_each_line(access, self.first.cache.level(), self.ignore_sizes, |address, bytes| {
            let origin = Origin { offset: at.offset.wrapping_add(address - access.address), ..*at };
            let touch = self.touch(address, &origin);
            if self.by_element
                && let (Some(profiler), Some(verdict)) = (&mut self.first.profiler, touch.verdict)
            {
                profiler.record_elements(&origin, bytes, verdict);
            }
            observe(touch);
        });
    }
}

/// Calls `touch` with the address and length of each part of `access` that counts as one touch.
pub(super) fn for_each_line(
    access: Access,
    level: Level,
    ignore_sizes: bool,
    mut touch: impl FnMut(u64, u64),
) {
    let last = access.address.saturating_add(u64::from(access.size.max(1)) - 1);
    for _ in 0..if access.kind == Kind::Modify { 2 } else { 1 } {
        let mut start = access.address;
        loop {
            let end = if ignore_sizes { last } else { last.min(start | (level.line_bytes() - 1)) };
            touch(start, end - start + 1);
            if end == last {
                break;
            }
            start = end + 1;
        }
    }
}
