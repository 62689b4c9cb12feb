//! Estimates the cycles that a schedule takes. It ranks candidates, and predicts no run time.
//!
//! The time of an innermost loop is that of its operations, its loads and stores, or its longest
//! dependent chain. To that come the misses in three caches, from the lines that each loop touches.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::Machine;
use crate::isl::{self, Set};
use crate::model::{
    self, Access, Aff, ArrayId, Atom, Int, OpKind, Operation, Region, Statement, StmtId,
};
use crate::schedule::{Band, BandKind, Leaf, Node, Placed, Schedule, Storage};

/// The iterations of a loop whose bound is known only at run time.
const TYPICAL_TRIPS: f64 = 1000.0;
/// The same, in a statement that writes an array of three or more dimensions.
const TYPICAL_EDGE: f64 = 200.0;
/// The same, in an innermost loop that alone moves through the data of all its statements.
const TYPICAL_STREAM: f64 = 1e6;
/// The same, for a sum from `-r` to `r`.
const TYPICAL_WINDOW: f64 = 7.0;
/// The most iterations of inner loops that LLVM is taken to write out.
const UNROLLED: f64 = 32.0;
/// The cycles for a line from the next level, after a miss in each cache.
const PENALTIES: [f64; 3] = [2.0, 4.0, 6.0];
/// How much dearer a line is when the prefetcher cannot see it coming.
const UNPREFETCHED: f64 = 2.0;
/// The share of a cache that data can fill before conflicts evict it.
const USABLE: f64 = 0.5;
/// The cycles to map, write and read again one cell of a buffer that is larger than the caches.
const FRESH_CELL: f64 = 6.0;
/// The cycles to enter a loop.
const LOOP_START: f64 = 4.0;

pub struct Model {
    pub machine: Machine,
    /// How many values each counter of each statement takes, where constants bound that.
    extents: PrimaryMap<StmtId, Vec<Option<f64>>>,
    /// What is assumed for the others.
    typical: PrimaryMap<StmtId, Vec<f64>>,
}

/// The values that each counter takes within one iteration of some outer loops.
struct Within {
    /// Of the counters that are still free.
    trips: Vec<f64>,
    /// Including what follows from a skew.
    spread: Vec<f64>,
}

impl Model {
    pub fn new(region: &Region, machine: Machine) -> isl::Result<Model> {
        let of = |statement: &Statement| {
            let domain = Set::new(statement.depth(), &statement.domain);
            let extent = |depth| {
                let span = domain.greatest(&Aff::var(depth))?.zip(domain.least(&Aff::var(depth))?);
                let window = || {
                    let along = domain.resized(depth + 1).split(depth).fixed_box()?;
                    Ok(along.map(|it| it[0].1 as f64))
                };
                span.map_or_else(window, |(last, first)| Ok(Some((last - first + 1) as f64)))
            };
            (0..statement.depth()).map(extent).collect::<isl::Result<Vec<_>>>()
        };
        let typical = region.statements.values().map(|it| typical(region, it)).try_collect()?;
        Ok(Model { machine, typical, extents: region.statements.values().map(of).try_collect()? })
    }

    pub fn extent(&self, statement: StmtId, counter: usize) -> f64 {
        self.known_extent(statement, counter).unwrap_or(self.typical[statement][counter])
    }

    pub fn known_extent(&self, statement: StmtId, counter: usize) -> Option<f64> {
        self.extents[statement][counter]
    }

    /// Where a statement's window starts, or else its depth. That is its innermost loops, if they are
    /// so short that LLVM writes them out, and keep its target within a line.
    pub fn window(&self, region: &Region, statement: StmtId) -> usize {
        let (extents, target) = (&self.extents[statement], region.statements[statement].target());
        let copies = extents.iter().enumerate().rev().scan(1.0, |copies, (counter, &extent)| {
            *copies *= extent
                .filter(|it| it * self.step_bytes(region, target, counter) <= self.machine.line)?;
            Some(*copies)
        });
        extents.len() - copies.take_while(|&it| it <= UNROLLED).count()
    }

