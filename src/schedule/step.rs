//! The steps of the schedule language. `docs/schedules.md` describes them for users.

use super::Schedule;
use super::permission::{Forbidden, permitted};
use crate::isl::{self, Algorithm};
use crate::model::Int;

/// One rewrite of a schedule. None is checked for legality until all are done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Interchange(Vec<String>),
    Reverse(String),
    Skew {
        name: String,
        by: Vec<(String, Int)>,
    },
    Matrix {
        loops: Vec<String>,
        rows: Vec<Vec<Int>>,
    },
    /// A loop, and the one inside it that becomes part of it.
    Collapse {
        outer: String,
        inner: String,
    },
    Tile(Vec<(String, Int)>),
    /// Tiles of which at least one size is named.
    TileAtRunTime(Vec<(String, Size)>),
    /// With no groups of statements, one loop for each cycle of dependences.
    Distribute {
        name: String,
        groups: Vec<Vec<String>>,
    },
    Fuse(Vec<String>),
    Shift {
        name: String,
        by: Int,
    },
    Peel {
        name: String,
        count: Int,
    },
    /// Splits off the iterations in which a subscript is clamped or wraps round.
    Interior(String),
    UnrollJam {
        name: String,
        copies: Int,
    },
    Vectorize {
        name: String,
        lanes: Int,
    },
    /// The same, but the named statements take the lanes one after another.
    VectorizeExcept {
        name: String,
        lanes: Int,
        serial: Vec<String>,
    },
    /// Gives the parts of a statement that wait for no earlier iteration statements of their own.
    Detach(String),
    /// A loop of the region, and the only values of some sizes for which the new code runs.
    Specialize {
        name: String,
        sizes: Vec<(String, Int)>,
    },
    /// A loop, an array of which each of its iterations gets a copy, and the most cells in one.
    Privatize {
        name: String,
        array: String,
        most: Int,
    },
    /// An innermost loop, the table that it fills, and the most cells in the row that stands in for it.
    Roll {
        name: String,
        array: String,
        most: Int,
    },
    /// An update whose test of data seldom fails.
    Speculate(String),
    /// The most iterations of a loop for which the new code runs.
    Limit {
        name: String,
        most: Int,
    },
    /// A loop, and the least statement instances in it that are worth a fork.
    Parallel {
        name: String,
        least_work: Int,
    },
    /// A scalar, and the statement whose target it moves into, if not into a buffer.
    Expand {
        scalar: String,
        home: Option<String>,
    },
    /// A loop, a statement, and which of its reads, from 1.
    Pack {
        name: String,
        statement: String,
        read: usize,
    },
    /// Splits off the one iteration that all dependences of a loop pass through.
    SplitIteration(String),
    /// Splits off the instances of a statement that lie outside the current tile of a loop.
    SplitBulk {
        name: String,
        statement: String,
        side: Side,
    },
    /// A statement, and how many iterations of its innermost loop do their loads together.
    Stage {
        statement: String,
        group: Option<Int>,
    },
    /// Tile sizes, and the orders within the tiles.
    Sequence {
        sizes: Vec<(String, Int)>,
        orders: Vec<super::Sequence>,
    },
    Idiom(String),
    /// New loops in the same order, for what the guard alone gains.
    Rebuild(String),
    /// The least instances of statements, and iterations of loops or of products such as `L1*L2`, that are worth the new code.
    Cutoff(Vec<(String, Int)>),
    /// Consecutive nests that are a region by themselves. The driver divides regions beforehand.
    Version(Vec<String>),
    /// An affine schedule, in isl's notation.
    Map(String),
    /// The schedule that an algorithm finds.
    Search(Algorithm),
}

/// The size of a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size {
    Fixed(Int),
    /// An integer argument or global.
    Named(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    First,
    Last,
}

