//! Statements: one assignment each, with the accesses and operations that feed it.

use cranelift_entity::PrimaryMap;

use super::{Aff, ArrayId, Cond, Int, Limits, Location, LoopId, NodeId, Poly, StmtLabel, ValueId};

/// One assignment, run once for each point of its domain.
#[derive(Clone, Debug)]
pub struct Statement {
    pub name: StmtLabel,
    pub location: Option<Location>,
    /// The instruction whose source position the new code takes.
    pub origin: ValueId,
    /// The loops around it, outermost first. `Var(n)` is the counter of the `n`th.
    pub loops: Vec<LoopId>,
    pub domain: Cond,
    /// What the data must satisfy for the action to happen.
    pub guard: Guard,
    pub action: Action,
    /// Operands come before their users.
    pub nodes: PrimaryMap<NodeId, Node>,
    /// All reads happen before the writes.
    pub accesses: Vec<Access>,
    pub reduction: Option<Reduction>,
    /// Whether it is a floating-point update whose flags let LLVM reorder its instances.
    pub reassociates: bool,
    /// The byte that it stores throughout its target, if that is a constant.
    pub fill: Option<u8>,
    pub limits: Limits,
}

/// A condition on data. Parts are tested in order, and only until the answer is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guard<T = NodeId> {
    Test(T, bool),
    Within(Cond),
    All(Vec<Guard<T>>),
    Any(Vec<Guard<T>>),
}

/// What a statement does. `target` and `source` index its accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Assign { target: usize, value: NodeId },
    Fill { target: usize, byte: NodeId, length: NodeId },
    Copy { target: usize, source: usize, length: NodeId },
}

/// One value within a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub operation: Operation,
    /// The value in the IR, which gives the type and any flags.
    pub value: ValueId,
    /// The size of the type, if the operation also works on vectors of it.
    pub lane_bytes: Option<u32>,
    pub is_integer: bool,
}

impl Node {
    /// Whether it is a literal with an exact reciprocal, by which LLVM multiplies rather than divide.
    pub fn is_power_of_two(&self) -> bool {
        let Operation::Invariant(name) = &self.operation else { return false };
        name.parse::<f64>().is_ok_and(|value| {
            value.is_normal() && value.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
        })
    }
}

/// Where a node's value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The access with this index.
    Read(usize),
    /// A constant or a value from before the loops, with its name.
    Invariant(String),
    /// A function of the counters, wrapped to the node's type.
    Index(Poly),
    /// A pointer plus a number of bytes.
    Pointer(NodeId, Poly),
    Apply(OpKind, Vec<NodeId>),
}

/// Enough about an operation to print it and to estimate its cost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OpKind {
    /// An operator of C, such as `+` or `<=`.
    Infix(&'static str),
    /// A change of type, with the cast that C needs for it, if any.
    Convert(&'static str),
    MultiplyAdd,
    Select,
    /// A square root that sets `errno` for a negative operand, in a region where nothing else does.
    Sqrt,
    /// Its operand, the flag of the innermost loop. That loop ends after an iteration in which no
    /// instance of this operation found the flag set.
    Repeat,
    /// One part of `(a + bi)(c + di)`, with C's recovery of infinities.
    ComplexProduct(Part),
    Call(String),
}

/// A part of a complex number, in the order in which they are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Real,
    Imaginary,
}

/// A read or write of an array or scalar.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub array: ArrayId,
    pub is_write: bool,
    /// The first cell. A scalar has the counters of the loops that it is private to.
    pub subscripts: Vec<Aff>,
    /// The number of cells along the last dimension.
    pub width: Aff,
    /// If set, the address is this computed value, and any cell may be meant.
    pub address: Option<NodeId>,
    /// For a computed address, the elements that it moves in a step of each counter, where known.
    pub strides: Vec<Option<Int>>,
    /// Whether it happens in every instance, whatever the data: a write that is not is a may-write. A
    /// read also counts if the source is sure to have touched its cell.
    pub certain: bool,
    /// The load or store in the IR, for its alignment and type information.
    pub origin: Option<ValueId>,
}

