//! What single operations ask of a core.

use std::collections::HashMap;
use std::ops::{Add, AddAssign, Mul};

use super::Machine;
use crate::model::{ArrayId, Node, NodeId, OpKind, Operation, Region, Statement};

/// The use of each resource that can limit a loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// Micro-operations.
    pub issue: f64,
    /// Cycles of the floating-point and vector units, and of the multiplier.
    pub arithmetic: f64,
    /// Cycles of the divider.
    pub divider: f64,
    pub loads: f64,
    pub stores: f64,
}

impl Demand {
    pub const NONE: Demand =
        Demand { issue: 0.0, arithmetic: 0.0, divider: 0.0, loads: 0.0, stores: 0.0 };
    pub const LOAD: Demand = Demand { issue: 0.7, loads: 1.0, ..Demand::NONE };
    pub const STORE: Demand = Demand { issue: 1.0, stores: 1.0, ..Demand::NONE };

    /// Plain instructions, such as tests and address arithmetic.
    pub const fn issue(count: f64) -> Demand {
        Demand { issue: count, ..Demand::NONE }
    }

    /// Instructions for the floating-point and vector units, of which there are two.
    pub const fn arithmetic(count: f64) -> Demand {
        Demand { issue: count, arithmetic: count / 2.0, ..Demand::NONE }
    }

    /// The time at the busiest resource.
    pub fn cycles(self) -> f64 {
        let each = [self.arithmetic, self.divider, self.loads / 2.0, self.stores];
        each.into_iter().fold(self.issue / 4.0, f64::max)
    }
}

impl Add for Demand {
    type Output = Demand;
    fn add(self, other: Demand) -> Demand {
        Demand {
            issue: self.issue + other.issue,
            arithmetic: self.arithmetic + other.arithmetic,
            divider: self.divider + other.divider,
            loads: self.loads + other.loads,
            stores: self.stores + other.stores,
        }
    }
}

impl AddAssign for Demand {
    fn add_assign(&mut self, other: Demand) {
        *self = *self + other;
    }
}

impl Mul<f64> for Demand {
    type Output = Demand;
    fn mul(self, times: f64) -> Demand {
        Demand {
            issue: self.issue * times,
            arithmetic: self.arithmetic * times,
            divider: self.divider * times,
            loads: self.loads * times,
            stores: self.stores * times,
        }
    }
}

/// The costs of one operation.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub scalar: Demand,
    /// For one full register.
    pub vector: Demand,
    /// The cycles from its operands to its result.
    pub latency: f64,
}

