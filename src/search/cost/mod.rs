//! The cost model: the cycles that a schedule takes, as a function of the run-time sizes.
//!
//! A schedule is first reduced to an [`Outline`], which is plain numbers and needs isl no more. That
//! is then evaluated at many [`Sizes`]. The source's own order is estimated in the same way, as the
//! code that LLVM will make of it.

mod access;
mod body;
mod carried;
mod machine;
mod member;
mod memory;
mod operations;
mod overlap;
mod piece;
mod pipeline;
mod sizes;
mod space;
mod spared;
mod tile;

pub use access::{advances, lag};
use itertools::Itertools;
pub use machine::Machine;
pub use operations::{latency, may_split};
pub use overlap::{reads_across_gap, stays_scalar};
pub use sizes::{Sizes, TYPICAL_WINDOW, Unknowns};
pub use space::pivot;

use self::body::{Body, UNROLLED};
use self::carried::Memo;
use self::piece::Piece;
use self::pipeline::Pipeline;
use self::sizes::TYPICAL_TRIPS;
use self::space::Space;
use self::spared::Repeated;
use crate::isl;
use crate::model::{Access, Aff, ArrayId, Assumption, Region, StmtId};
use crate::schedule::{Leaf, Schedule};

/// The share by which the estimate of a loop that lxform has rewritten may be too low.
const ERROR: f64 = 0.15;
/// The shares of instances that pass a test of data, for none of which a plan may lose.
const DENSITIES: [f64; 3] = [1.0, 0.1, 0.0];

pub struct Model {
    pub machine: Machine,
    pub unknowns: Unknowns,
    /// Large sizes, at which strategies shape their proposals.
    pub typical: Sizes,
    densities: Vec<f64>,
    memo: Memo,
}

/// A schedule, ready to be evaluated.
pub struct Outline {
    pieces: Vec<Piece>,
    bodies: Vec<Body>,
    /// The cycles of the run-time checks, but for the test of rows.
    checks: f64,
    /// The arrays whose rows are tested, and how many of their dimensions choose a row.
    tables: Vec<(ArrayId, usize)>,
    /// The arrays of indices whose range is found.
    indices: Vec<ArrayId>,
    /// Whether the guard leaves it only data that passes its tests.
    is_dense: bool,
    /// The work that only the source has.
    repeated: Vec<Repeated>,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub cycles: f64,
    /// How many more there may be.
    pub error: f64,
}

impl Outline {
    /// Whether it runs at all on such data.
    pub fn admits(&self, sizes: &Sizes) -> bool {
        !self.is_dense || sizes.density == 1.0
    }
}

impl Model {
    pub fn new(region: &Region, machine: Machine) -> isl::Result<Model> {
        let unknowns = Unknowns::of(region)?;
        let tests_data = region.statements.values().any(|each| !each.guard.tests().is_empty());
        Ok(Model {
            typical: unknowns.at(&unknowns.typical()),
            densities: DENSITIES[..if tests_data { DENSITIES.len() } else { 1 }].to_vec(),
            memo: Memo::default(),
            machine,
            unknowns,
        })
    }

    /// The model of another form of the same region.
    pub fn of(&self, region: &Region) -> isl::Result<Model> {
        Ok(Model { densities: self.densities.clone(), ..Model::new(region, self.machine.clone())? })
    }

    /// The model for which no run-time size is typically more than `side`.
    pub fn with_sides(&self, side: f64) -> Model {
        let mut unknowns = self.unknowns.clone();
        unknowns.variables.iter_mut().for_each(|own| own.typical = own.typical.min(side));
        let (machine, densities) = (self.machine.clone(), self.densities.clone());
        let typical = unknowns.at(&unknowns.typical());
        Model { machine, unknowns, typical, densities, memo: Memo::default() }
    }

    /// The model for tests of data that are known to pass this share of the instances.
    pub fn expecting(self, density: Option<f64>) -> Model {
        Model { densities: density.map_or(self.densities, |density| vec![density]), ..self }
    }

    /// The loops as LLVM gets them if lxform does nothing.
    pub fn source(&self, original: &Schedule) -> isl::Result<Outline> {
        let mut outline = self.loops(original, true)?;
        outline.repeated = spared::repeated(original, &mut outline.bodies);
        Ok(outline)
    }

