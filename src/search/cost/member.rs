//! One statement of a body: its copies, and its operations with what each of them varies along.

use itertools::{Itertools, izip};

use super::Model;
use super::access::lag;
use super::operations::{Demand, Timing, latency, may_split, shares_mask, timing};
use super::piece::{Axes, Piece};
use super::space::pivot;
use crate::lower;
use crate::model::{Access, Aff, NodeId, OpKind, Operation, Statement, one_var};
use crate::schedule::{LoopKind, Placed, Schedule};

/// A leaf within a body.
pub struct Member {
    /// Its index among the outline's pieces.
    pub piece: usize,
    pub copies: Vec<Copies>,
    pub operations: Vec<Op>,
    /// The elements in one of its vectors, when lxform makes them and when LLVM does.
    pub width: f64,
    pub automatic_width: f64,
    /// The cycles from one iteration's result to the next one's.
    pub latency: f64,
    /// Whether it waits for an earlier iteration of the body's loop.
    pub waits: bool,
    /// Whether it is scalar code amid vectors, whose lanes it takes out or puts in one by one.
    pub takes_lanes: bool,
    /// Whether its one cell must be loaded again in each iteration, after a store that might have reached it.
    pub is_reloaded: bool,
    /// Whether LLVM may reorder its updates.
    pub is_reduction: bool,
    /// Whether LLVM has one vector instruction for its arithmetic.
    pub is_idiom: bool,
    /// Under `dot`, the products in one instruction.
    pub dot_lanes: Option<f64>,
    pub is_guarded: bool,
    /// Whether it is in a loop that data ends, where its vectors are always masked.
    pub is_flagged: bool,
    /// Whether its vectors choose by a mask that another statement has made.
    pub shares_mask: bool,
    /// Whether a test of data skips the whole loop.
    pub skips_loop: bool,
    /// Whether it reads what it writes, and the loop around the body's leaves that where it is.
    pub is_carried_outside: bool,
    pub is_in_register: bool,
    /// Whether its partial tiles run as full ones.
    pub has_stand_ins: bool,
}

/// A loop that is written out.
#[derive(Clone, Copy)]
pub struct Copies {
    pub axis: usize,
    pub count: f64,
    pub is_vector: bool,
    /// Whether the range of its axis moves in each iteration of the body's loop, after a skew. Its
    /// tiles are then partial at both ends.
    pub slides: bool,
    /// Whether an outer counter bounds its axis, as in a triangle.
    pub is_triangular: bool,
    /// Whether such an axis is that of the body's loop, each run of which then ends in a partial tile.
    pub is_ragged: bool,
}

pub struct Op {
    pub kind: OpClass,
    /// The axes along which its value changes.
    pub varies: Axes,
    /// Whether it runs only once a test of data has passed.
    pub is_guarded: bool,
    /// Whether an earlier statement of the body computes it too.
    pub is_repeated: bool,
    /// The share of its copies that no other load of a neighbouring copy has made.
    pub unshared: f64,
}

pub enum OpClass {
    Compute(Timing),
    /// Of the stream with this index.
    Load(usize),
    Store(usize),
}

/// A leaf that is being described.
pub struct Context<'a> {
    pub model: &'a Model,
    pub schedule: &'a Schedule,
    pub own: &'a Placed<'a>,
    pub piece: &'a Piece,
    /// The statements before it in the body.
    pub earlier: Vec<&'a Statement>,
}