/// Why a step cannot be carried out, whether or not its order would be legal.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StepError {
    #[error("there is no loop `{0}`")]
    UnknownLoop(String),
    #[error("there is no statement `{0}`")]
    UnknownStatement(String),
    #[error("there is no scalar `{0}`")]
    UnknownScalar(String),
    #[error("there is no integer argument or global `{0}`")]
    UnknownSize(String),
    #[error("`{0}` is ambiguous, as several loops go by it; name one as L1, L2, …")]
    Ambiguous(String),
    #[error("{0} and {1} are in different regions, which are scheduled apart")]
    Apart(String, String),
    #[error(
        "`{0}` must be consecutive loops of the source, in no other version, that can be analysed alone"
    )]
    NoVersion(String),
    #[error("{0} visits tiles of a size that is read at run time, and must stay as it is")]
    Unsized(String),
    #[error("`{0}` is named twice")]
    Repeated(String),
    #[error("{0} and {1} are not nested one in the other")]
    NotNested(String, String),
    #[error("{0} and {1} are not in the same loop; fuse the loops around them first")]
    NotSiblings(String, String),
    #[error("{0} is not in {1}")]
    NotInside(String, String),
    #[error("the size of {0} must be from 1 to {1}")]
    Size(String, Int),
    #[error("{0} is already unrolled, vectorised or replaced; make that the last step on it")]
    Finished(String),
    #[error("{0} and {1} cannot both be parallel, as one is inside the other")]
    NestedParallel(String, String),
    #[error("{0} cannot be parallel: {1} may set errno, of which each thread has its own")]
    SetsErrno(String, String),
    #[error("the matrix must be square, with a row for each loop, and have determinant 1 or -1")]
    NotUnimodular,
    #[error(
        "{1} must be all that is in {0}, have constant bounds less than 256 apart, and pack nothing"
    )]
    NotCollapsible(String, String),
    #[error("a coefficient grows past 2^40")]
    Overflow,
    #[error("the schedule grows past {0} loops around a statement, or {1} copies of statements")]
    TooLarge(usize, usize),
    #[error("{0} has an operation, a guard or an address that has no vector form")]
    NotVectorisable(String),
    #[error("data ends {0}, so it must stay one plain loop around just its own statements")]
    EndedByData(String),
    #[error("{0} does more than fill or copy consecutive elements")]
    NoIdiom(String),
    #[error("`{0}` cannot live in the target of {1}: {2}")]
    NoHome(String, String, &'static str),
    #[error("`{0}` cannot have a copy in {1}: {2}")]
    NotReplaceable(String, String, &'static str),
    #[error("{0} cannot be speculated: {1}")]
    NotSpeculable(String, &'static str),
    #[error("that read of {0} cannot be packed: {1}")]
    Unpackable(String, &'static str),
    #[error("nothing can be split off {0}")]
    NothingToSplit(String),
    #[error("{0} has no load that is sure to happen, other than of the cell that it writes")]
    NothingToStage(String),
    #[error("{0} is packed already, or computes nothing that could run ahead of its loop")]
    NothingToDetach(String),
    #[error("{0} holds further loops; distribute it first")]
    NotInnermost(String),
    #[error("the sequence {0}")]
    Sequence(String),
    #[error("the values of {0} cannot be parked in the target of {1}: {2}")]
    NoParking(String, String, &'static str),
    #[error("a sequence that parks values must be the last step to reorder or stage its nest")]
    Parked,
    #[error("the map {0}")]
    Map(String),
    #[error(transparent)]
    Forbidden(#[from] Forbidden),
    #[error(transparent)]
    Budget(#[from] isl::Error),
}

impl Step {
    /// The first loop, statement or scalar that the step names, which tells its region.
    pub fn anchor(&self) -> Option<&str> {
        use Step::*;
        match self {
            Interchange(names) | Matrix { loops: names, .. } | Fuse(names) | Version(names) => {
                names.first().map(String::as_str)
            }
            Tile(sizes) | Cutoff(sizes) | Sequence { sizes, .. } => {
                sizes.first().and_then(|(name, _)| name.split('*').next())
            }
            TileAtRunTime(sizes) => sizes.first().map(|(name, _)| name.as_str()),
            Search(_) => None,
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
            | Detach(name)
            | Limit { name, .. }
            | Speculate(name)
            | Specialize { name, .. }
            | Roll { name, .. }
            | Privatize { name, .. }
            | Parallel { name, .. }
            | Expand { scalar: name, .. }
            | Pack { name, .. }
            | SplitIteration(name)
            | SplitBulk { name, .. }
            | Stage { statement: name, .. }
            | Rebuild(name)
            | Idiom(name) => Some(name),
            Map(text) => {
                let first = text.split_once('{')?.1.split(['[', '-']).next();
                first.map(str::trim)
            }
        }
    }
}

impl StepError {
    /// The name that means nothing, if that is the error.
    pub fn unknown_name(&self) -> Option<&str> {
        use StepError::*;
        match self {
            UnknownLoop(name)
            | UnknownStatement(name)
            | UnknownScalar(name)
            | UnknownSize(name) => Some(name),
            _ => None,
        }
    }
}

impl Schedule {
    const MOST_LOOPS: usize = 32;
    const MOST_COPIES: usize = 2048;
    /// The copies in a `sequence` cost less to analyse: a load and a store for each point.
    const MOST_SPELT_OUT: usize = 2 * super::MOST_POINTS as usize;

    /// The schedule after one more step.
    pub fn then(&self, step: &Step) -> Result<Schedule, StepError> {
        let mut next = self.clone();
        match step {
            Step::Interchange(names) => next.interchange(names),
            Step::Reverse(name) => next.matrix(std::slice::from_ref(name), &[vec![-1]]),
            Step::Skew { name, by } => next.skew(name, by),
            Step::Matrix { loops: names, rows } => next.matrix(names, rows),
            Step::Collapse { outer, inner } => next.collapse(outer, inner),
            Step::Tile(sizes) => {
                let sizes = sizes.iter().map(|(name, size)| (name.clone(), Size::Fixed(*size)));
                next.tile(&sizes.collect::<Vec<_>>())
            }
            Step::TileAtRunTime(sizes) => next.tile(sizes),
            Step::Search(algorithm) => next.search(*algorithm),
            Step::Distribute { name, groups } => next.distribute(name, groups),
            Step::Fuse(names) => next.fuse(names),
            Step::Shift { name, by } => next.shift(name, *by),
            Step::Peel { name, count } => next.peel(name, *count),
            Step::Interior(name) => next.interior(name),
            Step::UnrollJam { name, copies: count } => {
                next.jam(name, super::LoopKind::Unrolled(*count), &[])
            }
            Step::Vectorize { name, lanes: count } => {
                next.jam(name, super::LoopKind::Vector(*count), &[])
            }
            Step::VectorizeExcept { name, lanes: count, serial } => {
                next.jam(name, super::LoopKind::Vector(*count), serial)
            }
            Step::Detach(statement) => next.detach(statement),
            Step::Specialize { name, sizes } => next.specialize(name, sizes),
            Step::Privatize { name, array, most } => next.privatize(name, array, *most),
            Step::Roll { name, array, most } => next.roll(name, array, *most),
            Step::Speculate(statement) => next.speculate(statement),
            Step::Limit { name, most } => next.limit(name, *most),
            Step::Parallel { name, least_work } => next.parallel(name, *least_work),
            Step::Expand { scalar, home } => next.expand(scalar, home.as_deref()),
            Step::Pack { name, statement, read } => next.pack(name, statement, *read),
            Step::SplitIteration(name) => next.split_iteration(name),
            Step::SplitBulk { name, statement, side } => next.split_bulk(name, statement, *side),
            Step::Stage { statement, group: count } => next.stage(statement, *count),
            Step::Sequence { sizes, orders: sequences } => next.sequence(sizes, sequences),
            Step::Idiom(name) => next.mark(name, super::LoopKind::Idiom),
            Step::Rebuild(name) => next.find(name).map(drop),
            Step::Cutoff(least) => next.cutoff(least),
            Step::Version(names) => next.version(names),
            Step::Map(text) => next.map(text),
        }?;
        let subject = step.anchor().and_then(|name| self.find(name).ok());
        next.subjects.push(subject.and_then(|path| self.loop_at(&path).ancestor));
        next.make_names_unique();
        next.check_size()?;
        permitted(&next)?;
        next.check_marks()?;
        next.check_open_loops()?;
        next.check_parking(self)?;
        Ok(next)
    }

    fn version(&self, names: &[String]) -> Result<(), StepError> {
        let named = names.iter().map(|name| self.region.loop_named(name));
        let is_whole = named.eq(self.region.children(None).into_iter().map(Some));
        if is_whole { Ok(()) } else { Err(StepError::NoVersion(names.join(" "))) }
    }

    fn check_size(&self) -> Result<(), StepError> {
        let placed = self.placed();
        let copies = |placed: &super::Placed| {
            let each = placed.loops.iter().map(|node| match node.kind {
                super::LoopKind::Unrolled(count) => count as usize,
                _ => 1,
            });
            each.fold(1, usize::saturating_mul)
        };
        let total = placed.iter().map(copies).fold(0, usize::saturating_add);
        let is_spelt_out = |leaf: &super::Placed| {
            let mut kinds = leaf.loops.iter().map(|node| node.kind);
            kinds.find(|kind| kind.lanes().is_some()) == Some(super::LoopKind::Unrolled(1))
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