    /// The new loops, behind their run-time checks.
    pub fn outline(&self, schedule: &Schedule) -> isl::Result<Outline> {
        /// The cycles to call the function that holds register tiles and buffers.
        const CALL: f64 = 20.0;
        let mut outline = self.loops(schedule, false)?;
        let mut streams = outline.pieces.iter().flat_map(|piece| &piece.streams);
        let is_heavy = streams.any(|stream| !stream.is_array && !stream.is_register)
            || schedule.loops().iter().any(|(_, node)| node.kind.lanes().is_some());
        outline.checks = if is_heavy { CALL } else { 4.0 };
        for assumption in &schedule.region.assumptions {
            outline.checks += if matches!(assumption, Assumption::Holds(..)) { 1.5 } else { 4.0 };
            if let Assumption::RowsApart { tables, .. } = assumption {
                let depth = |id| Some((id, schedule.region.arrays[id].memory()?.table?.depth()));
                outline
                    .tables
                    .extend(tables.iter().map(|rows| rows.array).unique().flat_map(depth));
            } else if let Assumption::Disjoint(a, b) = assumption {
                let indices = a.indices().chain(b.indices()).map(|(_, indices)| indices.array);
                outline.indices = outline.indices.iter().copied().chain(indices).unique().collect();
            }
        }
        Ok(outline)
    }

    fn loops(&self, schedule: &Schedule, is_source: bool) -> isl::Result<Outline> {
        let placed = schedule.placed();
        let pieces = placed.iter().map(|own| Piece::new(schedule, &placed, own, &self.unknowns));
        let pieces = pieces.collect_vec();
        let bodies = body::bodies(self, schedule, (&placed, &pieces), is_source)?;
        let is_dense =
            schedule.region.assumptions.iter().any(|test| matches!(test, Assumption::Passes(_)))
                && self.densities.contains(&1.0)
                && schedule.region.statements.values().all(|own| own.target().certain);
        let (tables, indices, repeated) = Default::default();
        Ok(Outline { pieces, bodies, checks: 0.0, tables, indices, is_dense, repeated })
    }

    pub fn estimate(&self, outline: &Outline, sizes: &Sizes) -> Estimate {
        /// The cycles to test one row of a table whose rows are in no order.
        const ROW: f64 = 140.0;
        /// The cycles to take one index into a range.
        const INDEX: f64 = 0.5;
        let cells = |array: ArrayId, dims| sizes.shapes[array].iter().take(dims).product::<f64>();
        let rows: f64 = outline.tables.iter().map(|&(array, depth)| cells(array, depth)).sum();
        let indices: f64 = outline.indices.iter().map(|&array| cells(array, usize::MAX)).sum();
        let repeated = outline.repeated.iter().map(|work| work.cycles(&outline.pieces, sizes));
        let checks = outline.checks + ROW * rows + INDEX * indices + repeated.sum::<f64>();
        let misses = memory::cycles(&self.machine, &outline.pieces, sizes);
        let pipeline = Pipeline { machine: &self.machine, pieces: &outline.pieces, sizes };
        let (work, error) = outline.bodies.iter().fold((0.0, 0.0), |(work, error), body| {
            let cycles = pipeline.cycles(body);
            (work + cycles, error + if body.is_unchanged { 0.0 } else { ERROR * cycles })
        });
        // The core works on while lines arrive, so the lesser of the two costs little.
        let cycles = misses.hypot(work);
        Estimate { cycles: checks + cycles, error: misses.hypot(work + error) - cycles }
    }

    /// These values of the variables, with each density of data that matters.
    pub fn cases(&self, values: &[f64]) -> Vec<Sizes> {
        let sizes = self.unknowns.at(values);
        self.densities.iter().map(|&density| Sizes { density, ..sizes.clone() }).collect()
    }

    /// The cycles of a schedule's loops at typical sizes.
    pub fn cycles(&self, schedule: &Schedule) -> isl::Result<f64> {
        Ok(self.estimate(&self.loops(schedule, false)?, &self.typical).cycles)
    }

    /// How many values a counter typically takes.
    pub fn extent(&self, statement: StmtId, counter: usize) -> f64 {
        self.typical.extents[statement][counter]
    }

    /// The most values that a counter takes, if constants bound that.
    pub fn known_extent(&self, statement: StmtId, counter: usize) -> Option<f64> {
        self.unknowns.extents[statement][counter].most
    }

