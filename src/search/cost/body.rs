//! The straight-line code in each loop, as it will be once LLVM has optimised it.
//!
//! LLVM writes out short loops, hoists what a loop does not change, shares equal values between
//! the copies in a register tile, and vectorises the innermost loops that dependences let it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::{Itertools, iproduct, izip};

use super::Model;
use super::operations::{Demand, Timing, latency, may_split, timing};
use super::overlap::stays_scalar;
use super::piece::{Axes, Piece};
use super::space::pivot;
use crate::deps::{Dependence, Dependences, End, Kind};
use crate::model::{
    Access, Action, Aff, Assumption, Cond, Int, NodeId, OpKind, Operation, Region, Statement,
    StmtId, one_var,
};
use crate::schedule::{Leaf, LoopKind, Placed, Schedule};
use crate::{isl, lower};

/// The most iterations of inner loops that LLVM is taken to write out.
pub const UNROLLED: f64 = 32.0;
/// Dependences that span this many iterations leave room for a vector.
const FAR: Int = 8;

/// Neighbouring leaves, all of whose inner loops are written out.
pub struct Body {
    /// The number of loops around it that stay loops.
    pub depth: usize,
    pub members: Vec<Member>,
    /// Whether it is all that its loop holds.
    pub is_innermost: bool,
    /// The lanes that LLVM's vectoriser could give that loop.
    pub lanes: Option<f64>,
    /// Whether it is an innermost loop of the source, as the source has it.
    pub is_unchanged: bool,
    /// Whether its loop tests its counter in each iteration.
    pub tests_counter: bool,
    /// Whether its loop is so short, whatever the sizes, that LLVM writes out its vectors.
    pub is_written_out: bool,
}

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
    /// Whether LLVM may reorder its updates.
    pub is_reduction: bool,
    /// Whether LLVM has one vector instruction for its arithmetic.
    pub is_idiom: bool,
    /// Under `dot`, the products in one instruction.
    pub dot_lanes: Option<f64>,
    pub is_guarded: bool,
    /// Whether it is in a loop that data ends, where its vectors are always masked.
    pub is_flagged: bool,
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
}

pub struct Op {
    pub kind: OpClass,
    /// The axes along which its value changes.
    pub varies: Axes,
    /// Whether it runs only once a test of data has passed.
    pub is_guarded: bool,
    /// Whether an earlier statement of the body computes it too.
    pub is_repeated: bool,
}

pub enum OpClass {
    Compute(Timing),
    /// Of the stream with this index.
    Load(usize),
    Store(usize),
}

/// What the dependences of a loop mean for its speed.
#[derive(Clone)]
struct Carried {
    allows_vectors: bool,
    /// For each leaf, whether it reads what an earlier iteration wrote.
    waits: Vec<bool>,
}

type LoopKey = Vec<(StmtId, Cond, Vec<Aff>)>;

/// Candidates share most of their loops, and isl need see each only once.
#[derive(Default)]
pub struct Memo(RefCell<HashMap<LoopKey, (Rc<Dependences>, Carried)>>);

