//! What the description of a region rests on, and the guard must test.

use super::{Aff, ArrayId, Cond, Int, ParamId, Poly, Statement, StmtId, ValueId};

/// A box around accesses of an array that has a table. Those of one array share no row.
#[derive(Clone, Debug)]
pub struct RowsUsed {
    pub array: ArrayId,
    pub first: Vec<Aff>,
    pub last: Vec<Aff>,
    /// When there is any access. Otherwise the table need not exist.
    pub when: Cond,
    pub is_written: bool,
}

/// A fact that could not be proved, and is tested at run time.
#[derive(Clone, Debug)]
pub enum Assumption {
    /// A condition on the parameters.
    Holds(Premise, Cond),
    /// `low <= Σ factor * x <= high` for each `x` within its bounds.
    Bounded { premise: Premise, terms: Vec<(Poly, [Aff; 2])>, low: Int, high: Int },
    /// Two stretches of memory share no byte.
    Disjoint(Extent, Extent),
    /// Of these rows, their tables and the other extents, none overlaps one that is written.
    RowsApart { tables: Vec<RowsUsed>, others: Vec<(Extent, bool)> },
    /// The rows in use of the table with this name all have one length.
    SameLength(String),
    /// A test of data seldom fails, and passes somewhere in each of its rows and columns.
    Passes(Box<Passes>),
}

/// A statement whose test depends on two counters, whose values fill a rectangle.
#[derive(Clone, Debug)]
pub struct Passes {
    pub id: StmtId,
    pub statement: Statement,
    pub counters: [usize; 2],
    /// The first and last value of each of its counters.
    pub bounds: Vec<[Aff; 2]>,
}

impl Passes {
    /// How much further on the search in each line starts than that in the one before.
    pub const SPREAD: Int = 7919;

    /// The lines that are searched `along` one of the two counters, and the length of each.
    pub fn lengths(&self, along: usize) -> [Aff; 2] {
        [1 - along, along].map(|which| {
            let [first, last] = self.bounds[self.counters[which]].clone();
            last - first + 1
        })
    }

    /// The most instances that may fail in such a search.
    pub fn failures(&self, along: usize) -> Aff {
        self.lengths(along)[0].floor_div(4) + 1
    }
}

/// Why an assumption is made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Premise {
    /// Integer arithmetic does not wrap.
    NoWrap,
    /// A loop ends, and a loop that tests at its bottom was meant to run.
    Counted,
    /// No bounds check or assertion fails.
    NoFailure,
    /// Subscripts of this array stay within a row.
    WithinRows(ArrayId),
    /// No store to this array has a negative subscript.
    NotNegative(ArrayId),
    /// An index that wraps round is within one period of the array.
    NearPeriod,
    /// A padded window moves by one cell at a time.
    UnitStride,
    /// A length is the usual one: no chunk is short, and no size is a marker such as `dynamic_extent`.
    UsualLength,
    /// A tile size that is read at run time is positive.
    TileSize,
    /// A loop is no longer than a `limit` step allows.
    Limit,
    /// A size has the value that a `specialize` step names.
    Specialized,
    /// A statement has instances.
    Runs,
    /// Some iteration of a loop meets no border.
    HasInterior,
    /// No iteration reads an element of this array that it has not written.
    WrittenFirst(ArrayId),
    /// A loop that data may skip is not so long that idling through it would take for ever.
    ShortIfSkipped,
}

/// The memory that an array's accesses span.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Extent {
    /// From the first cell to the last, both included.
    Cells {
        array: ArrayId,
        first: Vec<Aff>,
        last: Vec<Aff>,
    },
    /// A number of bytes at an offset from a pointer, such as a loop bound in memory.
    Bytes {
        name: String,
        base: ValueId,
        offset: Poly,
        length: Aff,
    },
    /// From the least to the greatest offset that some accesses reach through arrays of indices.
    Indexed {
        name: String,
        base: ValueId,
        parts: Vec<Reached>,
    },
    Errno,
}

/// The bytes of one access: a sum of factors, each times a number within bounds or times an index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reached {
    pub terms: Vec<(Poly, [Aff; 2])>,
    pub indices: Vec<(Poly, Indices)>,
}

/// Integers in memory, whose range the guard finds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Indices {
    pub array: ArrayId,
    /// The bytes from the array's base to the first and to the last, and from one to the next.
    pub first: Poly,
    pub last: Poly,
    pub step: Int,
    /// When there are any.
    pub when: Cond,
    pub bits: u32,
    pub is_signed: bool,
}

impl Assumption {
    /// The parameters that the test needs. Inspections come last, and count as having none.
    pub fn params(&self) -> Vec<ParamId> {
        match self {
            Assumption::Holds(_, cond) => {
                cond.expressions().into_iter().flat_map(Aff::params).collect()
            }
            Assumption::Bounded { terms, .. } => {
                let each = terms
                    .iter()
                    .map(|(factor, [low, high])| [factor.params(), low.params(), high.params()]);
                each.flatten().flatten().collect()
            }
            Assumption::Disjoint(a, b) => [a.params(), b.params()].concat(),
            Assumption::RowsApart { .. } | Assumption::SameLength(_) | Assumption::Passes(_) => {
                Vec::new()
            }
        }
    }

    /// Whether any part of the test needs this parameter.
    pub fn mentions(&self, param: ParamId) -> bool {
        let Assumption::RowsApart { tables, others } = self else {
            return self.params().contains(&param);
        };
        let corners = tables.iter().flat_map(|rows| rows.first.iter().chain(&rows.last));
        let others = others.iter().flat_map(|(extent, _)| extent.params());
        corners.flat_map(Aff::params).chain(others).any(|used| used == param)
    }
}

impl Extent {
    fn params(&self) -> Vec<ParamId> {
        match self {
            Extent::Cells { first, last, .. } => {
                first.iter().chain(last).flat_map(Aff::params).collect()
            }
            Extent::Bytes { offset, length, .. } => [offset.params(), length.params()].concat(),
            Extent::Indexed { parts, .. } => {
                let bounds = parts.iter().flat_map(|part| &part.terms).flat_map(|term| &term.1);
                bounds.flat_map(Aff::params).collect()
            }
            Extent::Errno => Vec::new(),
        }
    }

    /// The indices whose range it depends on, with their factors.
    pub fn indices(&self) -> impl Iterator<Item = &(Poly, Indices)> {
        let parts = if let Extent::Indexed { parts, .. } = self { &parts[..] } else { &[] };
        parts.iter().flat_map(|part| &part.indices)
    }
}