    fn extents(&self, statement: StmtId) -> Vec<f64> {
        (0..self.typical[statement].len()).map(|it| self.extent(statement, it)).collect()
    }

    pub fn instances(&self, statement: StmtId) -> f64 {
        self.extents(statement).iter().product()
    }

    /// The lines that one instance is the first to touch, if `counter` is that of the innermost loop.
    pub fn stride_cost(&self, region: &Region, statement: StmtId, counter: usize) -> f64 {
        let streams = region.in_memory(&region.statements[statement]);
        let streams = streams.unique_by(|it| (it.is_write, stream(it)));
        streams
            .map(|access| {
                self.step_bytes(region, access, counter).min(self.machine.line) / self.machine.line
            })
            .sum()
    }

    /// The bytes that every access in memory moves, at least, when `counter` takes a step.
    pub fn shortest_step(&self, region: &Region, statement: StmtId, counter: usize) -> Option<f64> {
        let accesses = region.in_memory(&region.statements[statement]);
        accesses.map(|it| self.step_bytes(region, it, counter)).reduce(f64::min)
    }

    /// The bytes that an access moves when `counter` takes a step.
    pub fn step_bytes(&self, region: &Region, access: &Access, counter: usize) -> f64 {
        let array = &region.arrays[access.array];
        let sizes = array.memory().map_or(&[][..], |it| &it.sizes);
        let (mut bytes, mut stride) = (0.0, array.unit() as f64);
        for (dim, subscript) in access.subscripts.iter().enumerate().rev() {
            bytes += stride * subscript.slope(counter).unwrap_or(1).abs() as f64;
            let size = dim
                .checked_sub(array.rank - sizes.len())
                .and_then(|it| sizes.get(it)?.as_constant());
            stride *= size.map_or(TYPICAL_TRIPS, |it| it as f64);
        }
        if access.address.is_some() { self.machine.line } else { bytes }
    }

    pub fn cycles(&self, schedule: &Schedule) -> isl::Result<f64> {
        let mut total = 0.0;
        for (_, group) in
            &schedule.placed().into_iter().chunk_by(|it| it.path[..open_depth(it)].to_vec())
        {
            total += self.compute(schedule, &group.collect_vec())?;
        }
        for (bytes, penalty) in self.machine.caches.into_iter().zip(PENALTIES) {
            let capacity = USABLE * bytes / self.machine.line;
            total += penalty
                * schedule
                    .roots
                    .iter()
                    .map(|it| self.misses(schedule, it, 0, capacity))
                    .sum::<f64>();
        }
        for (id, _) in schedule.region.arrays.iter().filter(|(_, it)| it.is_scalar() && it.rank > 1)
        {
            let lengths =
                Storage::of(schedule, id)?.dims.into_iter().map(|it| it.length.as_constant());
            let cells: f64 = lengths.map(|it| it.map_or(TYPICAL_TRIPS, |it| it as f64)).product();
            total += if cells * 8.0 > self.machine.caches[1] { FRESH_CELL * cells } else { 0.0 };
        }
        Ok(total)
    }

    /// The instances of a leaf. A filter leaves the edge of a tile, unless the loops are its bulk.
    pub(super) fn weight(&self, schedule: &Schedule, leaf: &Leaf) -> f64 {
        let pieces = schedule
            .roots
            .iter()
            .flat_map(Node::leaves)
            .filter(|it| it.statement == leaf.statement)
            .collect_vec();
        let tiles = |it: &Leaf| it.rows.iter().filter(|row| !row.is_linear()).count();
        let most = pieces.iter().map(|it| tiles(it)).max().unwrap_or(0);
        let is_thin = |it: &Leaf| {
            it.is_border
                || tiles(it) < most
                || it.filter.conjuncts().iter().any(|it| matches!(it, crate::model::Cond::Zero(_)))
        };
        if is_thin(leaf) {
            0.02
        } else {
            1.0 / pieces.iter().filter(|it| !is_thin(it)).count() as f64
        }
    }