/// The timing of `kind` on `operands`, which gives `node`.
pub fn timing(
    machine: &Machine,
    statement: &Statement,
    node: &Node,
    kind: &OpKind,
    operands: &[NodeId],
) -> Timing {
    let inputs = || operands.iter().map(|&id| &statement.nodes[id]);
    let is_integer = node.is_integer && inputs().all(|input| input.is_integer);
    let bytes = inputs().chain([node]).filter_map(|value| value.lane_bytes).max().unwrap_or(8);
    let lanes = f64::from(machine.lanes(bytes));
    let by_literal = inputs().next_back().is_some_and(
        |last| matches!(&last.operation, Operation::Invariant(name) if name.parse::<i64>().is_ok()),
    );
    let float = |count, latency| Timing {
        scalar: Demand::arithmetic(count),
        vector: Demand::arithmetic(count),
        latency,
    };
    // Three units add integer vectors.
    let integer = |scalar, vector: f64, latency| Timing {
        scalar: Demand::issue(scalar),
        vector: Demand { arithmetic: vector / 3.0, ..Demand::issue(vector) },
        latency,
    };
    let divide = |cycles: f64, latency| {
        let wide = (f64::from(machine.vector_bytes) / 24.0).max(1.0);
        let of = |divider| Demand { divider, ..Demand::issue(1.0) };
        Timing { scalar: of(cycles), vector: of(cycles * wide), latency }
    };
    let lane_by_lane = |scalar: Demand, latency| Timing {
        scalar,
        vector: (scalar + Demand::issue(4.0)) * lanes,
        latency,
    };
    let costs = machine.unit.lanes_of(bytes);
    // Most choices are between the values just compared, for which there may be one instruction.
    let choice = if costs.integer_minimum == 1.0 { 1.0 } else { costs.choice + 1.0 };
    match kind {
        OpKind::Repeat => integer(0.0, 2.0, 0.0),
        OpKind::Convert(_) if is_integer => integer(0.2, 0.7, 0.0),
        OpKind::Convert(_) => float(1.0, 4.0),
        OpKind::Infix("/" | "%") if is_integer && by_literal && bytes <= 4 => {
            integer(4.0, 7.0, 6.0)
        }
        OpKind::Infix("/" | "%") if is_integer && by_literal => {
            lane_by_lane(Demand::issue(4.0), 6.0)
        }
        OpKind::Infix("/" | "%") if is_integer => {
            lane_by_lane(Demand { divider: 8.0, ..Demand::issue(6.0) }, 16.0)
        }
        OpKind::Infix("/") if inputs().next_back().is_some_and(Node::is_power_of_two) => {
            float(1.0, 3.5)
        }
        OpKind::Infix("/") => divide(if bytes > 4 { 4.5 } else { 3.2 }, 13.0),
        OpKind::Sqrt => divide(if bytes > 4 { 8.0 } else { 4.5 }, 18.0),
        OpKind::Infix("*") if is_integer => {
            let scalar = Demand { arithmetic: 1.0, ..Demand::issue(1.0) };
            Timing { scalar, vector: Demand::arithmetic(costs.integer_product), latency: 3.0 }
        }
        // LLVM regroups sums of integers, so that few of their terms wait.
        OpKind::Infix("+" | "-") if is_integer => integer(1.0, 1.0, 0.5),
        // A mask that wider choices share is then narrowed to bytes lane by lane.
        OpKind::Select
            if !machine.shuffles_bytes
                && node.lane_bytes == Some(1)
                && shares_mask(statement, node) =>
        {
            integer(1.0, 16.0, 1.0)
        }
        OpKind::Select => integer(1.0, choice, 1.0),
        // A minimum is at most a comparison and a choice.
        OpKind::Infix("<" | "<=" | ">" | ">=") if is_integer => {
            integer(1.0, (costs.integer_minimum - 1.0).max(1.0), 1.0)
        }
        OpKind::Infix(_) if is_integer => integer(1.0, 1.0, 1.0),
        // A negation is part of the multiply-add that follows it.
        OpKind::Infix("-") if operands.len() == 1 => float(0.0, 0.0),
        OpKind::Infix("%") => lane_by_lane(Demand::issue(80.0), 40.0),
        // With the choice that follows it, a comparison is often one minimum or maximum.
        OpKind::Infix("<" | "<=" | ">" | ">=") => float(1.0, 0.0),
        // Recent cores add in two cycles, and overlapping such chains gains them less.
        OpKind::Infix("+" | "-") => float(1.0, 2.5),
        OpKind::Infix("*") if machine.fused && is_contracted(statement, node) => float(0.0, 0.5),
        OpKind::Infix(_) => float(1.0, 3.5),
        OpKind::MultiplyAdd => float(if machine.fused { 1.0 } else { 2.0 }, 4.0),
        OpKind::ComplexProduct(_) => float(3.5, 6.0),
        OpKind::Call(name) => match name.as_str() {
            "sqrt" => timing(machine, statement, node, &OpKind::Sqrt, operands),
            "address" => integer(1.0, 2.0, 1.0),
            _ if is_integer && node.lane_bytes.is_some() => {
                integer(2.0, choice.max(2.0 * costs.integer_minimum - 1.0), 1.0)
            }
            _ if node.lane_bytes.is_some() => float(1.5, 3.0),
            _ => lane_by_lane(Demand::issue(80.0), 40.0),
        },
    }
}