/// An update `x = x op e` whose instances may run in any order: on integers, or under `reassoc`.
#[derive(Clone, Debug)]
pub struct Reduction {
    /// Updates of one cell commute if they have the same.
    pub operator: String,
    /// The access that reads `x`.
    pub read: usize,
    /// The operations between that read and the write.
    pub chain: Vec<NodeId>,
    /// For a 32-bit sum of products, how narrow the factors are.
    pub factors: Option<Factors>,
}

/// The ranges for which processors can multiply neighbouring pairs and add them in one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factors {
    /// The factor at this position is an unsigned byte, and the other a signed one.
    Bytes { unsigned: usize },
    /// Both are signed numbers of 16 bits.
    Words,
}

/// The term of a sum of narrow products.
#[derive(Clone, Copy, Debug)]
pub struct DotProduct {
    pub product: NodeId,
    pub operands: [NodeId; 2],
    pub factors: Factors,
}

impl<T> Guard<T> {
    pub const ALWAYS: Self = Guard::All(Vec::new());

    pub fn is_always(&self) -> bool {
        matches!(self, Guard::All(parts) if parts.is_empty())
    }

    /// The values tested, in order.
    pub fn tests(&self) -> Vec<&T> {
        self.outcomes().into_iter().map(|(value, _)| value).collect()
    }

    /// The same, each with the outcome that passes.
    pub fn outcomes(&self) -> Vec<(&T, bool)> {
        match self {
            Guard::Test(value, expected) => vec![(value, *expected)],
            Guard::Within(_) => Vec::new(),
            Guard::All(parts) | Guard::Any(parts) => {
                parts.iter().flat_map(Guard::outcomes).collect()
            }
        }
    }

    /// The affine expressions that are tested.
    pub fn bounds(&self) -> Vec<&Aff> {
        match self {
            Guard::Test(..) => Vec::new(),
            Guard::Within(cond) => cond.expressions(),
            Guard::All(parts) | Guard::Any(parts) => parts.iter().flat_map(Guard::bounds).collect(),
        }
    }

    pub fn map<U>(&self, change: &mut impl FnMut(&T) -> U) -> Guard<U> {
        match self {
            Guard::Test(value, expected) => Guard::Test(change(value), *expected),
            Guard::Within(cond) => Guard::Within(cond.clone()),
            Guard::All(parts) => Guard::All(parts.iter().map(|part| part.map(change)).collect()),
            Guard::Any(parts) => Guard::Any(parts.iter().map(|part| part.map(change)).collect()),
        }
    }

    /// Whether the guard is a plain conjunction of tests.
    pub fn is_conjunction(&self) -> bool {
        match self {
            Guard::Test(..) => true,
            Guard::All(parts) => parts.iter().all(Guard::is_conjunction),
            Guard::Within(_) | Guard::Any(_) => false,
        }
    }
}

impl Access {
    /// Vectors load records of up to this many elements whole, and shuffle them apart.
    pub const MOST_FIELDS: u32 = 4;

    /// An access to a scalar that is private to no loop.
    pub fn scalar(array: ArrayId, is_write: bool) -> Access {
        let (subscripts, width, address, strides) = (Vec::new(), 1.into(), None, Vec::new());
        Access { array, is_write, subscripts, width, address, strides, certain: true, origin: None }
    }

    /// Whether both always touch the same cells.
    pub fn same_cells(&self, other: &Access) -> bool {
        (self.array, &self.subscripts, &self.width)
            == (other.array, &other.subscripts, &other.width)
            && self.address.is_none()
            && other.address.is_none()
    }

    /// Whether the cell changes with the counter at this depth.
    pub fn uses(&self, counter: usize) -> bool {
        match self.address {
            Some(_) => self.computed_stride(counter) != Some(0),
            None => self.subscripts.iter().any(|subscript| subscript.uses(counter)),
        }
    }

    /// See [`strides`](Self::strides).
    pub fn computed_stride(&self, counter: usize) -> Option<Int> {
        self.strides.get(counter).copied().flatten()
    }