    /// The time in the core for neighbouring statements of one loop.
    fn compute(&self, schedule: &Schedule, group: &[Placed]) -> isl::Result<f64> {
        let (region, depth) = (&*schedule.region, open_depth(&group[0]));
        let Some(inner) = depth.checked_sub(1) else { return Ok(0.0) };
        let leaves = group.iter().map(|it| it.leaf).collect_vec();
        let is_innermost = group[0].loops[inner]
            .body
            .iter()
            .all(|it| it.as_loop().is_none_or(|it| it.kind.lanes().is_some()));
        let unordered = is_innermost && !schedule.must_keep_order(&leaves, inner)?;
        let automatic = unordered
            && leaves.iter().all(|it| region.statements[it.statement].lane_bytes().is_some());
        let (mut work, mut chain, mut starts) = (0.0, 0f64, 0f64);
        for placed in group {
            let (leaf, statement) = (placed.leaf, &region.statements[placed.leaf.statement]);
            let instances = self.instances(leaf.statement) * self.weight(schedule, leaf);
            let moving = pivot(&leaf.rows[inner]);
            let lanes = placed.loops.iter().zip(&leaf.rows).filter_map(|(band, row)| {
                Some((band.kind, pivot(row)?, band.kind.lanes()? as f64))
            });
            let lanes = lanes.collect_vec();
            let explicit =
                lanes.iter().find(|it| matches!(it.0, BandKind::Vector(_))).map(|it| it.1);
            let along = explicit.or(moving.filter(|_| automatic));
            let width = along.map_or(1.0, |it| {
                f64::from(self.machine.lanes(statement.lane_bytes().unwrap_or(8)))
                    .min(self.extent(leaf.statement, it))
            });
            let transfer = |(at, access): (usize, &Access)| {
                let packed = placed.loops.iter().any(|band| {
                    band.packs.iter().any(|it| (it.statement, it.access) == (leaf.statement, at))
                });
                let is_array = region.arrays[access.array].memory().is_some();
                let shared: f64 =
                    lanes.iter().filter(|it| !access.uses(it.1)).map(|it| it.2).product();
                match along.filter(|&it| access.uses(it)) {
                    _ if !is_array || !moving.is_some_and(|it| access.uses(it)) => 0.0,
                    Some(it) if packed || access.is_mostly_contiguous_in(it) => {
                        1.0 / width / shared
                    }
                    _ => 1.0 / shared,
                }
            };
            let transfers: f64 = statement.accesses.iter().enumerate().map(transfer).sum();
            work += instances * (throughput(statement) / width).max(transfers / 2.0);
            if !unordered && is_innermost && schedule.waits(leaf, &leaves, inner)? {
                let copies: f64 = lanes
                    .iter()
                    .filter(|it| statement.target().uses(it.1))
                    .map(|it| it.2)
                    .product();
                chain = chain.max(instances * latency(region, statement) / copies);
            }
            let trips = self.trips(leaf, inner) * lanes.iter().map(|it| it.2).product::<f64>();
            let is_loop = moving
                .and_then(|it| self.known_extent(leaf.statement, it))
                .is_none_or(|it| it > 4.0);
            starts = starts.max(if is_innermost && is_loop {
                LOOP_START * instances / trips
            } else {
                0.0
            });
        }
        Ok(f64::max(work, chain) + starts)
    }

