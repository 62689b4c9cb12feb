//! The steps of the schedule language. `docs/schedules.md` describes them for users.

use itertools::Itertools;

use super::operands::{Ids, Operands};
use super::permission::permitted;
use super::{LoopKind, Placed, Schedule, StepError};
use crate::isl::Algorithm;
use crate::model::{Int, LoopLabel};

/// A step whose operands are ids. Only these can be applied.
pub type Step = StepOf<Ids>;

/// One rewrite of a schedule. None is checked for legality until all are done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepOf<N: Operands> {
    Interchange(Vec<N::Loop>),
    Reverse(N::Loop),
    Skew {
        name: N::Loop,
        by: Vec<(N::Loop, Int)>,
    },
    Matrix {
        loops: Vec<N::Loop>,
        rows: Vec<Vec<Int>>,
    },
    /// A loop, and the one inside it that becomes part of it.
    Collapse {
        outer: N::Loop,
        inner: N::Loop,
    },
    Tile(Vec<(N::Loop, Int)>),
    /// Tiles of which at least one size is named.
    TileAtRunTime(Vec<(N::Loop, Size<N>)>),
    /// With no groups of statements, one loop for each cycle of dependences.
    Distribute {
        name: N::Loop,
        groups: Vec<Vec<N::Statement>>,
    },
    Fuse(Vec<N::Loop>),
    /// Fuses all that a loop holds, by the rows that it writes.
    Align(N::Loop),
    Shift {
        name: N::Loop,
        by: Int,
    },
    Peel {
        name: N::Loop,
        count: Int,
    },
    /// Splits off the iterations in which a subscript is clamped or wraps round.
    Interior(N::Loop),
    UnrollJam {
        name: N::Loop,
        copies: Int,
    },
    Vectorize {
        name: N::Loop,
        lanes: Int,
    },
    /// The same, but the named statements take the lanes one after another.
    VectorizeExcept {
        name: N::Loop,
        lanes: Int,
        serial: Vec<N::Statement>,
    },
    /// Gives the parts of a statement that wait for no earlier iteration statements of their own.
    Detach(N::Statement),
    /// A loop of the region, and the only values of some sizes for which the new code runs.
    Specialize {
        name: N::Loop,
        sizes: Vec<(N::Param, Int)>,
    },
    /// A loop, an array of which each of its iterations gets a copy, and the most cells in one.
    Privatize {
        name: N::Loop,
        array: N::Array,
        most: Int,
    },
    /// An innermost loop, the table that it fills, and the most cells in the row that stands in for it.
    Roll {
        name: N::Loop,
        array: N::Array,
        most: Int,
    },
    /// An update whose test of data seldom fails.
    Speculate(N::Statement),
    /// The most iterations of a loop for which the new code runs.
    Limit {
        name: N::Loop,
        most: Int,
    },
    /// A loop, and the least statement instances in it that are worth a fork.
    Parallel {
        name: N::Loop,
        least_work: Int,
    },
    /// A scalar, and the statement whose target it moves into, if not into a buffer.
    Expand {
        scalar: N::Array,
        home: Option<N::Statement>,
    },
    /// A loop, a statement, and which of its reads, from 1.
    Pack {
        name: N::Loop,
        statement: N::Statement,
        read: usize,
    },
    /// Splits off the one iteration that all dependences of a loop pass through.
    SplitIteration(N::Loop),
    /// Splits off the instances of a statement that lie outside the current tile of a loop.
    SplitBulk {
        name: N::Loop,
        statement: N::Statement,
        side: Side,
    },
    /// A statement, and how many iterations of its innermost loop do their loads together.
    Stage {
        statement: N::Statement,
        group: Option<Int>,
    },
    /// Tile sizes, and the orders within the tiles.
    Sequence {
        sizes: Vec<(N::Loop, Int)>,
        orders: Vec<super::Sequence<N>>,
    },
    Idiom(N::Loop),
    /// An innermost loop whose sums of narrow products take the target's dot-product instructions.
    Dot(N::Loop),
    /// New loops in the same order, for what the guard alone gains.
    Rebuild(N::Loop),
    /// The least counts that are worth the new code.
    Cutoff(Vec<(Count<N>, Int)>),
    /// Consecutive nests that are a region by themselves. The driver divides regions beforehand.
    Version(Vec<N::Loop>),
    /// Ends a version of the region that has this loop. The driver applies the next steps to the source.
    Otherwise(N::Loop),
    /// An affine schedule.
    Map(N::Map),
    /// The schedule that an algorithm finds.
    Search(Algorithm),
}