    /// The cells that a step of this counter moves, in either direction, if it stays in the row.
    pub fn row_stride(&self, counter: usize) -> Option<Int> {
        if self.address.is_some() {
            return self.computed_stride(counter).map(Int::abs);
        }
        let (last, outer) = self.subscripts.split_last()?;
        let stays = !outer.iter().any(|subscript| subscript.uses(counter));
        last.slope(counter).filter(|_| stays).map(Int::abs)
    }

    /// Whether a step of this counter moves to the next or previous element.
    pub fn is_contiguous_in(&self, counter: usize) -> bool {
        self.row_stride(counter).is_some_and(|stride| Some(stride) == self.width.as_constant())
    }

    /// The cells to another access in the same row, if only the sizes tell how many.
    pub fn open_gap(&self, other: &Access) -> Option<Aff> {
        let ((ours, row), (theirs, other_row)) =
            self.subscripts.split_last().zip(other.subscripts.split_last())?;
        let gap = theirs.clone() - ours.clone();
        let is_open = !gap.has_vars() && gap.as_constant().is_none();
        (self.array == other.array && row == other_row && is_open).then_some(gap)
    }
}

impl Statement {
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// The index of the access that is assigned.
    pub fn target_index(&self) -> usize {
        let (Action::Assign { target, .. }
        | Action::Fill { target, .. }
        | Action::Copy { target, .. }) = self.action;
        target
    }

    pub fn target(&self) -> &Access {
        &self.accesses[self.target_index()]
    }

    /// The operator of the reduction that this access is the read or the write of.
    pub fn updates_by(&self, access: usize) -> Option<&str> {
        let reduction = self.reduction.as_ref()?;
        (access == reduction.read || access == self.target_index()).then_some(&reduction.operator)
    }

    /// Its term, if it adds a narrow product to its target whatever the data.
    pub fn dot_product(&self) -> Option<DotProduct> {
        let reduction = self.reduction.as_ref().filter(|_| self.guard.is_always())?;
        let (product, operands) = self.only_product(&reduction.chain)?;
        Some(DotProduct { product, operands, factors: reduction.factors? })
    }

    /// The product that is the one term of a chain, and its factors.
    pub fn only_product(&self, chain: &[NodeId]) -> Option<(NodeId, [NodeId; 2])> {
        let &[update] = chain else { return None };
        let Operation::Apply(_, terms) = &self.nodes[update].operation else { return None };
        terms.iter().find_map(|&term| match &self.nodes[term].operation {
            Operation::Apply(OpKind::Infix("*"), factors) => {
                Some((term, factors[..].try_into().ok()?))
            }
            _ => None,
        })
    }

    pub fn touches(&self, array: ArrayId) -> bool {
        self.accesses.iter().any(|access| access.array == array)
    }

    pub fn reads(&self) -> impl Iterator<Item = &Access> {
        self.accesses.iter().filter(|access| !access.is_write)
    }

    /// The access whose value is stored unchanged, if that is all the statement does.
    pub fn copied(&self) -> Option<&Access> {
        let Action::Assign { value, .. } = self.action else { return None };
        let Operation::Read(source) = self.nodes[value].operation else { return None };
        Some(&self.accesses[source])
    }

    /// Whether a test of data may skip the whole loop of this counter, as it does not depend on it.
    pub fn may_skip(&self, counter: usize) -> bool {
        let varies = self.varying(&[counter], |access| self.accesses[access].uses(counter));
        self.guard.tests().iter().any(|test| !varies[test.index()])
    }

    /// For each node, whether it depends on one of these counters, or on an access that `moves`.
    pub fn varying(&self, counters: &[usize], moves: impl Fn(usize) -> bool) -> Vec<bool> {
        let mut varies: Vec<bool> = Vec::new();
        for node in self.nodes.values() {
            varies.push(match &node.operation {
                Operation::Invariant(_) => false,
                Operation::Read(access) => match self.accesses[*access].address {
                    Some(address) => varies[address.index()],
                    None => moves(*access),
                },
                Operation::Index(poly) | Operation::Pointer(_, poly) => {
                    counters.iter().any(|&counter| poly.uses(counter))
                }
                Operation::Apply(_, operands) => {
                    operands.iter().any(|operand| varies[operand.index()])
                }
            });
        }
        varies
    }

