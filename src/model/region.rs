//! A run of sibling loop nests: its parameters, loops and arrays.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::{
    Access, Aff, ArrayId, Assumption, Cond, Int, Location, LoopId, LoopLabel, ParamId, Poly,
    Statement, StmtId, ValueId,
};

/// No parameter may exceed this in magnitude, so that bounds can be computed in 64 bits.
pub const PARAM_LIMIT: Int = 1 << 40;

/// A run of sibling loop nests, perfect or not.
#[derive(Clone, Debug, Default)]
pub struct Region {
    pub params: PrimaryMap<ParamId, Param>,
    /// In source order.
    pub loops: PrimaryMap<LoopId, Loop>,
    pub arrays: PrimaryMap<ArrayId, Array>,
    /// In source order.
    pub statements: PrimaryMap<StmtId, Statement>,
    /// Tested once before the new loops; if one fails, the original loops run.
    pub assumptions: Vec<Assumption>,
    /// What the source does in each iteration of a loop, and the statements do not.
    pub spared: Vec<(LoopId, Spared)>,
    /// The arrays that the statements read less often or write later than the source does. That is
    /// right only if they overlap no other, even exactly.
    pub displaced: Vec<ArrayId>,
    /// The scalars that steps have made to stand in for arrays.
    pub copies: BTreeMap<ArrayId, Duplicate>,
}

/// What a scalar holds in the place of an array.
#[derive(Clone, Debug)]
pub struct Duplicate {
    pub original: ArrayId,
    /// Its last subscripts count from 0, and stay below these.
    pub lengths: Vec<Int>,
}

/// Work that LLVM must leave in a loop, and that new loops are spared whatever their order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spared {
    /// A call of this function, with the same arguments each time, that may set `errno`.
    Call(String),
    /// The divisions that decode a flat counter.
    Division,
    /// The comparison of each term with the greatest so far.
    Comparison,
    /// The loads of sizes and pointers that a store of the loop might change, as one of bytes might any.
    Reload,
}

/// An integer that does not change within the region.
#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub source: ParamSource,
    /// The least and greatest value of its type, if that is within [`PARAM_LIMIT`].
    pub range: Option<(Int, Int)>,
}

/// How a parameter's value is found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ParamSource {
    /// An integer in the IR, read as signed.
    Value(ValueId),
    /// The bytes from the second pointer to the first.
    Distance(ValueId, ValueId),
    /// A polynomial in earlier parameters.
    Derived(Poly),
    /// How often the second of two earlier parameters goes into the first, if it is positive.
    Quotient(ParamId, ParamId),
    /// The bound of the loops that only data ends. No run reaches it; tests take it to be
    /// [`PARAM_LIMIT`].
    Unbounded,
}

/// A loop of the source.
#[derive(Clone, Debug)]
pub struct Loop {
    pub name: LoopLabel,
    /// The counter's name in the source, if debug information gives it.
    pub counter: Option<String>,
    pub location: Option<Location>,
    pub parent: Option<LoopId>,
    pub depth: usize,
    /// Whether the loop's dimension counts down.
    pub descends: bool,
    /// The source's counter. With a step of one it is the loop's dimension. With any other step, or
    /// if data ends the loop and its start varies, the dimension numbers the iterations from 0.
    pub value: Aff,
    /// The branch that carries the loop's `llvm.loop` metadata.
    pub latch: ValueId,
    pub hints: Hints,
    /// For a loop that data may end before its bound, the flag that guards its statements.
    pub running: Option<ArrayId>,
}

/// What `#pragma clang loop` says.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    pub no_distribute: bool,
    pub no_vectorize: bool,
    pub no_jam: bool,
    pub no_unroll: bool,
    pub asks_for_vectors: bool,
    /// Only transformations that are asked for by name may be applied.
    pub only_forced: bool,
}

/// Something that statements read and write.
#[derive(Clone, Debug)]
pub struct Array {
    /// An identifier, unique within the region.
    pub name: String,
    pub rank: usize,
    pub kind: ArrayKind,
}

/// Where an array lives.
#[derive(Clone, Debug)]
pub enum ArrayKind {
    Memory(Memory),
    /// A value that passes between statements. It has one cell for each iteration of the loops
    /// around all its uses, and the schedule decides how many of those must exist at once.
    Scalar {
        bytes: u32,
        live_out: bool,
    },
    Errno,
}