    fn within(&self, leaf: &Leaf, depth: usize) -> Within {
        let (mut trips, mut skews) = (self.extents(leaf.statement), Vec::new());
        for row in &leaf.rows[..depth] {
            let Some(counter) = pivot(row) else { continue };
            match row.terms().exactly_one() {
                Ok((Atom::Floor(_, size), _)) => trips[counter] = trips[counter].min(*size as f64),
                _ => {
                    trips[counter] = 1.0;
                    skews.push((counter, row));
                }
            }
        }
        let mut spread = trips.clone();
        for (counter, row) in skews {
            spread[counter] += (0..counter)
                .map(|other| row.coefficient(other).abs() as f64 * (trips[other] - 1.0))
                .sum::<f64>();
        }
        Within { trips, spread }
    }

    pub(super) fn trips(&self, leaf: &Leaf, depth: usize) -> f64 {
        let [before, after] =
            [depth, depth + 1].map(|depth| self.within(leaf, depth).trips.iter().product::<f64>());
        (before / after).max(1.0)
    }

    /// The lines that `leaves` touch within one iteration of their first `depth` loops.
    fn lines(&self, schedule: &Schedule, leaves: &[&Leaf], depth: usize, priced: bool) -> f64 {
        let mut by_stream = BTreeMap::<_, f64>::new();
        for leaf in leaves {
            let spread = self.within(leaf, depth).spread;
            let share = if priced { self.weight(schedule, leaf) } else { 1.0 };
            for access in &schedule.region.statements[leaf.statement].accesses {
                let array = &schedule.region.arrays[access.array];
                if array.memory().is_none() {
                    continue;
                }
                let used = (0..spread.len()).filter(|&it| advances(access, it) && spread[it] > 1.0);
                let steps = used
                    .map(|it| (self.step_bytes(&schedule.region, access, it), spread[it]))
                    .sorted_by(|a, b| a.0.total_cmp(&b.0));
                // Runs of neighbouring bytes grow while steps stay within them; then they multiply.
                let (mut run, mut runs) = (array.unit() as f64, 1.0);
                for (step, count) in steps {
                    if step <= run.max(self.machine.line) {
                        run += step * (count - 1.0)
                    } else {
                        runs *= count
                    }
                }
                let length = (run / self.machine.line).max(1.0);
                let price = share * if priced && length < 2.0 { UNPREFETCHED } else { 1.0 };
                let shape = access
                    .subscripts
                    .iter()
                    .map(|it| (0..spread.len()).any(|at| it.uses(at) && spread[at] > 1.0))
                    .collect_vec();
                let lines = by_stream.entry((access.array, shape)).or_default();
                *lines = lines.max(runs * length * price);
            }
        }
        by_stream.values().sum()
    }

    /// A loop whose iterations fit in the cache misses once for each line; any other starts afresh in
    /// each iteration.
    fn misses(&self, schedule: &Schedule, node: &Node, depth: usize, capacity: f64) -> f64 {
        let leaves = node.leaves();
        match node {
            Node::Loop(Band { body, .. })
                if self.lines(schedule, &leaves, depth + 1, false) > capacity =>
            {
                let trips = leaves.iter().map(|it| self.trips(it, depth)).fold(1.0, f64::max);
                trips
                    * body
                        .iter()
                        .map(|it| self.misses(schedule, it, depth + 1, capacity))
                        .sum::<f64>()
            }
            _ => self.lines(schedule, &leaves, depth, true),
        }
    }
}

/// The iterations to assume for each loop of a statement.
fn typical(region: &Region, statement: &Statement) -> isl::Result<Vec<f64>> {
    let in_memory = |it: &&Access| region.arrays[it.array].memory().is_some();
    let target = statement.target();
    let planes = (0..statement.depth()).filter(|&it| target.uses(it) && !advances(target, it));
    let is_solid = in_memory(&target) && target.subscripts.len() > 2 + planes.count();
    let is_stream = |depth: usize| {
        let mut inside =
            region.statements.values().filter(|it| it.loops.contains(&statement.loops[depth]));
        inside.all(|it| {
            let mut accesses = it.accesses.iter().filter(in_memory);
            it.depth() == depth + 1 && !accesses.any(|it| (0..depth).any(|at| advances(it, at)))
        })
    };
    let usual = if is_solid { TYPICAL_EDGE } else { TYPICAL_TRIPS };
    let domain = Set::new(statement.depth(), &statement.domain);
    let trips = |depth: usize| {
        let [values, mirrored] = [1, -1].map(|sign| domain.image(&[Aff::var(depth) * sign]));
        let is_window = depth > 0 && !target.uses(depth) && values.is_subset(&mirrored)?;
        Ok(match () {
            _ if is_window => TYPICAL_WINDOW,
            _ if is_stream(depth) => TYPICAL_STREAM,
            _ => usual,
        })
    };
    (0..statement.depth()).map(trips).collect()
}