    /// The same, if it takes that many whatever the sizes.
    fn fixed_extent(&self, statement: StmtId, counter: usize) -> Option<f64> {
        let extent = self.unknowns.extents[statement][counter];
        extent.most.filter(|_| extent.variable.is_none())
    }

    /// The typical instances of a leaf of `schedule`.
    pub fn instances(&self, schedule: &Schedule, leaf: &Leaf) -> f64 {
        let placed = schedule.placed();
        let own = placed.iter().find(|own| own.leaf == leaf);
        let piece = own.map(|own| Piece::new(schedule, &placed, own, &self.unknowns));
        let share = piece.map_or(1.0, |piece| piece.share(&self.typical));
        share * self.typical.extents[leaf.source].iter().product::<f64>()
    }

    /// The typical iterations of the loop at `depth` around a leaf.
    pub fn trips(&self, leaf: &Leaf, depth: usize) -> f64 {
        let extents = &self.typical.extents[leaf.source];
        Space::of(&leaf.rows, extents.len()).trips(depth, extents)
    }

    /// Where a statement's window starts, or else its depth. That is its innermost loops, if they are
    /// so short that LLVM writes them out, and keep its target within a line.
    pub fn window(&self, region: &Region, leaf: &Leaf) -> usize {
        let statement = leaf.statement;
        let (depth, target) =
            (region.statements[statement].depth(), region.statements[statement].target());
        let copies = (0..depth).rev().scan(1.0, |copies, counter| {
            let step = self.step_bytes(region, target, counter);
            let is_counted =
                region.loops[region.statements[statement].loops[counter]].running.is_none();
            let extent = self.known_extent(leaf.source, counter).filter(|_| is_counted);
            *copies *= extent.filter(|extent| extent * step <= self.machine.line)?;
            Some(*copies)
        });
        depth - copies.take_while(|&copies| copies <= UNROLLED).count()
    }

    /// The lines that one instance is the first to touch, if `counter` is that of the innermost loop.
    pub fn stride_cost(&self, region: &Region, statement: StmtId, counter: usize) -> f64 {
        // Accesses that differ by constants share their lines.
        let stream = |access: &&Access| {
            let moving = |subscript: &Aff| subscript.clone() - subscript.constant();
            (access.is_write, access.array, access.subscripts.iter().map(moving).collect_vec())
        };
        let streams = region.in_memory(&region.statements[statement]).unique_by(stream);
        let bytes = streams.map(|access| self.step_bytes(region, access, counter));
        bytes.map(|bytes| (bytes / self.machine.line).min(1.0)).sum()
    }

    /// The bytes that every access in memory moves, at least, when `counter` takes a step.
    pub fn shortest_step(&self, region: &Region, statement: StmtId, counter: usize) -> Option<f64> {
        let accesses = region.in_memory(&region.statements[statement]);
        accesses.map(|access| self.step_bytes(region, access, counter)).reduce(f64::min)
    }

    /// The bytes that an access typically moves when `counter` takes a step.
    pub fn step_bytes(&self, region: &Region, access: &Access, counter: usize) -> f64 {
        const TYPICAL_STRIDE: f64 = 2.0;
        let array = &region.arrays[access.array];
        let sizes = array.memory().map_or(&[][..], |memory| &memory.sizes);
        let (mut bytes, mut stride) = (0.0, array.unit() as f64);
        for (dim, subscript) in access.subscripts.iter().enumerate().rev() {
            bytes += stride * subscript.slope(counter).unwrap_or(1).abs() as f64;
            let size = dim.checked_sub(array.rank - sizes.len());
            let size = size.and_then(|at| sizes.get(at)?.as_constant());
            // Fortran's `a(1:n:s, :)` has a first dimension of `s` cells, of which one is used.
            let is_stride = dim + 1 == array.rank
                && subscript.as_constant().is_some()
                && array.memory().is_some_and(|memory| memory.is_column_major);
            let typical = if is_stride { TYPICAL_STRIDE } else { TYPICAL_TRIPS };
            stride *= size.map_or(typical, |cells| cells as f64);
        }
        match (access.address, access.computed_stride(counter)) {
            (None, _) => bytes,
            (_, Some(elements)) => (elements.abs() * array.unit()) as f64,
            (_, None) => self.machine.line,
        }
    }
}
