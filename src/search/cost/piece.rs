//! One leaf of a schedule, with all that an estimate needs and that does not depend on the sizes.

use itertools::Itertools;

use super::access::flattened;
use super::sizes::Sizes;
use super::space::Space;
use super::{Machine, Unknowns};
use crate::deps::End;
use crate::model::{Access, Aff, ArrayId, Cond, Region, Statement, StmtId};
use crate::schedule::{LoopKind, LoopNode, Placed, Schedule};

/// What is left of the time when two threads share the work.
const ON_THREADS: f64 = 0.55;

/// The neighbours that are taken to run about as long, if only their counters tell them apart.
const ALIKE: f64 = 4.0;

/// A set of a piece's axes, as bits.
pub type Axes = u32;

pub struct Piece {
    /// See [`Leaf::source`](crate::schedule::Leaf::source).
    source: StmtId,
    pub path: Vec<usize>,
    pub space: Space,
    /// One for each of the statement's accesses.
    pub streams: Vec<Stream>,
    /// The depth of a parallel loop around it, and the instances below which that stays serial.
    pub parallel: Option<(usize, f64)>,
    /// The depths of the loops around it that data ends.
    pub open: Vec<usize>,
    /// See [`is_smooth`].
    is_smooth: bool,
    /// The share of its statement's box of instances, before any edge is taken away.
    share: f64,
    /// Its own edge if it is one, and else those that were split off its statement.
    edges: Vec<Edge>,
    is_edge: bool,
    /// Whether it runs where the test of an earlier statement fails, as an `else` does.
    is_alternative: bool,
}

/// A strip of iterations that was split off along the longest of some counters.
#[derive(Clone)]
struct Edge {
    width: f64,
    counters: Vec<usize>,
}

/// The cells that one access goes through.
pub struct Stream {
    pub array: ArrayId,
    /// Whether it is kept in registers.
    pub is_register: bool,
    /// Whether it belongs to one of the program's arrays.
    pub is_array: bool,
    /// Whether it is made only once a test of data has passed.
    pub is_guarded: bool,
    pub unit: f64,
    /// The cells in one element.
    pub width: f64,
    /// The greatest power of two that is known to divide the bytes of a row.
    pub alignment: f64,
    /// For each axis, the cells that one step moves in each dimension.
    pub steps: Vec<Vec<f64>>,
    /// The axes that change its address.
    pub moves: Axes,
    /// The axes along which no constant stride leads to the next element.
    pub irregular: Axes,
    /// The axes that take it to another row of a table of pointers.
    pub changes_row: Axes,
    /// The depth of the loop that packs it.
    pub packed_at: Option<usize>,
    /// Whether an earlier read has filled its packed tile.
    pub shares_tile: bool,
}

impl Piece {
    pub fn new(schedule: &Schedule, all: &[Placed], own: &Placed, unknowns: &Unknowns) -> Piece {
        let (id, statement) = (own.leaf.statement, &schedule.region.statements[own.leaf.statement]);
        let space = Space::of(&own.leaf.rows, statement.depth());
        let siblings = all.iter().map(|placed| placed.leaf).filter(|leaf| leaf.statement == id);
        let edge = |leaf: &crate::schedule::Leaf| {
            let counters = (0..statement.depth()).filter(|&at| leaf.filter.uses(at)).collect();
            Some(Edge { width: leaf.edge? as f64, counters })
        };
        let (edges, bulks) = match edge(own.leaf) {
            Some(edge) => (vec![edge], 1),
            None => (
                siblings.clone().filter_map(edge).collect(),
                siblings.filter(|leaf| leaf.edge.is_none()).count(),
            ),
        };
        let threaded = own.loops.iter().position(|node| node.kind == LoopKind::Parallel);
        let is_open = |node: &&LoopNode| {
            node.source.is_some_and(|id| schedule.region.loops[id].running.is_some())
        };
        let open = own.loops.iter().positions(is_open).collect_vec();
        let stream = |access| Stream::new(schedule, all, own, &space, access);
        Piece {
            is_smooth: is_smooth(&schedule.region),
            source: own.leaf.source,
            path: own.path.clone(),
            streams: (0..statement.accesses.len()).map(stream).collect(),
            parallel: threaded.map(|depth| (depth, own.loops[depth].least_work as f64)),
            is_alternative: is_alternative(&schedule.region, statement, !open.is_empty()),
            open,
            share: unknowns.fill[own.leaf.source] / bulks as f64,
            is_edge: own.leaf.edge.is_some(),
            edges,
            space,
        }
    }

