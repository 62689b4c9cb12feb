//! Tiles of whole cache lines, sorted by which of their lines share a set. Each kind of tile gets
//! its own order of single loads and stores.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use num_integer::Integer;

use super::fetches::{Tile, Timing};
use super::parking::{Route, Transfer};
use super::trials::Search;
use crate::isl;
use crate::model::{Aff, Cond, Int, StmtId, StmtLabel};
use crate::schedule::{Instances, Move, Sequence, Spelt, Step};

/// The most kinds of tile that get an order of their own, and the most tiles that are looked at.
const MOST_KINDS: usize = 3;
const MOST_TILES: usize = 4096;
/// The most points in a tile.
const MOST_POINTS: Int = 256;
/// The most ways in which the tiles of one kind may differ in where their arrays meet.
const MOST_GAPS: usize = 4;
/// The changes that are tried on a list of fetches before it is taken as the shortest.
const PATIENCE: u64 = 150_000;
/// The most work in seeking the orders that park, for one size of tile.
const PARKING: u64 = 60_000_000;

/// The tiles of the two innermost loops of a nest.
struct Tiling {
    sizes: [Int; 2],
    counts: [Int; 2],
    /// The number of whole tiles in all iterations of the outer loops.
    whole: Int,
    /// Of the loads and then the store, in the counters' offsets from their first values.
    addresses: Vec<Aff>,
    line: Int,
    sets: Int,
    ways: usize,
}

/// Tries orders within tiles for the nest whose only statement is `id`, after the steps `done`.
pub(super) fn search(search: &mut Search, id: StmtId, done: &[Step]) -> Option<u64> {
    let region = search.original.region.clone();
    let (statement, loads) = (&region.statements[id], region.stageable(id));
    let spare = statement.reads().count() - loads.len();
    let registers = (search.limits.registers as usize).checked_sub(spare)?;
    let staged = (b'a'..=b'z').take(loads.len()).map(|letter| statement.name.piece(letter));
    let names = staged.chain([statement.name]).collect_vec();
    // A tile whose lines all conflict may find room in those of its neighbour.
    let parked = [[1, 1], [2, 1], [1, 2]].map(|scale| (scale, with_parking as Arranger));
    for (scale, arrange) in parked.into_iter().chain([([1, 1], in_registers as Arranger)]) {
        isl::budget(search.limits.operations);
        let Some(tiling) = Tiling::of(search, id, &loads, scale) else { continue };
        let kinds = tiling.kinds();
        // The orders fetch each line of each tile afresh, which may already be too often.
        let least = (kinds.last()?.0.sets.len() as Int).saturating_mul(tiling.whole);
        if registers < loads.len()
            || least >= search.best().1.into()
            || !kinds.iter().any(|(tile, _)| tile.has_conflicts())
        {
            continue;
        }
        let job = Job { names: &names, sizes: tiling.sizes, registers, kinds: kinds.len() as u64 };
        let orders = kinds.iter().map(|(tile, tiles)| {
            Some(Sequence {
                tiles: tiles.as_ref().map(Spelt::tiles),
                moves: arrange(search, tile, &job)?,
            })
        });
        let Some(orders) = orders.collect::<Option<Vec<_>>>() else { continue };
        // Partial tiles may lack the cells to park in, and would need more registers.
        let parks = orders.iter().flat_map(|order| &order.moves).any(|one| one.as_run().is_none());
        let Some(known) = (if parks { search.specialization(id) } else { Some(Vec::new()) }) else {
            continue;
        };
        let loops = statement.loops[statement.depth() - 2..].iter();
        let sizes = loops.map(|&id| region.loops[id].name).zip(tiling.sizes).collect();
        let steps = [
            Step::Stage { statement: statement.name, group: None },
            Step::Sequence { sizes, orders },
        ];
        search.allow(1);
        search.attempt(&[done, &known, &steps].concat());
    }
    Some(search.best().1)
}

