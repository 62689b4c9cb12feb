//! Loops ready to be written out, as IR or as C.

use std::collections::BTreeMap;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::model::{
    Aff, ArrayId, Cond, Int, LoopId, LoopLabel, ParamId, Region, Statement, StmtId, Substitution,
};

/// The variable that numbers the lanes of a vector. Any other `Var` is the `var` of a [`For`].
pub const LANE: usize = 1000;

/// The new code for a region.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The region, with further statements that copy to and from buffers.
    pub region: Region,
    pub buffers: PrimaryMap<BufferId, Buffer>,
    /// The stack slot of each buffer that is too long for registers. Several may have the same.
    pub slots: BTreeMap<BufferId, usize>,
    pub code: Vec<Code>,
    /// Pairs of an input and an output that may be the very same array.
    pub in_place: Vec<[ArrayId; 2]>,
    /// The original loops run unless each product of extents reaches its number.
    pub cutoffs: Vec<(Vec<Aff>, Int)>,
    /// The buffers of scalars, in the order of the legality check's storage.
    pub scalars: Vec<(ArrayId, BufferId)>,
    /// For each loop that data ends, the byte in which an iteration notes that another is needed.
    pub again: BTreeMap<LoopId, BufferId>,
    /// For a load and a store, the statement that copies between their targets to park a value.
    pub parking: BTreeMap<(StmtId, StmtId), StmtId>,
    /// Whether any loop was unrolled or vectorised.
    pub has_register_tiles: bool,
    pub(super) threads: super::threads::Threads,
}

/// A buffer of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(u32);
entity_impl!(BufferId);

/// Temporary cells, in row-major order.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub name: String,
    /// The bytes in a cell.
    pub unit: Int,
    /// In the parameters; none for a single cell.
    pub lengths: Vec<Aff>,
    /// On the heap there is one for the whole region. On the stack each thread has its own.
    pub on_heap: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    For(For),
    If {
        cond: Cond,
        yes: Vec<Code>,
        no: Vec<Code>,
    },
    Run(Run),
    /// `count` cells from `target` on are set to one byte, or copied from `source`.
    Block {
        statement: StmtId,
        target: Place,
        source: Option<Place>,
        count: Aff,
        /// The instance that writes element [`LANE`] of the block; empty if it clears a buffer.
        counters: Vec<Aff>,
    },
}

/// `for (var = first; var <= last; var += step)`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct For {
    pub var: usize,
    pub first: Aff,
    pub last: Aff,
    pub step: Int,
    /// If set, `var` takes only the values that are multiples of this positive parameter, and are
    /// not negative.
    pub multiples_of: Option<ParamId>,
    /// The parameters for which anything in it runs. For others it is skipped, since its bounds may
    /// then be garbage that the original never came to.
    pub needed: Cond,
    pub body: Vec<Code>,
    pub name: ForLabel,
    pub source: Option<LoopId>,
    /// Whether its iterations are to be spread over threads.
    pub parallel: bool,
    /// Whether it is an innermost loop that carries no dependence.
    pub independent: bool,
    /// If it holds only sums of narrow products, the most bytes in a vector of their factors.
    pub dot_bytes: Option<u32>,
}

/// What a loop of the program stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ForLabel {
    Scheduled(LoopLabel),
    /// This dimension, from 1, of a tile that is being packed.
    Packing(usize),
    #[default]
    Added,
}

impl std::fmt::Display for ForLabel {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            ForLabel::Scheduled(label) => label.fmt(f),
            ForLabel::Packing(dim) => write!(f, "c{dim}"),
            ForLabel::Added => Ok(()),
        }
    }
}