    pub fn extents<'s>(&self, sizes: &'s Sizes) -> &'s [f64] {
        &sizes.extents[self.source]
    }

    /// The share of its instances that pass its test of data.
    pub fn density(&self, sizes: &Sizes) -> f64 {
        if self.is_alternative { 1.0 - sizes.density } else { sizes.density }
    }

    /// The share of the box around its statement's instances that it runs.
    pub fn share(&self, sizes: &Sizes) -> f64 {
        let part = |edge: &Edge| {
            let each = edge.counters.iter().map(|&counter| self.extents(sizes)[counter]);
            edge.width / each.fold(edge.width, f64::max)
        };
        let edges: f64 = self.edges.iter().map(part).sum();
        let running: f64 = self.open.iter().map(|&depth| self.running(depth, sizes)).product();
        running * self.share * if self.is_edge { edges } else { (1.0 - edges).max(0.0) }
    }

    /// The share of its iterations that the loop at `depth` makes. If data ends it, an instance runs
    /// either once or long, and the loop goes on while any of the instances in it does. Long runs are
    /// taken to be rarer than passed tests, since a lone one costs vectors most.
    pub fn running(&self, depth: usize, sizes: &Sizes) -> f64 {
        if !self.open.contains(&depth) {
            return 1.0;
        }
        let (space, extents) = (&self.space, self.extents(sizes));
        let counter = space.axis_at[depth].map_or(0, |axis| space.axes[axis].counters[0]);
        let outer = (0..space.axes.len()).filter(|&axis| space.axes[axis].counters[0] < counter);
        let abreast: f64 = outer.map(|axis| space.range(axis, depth + 1, extents)).product();
        let apart = if self.is_smooth { (abreast / ALIKE).max(1.0) } else { abreast };
        let chance = 1.0 - (1.0 - sizes.density.powi(2)).powf(apart);
        chance + (1.0 - chance) / space.trips(depth, extents)
    }

    /// How often threads are started for it.
    pub fn forks(&self, sizes: &Sizes) -> Option<f64> {
        let ((depth, least), extents) = (self.parallel?, self.extents(sizes));
        let forks = self.space.iterations(depth, extents);
        let instances = self.share(sizes) * extents.iter().product::<f64>();
        (instances >= least * forks && self.space.trips(depth, extents) > 1.0).then_some(forks)
    }

    /// Its [`share`](Self::share), less what other threads take.
    pub fn weight(&self, sizes: &Sizes) -> f64 {
        self.share(sizes) * self.forks(sizes).map_or(1.0, |_| ON_THREADS)
    }
}

impl Stream {
    fn new(schedule: &Schedule, all: &[Placed], own: &Placed, space: &Space, at: usize) -> Stream {
        let (region, end) = (&schedule.region, End { statement: own.leaf.statement, access: at });
        let statement = &region.statements[end.statement];
        let (access, array) =
            (&statement.accesses[at], &region.arrays[statement.accesses[at].array]);
        let dims = flattened(region, access, statement.depth());
        let along = |direction: &[f64], slopes: &[f64]| -> f64 {
            direction.iter().zip(slopes).map(|(a, b)| a * b).sum()
        };
        let steps = space.axes.iter().map(|axis| {
            dims.iter().map(|dim| along(&axis.direction, &dim.slopes).abs()).collect_vec()
        });
        let steps = steps.collect_vec();
        let those = |test: &dyn Fn(usize) -> bool| {
            (0..space.axes.len()).filter(|&axis| test(axis)).map(|axis| 1 << axis).sum::<Axes>()
        };
        // Lowering straightens a subscript where the leaf has been cut off from the borders.
        let is_piecewise = |&counter: &usize| {
            let is_cut = own.leaf.edge.is_none() && own.leaf.filter.uses(counter);
            let is_straight = access.interior(counter) == Cond::TRUE;
            let inside = access.straightened(counter);
            inside.subscripts.iter().any(|subscript| subscript.slope(counter).is_none())
                || !is_straight && !is_cut
        };
        let irregular = those(&|axis| {
            let counters = &space.axes[axis].counters;
            let skips = counters.len() > 1 && steps[axis].iter().all(|&cells| cells == 0.0);
            let is_wild = |&counter: &usize| access.computed_stride(counter).is_none();
            access.address.is_some() && counters.iter().any(is_wild)
                || counters
                    .iter()
                    .any(|counter| is_piecewise(counter) || skips && access.uses(*counter))
        });
        let levels =
            array.memory().and_then(|memory| memory.table).map_or(0, |table| table.depth());
        let row = dims.last().and_then(|dim| dim.length).filter(|_| levels == 0);
        let row_bytes = row.map(|cells| (cells * array.unit() as f64) as u64);
        Stream {
            array: access.array,
            is_register: array.memory().is_none()
                && !is_buffered(all, own, space, schedule, access),
            is_array: array.memory().is_some(),
            is_guarded: !access.certain
                && !statement.guard.tests().is_empty()
                && region.open_loop(statement).is_none(),
            unit: array.unit() as f64,
            alignment: row_bytes.map_or(1.0, |bytes| 2f64.powi(bytes.trailing_zeros() as i32)),
            width: access.width.as_constant().unwrap_or(1) as f64,
            moves: irregular | those(&|axis| steps[axis].iter().any(|&cells| cells != 0.0)),
            changes_row: those(&|axis| steps[axis].iter().take(levels).any(|&rows| rows > 0.0)),
            shares_tile: own.loops.iter().any(|node| schedule.packed_with(node, end).is_some()),
            packed_at: own.loops.iter().position(|node| node.packs.contains(&end)),
            irregular,
            steps,
        }
    }