/// What the orders for all kinds of tile have in common.
struct Job<'a> {
    /// Of the loads and then the store.
    names: &'a [StmtLabel],
    sizes: [Int; 2],
    registers: usize,
    kinds: u64,
}

type Arranger = fn(&mut Search, &Tile, &Job) -> Option<Vec<Move>>;

/// An order that keeps each value in a register, and may fetch a line again.
fn in_registers(search: &mut Search, tile: &Tile, job: &Job) -> Option<Vec<Move>> {
    // Each change costs about the tile's accesses, and all lengths about twice the last.
    let cost = 4 * tile.lines.len() as u64;
    let patience = PATIENCE.min(search.left() / (job.kinds + 1) / cost);
    let (_, timings) = tile.arrange(job.registers, patience as usize)?;
    search.spend(patience * cost * u64::from(tile.has_conflicts()));
    let runs = runs(&timings, job.names, job.sizes);
    (most_held(&runs, job.names) <= job.registers)
        .then(|| runs.into_iter().map(Move::Run).collect())
}

/// An order that fetches each line once.
fn with_parking(search: &mut Search, tile: &Tile, job: &Job) -> Option<Vec<Move>> {
    if !tile.has_conflicts() {
        return in_registers(search, tile, job);
    }
    let allowed = PARKING.min(search.left() / 4) / job.kinds;
    let mut left = allowed;
    let route = tile.route(job.registers, &mut left);
    search.spend(allowed - left);
    Some(transfers(route?, job))
}

impl Tiling {
    /// The smallest tiles that all lie alike within the lines of each array, enlarged by `scale`. Any
    /// loops around the two are at their first iteration.
    fn of(search: &Search, id: StmtId, loads: &[usize], scale: [Int; 2]) -> Option<Tiling> {
        let (region, setting) = (&search.original.region, search.setting);
        let statement = &region.statements[id];
        let outer = statement.depth().checked_sub(2).filter(|_| !loads.is_empty())?;
        let (mut counters, mut extents) = (Vec::new(), Vec::new());
        for (depth, &loop_id) in statement.loops.iter().enumerate() {
            let row = region.loops[loop_id].row();
            let (first, extent) = setting.extent(statement, &row).ok()?;
            let offset = depth.checked_sub(outer).map_or(Aff::default(), Aff::var);
            counters.push((offset + first) * row.coefficient(depth));
            extents.push(extent);
        }
        let address = |at: usize| {
            let access = &statement.accesses[at];
            let address = setting.address(&region.arrays[access.array], &access.subscripts)?;
            Some(address.at(&counters)).filter(Aff::is_linear)
        };
        let accesses = loads.iter().copied().chain([statement.target_index()]);
        let addresses: Vec<_> = accesses.map(address).collect::<Option<_>>()?;
        let (line, level) = (setting.line(), setting.cache.first());
        let size = |var| {
            line / addresses.iter().fold(line, |all, address| all.gcd(&address.coefficient(var)))
        };
        let sizes = [size(0) * scale[0], size(1) * scale[1]];
        let counts = [0, 1].map(|var| Integer::div_ceil(&extents[outer + var], &sizes[var]));
        let whole = [0, 1].map(|var| extents[outer + var] / sizes[var]);
        let whole =
            whole.iter().chain(&extents[..outer]).fold(1, |all, extent| extent.saturating_mul(all));
        let (sets, ways) = (level.sets().into(), level.ways() as usize);
        (sizes[0] * sizes[1] <= MOST_POINTS && ways <= MOST_POINTS as usize).then_some(Tiling {
            sizes,
            counts,
            whole,
            addresses,
            line,
            sets,
            ways,
        })
    }

