//! Why accesses miss, and whose they are.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::access::{ArrayId, Origin, SiteId};
use super::level::{Cache, Outcome};

/// The most elements that a profile tells apart, over all arrays.
pub const MAX_ELEMENTS: usize = 1 << 22;

/// A hit, or the class of a miss (after Hill and Smith).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Hit,
    /// The line was never touched before.
    Compulsory,
    /// A fully associative cache of the same size and policy misses too.
    Capacity,
    /// Only the mapping of lines to sets is to blame.
    Conflict,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Hit => "hit",
            Self::Compulsory => "compulsory",
            Self::Capacity => "capacity",
            Self::Conflict => "conflict",
        })
    }
}

/// How many accesses had each [`Verdict`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub hits: u64,
    pub compulsory: u64,
    pub capacity: u64,
    pub conflict: u64,
}

impl Tally {
    pub fn misses(&self) -> u64 {
        self.compulsory + self.capacity + self.conflict
    }

    pub fn accesses(&self) -> u64 {
        self.hits + self.misses()
    }

    #[inline]
    pub fn count(&mut self, verdict: Verdict) {
        *match verdict {
            Verdict::Hit => &mut self.hits,
            Verdict::Compulsory => &mut self.compulsory,
            Verdict::Capacity => &mut self.capacity,
            Verdict::Conflict => &mut self.conflict,
        } += 1;
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.hits += other.hits;
        self.compulsory += other.compulsory;
        self.capacity += other.capacity;
        self.conflict += other.conflict;
    }
}

/// The accesses to one level, broken down.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    total: Tally,
    arrays: Vec<Tally>,
    sites: Vec<Tally>,
    sets: FxHashMap<usize, Tally>,
    evictions: FxHashMap<(ArrayId, ArrayId), u64>,
    elements: FxHashMap<(ArrayId, u64), Tally>,
}

impl Profile {
    pub fn total(&self) -> Tally {
        self.total
    }

    /// The arrays that were touched.
    pub fn arrays(&self) -> impl Iterator<Item = (ArrayId, Tally)> {
        touched(&self.arrays).map(|(index, tally)| (ArrayId(index), tally))
    }

    /// The instructions that ran.
    pub fn sites(&self) -> impl Iterator<Item = (SiteId, Tally)> {
        touched(&self.sites).map(|(index, tally)| (SiteId(index), tally))
    }

    /// The sets that were touched.
    pub fn sets(&self) -> BTreeMap<usize, Tally> {
        self.sets.iter().map(|(&set, &tally)| (set, tally)).collect()
    }

    /// How often a miss on the first array threw out a line that the second had brought in.
    pub fn evictions(&self) -> BTreeMap<(ArrayId, ArrayId), u64> {
        self.evictions.iter().map(|(&pair, &count)| (pair, count)).collect()
    }

    /// The elements of `array` by byte offset. Only [`Detail::Elements`](super::Detail) fills
    /// this in, for the first level, and for the first [`MAX_ELEMENTS`] elements touched.
    pub fn elements(&self, array: ArrayId) -> BTreeMap<u64, Tally> {
        let own = self.elements.iter().filter(|((owner, _), _)| *owner == array);
        own.map(|(&(_, offset), &tally)| (offset, tally)).collect()
    }
}

fn touched(tallies: &[Tally]) -> impl Iterator<Item = (u32, Tally)> {
    (0..).zip(tallies.iter().copied()).filter(|(_, tally)| tally.accesses() > 0)
}

fn slot(tallies: &mut Vec<Tally>, index: u32) -> &mut Tally {
    let index = index as usize;
    if index >= tallies.len() {
        tallies.resize(index + 1, Tally::default());
    }
    &mut tallies[index]
}

/// Watches one level, and builds its [`Profile`].
#[derive(Clone)]
pub(super) struct Profiler {
    shadow: Cache,
    /// One bit for each memory line ever touched, in words of 64 lines.
    seen: FxHashMap<u64, u64>,
    /// The array that brought in each resident line.
    owners: FxHashMap<u64, ArrayId>,
    pub profile: Profile,
}

impl Profiler {
    /// `shadow` is the fully associative twin of the level.
    pub fn new(shadow: Cache) -> Self {
        let (seen, owners, profile) = Default::default();
        Self { shadow, seen, owners, profile }
    }

    pub fn record(&mut self, set: usize, line: u64, outcome: Outcome, origin: &Origin) -> Verdict {
        let verdict = self.classify(line, outcome);
        let profile = &mut self.profile;
        profile.total.count(verdict);
        slot(&mut profile.arrays, origin.array.0).count(verdict);
        slot(&mut profile.sites, origin.site.0).count(verdict);
        profile.sets.entry(set).or_default().count(verdict);
        if let Outcome::Eviction(line) = outcome
            && let Some(victim) = self.owners.remove(&line)
        {
            *profile.evictions.entry((origin.array, victim)).or_default() += 1;
        }
        if outcome.is_miss() {
            self.owners.insert(line, origin.array);
        }
        verdict
    }

    /// Charges `verdict` to the first element of the `bytes` at `origin`. Any others in those
    /// bytes are lanes of one vector on one line, and so they hit.
    pub fn record_elements(&mut self, origin: &Origin, bytes: u64, verdict: Verdict) {
        let step = if origin.lane_bytes == 0 { bytes } else { origin.lane_bytes.into() };
        let elements = &mut self.profile.elements;
        for lane in 0..bytes.div_ceil(step) {
            let key = (origin.array, origin.offset.wrapping_add(lane * step));
            if elements.len() < MAX_ELEMENTS || elements.contains_key(&key) {
                let verdict = if lane == 0 { verdict } else { Verdict::Hit };
                elements.entry(key).or_default().count(verdict);
            }
        }
    }

    fn classify(&mut self, line: u64, outcome: Outcome) -> Verdict {
        let shadow = self.shadow.touch(line);
        if !outcome.is_miss() {
            return Verdict::Hit;
        }
        if !shadow.is_miss() {
            return Verdict::Conflict;
        }
        let (word, bit) = (self.seen.entry(line / 64).or_default(), 1 << (line % 64));
        let first = *word & bit == 0;
        *word |= bit;
        if first { Verdict::Compulsory } else { Verdict::Capacity }
    }
}