    /// Whether the machine can load and store its elements under a mask.
    pub fn has_masks(&self, machine: &Machine) -> bool {
        machine.unit.lanes_of((self.unit * self.width) as u32).has_masks
    }

    /// The elements from one point of an axis to the next, if they are in one row.
    pub fn stride(&self, axis: usize) -> Option<f64> {
        let (last, outer) = self.steps[axis].split_last()?;
        let stays = self.irregular & (1 << axis) == 0 && outer.iter().all(|&cells| cells == 0.0);
        stays.then_some(last / self.width)
    }
}

/// Whether the loops that data ends iterate on real functions of the counters, as those that draw a
/// fractal do. Memory and integer arithmetic give neighbours nothing in common.
fn is_smooth(region: &Region) -> bool {
    let mut repeated = region.statements.values().filter(|own| region.open_loop(own).is_some());
    let is_data = |read: &Access| {
        region.arrays[read.array].memory().is_some()
            && (read.address.is_some() || read.subscripts.iter().any(Aff::has_vars))
    };
    repeated.any(|own| own.nodes.values().any(|node| !node.is_integer))
        && !region.statements.values().flat_map(|own| own.reads()).any(is_data)
}

/// In a loop that data ends, the first test is that of its flag.
fn is_alternative(region: &Region, statement: &Statement, is_flagged: bool) -> bool {
    let outcome = |statement: &Statement| {
        let (test, expected) = *statement.guard.outcomes().get(usize::from(is_flagged))?;
        Some((statement.nodes[*test].value, expected))
    };
    let Some((value, expected)) = outcome(statement) else { return false };
    let mut alike = region.statements.values().filter_map(outcome);
    alike.find(|(other, _)| *other == value).is_some_and(|(_, first)| first != expected)
}

/// Whether a scalar has more values alive together than a register tile holds.
fn is_buffered(
    all: &[Placed],
    own: &Placed,
    space: &Space,
    schedule: &Schedule,
    access: &Access,
) -> bool {
    let shares = |other: &&Placed| {
        let accesses = &schedule.region.statements[other.leaf.statement].accesses;
        other.leaf.edge.is_some() == own.leaf.edge.is_some()
            && (other.leaf.edge.is_none() || other.leaf.filter == own.leaf.filter)
            && accesses.iter().any(|theirs| theirs.array == access.array)
    };
    let common = all.iter().filter(shares).map(|other| own.common_depth(other)).min().unwrap_or(0);
    let has_cells = |axis: usize| space.axes[axis].counters.iter().any(|&at| access.uses(at));
    // Values live through any loop that does not tell their cells apart.
    let outer =
        space.axis_at[..common].iter().take_while(|axis| axis.is_none_or(has_cells)).count();
    let mut inner = own.loops.iter().zip(&space.axis_at).skip(outer);
    inner.any(|(node, axis)| node.kind.lanes().is_none() && axis.is_some_and(has_cells))
}