    /// The parts of its data that do not survive wrapping: divisions, minima and choices of counters.
    pub fn exact_parts(&self) -> impl Iterator<Item = Aff> {
        let polys = self.nodes.values().filter_map(|node| match &node.operation {
            Operation::Index(poly) | Operation::Pointer(_, poly) => Some(poly),
            _ => None,
        });
        let atoms = polys.flat_map(Poly::terms).flat_map(|(_, aff)| aff.terms());
        atoms.map(|(atom, _)| Aff::from(atom.clone())).filter(|aff| !aff.is_linear())
    }

    /// Whether it has an operation that only lxform has a vector form for.
    pub fn needs_own_vectors(&self) -> bool {
        self.sqrt().is_some() || self.has_complex_product()
    }

    pub fn has_complex_product(&self) -> bool {
        let is_one =
            |node: &Node| matches!(node.operation, Operation::Apply(OpKind::ComplexProduct(_), _));
        self.nodes.values().any(is_one)
    }

    /// The call of its [`OpKind::Sqrt`], if it has one.
    pub fn sqrt(&self) -> Option<ValueId> {
        let is_sqrt = |node: &&Node| matches!(node.operation, Operation::Apply(OpKind::Sqrt, _));
        self.nodes.values().find(is_sqrt).map(|node| node.value)
    }

    /// Its write of `errno`, if it is a call that some loops repeat. The subscripts are their counters,
    /// and the lanes of a vector along one of them can share one call.
    pub fn repeated_call(&self) -> Option<&Access> {
        let mut others =
            self.accesses.iter().enumerate().filter(|(at, _)| *at != self.target_index());
        others.find_map(|(_, access)| {
            (access.is_write && !access.subscripts.is_empty()).then_some(access)
        })
    }

    /// The loop that this statement keeps going, if it is an [`OpKind::Repeat`].
    pub fn repeats(&self) -> Option<LoopId> {
        let last = &self.nodes.values().next_back()?.operation;
        self.loops.last().copied().filter(|_| matches!(last, Operation::Apply(OpKind::Repeat, _)))
    }

    /// For each node, whether it is tested or assigned, or leads to one that is other than as an
    /// address.
    pub fn data_nodes(&self) -> Vec<bool> {
        let mut is_data = vec![false; self.nodes.len()];
        let mut work: Vec<NodeId> = self.guard.tests().into_iter().copied().collect();
        if let Action::Assign { value, .. } = self.action {
            work.push(value);
        }
        while let Some(id) = work.pop() {
            let is_known = std::mem::replace(&mut is_data[id.index()], true);
            if let (false, Operation::Apply(_, operands)) = (is_known, &self.nodes[id].operation) {
                work.extend(operands);
            }
        }
        is_data
    }

    /// The size of the widest value, if the statement can and may be computed on vectors.
    pub fn lane_bytes(&self) -> Option<u32> {
        let plain = matches!(self.action, Action::Assign { .. })
            && self.limits.vectors.is_none()
            && self.target().address.is_none();
        // Addresses are finished lane by lane, so their width does not count.
        let bytes = |(node, is_data): (&Node, bool)| match &node.operation {
            Operation::Apply(OpKind::Call(_), _) if self.repeated_call().is_some() => {
                node.lane_bytes.or(Some(0))
            }
            _ if is_data => node.lane_bytes,
            Operation::Invariant(_) | Operation::Pointer(..) => Some(0),
            Operation::Read(at) if !(0..self.depth()).any(|var| self.accesses[*at].uses(var)) => {
                Some(0)
            }
            Operation::Apply(OpKind::Call(name), _) if name == "address" => Some(0),
            _ => node.lane_bytes.map(|_| 0),
        };
        let mut sizes = self.nodes.values().zip(self.data_nodes()).map(bytes);
        sizes.try_fold(0, |widest, bytes| Some(bytes?.max(widest))).filter(|_| plain)
    }
}