/// The size of a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size<N: Operands = Ids> {
    Fixed(Int),
    /// An integer argument or global.
    Named(N::Param),
}

/// What a cutoff counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Count<N: Operands = Ids> {
    /// The points in the box around a statement's instances.
    Instances(N::Statement),
    /// The product of the numbers of values that some loops take.
    Iterations(Vec<N::Loop>),
}

/// The first operand of a step, which tells its region.
pub enum Anchor<'a, N: Operands> {
    Loop(&'a N::Loop),
    Statement(&'a N::Statement),
    Scalar(&'a N::Array),
    Map(&'a N::Map),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    First,
    Last,
}

impl<N: Operands> StepOf<N> {
    pub fn anchor(&self) -> Option<Anchor<'_, N>> {
        use StepOf::*;
        Some(match self {
            Interchange(names) | Matrix { loops: names, .. } | Fuse(names) | Version(names) => {
                Anchor::Loop(names.first()?)
            }
            Tile(sizes) | Sequence { sizes, .. } => Anchor::Loop(&sizes.first()?.0),
            TileAtRunTime(sizes) => Anchor::Loop(&sizes.first()?.0),
            Cutoff(least) => match &least.first()?.0 {
                Count::Instances(statement) => Anchor::Statement(statement),
                Count::Iterations(names) => Anchor::Loop(names.first()?),
            },
            Reverse(name)
            | Skew { name, .. }
            | Collapse { outer: name, .. }
            | Distribute { name, .. }
            | Shift { name, .. }
            | Peel { name, .. }
            | Interior(name)
            | UnrollJam { name, .. }
            | Vectorize { name, .. }
            | VectorizeExcept { name, .. }
            | Limit { name, .. }
            | Specialize { name, .. }
            | Roll { name, .. }
            | Privatize { name, .. }
            | Parallel { name, .. }
            | Pack { name, .. }
            | SplitIteration(name)
            | SplitBulk { name, .. }
            | Rebuild(name)
            | Otherwise(name)
            | Align(name)
            | Dot(name)
            | Idiom(name) => Anchor::Loop(name),
            Detach(statement) | Speculate(statement) | Stage { statement, .. } => {
                Anchor::Statement(statement)
            }
            Expand { scalar, .. } => Anchor::Scalar(scalar),
            Map(map) => Anchor::Map(map),
            Search(_) => return None,
        })
    }
}

impl Schedule {
    const MOST_LOOPS: usize = 32;
    const MOST_COPIES: usize = 2048;
    /// The copies in a `sequence` cost less to analyse: a load and a store for each point.
    const MOST_SPELT_OUT: usize = 2 * super::MOST_POINTS as usize;

    pub fn after(&self, steps: &[Step]) -> Result<Schedule, StepError> {
        steps.iter().try_fold(self.clone(), |schedule, step| schedule.then(step))
    }

    /// The schedule after one more step.
    pub fn then(&self, step: &Step) -> Result<Schedule, StepError> {
        let mut next = self.clone();
        match step {
            Step::Interchange(names) => next.interchange(names),
            Step::Reverse(name) => next.matrix(std::slice::from_ref(name), &[vec![-1]]),
            Step::Skew { name, by } => next.skew(*name, by),
            Step::Matrix { loops: names, rows } => next.matrix(names, rows),
            Step::Collapse { outer, inner } => next.collapse(*outer, *inner),
            Step::Tile(sizes) => {
                let sizes = sizes.iter().map(|(name, size)| (*name, Size::Fixed(*size)));
                next.tile(&sizes.collect::<Vec<_>>())
            }
            Step::TileAtRunTime(sizes) => next.tile(sizes),
            Step::Search(algorithm) => next.search(*algorithm),
            Step::Distribute { name, groups } => next.distribute(*name, groups),
            Step::Fuse(names) => next.fuse(names),
            Step::Align(name) => next.align(*name),
            Step::Shift { name, by } => next.shift(*name, *by),
            Step::Peel { name, count } => next.peel(*name, *count),
            Step::Interior(name) => next.interior(*name),
            Step::UnrollJam { name, copies } => next.jam(*name, LoopKind::Unrolled(*copies), &[]),
            Step::Vectorize { name, lanes } => next.jam(*name, LoopKind::Vector(*lanes), &[]),
            Step::VectorizeExcept { name, lanes, serial } => {
                next.jam(*name, LoopKind::Vector(*lanes), serial)
            }
            Step::Detach(statement) => next.detach(*statement),
            Step::Specialize { name, sizes } => next.specialize(*name, sizes),
            Step::Privatize { name, array, most } => next.privatize(*name, **array, *most),
            Step::Roll { name, array, most } => next.roll(*name, **array, *most),
            Step::Speculate(statement) => next.speculate(*statement),
            Step::Limit { name, most } => next.limit(*name, *most),
            Step::Parallel { name, least_work } => next.parallel(*name, *least_work),
            Step::Expand { scalar, home } => next.expand(**scalar, *home),
            Step::Pack { name, statement, read } => next.pack(*name, *statement, *read),
            Step::SplitIteration(name) => next.split_iteration(*name),
            Step::SplitBulk { name, statement, side } => next.split_bulk(*name, *statement, *side),
            Step::Stage { statement, group } => next.stage(*statement, *group),
            Step::Sequence { sizes, orders } => next.sequence(sizes, orders),
            Step::Idiom(name) => next.mark(*name, LoopKind::Idiom),
            Step::Dot(name) => next.mark(*name, LoopKind::Dot),
            Step::Rebuild(name) => next.find(*name).map(drop),
            Step::Cutoff(least) => next.cutoff(least),
            Step::Version(names) => next.version(names),
            Step::Otherwise(_) => Ok(()),
            Step::Map(times) => next.map(times),
        }?;
        let subject = match step.anchor() {
            Some(Anchor::Loop(&name)) => self.find(name).ok(),
            _ => None,
        };
        next.subjects.push(subject.and_then(|path| self.loop_at(&path).ancestor));
        next.make_names_unique();
        next.check_size()?;
        permitted(&next)?;
        next.check_marks()?;
        next.check_open_loops()?;
        next.check_parking(self)?;
        Ok(next)
    }

    fn version(&self, names: &[LoopLabel]) -> Result<(), StepError> {
        let is_whole = names == self.region.outermost_names();
        if is_whole { Ok(()) } else { Err(StepError::NoVersion(names.iter().join(" "))) }
    }

    fn check_size(&self) -> Result<(), StepError> {
        let placed = self.placed();
        let copies = |placed: &Placed| {
            let each = placed.loops.iter().map(|node| match node.kind {
                LoopKind::Unrolled(count) => count as usize,
                _ => 1,
            });
            each.fold(1, usize::saturating_mul)
        };
        let total = placed.iter().map(copies).fold(0, usize::saturating_add);
        let is_spelt_out = |leaf: &Placed| {
            let mut kinds = leaf.loops.iter().map(|node| node.kind);
            kinds.find(|kind| kind.lanes().is_some()) == Some(LoopKind::Unrolled(1))
        };
        let most =
            if placed.iter().any(is_spelt_out) { Self::MOST_SPELT_OUT } else { Self::MOST_COPIES };
        if total > most || placed.iter().any(|placed| placed.loops.len() > Self::MOST_LOOPS) {
            return Err(StepError::TooLarge(Self::MOST_LOOPS, most));
        }
        let mut rows = placed.iter().flat_map(|placed| &placed.leaf.rows);
        if rows.any(|row| row.magnitude() > crate::model::PARAM_LIMIT) {
            Err(StepError::Overflow)
        } else {
            Ok(())
        }
    }
}
