//! Splits a statement into the work that waits for earlier iterations, and the work that does not.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::Done;
use crate::model::*;
use crate::schedule::{Schedule, StepError};

impl Schedule {
    /// `S1: sum += f(a[i])` becomes `S1a: v = f(a[i]); S1: sum += v`.
    pub(in crate::schedule) fn detach(&mut self, name: StmtLabel) -> Done {
        let id = self.find_statement(name)?;
        let (mut region, whole) = ((*self.region).clone(), &self.region.statements[id]);
        let parts = region.detachable(whole);
        let is_packed =
            self.loops().iter().flat_map(|(_, node)| &node.packs).any(|read| read.statement == id);
        if parts.is_empty() || is_packed {
            return Err(StepError::NothingToDetach(name));
        }
        let (first_test, mut held, mut statements) = (tested_first(whole), BTreeMap::new(), vec![]);
        for (&part, letter) in parts.iter().zip(b'a'..=b'z') {
            let guard = if first_test[part.index()] { &Guard::ALWAYS } else { &whole.guard };
            let bytes = whole.nodes[part].lane_bytes.unwrap_or(0).max(1);
            let scalar = region.add_scalar("part".into(), whole.depth(), bytes);
            let cell = Access {
                subscripts: (0..whole.depth()).map(Aff::var).collect(),
                certain: guard.is_always(),
                ..Access::scalar(scalar, false)
            };
            let target = Access { is_write: true, ..cell.clone() };
            let statement = Copier::new(whole, &held).statement(guard, part, Some(target));
            statements.push(Statement { name: whole.name.piece(letter), ..statement });
            held.insert(part, cell);
        }
        if let Action::Assign { value, .. } = whole.action {
            region.statements[id] = Copier::new(whole, &held).statement(&whole.guard, value, None);
        }
        self.insert_before(region, id, statements, &[])?;
        Ok(())
    }
}

impl Region {
    /// The largest values in a statement that have a vector form, change with its innermost loop,
    /// and need nothing that this loop carries.
    pub fn detachable(&self, statement: &Statement) -> Vec<NodeId> {
        let (Action::Assign { value, .. }, Some(inner)) =
            (statement.action, statement.depth().checked_sub(1))
        else {
            return Vec::new();
        };
        let at = |id: &NodeId| id.index();
        let is_assigned = |array: ArrayId| {
            let mut around =
                self.statements.values().filter(|other| other.loops == statement.loops);
            around.any(|other| other.target().array == array)
        };
        let mut is_free = Vec::<bool>::new();
        // The address of a gather has no vector form of its own, and goes with its load.
        let (is_data, scatter) = (statement.data_nodes(), statement.target().address);
        for (id, node) in &statement.nodes {
            let has_free_inputs = match &node.operation {
                Operation::Read(read) => {
                    let read = &statement.accesses[*read];
                    let is_carried = read.array == statement.target().array
                        && statement.target().open_gap(read).is_none()
                        || !read.uses(inner) && is_assigned(read.array);
                    let gathers = |address| is_free[at(&address)] && !is_assigned(read.array);
                    !is_carried && read.address.is_none_or(gathers)
                }
                Operation::Apply(OpKind::Repeat, _) => false,
                Operation::Apply(_, operands) => operands.iter().all(|id| is_free[at(id)]),
                _ => true,
            };
            let is_address = !is_data[at(&id)] && scatter.is_none();
            is_free.push(has_free_inputs && (node.lane_bytes.is_some() || is_address));
        }
        let (tests, first_test) = (statement.guard.tests(), tested_first(statement));
        let can_test = tests.iter().all(|id| is_free[at(id)]);
        let varies = statement.varying(&[inner], |read| statement.accesses[read].uses(inner));
        let waiting = statement.nodes.iter().filter(|(id, _)| !is_free[at(id)]);
        let operands = waiting.flat_map(|(_, node)| match &node.operation {
            Operation::Apply(_, operands) => &operands[..],
            _ => &[],
        });
        let is_worth_it = |id: &NodeId| match &statement.nodes[*id].operation {
            Operation::Apply(OpKind::Convert(_), operands) => operands
                .iter()
                .any(|&operand| matches!(statement.nodes[operand].operation, Operation::Apply(..))),
            operation => matches!(operation, Operation::Apply(..)),
        };
        // A part that waits for the guard does not exist when the tests are made.
        let tested = tests.iter().map(|&&test| needs(statement, test)).collect_vec();
        let is_ready = |id: &NodeId| {
            first_test[at(id)] || can_test && !tested.iter().any(|needed| needed[at(id)])
        };
        let ends = operands.chain(tests.first().copied()).chain([&value]).copied();
        let parts = ends.filter(|id| is_free[at(id)] && varies[at(id)]);
        let parts = parts.filter(|&id| statement.nodes[id].lane_bytes.is_some());
        parts.filter(is_worth_it).filter(is_ready).sorted().dedup().take(26).collect()
    }
}

