//! Orders within a tile that fetch each line just once, by parking values in cells yet to be written.
//!
//! An order of the lines says when each is in the cache. A value needs room from the eviction of the
//! line that it comes from to that of the line that it goes to, and the registers and all cells of
//! the written lines in the cache are one pool of room. Annealing finds an order under which the pool
//! never overflows. Before each eviction, the values then move as in a parallel assignment.

use itertools::Itertools;

use super::fetches::Tile;
use super::random::Random;

/// The changes that are tried on one order, first to make it fit and then to make it plainer.
const PATIENCE: usize = 6000;
const POLISH: usize = 4000;
/// The orders that are sought, of which the one with the fewest transfers is kept.
const ATTEMPTS: u64 = 6;

/// One access, for the instance with this number. A cell has the number of the instance that writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transfer {
    Load(usize),
    Unpark(usize),
    Store(usize),
    Park { value: usize, cell: usize },
}

/// Batches of transfers. Those of one batch may run in any order.
pub type Route = Vec<Vec<Transfer>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Source,
    Register,
    Cell(usize),
}

/// When each line is in the cache. Turn `n` lasts from the `n`th fetch to the next.
struct Stays<'a> {
    tile: &'a Tile,
    first: Vec<usize>,
    last: Vec<usize>,
}

impl Tile {
    /// For a tile whose instances each have one load. The changes that are tried count against `work`.
    pub fn route(&self, registers: usize, work: &mut u64) -> Option<Route> {
        let sides =
            [0, 1].map(|side| self.instances().map(|lines| lines[side]).unique().collect_vec());
        if self.loads != 1 || sides[0].len() + sides[1].len() > self.sets.len() {
            return None;
        }
        let routes = (0..ATTEMPTS).filter_map(|seed| {
            let stays = self.anneal(registers, &sides, &mut Random(seed), work)?;
            let routes = (0..=registers.min(4)).filter_map(|spare| stays.route(registers, spare));
            routes.min_by_key(length)
        });
        routes.min_by_key(length)
    }

    /// `sides` has the lines that are read, and those that are written.
    fn anneal(
        &self,
        registers: usize,
        sides: &[Vec<usize>; 2],
        random: &mut Random,
        work: &mut u64,
    ) -> Option<Stays<'_>> {
        let mut order = (0..self.sets.len()).collect_vec();
        let mut score = Stays::new(self, &order).score(registers, sides);
        let (mut patience, mut polish) = (PATIENCE, POLISH);
        while patience > 0 && polish > 0 {
            *work = work.checked_sub(self.lines.len() as u64)?;
            let mut changed = order.clone();
            random.reorder(&mut changed);
            let now = Stays::new(self, &changed).score(registers, sides);
            let is_taken = match score[0] {
                0 => now <= score,
                faults => now[0] <= faults || random.accepts((now[0] - faults + 7) / 8),
            };
            *(if score[0] == 0 { &mut polish } else { &mut patience }) -= 1;
            if is_taken {
                (order, score) = (changed, now);
            }
        }
        (score[0] == 0).then(|| Stays::new(self, &order))
    }
}

/// Its transfers, and as much again for each batch, which becomes a move of its own.
fn length(route: &Route) -> usize {
    route.iter().map(|batch| batch.len() + 1).sum()
}

impl<'a> Stays<'a> {
    fn new(tile: &'a Tile, order: &[usize]) -> Self {
        let (mut first, mut last) = (vec![0; order.len()], vec![order.len() - 1; order.len()]);
        let mut cache = vec![None; order.len() * tile.ways];
        for (turn, &line) in order.iter().enumerate() {
            let set = &mut cache[tile.sets[line] * tile.ways..][..tile.ways];
            set.rotate_right(1);
            first[line] = turn;
            if let Some(evicted) = set[0].replace(line) {
                last[evicted] = turn - 1;
            }
        }
        Stays { tile, first, last }
    }

    fn source(&self, value: usize) -> usize {
        self.tile.lines[2 * value]
    }

    fn target(&self, value: usize) -> usize {
        self.tile.lines[2 * value + 1]
    }

