//! Memory whose values are terms: hashes of the operations that made them, and so of every read
//! that went into them.
//!
//! A test of data is taken to hold or not by its term's hash. Two runs that test the same value thus
//! agree, and a may-write either happens in both or in neither.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHasher};

use crate::lower::{Program, Store};
use crate::model::{Action, ArrayId, Guard, Int, NodeId, Operation, Region, Statement};

pub type Term = u64;

/// A value that comes from outside the window. Whatever is made from it is unknown too.
pub const UNKNOWN: Term = 0;
/// What an instance computes if its guard fails, and what a buffer holds before it is written.
const NOTHING: Term = 2;
/// A longer fill or copy acts on only this many cells at each end.
const BLOCK_END: Int = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    pub store: Store,
    pub subscripts: Vec<Int>,
}

pub struct Memory<'a> {
    region: &'a Region,
    params: &'a [Int],
    /// The program that runs on it, which keeps scalars in buffers.
    program: Option<&'a Program>,
    opaque: BTreeSet<ArrayId>,
    stores: BTreeMap<Store, FxHashMap<Vec<Int>, Term>>,
    /// The values that span several cells, and their parts, each found by the other.
    parts: FxHashMap<Term, Vec<Term>>,
    wholes: FxHashMap<Vec<Term>, Term>,
}

pub fn hash(of: impl Hash) -> Term {
    let mut hasher = FxHasher::default();
    of.hash(&mut hasher);
    // The hasher is nearly linear, and reductions add terms up.
    let linear = hasher.finish();
    let mixed = (linear ^ linear >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 29) | 1
}

fn apply(operation: impl Hash, operands: &[Term]) -> Term {
    if operands.contains(&UNKNOWN) { UNKNOWN } else { hash((operation, operands)) }
}

impl Cell {
    fn plus(&self, offset: Int) -> Cell {
        let mut cell = self.clone();
        cell.subscripts.last_mut().into_iter().for_each(|last| *last = last.saturating_add(offset));
        cell
    }
}

impl<'a> Memory<'a> {
    pub fn for_region(region: &'a Region, params: &'a [Int], opaque: BTreeSet<ArrayId>) -> Self {
        let (stores, parts, wholes) = Default::default();
        Memory { region, params, program: None, opaque, stores, parts, wholes }
    }

    pub fn for_program(program: &'a Program, params: &'a [Int]) -> Self {
        Memory {
            program: Some(program),
            ..Memory::for_region(&program.region, params, BTreeSet::new())
        }
    }

    pub fn get(&self, cell: &Cell) -> Term {
        let written = self.stores.get(&cell.store).and_then(|cells| cells.get(&cell.subscripts));
        match (cell.store, written) {
            (Store::Array(id), _) if self.opaque.contains(&id) => UNKNOWN,
            (_, Some(&term)) => term,
            (Store::Array(id), None) if self.region.arrays[id].is_scalar() => UNKNOWN,
            (Store::Array(_), None) => hash(cell),
            (Store::Buffer(_), None) => NOTHING,
        }
    }

    /// A write to a buffer ends the life of the others in its stack slot.
    pub fn set(&mut self, cell: Cell, term: Term) {
        if let (Store::Buffer(id), Some(program)) = (cell.store, self.program)
            && let Some(slot) = program.slots.get(&id)
        {
            let others = program.slots.iter().filter(|&(&other, at)| other != id && at == slot);
            others.for_each(|(&other, _)| self.forget(Store::Buffer(other)));
        }
        self.stores.entry(cell.store).or_default().insert(cell.subscripts, term);
    }

    pub fn forget(&mut self, store: Store) {
        self.stores.remove(&store);
    }

    pub fn written(&self) -> impl Iterator<Item = (Store, &[Int])> {
        self.stores.iter().flat_map(|(&store, cells)| cells.keys().map(move |at| (store, &at[..])))
    }

    /// Where the code after the region finds a scalar.
    pub fn result_of(&self, scalar: ArrayId) -> Cell {
        let store = self.program.map_or(Store::Array(scalar), |program| program.result_of(scalar));
        Cell { store, subscripts: Vec::new() }
    }