/// Whether `node` is a choice by a test that another statement has made.
pub fn shares_mask(statement: &Statement, node: &Node) -> bool {
    let Operation::Apply(OpKind::Select, operands) = &node.operation else { return false };
    operands
        .first()
        .is_some_and(|&test| matches!(statement.nodes[test].operation, Operation::Read(_)))
}

/// Whether fast-math lets this product become part of the sum that uses it. A sum takes only one.
fn is_contracted(statement: &Statement, product: &Node) -> bool {
    let is_product =
        |term: &&Node| matches!(term.operation, Operation::Apply(OpKind::Infix("*"), _));
    let takes_it = |user: &Node| match &user.operation {
        Operation::Apply(OpKind::Infix("+" | "-"), terms) => {
            let first = terms.iter().map(|&term| &statement.nodes[term]).find(is_product);
            first.is_some_and(|first| first.value == product.value)
        }
        _ => false,
    };
    statement.reassociates && statement.nodes.values().any(takes_it)
}

/// The cycles from a read of a scalar, or of the array that the statement writes, to that write.
pub fn latency(machine: &Machine, region: &Region, statement: &Statement) -> f64 {
    if statement.reduction.is_some() && !statement.reassociates {
        return 1.0;
    }
    let is_own = |array| array == statement.target().array || region.arrays[array].is_scalar();
    finish(machine, statement, |array| is_own(array).then_some(0.0)).unwrap_or(0.0).max(1.0)
}

/// The cycles from a read of what the last of these statements wrote to its next write, by way of
/// the scalars that the others set. Branches are foreseen, so a guarded statement is no link.
pub fn cycle_latency(machine: &Machine, region: &Region, links: &[&Statement]) -> f64 {
    let Some((last, earlier)) = links.split_last().filter(|_| links.len() > 1) else { return 0.0 };
    let mut ready = HashMap::from([(last.target().array, 0.0)]);
    let end = |link: &Statement, ready: &HashMap<ArrayId, f64>| {
        finish(machine, link, |array| ready.get(&array).copied()).filter(|_| link.guard.is_always())
    };
    for link in earlier.iter().filter(|link| region.arrays[link.target().array].is_scalar()) {
        let cycles = end(link, &ready);
        ready.extend(cycles.map(|cycles| (link.target().array, cycles)));
    }
    end(last, &ready).unwrap_or(0.0)
}

/// The cycle in which a statement's result is ready, if it needs any array that has a `start`.
fn finish(
    machine: &Machine,
    statement: &Statement,
    start: impl Fn(ArrayId) -> Option<f64>,
) -> Option<f64> {
    let mut ready: Vec<Option<f64>> = Vec::new();
    for node in statement.nodes.values() {
        ready.push(match &node.operation {
            Operation::Read(at) => start(statement.accesses[*at].array),
            Operation::Apply(kind, operands) => {
                let last = operands.iter().filter_map(|id| ready[id.as_u32() as usize]);
                let own = timing(machine, statement, node, kind, operands).latency;
                last.reduce(f64::max).map(|cycles| cycles + own)
            }
            _ => None,
        });
    }
    ready.into_iter().flatten().reduce(f64::max)
}

/// Whether LLVM's vectoriser may keep partial results of a statement's updates in its lanes. Besides
/// what lxform may reorder, those are integer updates under a choice.
pub fn may_split(statement: &Statement) -> bool {
    let (mut is_carried, mut is_plain) = (Vec::new(), true);
    for node in statement.nodes.values() {
        is_carried.push(match &node.operation {
            Operation::Read(at) => statement.accesses[*at].same_cells(statement.target()),
            Operation::Apply(kind, operands) => {
                let follows = operands.iter().any(|id| is_carried[id.as_u32() as usize]);
                let scales = matches!(kind, OpKind::Infix("*" | "/" | "%" | "<<" | ">>"));
                is_plain &= !follows || node.is_integer && !scales;
                follows
            }
            _ => false,
        });
    }
    statement.reduction.is_some()
        || statement.reassociates
        || is_plain && is_carried.contains(&true)
}