    fn tile(&self, numbers: [Int; 2]) -> Tile {
        let range = |var: usize| {
            (0..self.sizes[var]).map(move |offset| offset + numbers[var] * self.sizes[var])
        };
        let lines = range(0).cartesian_product(range(1)).flat_map(|(i, j)| {
            self.addresses
                .iter()
                .map(move |address| address.evaluate(&[i, j], &[]).div_euclid(self.line))
        });
        let (lines, distinct) = numbered(lines);
        let (sets, _) = numbered(distinct.into_iter().map(|line| line.rem_euclid(self.sets)));
        Tile { sets, ways: self.ways, loads: self.addresses.len() - 1, lines }
    }

    /// For each load, how many lines it moves against the store from one tile to another. Tiles in
    /// which these agree, modulo the number of sets, have the same conflicts.
    fn gaps(&self) -> Vec<Aff> {
        let gap = |load: &Aff| {
            let apart = load.clone() - self.addresses[self.addresses.len() - 1].clone();
            let term = |var: usize| {
                let lines = apart.coefficient(var) * self.sizes[var] / self.line;
                Aff::var(var) * ((lines + self.sets / 2).rem_euclid(self.sets) - self.sets / 2)
            };
            term(0) + term(1)
        };
        self.addresses[..self.addresses.len() - 1].iter().map(gap).collect()
    }

    /// The kinds of tile with where they are. The commonest is last, and serves for all the rest.
    fn kinds(&self) -> Vec<(Tile, Option<Cond>)> {
        let gaps = self.gaps();
        let side = |var: usize| 0..self.counts[var].min(MOST_TILES.isqrt() as Int);
        let mut by_gaps = BTreeMap::<Vec<Int>, (usize, [Int; 2])>::new();
        for numbers in side(0).cartesian_product(side(1)).map(<[Int; 2]>::from) {
            let key = gaps.iter().map(|gap| gap.evaluate(&numbers, &[]).rem_euclid(self.sets));
            by_gaps.entry(key.collect()).or_insert((0, numbers)).0 += 1;
        }
        let mut kinds = BTreeMap::<Tile, (usize, Vec<Cond>)>::new();
        for (key, (count, example)) in by_gaps {
            let kind = kinds.entry(self.tile(example)).or_default();
            kind.0 += count;
            kind.1.push(Cond::all(gaps.iter().zip(key).map(|(gap, value)| self.is(gap, value))));
        }
        let mut kinds = kinds.into_iter().sorted_by_key(|(_, (count, _))| usize::MAX - count);
        let rest = kinds.next().map(|(tile, _)| (tile, None));
        let special = kinds.filter(|(tile, (_, at))| tile.has_conflicts() && at.len() <= MOST_GAPS);
        let special = special.map(|(tile, (_, at))| (tile, Some(Cond::any(at))));
        special.take(MOST_KINDS - 1).chain(rest).collect()
    }

    /// `gap = value` modulo the number of sets; without the modulus where one number is in range.
    fn is(&self, gap: &Aff, value: Int) -> Cond {
        let corners =
            [0, self.counts[0] - 1].into_iter().cartesian_product([0, self.counts[1] - 1]);
        let reach = corners.map(|(a, b)| gap.evaluate(&[a, b], &[])).minmax().into_option();
        let (least, most) = reach.unwrap_or_default();
        let first = least + (value - least).rem_euclid(self.sets);
        if first + self.sets > most {
            gap.clone().equals(first)
        } else {
            gap.modulo(self.sets).equals(value)
        }
    }
}

/// The number of each value in the order of first appearance, and the distinct values.
fn numbered(values: impl Iterator<Item = Int>) -> (Vec<usize>, Vec<Int>) {
    let values = values.collect_vec();
    let distinct = values.iter().copied().unique().collect_vec();
    let number = |value: &Int| distinct.iter().position(|known| known == value).unwrap_or(0);
    (values.iter().map(number).collect(), distinct)
}