/// One instance of a statement, or one vector of instances.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub statement: StmtId,
    pub counters: Vec<Aff>,
    /// Where each of the statement's accesses goes.
    pub places: Vec<Place>,
    /// The number of lanes, for a vector.
    pub lanes: Option<u32>,
    /// Whether the instance, or each lane, exists.
    pub mask: Cond,
    /// Whether the statement's reduction runs in a new order, and so may wrap.
    pub reordered: bool,
    /// For a statement in a register tile: the least number of outer loops within whose iterations
    /// nothing else touches its target.
    pub private_from: Option<usize>,
    /// For the load of an accumulator: the loop whose next iteration loads it from another row,
    /// which no hardware prefetcher foresees.
    pub fetch_along: Option<usize>,
    /// For an update of an accumulator: places that equal `places` wherever the mask holds, and that
    /// can be read even where it does not. With these the mask need not be tested.
    pub stand_ins: Option<Vec<Place>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub store: Store,
    pub subscripts: Vec<Aff>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Store {
    Array(ArrayId),
    Buffer(BufferId),
}

impl Place {
    pub fn substitute(&self, with: Substitution) -> Place {
        Place {
            store: self.store,
            subscripts: self
                .subscripts
                .iter()
                .map(|subscript| subscript.substitute(with))
                .collect(),
        }
    }

    pub fn uses(&self, var: usize) -> bool {
        self.subscripts.iter().any(|subscript| subscript.uses(var))
    }
}

impl Run {
    pub fn substitute(&self, with: Substitution) -> Run {
        Run {
            counters: self.counters.iter().map(|counter| counter.substitute(with)).collect(),
            places: self.places.iter().map(|place| place.substitute(with)).collect(),
            mask: self.mask.substitute(with),
            stand_ins: None,
            ..*self
        }
    }
}

impl Code {
    /// This code and all that is nested in it, in order.
    pub fn walk(&self) -> Vec<&Code> {
        let inner: Vec<_> = match self {
            Code::For(for_loop) => for_loop.body.iter().collect(),
            Code::If { yes, no, .. } => yes.iter().chain(no).collect(),
            Code::Run(_) | Code::Block { .. } => Vec::new(),
        };
        [self].into_iter().chain(inner.into_iter().flat_map(Code::walk)).collect()
    }

    /// The bounds, tests, subscripts and counters that it computes, apart from the code nested in it.
    pub fn expressions(&self) -> Vec<&Aff> {
        let (cond, places, others): (_, Vec<&Place>, Vec<&Aff>) = match self {
            Code::For(own) => (Some(&own.needed), vec![], vec![&own.first, &own.last]),
            Code::If { cond, .. } => (Some(cond), vec![], vec![]),
            Code::Run(run) => {
                (Some(&run.mask), run.places.iter().collect(), run.counters.iter().collect())
            }
            Code::Block { target, source, count, .. } => {
                (None, source.iter().chain([target]).collect(), vec![count])
            }
        };
        let subscripts = places.into_iter().flat_map(|place| &place.subscripts);
        cond.into_iter().flat_map(Cond::expressions).chain(subscripts).chain(others).collect()
    }

    pub fn as_run(&self) -> Option<&Run> {
        if let Code::Run(run) = self { Some(run) } else { None }
    }

    /// `if (cond) yes else no`, without the test if its outcome is known.
    pub fn branch(cond: Cond, yes: Vec<Code>, no: Vec<Code>) -> Vec<Code> {
        match cond.as_constant() {
            Some(true) => yes,
            Some(false) => no,
            None => vec![Code::If { cond, yes, no }],
        }
    }
}

impl For {
    /// A sequential loop in steps of one, of which nothing more is known.
    pub fn plain(var: usize, first: Aff, last: Aff, body: Vec<Code>) -> For {
        For { var, first, last, step: 1, body, ..For::default() }
    }

    /// A name for its counter.
    pub fn counter(&self, region: &Region) -> String {
        match self.name {
            ForLabel::Scheduled(label) => region.counter_for(label, self.source),
            ForLabel::Packing(_) => self.name.to_string(),
            ForLabel::Added => "part".into(),
        }
    }

    /// All that is nested in it, in order.
    pub fn walk(&self) -> impl Iterator<Item = &Code> {
        self.body.iter().flat_map(Code::walk)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.walk().filter_map(Code::as_run)
    }

    pub fn is_innermost(&self) -> bool {
        !self.walk().any(|code| matches!(code, Code::For(_)))
    }