/// The bodies of a schedule whose leaves are `placed`, and are described by `pieces`.
pub fn bodies(
    model: &Model,
    schedule: &Schedule,
    (placed, pieces): (&[Placed], &[Piece]),
    is_source: bool,
) -> isl::Result<Vec<Body>> {
    let mut depths = Vec::new();
    for own in placed {
        depths.push(open_depth(model, schedule, own)?);
    }
    let groups = (0..placed.len()).chunk_by(|&at| &placed[at].path[..depths[at]]);
    let body = |(path, group): (&[usize], Vec<usize>)| {
        let leaves = group.iter().map(|&at| placed[at].leaf).collect_vec();
        let statements = leaves.iter().map(|leaf| &schedule.region.statements[leaf.statement]);
        let is_innermost = !path.is_empty() && schedule.loop_at(path).leaves().len() == group.len();
        let carried = is_innermost.then(|| model.memo.carried(schedule, &leaves, path.len() - 1));
        let carried = carried.transpose()?;
        let tests_counter = is_source
            && is_innermost
            && !statements.clone().map(|statement| &statement.domain).all_equal()
            && schedule.tests_counter(path)?;
        let is_unchanged =
            is_source || is_innermost && is_as_written(schedule, &placed[group[0]], path);
        let mut members = Vec::new();
        for (nth, &at) in group.iter().enumerate() {
            // Vectors and scalars share no values.
            let alike = group[..nth]
                .iter()
                .filter(|&&other| is_vector(&placed[other]) == is_vector(&placed[at]));
            let earlier =
                alike.map(|&other| &schedule.region.statements[placed[other].leaf.statement]);
            let earlier = earlier.collect_vec();
            let context =
                Context { model, schedule, own: &placed[at], piece: &pieces[at], earlier };
            let mut member = context.member(at, path.len(), &statements.clone().collect_vec());
            member.waits = carried.as_ref().is_some_and(|carried| carried.waits[nth]);
            member.skips_loop &= is_unchanged;
            member.takes_lanes =
                !is_vector(&placed[at]) && group.iter().any(|&other| is_vector(&placed[other]));
            members.push(member);
        }
        let is_explicit = members.iter().flat_map(|member| &member.copies).any(|c| c.is_vector);
        let fears_overlap = is_source
            && stays_scalar(&schedule.region, &statements.clone().collect_vec())
            || needs_inspector(&schedule.region) && statements.clone().any(gathers);
        let is_open = carried.is_some_and(|carried| carried.allows_vectors)
            && !is_explicit
            && !tests_counter
            && !fears_overlap
            && statements.clone().all(|statement| statement.repeats().is_none())
            && statements.clone().all(has_automatic_form);
        let lanes = members.iter().map(|member| member.automatic_width).reduce(f64::min);
        let lanes = lanes.filter(|&lanes| is_open && lanes > 1.0);
        let row =
            path.len().checked_sub(1).map(|at| &leaves[0].rows[at]).filter(|row| row.is_linear());
        let fixed = row.and_then(pivot).and_then(|at| model.fixed_extent(leaves[0].source, at));
        let is_written_out = fixed.is_some_and(|trips| trips <= 4.0 * UNROLLED);
        Ok(Body {
            depth: path.len(),
            members,
            is_innermost,
            lanes,
            is_unchanged,
            tests_counter,
            is_written_out,
        })
    };
    groups.into_iter().map(|(path, group)| body((path, group.collect()))).collect()
}

fn is_vector(own: &Placed) -> bool {
    own.loops.iter().any(|node| matches!(node.kind, LoopKind::Vector(_)))
}

/// LLVM has no vector form for a square root that sets `errno`.
fn has_automatic_form(statement: &Statement) -> bool {
    statement.limits.vectors.is_none()
        && statement.sqrt().is_none()
        && statement.repeated_call().is_none()
        && matches!(statement.action, Action::Assign { .. })
        && statement.lane_bytes().is_some()
}

/// Whether only the range of an index array shows that a store misses a load. LLVM has no such test.
fn needs_inspector(region: &Region) -> bool {
    region.assumptions.iter().any(|assumption| {
        matches!(assumption, Assumption::Disjoint(a, b) if a.indices().chain(b.indices()).count() > 0)
    })
}

fn gathers(statement: &Statement) -> bool {
    statement.reads().any(|read| read.address.is_some())
}

/// The number of loops around a leaf that stay loops.
fn open_depth(model: &Model, schedule: &Schedule, own: &Placed) -> isl::Result<usize> {
    let mut depth = own.loops.iter().take_while(|node| node.kind.lanes().is_none()).count();
    while depth > 1 {
        let leaves = own.loops[depth - 1].leaves();
        let copies = |leaf: &&Leaf| {
            let counters = leaf.rows[depth - 1..].iter().filter(|row| row.is_linear());
            let known = |counter| model.fixed_extent(leaf.source, counter);
            counters.filter_map(pivot).map(known).product::<Option<f64>>()
        };
        let is_strip = own.loops[depth - 1].kind == LoopKind::Dot
            || leaves.iter().any(|leaf| {
                !leaf.rows[depth - 1].is_linear()
                    || schedule.region.statements[leaf.statement].repeats().is_some()
            });
        let most = leaves.iter().map(copies).try_fold(1.0, |most, one| Some(one?.max(most)));
        let Some(most) = most.filter(|&most| most <= UNROLLED && !is_strip) else { break };
        // A row that fills a vector is vectorised by itself, written out or not.
        let is_row = own.loops[depth - 1].is_innermost() && most >= 8.0;
        if is_row && model.memo.carried(schedule, &leaves, depth - 1)?.allows_vectors {
            break;
        }
        depth -= 1;
    }
    Ok(depth)
}