/// Whether a counter takes an access ever further, and not only round a few planes, as in `u[t % 2]`.
pub fn advances(access: &Access, counter: usize) -> bool {
    const PERIODS: Int = 12;
    let later = [vec![0; counter], vec![PERIODS]].concat();
    let returns = |it: &Aff| it.evaluate(&later, &[]) == it.evaluate(&[], &[]);
    access.address.is_some() || !access.subscripts.iter().all(returns)
}

/// The number of loops around a leaf that stay loops.
fn open_depth(placed: &Placed) -> usize {
    placed.loops.iter().take_while(|band| band.kind.lanes().is_none()).count()
}

/// The innermost counter that a row depends on.
pub fn pivot(row: &Aff) -> Option<usize> {
    let mut last = None;
    row.mentions(&mut |atom| {
        last = last.max(if let Atom::Var(counter) = atom { Some(*counter) } else { None });
        false
    });
    last
}

/// Accesses that differ by constants share their lines.
fn stream(access: &Access) -> (ArrayId, Vec<Aff>) {
    (access.array, access.subscripts.iter().map(|it| it.clone() - it.constant()).collect())
}

/// The cycles from one operation to the next, and from its operands to its result.
fn timing(kind: &OpKind) -> (f64, f64) {
    match kind {
        OpKind::Convert(_) => (0.25, 1.0),
        OpKind::Infix("/" | "%") => (4.0, 14.0),
        OpKind::Root => (6.0, 18.0),
        OpKind::Call(name) if name == "sqrt" => timing(&OpKind::Root),
        OpKind::Call(name)
            if ["min", "max", "abs", "fma", "sign"].iter().any(|it| name.contains(it)) =>
        {
            (0.5, 2.0)
        }
        OpKind::Call(_) => (20.0, 40.0),
        _ => (0.5, 4.0),
    }
}

fn throughput(statement: &Statement) -> f64 {
    let each = statement.nodes.values().map(|node| {
        if let Operation::Apply(kind, _) = &node.operation { timing(kind).0 } else { 0.0 }
    });
    each.sum::<f64>().max(0.25)
}

/// The cycles from a read of a scalar, or of the array that the statement writes, to that write.
pub fn latency(region: &Region, statement: &Statement) -> f64 {
    if statement.reduction.is_some() {
        return 1.0;
    }
    // LLVM regroups sums of integers, so that few of their terms wait.
    const INTEGER_SUM: f64 = 0.5;
    let is_sum = |node: &model::Node, kind: &OpKind| {
        node.is_integer && matches!(kind, OpKind::Infix("+" | "-"))
    };
    let mut ready: Vec<Option<f64>> = Vec::new();
    for node in statement.nodes.values() {
        ready.push(match &node.operation {
            Operation::Read(at) => {
                let array = statement.accesses[*at].array;
                (array == statement.target().array || region.arrays[array].is_scalar())
                    .then_some(0.0)
            }
            Operation::Apply(kind, operands) => operands
                .iter()
                .filter_map(|it| ready[it.as_u32() as usize])
                .reduce(f64::max)
                .map(|it| it + if is_sum(node, kind) { INTEGER_SUM } else { timing(kind).1 }),
            _ => None,
        });
    }
    ready.into_iter().flatten().fold(1.0, f64::max)
}