    /// The values that come too late or find no room, and then how much bother the order is:
    /// the values that must wait, and the pairs of lines of one side that are fetched in reverse.
    fn score(&self, registers: usize, sides: &[Vec<usize>; 2]) -> [i32; 2] {
        let mut change = vec![0; self.first.len()];
        let (mut faults, mut waiting) = (0, 0);
        for lines in self.tile.instances() {
            let (source, target) = (lines[0], lines[1]);
            faults += i32::from(self.first[source] > self.last[target]);
            waiting += i32::from(self.last[source] < self.first[target]);
            // It needs room from here on, and its own cell gives room from there on.
            change[self.last[source].min(self.last[target])] += 1;
            change[self.first[target]] -= 1;
        }
        let mut excess = -(registers.min(1 << 16) as i32);
        for turn in change {
            excess += turn;
            faults += excess.max(0);
        }
        let inversions = sides.each_ref().map(|lines| {
            let pairs = lines.iter().tuple_combinations();
            pairs.filter(|&(&earlier, &later)| self.first[earlier] > self.first[later]).count()
        });
        [faults, waiting + (inversions[0] + inversions[1]) as i32]
    }

    /// Values wait in cells rather than in the last `spare` registers.
    fn route(&self, registers: usize, spare: usize) -> Option<Route> {
        let mut places = vec![Place::Source; self.tile.instances().len()];
        let mut route = Route::new();
        for turn in self.last.iter().copied().sorted().dedup() {
            let goals = self.goals(&places, turn, registers - spare);
            while places != goals {
                route.push(advance(&mut places, &goals, registers)?);
            }
        }
        Some(route)
    }

    /// Where each value should be at the end of a turn, with no more in registers than `quota` if the
    /// cells allow.
    fn goals(&self, places: &[Place], turn: usize, quota: usize) -> Vec<Place> {
        let is_present = |line: usize| (self.first[line]..=self.last[line]).contains(&turn);
        let deadline = |value| self.last[self.source(value)].min(self.last[self.target(value)]);
        let (mut goals, mut homeless) = (places.to_vec(), Vec::new());
        for value in (0..places.len()).filter(|&value| deadline(value) <= turn) {
            match self.first[self.target(value)] <= turn {
                true => goals[value] = Place::Cell(value),
                false => homeless.push(value),
            }
        }
        let is_free = |&cell: &usize| is_present(self.target(cell)) && deadline(cell) > turn;
        let mut free = (0..places.len()).filter(is_free).collect_vec();
        homeless.retain(|&value| {
            let kept = free.iter().position(|&cell| places[value] == Place::Cell(cell));
            kept.map(|at| free.remove(at)).is_none()
        });
        let arrival = |value: usize| self.first[self.target(value)];
        homeless.sort_by_key(|&value| (places[value] != Place::Register, arrival(value)));
        let held = quota.max(homeless.len().saturating_sub(free.len())).min(homeless.len());
        homeless[..held].iter().for_each(|&value| goals[value] = Place::Register);
        for &value in homeless[held..].iter().sorted() {
            // The first cell to be claimed once the value can leave, or else the last before that.
            let fit = |&cell: &usize| {
                (deadline(cell) < arrival(value), deadline(cell).abs_diff(arrival(value)))
            };
            let best = free.iter().map(fit).position_min().unwrap_or(0);
            goals[value] = Place::Cell(free.remove(best));
        }
        goals
    }
}

/// Carries out the next batch of a parallel assignment. There is none if it has run out of registers.
fn advance(places: &mut [Place], goals: &[Place], registers: usize) -> Option<Vec<Transfer>> {
    let pending = (0..places.len()).filter(|&value| places[value] != goals[value]);
    let (held, away): (Vec<_>, Vec<_>) =
        pending.partition(|&value| places[value] == Place::Register);
    let can_land =
        |value: &usize| goals[*value] != Place::Register && !places.contains(&goals[*value]);
    let landing = held.into_iter().filter(can_land).collect_vec();
    if !landing.is_empty() {
        let land = |value: usize| {
            places[value] = goals[value];
            match goals[value] {
                Place::Cell(cell) if cell != value => Transfer::Park { value, cell },
                _ => Transfer::Store(value),
            }
        };
        return Some(landing.into_iter().map(land).collect());
    }
    let room = registers - places.iter().filter(|place| **place == Place::Register).count();
    let is_in_the_way =
        |value: &usize| places[*value] != Place::Source && goals.contains(&places[*value]);
    let stays_held = |value: &usize| goals[*value] == Place::Register;
    let choices: [Vec<usize>; 3] = [
        away.iter().copied().filter(can_land).collect(),
        away.iter().copied().filter(is_in_the_way).take(room.div_ceil(2)).collect(),
        away.iter().copied().filter(stays_held).collect(),
    ];
    let chosen = choices.into_iter().find(|values| !values.is_empty() && room > 0)?;
    let lift = |value: usize| match std::mem::replace(&mut places[value], Place::Register) {
        Place::Source => Transfer::Load(value),
        _ => Transfer::Unpark(value),
    };
    Some(chosen.into_iter().take(room).map(lift).collect())
}