    /// The same loop around another body.
    pub fn around(&self, body: Vec<Code>) -> For {
        For {
            first: self.first.clone(),
            last: self.last.clone(),
            needed: self.needed.clone(),
            body,
            ..*self
        }
    }
}

impl Buffer {
    pub fn cells(&self) -> Option<Int> {
        self.lengths
            .iter()
            .try_fold(1, |product: Int, length| product.checked_mul(length.as_constant()?))
    }
}

impl Program {
    pub fn may_coincide(&self, a: ArrayId, b: ArrayId) -> bool {
        self.in_place.contains(&[a, b]) || self.in_place.contains(&[b, a])
    }

    /// The bytes of the stack that hold a buffer, and any others in its slot.
    pub fn stack_bytes(&self, id: BufferId) -> Int {
        let slot = self.slots.get(&id);
        let shares = |other| other == id || (slot.is_some() && self.slots.get(&other) == slot);
        let sharers =
            self.buffers.iter().filter(|(other, buffer)| shares(*other) && !buffer.on_heap);
        sharers.map(|(_, buffer)| buffer.cells().unwrap_or(1) * buffer.unit).max().unwrap_or(0)
    }

    /// All its code, in order.
    pub fn walk(&self) -> impl Iterator<Item = &Code> {
        self.code.iter().flat_map(Code::walk)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.walk().filter_map(Code::as_run)
    }

    pub fn statement(&self, run: &Run) -> &Statement {
        &self.region.statements[run.statement]
    }

    /// Where the code after the region finds a scalar.
    pub fn result_of(&self, scalar: ArrayId) -> Store {
        let found = self.scalars.iter().find(|&&(own, _)| own == scalar);
        found.map_or(Store::Array(scalar), |&(_, id)| Store::Buffer(id))
    }

    /// The place that a run assigns.
    pub fn target<'r>(&self, run: &'r Run) -> &'r Place {
        &run.places[self.statement(run).target_index()]
    }

    /// The byte that each iteration of this loop clears, and that ends the loop unless a statement
    /// that [repeats](crate::model::Statement::repeats) it has set it again.
    pub fn ends_unless(&self, new: &For) -> Option<BufferId> {
        let (id, &byte) = self.again.get_key_value(&new.source?)?;
        new.runs().any(|run| self.statement(run).repeats() == Some(*id)).then_some(byte)
    }

    /// Whether only data ends this loop, so that its `last` means nothing.
    pub fn is_unbounded(&self, new: &For) -> bool {
        let mentions = |bound| new.last.params().contains(&bound);
        self.ends_unless(new).is_some() && self.region.unbounded().is_some_and(mentions)
    }

    /// The bytes in a cell of a store.
    pub fn unit(&self, store: Store) -> Int {
        match store {
            Store::Array(id) => self.region.arrays[id].unit(),
            Store::Buffer(id) => self.buffers[id].unit,
        }
    }

    /// The cells from one lane to the next, if that is a constant.
    pub fn lane_stride(&self, place: &Place) -> Option<Int> {
        let sizes = match place.store {
            Store::Array(id) => self.region.arrays[id].sizes(),
            Store::Buffer(_) => &[],
        };
        // Rows of a constant length count as one, as a pixel's channels do with the next pixel's.
        let lengths = sizes.iter().rev().map_while(Aff::as_constant);
        let strides = std::iter::once(1).chain(lengths.scan(1, |stride: &mut Int, length| {
            *stride = stride.saturating_mul(length);
            Some(*stride)
        }));
        let mut subscripts = place.subscripts.iter().rev();
        let flat = strides
            .zip(&mut subscripts)
            .fold(Aff::default(), |sum, (by, subscript)| sum + subscript.clone() * by);
        flat.slope(LANE).filter(|_| !subscripts.any(|subscript| subscript.uses(LANE)))
    }

    /// The number of operations that are written out, as a measure of code size.
    pub fn operations(&self) -> usize {
        self.runs().map(|run| self.statement(run).nodes.len() + 1).sum()
    }
}