/// Whether the loop at `path` has the statements and the rows that it had in the source.
fn is_as_written(schedule: &Schedule, first: &Placed, path: &[usize]) -> bool {
    let (region, node) = (&schedule.region, schedule.loop_at(path));
    let Some(counter) = pivot(&first.leaf.rows[path.len() - 1]) else { return false };
    let source = region.statements[first.leaf.statement].loops[counter];
    let inside =
        region.statements.iter().filter(|(_, statement)| statement.loops.contains(&source));
    let keeps_rows = |leaf: &&Leaf| {
        let loops = region.statements[leaf.statement].loops.iter().skip(counter);
        let (outer, inner) = leaf.rows.split_at(path.len() - 1);
        !outer.iter().any(|row| row.uses(counter))
            && inner.iter().cloned().eq(loops.map(|&id| region.loops[id].row()))
    };
    let leaves = node.leaves();
    leaves.iter().all(keeps_rows)
        && leaves.iter().map(|leaf| leaf.statement).eq(inside.map(|(id, _)| id))
}

impl Memo {
    fn carried(&self, schedule: &Schedule, leaves: &[&Leaf], depth: usize) -> isl::Result<Carried> {
        let key =
            |leaf: &&Leaf| (leaf.statement, leaf.filter.clone(), leaf.rows[..=depth].to_vec());
        let key = leaves.iter().map(key).collect_vec();
        if let Some((deps, known)) = self.0.borrow().get(&key)
            && Rc::ptr_eq(deps, &schedule.deps)
        {
            return Ok(known.clone());
        }
        let mut found = Carried { allows_vectors: true, waits: vec![false; leaves.len()] };
        let numbered = leaves.iter().enumerate();
        for ((from, source), (to, sink)) in iproduct!(numbered.clone(), numbered) {
            let statement = &schedule.region.statements[sink.statement];
            let is_same_cell = |dependence: &Dependence| {
                let is_target =
                    |end: End| statement.accesses[end.access].same_cells(statement.target());
                is_target(dependence.source) && is_target(dependence.sink)
            };
            for dependence in schedule.deps.between(source.statement, sink.statement) {
                // Vectors keep the order of statements, and read before they write.
                let is_backward = from > to || from == to && dependence.kind != Kind::Anti;
                let is_reduction = dependence.is_reduction
                    || from == to && is_same_cell(dependence) && may_split(statement);
                let matters = found.allows_vectors && !is_reduction
                    || dependence.kind == Kind::Flow && !found.waits[to];
                if !is_backward || !matters {
                    continue;
                }
                let distance = schedule.distance(source, sink, depth);
                let near = distance.clone().at_least(1).and(distance.at_most(FAR - 1));
                if schedule.restrict(&dependence.pairs, source, sink, depth).meets(&near)? {
                    found.allows_vectors &= is_reduction;
                    found.waits[to] |= dependence.kind == Kind::Flow;
                }
            }
        }
        self.0.borrow_mut().insert(key, (schedule.deps.clone(), found.clone()));
        Ok(found)
    }
}

struct Context<'a> {
    model: &'a Model,
    schedule: &'a Schedule,
    own: &'a Placed<'a>,
    piece: &'a Piece,
    /// The statements before it in the body.
    earlier: Vec<&'a Statement>,
}

impl Context<'_> {
    fn statement(&self) -> &Statement {
        &self.schedule.region.statements[self.own.leaf.statement]
    }

    fn member(&self, index: usize, depth: usize, all: &[&Statement]) -> Member {
        let (machine, statement, space) =
            (&self.model.machine, self.statement(), &self.piece.space);
        let inner = depth.checked_sub(1).and_then(|at| pivot(&self.own.leaf.rows[at]));
        let written_out = izip!(&self.own.loops, &space.axis_at, &self.own.leaf.rows).skip(depth);
        let copies = written_out.filter_map(|(loop_node, &axis, row)| {
            let whole = space.extent(axis?, self.piece.extents(&self.model.typical));
            let count = loop_node.kind.lanes().map_or(whole, |count| count as f64);
            Some(Copies {
                axis: axis?,
                count,
                is_vector: matches!(loop_node.kind, LoopKind::Vector(_)),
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
            is_reduction: may_split(statement),
            is_idiom: idiom_bytes.is_some(),
            is_guarded: self.first_test().is_some(),
            is_flagged: !self.piece.open.is_empty(),
            skips_loop: self.piece.open.is_empty()
                && inner.is_some_and(|counter| statement.may_skip(counter)),
            is_carried_outside: statement.reads().any(|read| read.same_cells(statement.target()))
                && outer.is_some_and(|axis| target.moves & (1 << axis) == 0),
        }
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
                operations.push(Op { kind, varies, is_guarded, is_repeated });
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
        operations.push(Op { kind: OpClass::Store(at), varies, is_guarded, is_repeated: false });
        operations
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