/// An array of the program, in row-major order.
#[derive(Clone, Debug)]
pub struct Memory {
    pub base: ValueId,
    /// The bytes in a cell.
    pub unit: Int,
    /// If set, `base` points to this table, and the first subscripts choose one of its rows.
    pub table: Option<Table>,
    /// The extent of each dimension but the first; with a table, but the first within a row. A
    /// [packed triangle](Self::is_triangle) has one, which grows or shrinks with `Var(0)`, the row's number.
    pub sizes: Vec<Aff>,
    /// If set, `sizes` are instead the strides in cells of each dimension but the last. They are not
    /// constant, and may have either sign.
    pub has_strides: bool,
    /// Whether every address was computed by `inbounds` steps from `base`.
    pub inbounds: bool,
    /// Whether the source writes the last subscript first and counts from 1, as Fortran does.
    pub is_column_major: bool,
}

/// Pointers to rows, or to further tables of them. Each level takes one subscript.
#[derive(Clone, Copy, Debug)]
pub struct Table {
    pub outer: Slots,
    pub inner: Option<Slots>,
}

/// The pointer with number `r` is at `offset + step * r` bytes from the start of its table.
#[derive(Clone, Copy, Debug)]
pub struct Slots {
    pub offset: Int,
    pub step: Int,
    pub alignment: u32,
}

impl Memory {
    /// Whether its rows differ in length, and each starts where the one before ends.
    pub fn is_triangle(&self) -> bool {
        self.sizes.iter().any(Aff::has_vars)
    }

    /// Whether its rows have one length, and each follows the one before.
    pub fn is_rectangle(&self) -> bool {
        !self.is_triangle() && !self.has_strides
    }

    /// For a packed triangle with these sizes, two factors of twice the cells before a row.
    pub fn doubled_start(sizes: &[Aff], row: &Aff) -> Option<[Aff; 2]> {
        let length = sizes.first().filter(|length| length.has_vars())?;
        Some([row.clone(), length.at(&[0.into()]) + length.at(&[row.clone() - 1])])
    }
}

impl Table {
    pub fn levels(&self) -> impl Iterator<Item = Slots> + use<> {
        [self.outer].into_iter().chain(self.inner)
    }

    pub fn depth(&self) -> usize {
        self.levels().count()
    }
}

impl Loop {
    /// The name of the loop's dimension in formulas.
    pub fn dimension(&self) -> String {
        match &self.counter {
            Some(counter) if self.value == Aff::var(self.depth) => counter.clone(),
            Some(counter) => format!("{counter}_n"),
            None => self.name.anonymous_counter(),
        }
    }

    /// The expression that grows as the loop runs.
    pub fn row(&self) -> Aff {
        Aff::var(self.depth) * if self.descends { -1 } else { 1 }
    }
}

impl Array {
    pub fn memory(&self) -> Option<&Memory> {
        if let ArrayKind::Memory(memory) = &self.kind { Some(memory) } else { None }
    }

    /// See [`Memory::sizes`]. A scalar has none.
    pub fn sizes(&self) -> &[Aff] {
        self.memory().map_or(&[], |memory| &memory.sizes)
    }

    pub fn table(&self) -> Option<Table> {
        self.memory()?.table
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self.kind, ArrayKind::Scalar { .. })
    }

    /// The bytes in a cell.
    pub fn unit(&self) -> Int {
        match &self.kind {
            ArrayKind::Memory(memory) => memory.unit,
            ArrayKind::Scalar { bytes, .. } => (*bytes).into(),
            ArrayKind::Errno => 4,
        }
    }
}

impl Region {
    /// The accesses of all statements.
    pub fn accesses(&self) -> impl Iterator<Item = &Access> + Clone {
        self.statements.values().flat_map(|statement| &statement.accesses)
    }

    pub fn accesses_mut(&mut self) -> impl Iterator<Item = &mut Access> {
        self.statements.values_mut().flat_map(|statement| &mut statement.accesses)
    }

    /// The array that stands for `errno`, if some call may set that.
    pub fn errno(&self) -> Option<ArrayId> {
        self.arrays.keys().find(|&id| matches!(self.arrays[id].kind, ArrayKind::Errno))
    }