/// Within a turn, stores first free their registers, then come the instances that hold nothing,
/// and last the loads for later turns.
fn runs(timings: &[Timing], names: &[StmtLabel], sizes: [Int; 2]) -> Vec<Instances> {
    let mut batches = BTreeMap::<(usize, usize, Vec<usize>), BTreeSet<[Int; 2]>>::new();
    for (timing, (i, j)) in timings.iter().zip((0..sizes[0]).cartesian_product(0..sizes[1])) {
        let store = timing[timing.len() - 1];
        let (last, early): (Vec<_>, Vec<_>) =
            (0..timing.len()).partition(|&at| timing[at] == store);
        let rank = usize::from(early.is_empty());
        let early = early.into_iter().map(|at| (timing[at], 2, vec![at]));
        for key in early.chain([(store, rank, last)]) {
            batches.entry(key).or_default().insert([i, j]);
        }
    }
    let each = batches.into_iter().flat_map(|((_, _, parts), points)| {
        boxes(points, parts.iter().map(|&at| names[at]).collect())
    });
    each.collect()
}

/// Few boxes that hold just these points.
pub(super) fn boxes(mut points: BTreeSet<[Int; 2]>, statements: Vec<StmtLabel>) -> Vec<Instances> {
    let mut boxes = Vec::new();
    while let Some(&[i, j]) = points.first() {
        let last_j = (j..).take_while(|&j| points.contains(&[i, j])).last().unwrap_or(j);
        let is_whole = |&i: &Int| (j..=last_j).all(|j| points.contains(&[i, j]));
        let offsets = vec![i..=(i..).take_while(is_whole).last().unwrap_or(i), j..=last_j];
        points.retain(|[i, j]| !offsets[0].contains(i) || !offsets[1].contains(j));
        boxes.push(Instances { statements: statements.clone(), offsets });
    }
    boxes
}

/// The moves for a route.
fn transfers(route: Route, job: &Job) -> Vec<Move> {
    let point = |number: usize| [number as Int / job.sizes[1], number as Int % job.sizes[1]];
    let of = |statement: usize, numbers: &[usize]| {
        boxes(numbers.iter().copied().map(point).collect(), vec![job.names[statement]])
    };
    let mut moves = Vec::new();
    for batch in route {
        let [mut loads, mut returns, mut stores] = [const { Vec::new() }; 3];
        let mut stays = Vec::new();
        for transfer in batch {
            match transfer {
                Transfer::Load(value) => loads.push(value),
                Transfer::Unpark(value) => returns.push(value),
                Transfer::Store(value) => stores.push(value),
                Transfer::Park { value, cell } => stays.push([value, cell]),
            }
        }
        moves.extend(of(0, &returns).into_iter().map(Move::Unpark));
        moves.extend(of(0, &loads).into_iter().chain(of(1, &stores)).map(Move::Run));
        let mut rest = &stays[..];
        while !rest.is_empty() {
            // The longest stretch whose values, and whose cells, each fill a box in order.
            let (count, one) = (1..=rest.len())
                .rev()
                .find_map(|count| {
                    let [values, hosts] = [0, 1].map(|side| {
                        let numbers = rest[..count].iter().map(|stay| stay[side]).collect_vec();
                        of(side, &numbers)
                            .into_iter()
                            .exactly_one()
                            .ok()
                            .filter(|_| numbers.is_sorted())
                    });
                    Some((count, Move::Park(values?, hosts?)))
                })
                .expect("one point is a box");
            moves.push(one);
            rest = &rest[count..];
        }
    }
    moves
}

/// The most values that are loaded and not yet used, at any time.
fn most_held(moves: &[Instances], names: &[StmtLabel]) -> usize {
    let each = moves.iter().flat_map(|motion| {
        let points = motion.offsets.iter().map(|range| range.clone().count()).product();
        std::iter::repeat_n(&motion.statements, points).flatten()
    });
    let change = |name| if names.last() == Some(name) { 1 - names.len() as isize } else { 1 };
    let held = each.scan(0, |held: &mut usize, name| {
        *held = held.saturating_add_signed(change(name));
        Some(*held)
    });
    held.max().unwrap_or(0)
}