/// For each node, whether every instance computes it, for the first test of the guard.
fn tested_first(statement: &Statement) -> Vec<bool> {
    match statement.guard.tests().first().filter(|_| statement.guard.is_conjunction()) {
        Some(&&test) => needs(statement, test),
        None => vec![false; statement.nodes.len()],
    }
}

/// For each node, whether `result` is computed from it.
fn needs(statement: &Statement, result: NodeId) -> Vec<bool> {
    let mut needed = vec![false; statement.nodes.len()];
    needed[result.index()] = true;
    for (id, node) in statement.nodes.iter().rev() {
        let inputs = match &node.operation {
            _ if !needed[id.index()] => &[],
            Operation::Apply(_, operands) => &operands[..],
            Operation::Read(read) => statement.accesses[*read].address.as_slice(),
            _ => &[],
        };
        inputs.iter().for_each(|input| needed[input.index()] = true);
    }
    needed
}

/// Copies part of a statement, and reads the values that are `held` from their scalars.
struct Copier<'a> {
    whole: &'a Statement,
    held: &'a BTreeMap<NodeId, Access>,
    nodes: PrimaryMap<NodeId, Node>,
    accesses: Vec<Access>,
    new_nodes: BTreeMap<NodeId, NodeId>,
    new_accesses: BTreeMap<usize, usize>,
}

impl<'a> Copier<'a> {
    fn new(whole: &'a Statement, held: &'a BTreeMap<NodeId, Access>) -> Self {
        let (nodes, accesses, new_nodes, new_accesses) = Default::default();
        Copier { whole, held, nodes, accesses, new_nodes, new_accesses }
    }

    /// The assignment of `value` to `scalar`, or else with all the effects of the whole.
    fn statement(mut self, guard: &Guard, value: NodeId, scalar: Option<Access>) -> Statement {
        let whole = self.whole;
        let (guard, value) = (guard.map(&mut |&test| self.node(test)), self.node(value));
        let is_rest = scalar.is_none();
        let target = match scalar {
            Some(scalar) => self.add(scalar),
            None => {
                let writes = whole.accesses.iter().positions(|access| access.is_write);
                writes.for_each(|write| _ = self.access(write));
                self.access(whole.target_index())
            }
        };
        let reduction = whole.reduction.as_ref().filter(|_| is_rest).map(|old| Reduction {
            operator: old.operator.clone(),
            factors: old.factors,
            read: self.access(old.read),
            chain: old.chain.iter().map(|&link| self.node(link)).collect(),
        });
        Statement {
            action: Action::Assign { target, value },
            nodes: self.nodes,
            accesses: self.accesses,
            reassociates: whole.reassociates && is_rest,
            fill: None,
            guard,
            reduction,
            ..whole.clone()
        }
    }

    fn node(&mut self, id: NodeId) -> NodeId {
        if let Some(&known) = self.new_nodes.get(&id) {
            return known;
        }
        let node = &self.whole.nodes[id];
        let operation = match (self.held.get(&id), &node.operation) {
            (Some(cell), _) => Operation::Read(self.add(cell.clone())),
            (_, Operation::Read(read)) => Operation::Read(self.access(*read)),
            (_, Operation::Pointer(base, bytes)) => {
                Operation::Pointer(self.node(*base), bytes.clone())
            }
            (_, Operation::Apply(kind, operands)) => Operation::Apply(
                kind.clone(),
                operands.iter().map(|&part| self.node(part)).collect(),
            ),
            (_, leaf) => leaf.clone(),
        };
        let new = self.nodes.push(Node { operation, ..node.clone() });
        self.new_nodes.insert(id, new);
        new
    }

    fn access(&mut self, at: usize) -> usize {
        if let Some(&known) = self.new_accesses.get(&at) {
            return known;
        }
        let old = &self.whole.accesses[at];
        let address = old.address.map(|address| self.node(address));
        let new = self.add(Access { address, ..old.clone() });
        self.new_accesses.insert(at, new);
        new
    }

    fn add(&mut self, access: Access) -> usize {
        self.accesses.push(access);
        self.accesses.len() - 1
    }
}