    /// The term of an instance whose accesses start at `cells`, and the writes that it makes.
    pub fn evaluate(
        &mut self,
        statement: &Statement,
        point: &[Int],
        cells: &[Cell],
    ) -> (Term, Vec<(Cell, Term)>) {
        let terms = self.nodes(statement, point, cells);
        let of = |id: NodeId| terms[id.index()];
        let taken = match self.decide(&statement.guard, point, &of) {
            Some(false) => return (NOTHING, Vec::new()),
            Some(true) => NOTHING,
            None => UNKNOWN,
        };
        let (Action::Assign { value, .. }
        | Action::Fill { byte: value, .. }
        | Action::Copy { length: value, .. }) = statement.action;
        let address = statement.target().address.map(of);
        let value = if taken == UNKNOWN { UNKNOWN } else { of(value) };
        let term = address.map_or(value, |address| apply("at", &[value, address]));

        let mut writes = Vec::new();
        for at in statement.accesses.iter().positions(|access| access.is_write) {
            let (first, offsets) = (&cells[at], self.offsets(statement, at, point, &cells[at]));
            let is_target = at == statement.target_index();
            let new = match statement.action {
                // Updates that commute are summed, so that their order does not show.
                _ if is_target && statement.reduction.is_some() => {
                    let old = self.load(first, &offsets);
                    let sum = old.wrapping_add(hash(term) << 1);
                    self.split(
                        if old == UNKNOWN || term == UNKNOWN { UNKNOWN } else { sum },
                        offsets.len(),
                    )
                }
                // One cell stands for all that a computed address, or a library call, may write.
                _ if !is_target || address.is_some() => {
                    vec![apply("update", &[self.get(first), term])]
                }
                Action::Assign { .. } => self.split(term, offsets.len()),
                Action::Fill { .. } => vec![term; offsets.len()],
                Action::Copy { source, .. } => {
                    let from =
                        self.offsets(statement, source, point, &cells[source]).into_iter().cycle();
                    from.take(offsets.len())
                        .map(|at| apply("copy", &[self.get(&cells[source].plus(at)), term]))
                        .collect()
                }
            };
            writes.extend(offsets.iter().map(|&offset| first.plus(offset)).zip(new));
        }
        (term, writes)
    }

    fn nodes(&mut self, statement: &Statement, point: &[Int], cells: &[Cell]) -> Vec<Term> {
        let mut terms = Vec::with_capacity(statement.nodes.len());
        for node in statement.nodes.values() {
            let of = |id: &NodeId| terms[id.index()];
            terms.push(match &node.operation {
                Operation::Read(at) if statement.updates_by(*at).is_some() => NOTHING,
                Operation::Read(at) => {
                    let loaded =
                        self.load(&cells[*at], &self.offsets(statement, *at, point, &cells[*at]));
                    let address = statement.accesses[*at].address;
                    address.map_or(loaded, |address| apply("at", &[loaded, of(&address)]))
                }
                Operation::Invariant(_) => hash(node.value),
                Operation::Index(poly) => hash(poly.evaluate(point, self.params)),
                Operation::Pointer(base, bytes) => {
                    apply(bytes.evaluate(point, self.params), &[of(base)])
                }
                Operation::Apply(_, operands) => {
                    apply(node.value, &operands.iter().map(of).collect_vec())
                }
            });
        }
        terms
    }

    /// Nothing, if the guard tests what is unknown. Most tests pass, so that nested ones are reached.
    fn decide(&self, guard: &Guard, point: &[Int], of: &impl Fn(NodeId) -> Term) -> Option<bool> {
        match guard {
            Guard::Test(node, expected) => {
                let term = Some(of(*node)).filter(|&term| term != UNKNOWN)?;
                Some((hash((term, self.params)) % 3 != 0) == *expected)
            }
            Guard::Within(cond) => Some(cond.holds(point, self.params)),
            Guard::All(parts) | Guard::Any(parts) => {
                let usual = Some(matches!(guard, Guard::All(_)));
                let mut outcomes = parts.iter().map(|part| self.decide(part, point, of));
                outcomes.find(|&outcome| outcome != usual).unwrap_or(usual)
            }
        }
    }

    /// The cells of an access, counted from its first. A cell of a buffer holds a whole value.
    fn offsets(&self, statement: &Statement, at: usize, point: &[Int], first: &Cell) -> Vec<Int> {
        let access = &statement.accesses[at];
        if access.address.is_some()
            || first.subscripts.is_empty()
            || matches!(first.store, Store::Buffer(_))
        {
            return vec![0];
        }
        let width = access.width.evaluate(point, self.params);
        (0..width.min(BLOCK_END)).chain((width - BLOCK_END).max(BLOCK_END)..width).collect()
    }

    fn load(&mut self, first: &Cell, offsets: &[Int]) -> Term {
        if offsets == [0] {
            return self.get(first);
        }
        let parts = offsets.iter().map(|&offset| self.get(&first.plus(offset))).collect_vec();
        let whole = self.wholes.get(&parts).copied().unwrap_or_else(|| apply("whole", &parts));
        if whole != UNKNOWN {
            self.parts.insert(whole, parts);
        }
        whole
    }

    /// The inverse of [`load`](Self::load).
    fn split(&mut self, whole: Term, count: usize) -> Vec<Term> {
        match self.parts.get(&whole) {
            _ if count == 1 || whole == UNKNOWN => vec![whole; count],
            Some(parts) if parts.len() == count => parts.clone(),
            _ => {
                let parts = (0..count).map(|at| hash((whole, at))).collect_vec();
                self.wholes.insert(parts.clone(), whole);
                parts
            }
        }
    }
}