impl Context<'_> {
    fn statement(&self) -> &Statement {
        &self.schedule.region.statements[self.own.leaf.statement]
    }

    pub fn member(&self, index: usize, depth: usize, all: &[&Statement]) -> Member {
        let (machine, statement, space) =
            (&self.model.machine, self.statement(), &self.piece.space);
        let inner = depth.checked_sub(1).and_then(|at| pivot(&self.own.leaf.rows[at]));
        let written_out = izip!(&self.own.loops, &space.axis_at, &self.own.leaf.rows).skip(depth);
        let copies = written_out.filter_map(|(loop_node, &axis, row)| {
            let whole = space.extent(axis?, self.piece.extents(&self.model.typical));
            let count = loop_node.kind.lanes().map_or(whole, |count| count as f64);
            let is_triangular = pivot(row).is_some_and(|counter| self.is_triangular(counter));
            Some(Copies {
                axis: axis?,
                count,
                is_vector: matches!(loop_node.kind, LoopKind::Vector(_)),
                is_triangular,
                is_ragged: is_triangular && depth > 0 && space.axis_at[depth - 1] == axis,
                slides: inner.is_some_and(|counter| {
                    row.uses(counter) && !space.axes[axis.unwrap_or(0)].counters.contains(&counter)
                }),
            })
        });
        let outer = depth.checked_sub(2).and_then(|at| space.axis_at[at]);
        let target = &self.piece.streams[statement.target_index()];
        let widest = statement.nodes.values().filter_map(|node| node.lane_bytes).max();
        let bytes = self.schedule.region.lane_bytes(statement).or(widest).unwrap_or(8);
        // LLVM narrows arithmetic on small integers whose result is small too.
        let is_narrow = statement.nodes.values().all(|node| node.is_integer)
            && self.piece.streams.iter().all(|stream| stream.is_register || stream.unit <= 2.0)
            && (target.unit <= 2.0
                || inner.is_some_and(|counter| statement.target().uses(counter)));
        let idiom_bytes =
            self.idiom_bytes().filter(|_| inner.is_some_and(|at| !statement.target().uses(at)));
        let narrowed = idiom_bytes.unwrap_or(if is_narrow { bytes.min(2) } else { bytes });
        let is_dot = self.own.loops.iter().any(|node| node.kind == LoopKind::Dot);
        let dot_lanes = machine.dot_unit.filter(|_| is_dot).map(|unit| {
            let terms = all.iter().filter_map(|each| each.dot_product());
            f64::from(unit.bytes / unit.factor_bytes(terms.map(|term| term.factors)))
        });
        Member {
            dot_lanes,
            piece: index,
            copies: copies.collect(),
            operations: self.operations(all),
            width: machine.lanes(bytes).into(),
            automatic_width: (machine.automatic_bytes / narrowed.max(1)).max(1).into(),
            latency: latency(machine, &self.schedule.region, statement),
            waits: false,
            is_in_register: target.is_register,
            has_stand_ins: lower::may_speculate(statement)
                && !target.is_register
                && inner.is_some_and(|counter| !statement.target().uses(counter))
                && self.is_packed(),
            takes_lanes: false,
            is_reloaded: inner.is_some_and(|counter| self.is_reloaded(counter, all)),
            is_reduction: may_split(statement),
            is_idiom: idiom_bytes.is_some(),
            is_guarded: self.first_test().is_some(),
            shares_mask: self.is_vectorised()
                && statement.nodes.values().any(|node| shares_mask(statement, node)),
            is_flagged: !self.piece.open.is_empty(),
            skips_loop: self.piece.open.is_empty()
                && inner.is_some_and(|counter| statement.may_skip(counter)),
            is_carried_outside: statement.reads().any(|read| read.same_cells(statement.target()))
                && outer.is_some_and(|axis| target.moves & (1 << axis) == 0),
        }
    }

    /// Whether it updates one floating-point cell over the loop of `counter`, which also stores along that
    /// cell's array. Recent cores hand an integer from a store to a load without delay.
    fn is_reloaded(&self, counter: usize, all: &[&Statement]) -> bool {
        let (statement, target) = (self.statement(), self.statement().target());
        let sweeps = |other: &&Statement| {
            other.target().array == target.array && other.target().uses(counter)
        };
        !self.is_vectorised()
            && !target.uses(counter)
            && !statement.reassociates
            && statement.nodes.values().all(|node| !node.is_integer)
            && all.iter().any(sweeps)
    }

    fn is_triangular(&self, counter: usize) -> bool {
        let is_slanted =
            |bound: &&Aff| bound.uses(counter) && (0..counter).any(|outer| bound.uses(outer));
        self.model.unknowns.fill[self.own.leaf.source] < 1.0
            && self.statement().domain.expressions().iter().any(is_slanted)
    }

    fn is_vectorised(&self) -> bool {
        self.own.loops.iter().any(|node| matches!(node.kind, LoopKind::Vector(_)))
    }

    /// Whether it has vectors, and all that they read besides their target is packed.
    fn is_packed(&self) -> bool {
        let lanes = self.own.loops.iter().position(|node| matches!(node.kind, LoopKind::Vector(_)));
        let Some(axis) = lanes.and_then(|depth| self.piece.space.axis_at[depth]) else {
            return false;
        };
        let mut reads = self.piece.streams.iter().zip(&self.statement().accesses);
        reads.all(|(stream, access)| {
            stream.moves >> axis & 1 == 0
                || stream.packed_at.is_some()
                || access.same_cells(self.statement().target())
        })
    }

    /// The bytes in a lane of the one instruction that LLVM has for a sum of absolute differences of
    /// bytes, or of products of short integers.
    fn idiom_bytes(&self) -> Option<u32> {
        let statement = self.statement();
        statement.reduction.as_ref().filter(|reduction| reduction.operator == "+ i32")?;
        let sources = self.piece.streams.iter().zip(&statement.accesses);
        let sources = sources.filter(|(_, access)| !access.same_cells(statement.target()));
        let widest = sources.map(|(stream, _)| stream.unit * stream.width).reduce(f64::max)?;
        statement.nodes.values().find_map(|node| match &node.operation {
            Operation::Apply(OpKind::Call(name), _) if name == "abs" && widest == 1.0 => Some(1),
            // Bytes must first be widened, which takes as long again.
            Operation::Apply(OpKind::Infix("*"), _) if widest == 1.0 => Some(4),
            Operation::Apply(OpKind::Infix("*"), _) if widest == 2.0 => Some(2),
            _ => None,
        })
    }

    /// The first test of data, after that of the flag of a loop that data ends.
    fn first_test(&self) -> Option<&NodeId> {
        self.statement().guard.tests().get(usize::from(!self.piece.open.is_empty())).copied()
    }

    fn operations(&self, all: &[&Statement]) -> Vec<Op> {
        let (statement, streams) = (self.statement(), &self.piece.streams);
        let tested = feeding(statement, self.first_test());
        let of_counters = |uses: &dyn Fn(usize) -> bool| {
            let axes = self.piece.space.axes.iter();
            axes.positions(|axis| axis.counters.iter().any(|&at| uses(at))).map(|at| 1 << at).sum()
        };
        let (mut values, mut operations) = (Vec::<Axes>::new(), Vec::new());
        // An address that moves by constants along an axis is computed once for all of its points.
        let computed =
            statement.accesses.iter().zip(streams).filter(|(own, _)| own.address.is_some());
        let wild = computed.fold(0, |all, (_, stream)| all | stream.irregular);
        let is_data = statement.data_nodes();
        for (id, node) in &statement.nodes {
            let is_address = wild != 0 && !is_data[id.as_u32() as usize];
            let mut add = |kind, varies: Axes| {
                let varies = if is_address { varies & wild } else { varies };
                let mut earlier = self.earlier.iter().flat_map(|other| other.nodes.values());
                let is_repeated = earlier.any(|other| other.value == node.value)
                    || matches!(kind, OpClass::Load(at) if self.is_carried(&statement.accesses[at], all));
                let is_guarded =
                    tested.as_ref().is_some_and(|tested| !tested[id.as_u32() as usize]);
                let unshared = match kind {
                    OpClass::Load(at) => self.unshared(&statement.accesses[at], all),
                    _ => 1.0,
                };
                operations.push(Op { kind, varies, is_guarded, is_repeated, unshared });
                varies
            };
            let value = match &node.operation {
                Operation::Invariant(_) => 0,
                Operation::Read(at) => {
                    let is_written =
                        all.iter().any(|other| other.target().array == streams[*at].array);
                    let moves = add(OpClass::Load(*at), streams[*at].moves);
                    if is_written { Axes::MAX } else { moves }
                }
                Operation::Index(poly) | Operation::Pointer(_, poly) => {
                    let (scalar, vector) = (Demand::issue(0.5), Demand::arithmetic(1.5));
                    let counting = Timing { scalar, vector, latency: 0.0 };
                    add(OpClass::Compute(counting), of_counters(&|counter| poly.uses(counter)))
                }
                Operation::Apply(kind, operands) => {
                    let varies =
                        operands.iter().fold(0, |all, id| all | values[id.as_u32() as usize]);
                    let mut timing = timing(&self.model.machine, statement, node, kind, operands);
                    // An operation that may set `errno` is made wherever the source has it.
                    let sets_errno = *kind != OpKind::Sqrt
                        && timing.scalar.issue >= 80.0
                        && !self.is_vectorised()
                        && statement.accesses.iter().any(|access| self.is_errno(access.array));
                    timing.latency = 0.0;
                    add(OpClass::Compute(timing), if sets_errno { Axes::MAX } else { varies })
                }
            };
            values.push(value);
        }
        let (at, is_guarded) = (statement.target_index(), tested.is_some());
        // LLVM keeps each store that a load from elsewhere in the array might see.
        let target = statement.target();
        let is_seen =
            statement.reads().any(|read| read.array == target.array && !read.same_cells(target));
        let varies = if is_guarded || is_seen && !self.is_vectorised() {
            Axes::MAX
        } else {
            streams[at].moves
        };
        let kind = OpClass::Store(at);
        operations.push(Op { kind, varies, is_guarded, is_repeated: false, unshared: 1.0 });
        operations
    }

    fn unshared(&self, read: &Access, all: &[&Statement]) -> f64 {
        let is_written = all.iter().any(|other| other.target().array == read.array);
        let shares = self.own.loops.iter().zip(&self.own.leaf.rows).filter_map(|(node, row)| {
            let LoopKind::Unrolled(copies) = node.kind else { return None };
            let steps = lag(self.statement(), read, pivot(row).filter(|_| !is_written)?)?;
            Some(steps as f64 / copies as f64)
        });
        shares.fold(1.0, f64::min)
    }

    /// Whether a read finds its value in a register, where the innermost loop's last iteration left it.
    fn is_carried(&self, read: &Access, all: &[&Statement]) -> bool {
        let Some(inner) = self.own.loops.iter().rposition(|node| node.kind.lanes().is_none())
        else {
            return false;
        };
        let row = &self.own.leaf.rows[inner];
        let Some(counter) = pivot(row).filter(|_| row.is_linear()) else { return false };
        let back = one_var(counter, Aff::var(counter) - row.coefficient(counter));
        let leaves_it = |writer: &&Statement| {
            let target = writer.target();
            let before = target.subscripts.iter().map(|subscript| subscript.substitute(&back));
            crate::lower::may_carry(writer, self.statement(), read)
                && target.uses(counter)
                && before.eq(read.subscripts.iter().cloned())
        };
        all.iter().any(leaves_it)
    }

    fn is_errno(&self, array: crate::model::ArrayId) -> bool {
        matches!(self.schedule.region.arrays[array].kind, crate::model::ArrayKind::Errno)
    }
}

/// For each node, whether `result` needs it.
fn feeding(statement: &Statement, result: Option<&NodeId>) -> Option<Vec<bool>> {
    let mut needed = vec![false; statement.nodes.len()];
    needed[result?.as_u32() as usize] = true;
    for (id, node) in statement.nodes.iter().rev() {
        if let (Operation::Apply(_, operands), true) =
            (&node.operation, needed[id.as_u32() as usize])
        {
            operands.iter().for_each(|operand| needed[operand.as_u32() as usize] = true);
        }
    }
    Some(needed)
}