    pub fn sets_errno(&self, statement: &Statement) -> bool {
        statement.sqrt().is_some() || self.errno().is_some_and(|errno| statement.touches(errno))
    }

    /// A statement's accesses, other than of scalars.
    pub fn in_memory<'a>(
        &'a self,
        statement: &'a Statement,
    ) -> impl Iterator<Item = &'a Access> + Clone {
        statement.accesses.iter().filter(|access| self.arrays[access.array].memory().is_some())
    }

    /// The loops directly inside `parent`, or else the outermost.
    pub fn children(&self, parent: Option<LoopId>) -> Vec<LoopId> {
        self.loops.keys().filter(|&id| self.loops[id].parent == parent).collect()
    }

    pub fn outermost_names(&self) -> Vec<LoopLabel> {
        self.children(None).into_iter().map(|id| self.loops[id].name).collect()
    }

    pub fn loop_labelled(&self, label: LoopLabel) -> Option<LoopId> {
        self.loops.keys().find(|&id| self.loops[id].name == label)
    }

    /// The loop with this name, or with a counter that no other has, or with this name in another
    /// letter case.
    pub fn loop_named(&self, name: &str) -> Option<LoopId> {
        let only = |fits: &dyn Fn(&Loop) -> bool| {
            self.loops.keys().filter(|&id| fits(&self.loops[id])).exactly_one().ok()
        };
        only(&|source| source.name.to_string() == name)
            .or_else(|| only(&|source| source.counter.as_deref() == Some(name)))
            .or_else(|| only(&|source| source.name.to_string().eq_ignore_ascii_case(name)))
    }

    /// The parameter that is [`ParamSource::Unbounded`], if there is one.
    pub fn unbounded(&self) -> Option<ParamId> {
        self.params
            .iter()
            .find(|(_, param)| param.source == ParamSource::Unbounded)
            .map(|(id, _)| id)
    }

    /// The innermost loop around a statement that data ends.
    pub fn open_loop(&self, statement: &Statement) -> Option<LoopId> {
        statement.loops.iter().copied().rfind(|&id| self.loops[id].running.is_some())
    }

    /// The bytes that one lane of a statement is taken to have. Statements that share scalars with a
    /// loop that data ends all have as many lanes, so that one mask serves them.
    pub fn lane_bytes(&self, statement: &Statement) -> Option<u32> {
        let shares_scalar = |other: &&Statement| {
            let mut pairs = statement.accesses.iter().cartesian_product(&other.accesses);
            pairs.any(|(ours, theirs)| {
                ours.array == theirs.array && self.arrays[ours.array].is_scalar()
            })
        };
        let open = self.statements.values().filter(|other| self.open_loop(other).is_some());
        let own = statement.lane_bytes()?;
        let Some(near) = open.clone().find(shares_scalar) else { return Some(own) };
        let nest = open.filter(|other| other.loops.first() == near.loops.first());
        nest.filter_map(Statement::lane_bytes).max()
    }

    /// The number of loops around both statements.
    pub fn common_depth(&self, a: StmtId, b: StmtId) -> usize {
        let (a, b) = (&self.statements[a].loops, &self.statements[b].loops);
        a.iter().zip(b).take_while(|(a, b)| a == b).count()
    }

    /// The affine facts about the parameters under which the new loops run.
    pub fn context(&self) -> Cond {
        let assumed = self.assumptions.iter().filter_map(|assumption| match assumption {
            Assumption::Holds(_, cond) => Some(cond.clone()),
            _ => None,
        });
        Cond::all(assumed).and(self.definitions())
    }

    /// The equations of the parameters that are sums of others.
    pub fn definitions(&self) -> Cond {
        Cond::all(self.params.iter().filter_map(|(id, param)| match &param.source {
            ParamSource::Derived(poly) => Some(Aff::param(id).equals(poly.as_affine()?)),
            _ => None,
        }))
    }

    /// The values of the source's counters at an instance of `statement`.
    pub fn source_iteration(&self, statement: StmtId, point: &[Int], params: &[Int]) -> Vec<Int> {
        let loops = &self.statements[statement].loops;
        loops.iter().map(|&id| self.loops[id].value.evaluate(point, params)).collect()
    }
}
