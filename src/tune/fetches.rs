//! The order of single loads and stores within one small tile.
//!
//! The search is not over loads and stores but over the far shorter list of the lines that are
//! fetched. That list says when each line is in the cache, and the rest follows: an instance whose
//! lines are all there at once needs no miss of its own, and any other holds each operand in a
//! register from the eviction of its line to the fetch of the line that is written. Annealing finds
//! a list under which all instances run within the registers; then one fetch is dropped, and so on.

use std::iter::successors;

use super::random::Random;

/// A set of turns. Turn `n` lasts from the `n`th fetch to the next.
type Turns = u128;
const MOST_TURNS: usize = Turns::BITS as usize;

/// The instances of a tile, by the lines that they touch. Lines and sets are numbered from 0.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tile {
    /// The set of each line.
    pub sets: Vec<usize>,
    pub ways: usize,
    /// The number of loads in an instance.
    pub loads: usize,
    /// For each instance in turn, the lines of its loads and then that of its store.
    pub lines: Vec<usize>,
}

/// When an instance does each of its loads, and last its store.
pub type Timing = Vec<usize>;

impl Tile {
    pub fn instances(&self) -> std::slice::ChunksExact<'_, usize> {
        self.lines.chunks_exact(self.loads + 1)
    }

    /// Whether some set has more lines than ways.
    pub fn has_conflicts(&self) -> bool {
        self.sets
            .iter()
            .any(|set| self.sets.iter().filter(|other| *other == set).count() > self.ways)
    }

    /// The fewest fetches that were found, and the turns of each instance under them. `patience` is
    /// the number of changes to try for each length.
    pub fn arrange(&self, registers: usize, patience: usize) -> Option<(usize, Vec<Timing>)> {
        let mut annealer = Annealer::new(self, registers);
        let (mut random, lines) = (Random(1), self.sets.len());
        let mut fetches: Vec<_> = (0..lines).cycle().take(MOST_TURNS.min(3 * lines)).collect();
        let mut best = None;
        while fetches.len() >= lines && annealer.anneal(&mut fetches, &mut random, patience) {
            best = Some(fetches.clone());
            let without = |at: usize| [&fetches[..at], &fetches[at + 1..]].concat();
            fetches = (0..fetches.len()).map(without).min_by_key(|order| annealer.faults(order))?;
        }
        best.map(|fetches| (fetches.len(), annealer.timings(&fetches)))
    }
}

/// Tells how far a list of fetches is from letting all instances run.
struct Annealer<'a> {
    tile: &'a Tile,
    registers: i32,
    /// For each line, when it is in the cache.
    present: Vec<Turns>,
    /// For each set, its lines from the newest to the oldest.
    cache: Vec<Option<usize>>,
    /// The turns in which there are registers left for an instance that holds nothing.
    roomy: Turns,
}

impl<'a> Annealer<'a> {
    fn new(tile: &'a Tile, registers: usize) -> Self {
        let sets = tile.sets.iter().max().map_or(0, |last| last + 1);
        let (present, cache) = (vec![0; tile.sets.len()], vec![None; sets * tile.ways]);
        Annealer { tile, registers: registers.min(1 << 16) as i32, present, cache, roomy: 0 }
    }

    /// Changes `fetches` at random, and says whether that ended with no faults.
    fn anneal(&mut self, fetches: &mut Vec<usize>, random: &mut Random, patience: usize) -> bool {
        let (mut faults, mut changed) = (self.faults(fetches), Vec::new());
        for _ in 0..patience {
            if faults == 0 {
                break;
            }
            changed.clone_from(fetches);
            random.change(&mut changed, self.tile.sets.len());
            let now = self.faults(&changed);
            if now <= faults || random.accepts(now - faults) {
                faults = now;
                std::mem::swap(fetches, &mut changed);
            }
        }
        faults == 0
    }

    /// The instances that cannot run, plus the values too many that are held after each turn.
    fn faults(&mut self, fetches: &[usize]) -> i32 {
        self.fetch(fetches);
        // How many values are loaded in each turn for a later one, and how many such are stored.
        let (mut loaded, mut stored) = ([0; MOST_TURNS], [0; MOST_TURNS]);
        let mut faults = 0;
        for lines in self.tile.instances().filter(|lines| self.together(lines) == 0) {
            let Some(store) = self.store_turn(lines) else {
                faults += 1;
                continue;
            };
            for &line in &lines[..self.tile.loads] {
                loaded[self.last_present(line, store).unwrap_or(0).min(store - 1)] += 1;
                stored[store] += 1;
            }
        }
        let mut held = 0;
        self.roomy = 0;
        for turn in 0..fetches.len() {
            held -= stored[turn];
            self.roomy |= Turns::from(held + self.tile.loads as i32 <= self.registers) << turn;
            held += loaded[turn];
            faults += (held - self.registers).max(0);
        }
        if self.roomy.count_ones() as usize == fetches.len() {
            return faults;
        }
        let together = self.tile.instances().map(|lines| self.together(lines));
        faults + together.filter(|&turns| turns != 0 && turns & self.roomy == 0).count() as i32
    }

    fn fetch(&mut self, fetches: &[usize]) {
        self.present.fill(0);
        self.cache.fill(None);
        let (ways, all) = (self.tile.ways, Turns::MAX >> (MOST_TURNS - fetches.len().max(1)));
        for (turn, &line) in fetches.iter().enumerate() {
            let (from_now, mut pushed) = (all >> turn << turn, Some(line));
            for way in &mut self.cache[self.tile.sets[line] * ways..][..ways] {
                pushed = std::mem::replace(way, pushed);
                if pushed == Some(line) {
                    break;
                }
            }
            if let Some(evicted) = pushed {
                self.present[evicted] &= !from_now;
            }
            self.present[line] |= from_now;
        }
    }

    fn together(&self, lines: &[usize]) -> Turns {
        lines.iter().fold(Turns::MAX, |turns, &line| turns & self.present[line])
    }

    fn last_present(&self, line: usize, until: usize) -> Option<usize> {
        let turns = self.present[line] << (MOST_TURNS - 1 - until);
        (turns != 0).then(|| until - turns.leading_zeros() as usize)
    }

    /// The turn for an instance's store that has its operands wait least.
    fn store_turn(&self, lines: &[usize]) -> Option<usize> {
        let (&written, read) = lines.split_last()?;
        let arrivals = |all, &line: &usize| all | self.present[line] & !(self.present[line] << 1);
        let turns = lines.iter().fold(0, arrivals) & self.present[written];
        let turns = successors(Some(turns), |bits| Some(bits & bits.wrapping_sub(1)));
        let waiting = |turn: usize| {
            let waits = read.iter().map(|&line| Some(turn - self.last_present(line, turn)?));
            Some((waits.sum::<Option<usize>>()?, turn))
        };
        let turns = turns.take_while(|&bits| bits != 0).map(|bits| bits.trailing_zeros() as usize);
        turns.filter_map(waiting).min().map(|(_, turn)| turn)
    }

    /// For a list without faults.
    fn timings(&mut self, fetches: &[usize]) -> Vec<Timing> {
        self.faults(fetches);
        let timing = |lines: &[usize]| {
            let store = match self.together(lines) & self.roomy {
                0 => self.store_turn(lines).unwrap_or(0),
                turns => turns.trailing_zeros() as usize,
            };
            lines.iter().map(|&line| self.last_present(line, store).unwrap_or(0)).collect()
        };
        self.tile.instances().map(timing).collect()
    }
}
