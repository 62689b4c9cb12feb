//! Runs instances on symbolic memory, to see which elements end differently.
//!
//! A value is a hash of the operations that made it, so it stands for every input. Beside that goes
//! the number that a run on zeros gives, as long as it is the same in every type of its size.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use itertools::Itertools;

use super::{Cell, points};
use crate::model::{
    Action, ArrayId, ArrayKind, Fuel, Instance, Int, Node, NodeId, OpKind, Operation, Region,
    TooLarge,
};

#[derive(Clone, Copy)]
pub struct Value {
    pub term: u64,
    pub number: Option<i64>,
}

pub struct Memory<'a> {
    region: &'a Region,
    written: BTreeMap<Cell, Value>,
}

fn hash(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

/// The scalar `shared` has just one cell.
pub fn run<'a, 'i>(
    region: &'a Region,
    params: &[Int],
    instances: impl Iterator<Item = &'i Instance>,
    shared: Option<ArrayId>,
) -> Result<Memory<'a>, TooLarge> {
    let (mut memory, mut fuel) = (Memory { region, written: BTreeMap::new() }, Fuel::full());
    for instance in instances {
        let cells = region.statements[instance.statement]
            .accesses
            .iter()
            .map(|access| points::cells(instance, access, params, shared, &mut fuel));
        memory.execute(instance, params, cells.try_collect()?);
    }
    Ok(memory)
}

impl Memory<'_> {
    pub fn read(&self, cell: &Cell) -> Value {
        let is_memory = self.region.arrays[cell.0].memory().is_some();
        let initial = || Value {
            term: hash((cell.0, is_memory.then_some(&cell.1))),
            number: is_memory.then_some(0),
        };
        self.written.get(cell).copied().unwrap_or_else(initial)
    }

    /// The written cells that outlive the region, in order.
    pub fn results(&self) -> impl Iterator<Item = &Cell> {
        let is_dead = |id: ArrayId| {
            matches!(self.region.arrays[id].kind, ArrayKind::Scalar { live_out: false, .. })
        };
        self.written.keys().filter(move |cell| !is_dead(cell.0))
    }

    fn execute(&mut self, instance: &Instance, params: &[Int], cells: Vec<Vec<Cell>>) {
        let statement = &self.region.statements[instance.statement];
        let mut values = Vec::<Value>::new();
        for node in statement.nodes.values() {
            let operand = |id: &NodeId| values[id.index()];
            let value = match &node.operation {
                Operation::Read(at) => match &cells[*at][..] {
                    // The update of a reduction is a sum of terms, so that its order does not show.
                    [cell] if statement.updates_by(*at).is_some() => {
                        Value { term: 0, ..self.read(cell) }
                    }
                    [cell] => self.read(cell),
                    _ if statement.updates_by(*at).is_some() => Value { term: 0, number: None },
                    several => Value {
                        term: hash(several.iter().map(|cell| self.read(cell).term).collect_vec()),
                        number: None,
                    },
                },
                Operation::Invariant(name) => {
                    let param = self.region.params.values().position(|param| param.name == *name);
                    let literal = name
                        .parse()
                        .ok()
                        .filter(|number: &f64| number.fract() == 0.0)
                        .map(|number| number as i64);
                    Value {
                        term: hash(name),
                        number: literal.or(param.and_then(|at| params[at].try_into().ok())),
                    }
                }
                Operation::Index(poly) => {
                    let index = poly.evaluate(&instance.point, params);
                    Value { term: hash(index), number: index.try_into().ok() }
                }
                Operation::Pointer(base, bytes) => Value {
                    term: hash((operand(base).term, bytes.evaluate(&instance.point, params))),
                    number: None,
                },
                Operation::Apply(kind, operands) => {
                    apply(kind, node, &operands.iter().map(operand).collect_vec())
                }
            };
            values.push(Value {
                number: value.number.filter(|&number| is_exact(number, node)),
                ..value
            });
        }

        let of = |id: NodeId| values[id.index()];
        let guard = statement.guard.tests().into_iter().map(|&id| of(id).term).collect_vec();
        let mut stores = Vec::new();
        for (at, access) in
            statement.accesses.iter().enumerate().filter(|(_, access)| access.is_write)
        {
            for (nth, cell) in cells[at].iter().enumerate() {
                let (old, is_target) = (self.read(cell), at == statement.target_index());
                let new = match statement.action {
                    Action::Assign { value, .. } if cells[at].len() == 1 => of(value),
                    Action::Assign { value, .. } => {
                        Value { term: hash((of(value).term, nth)), number: None }
                    }
                    Action::Fill { byte, .. } => Value {
                        term: hash(of(byte).term),
                        number: of(byte).number.filter(|&byte| byte == 0),
                    },
                    Action::Copy { source, .. } => cells[source]
                        .get(nth)
                        .or(cells[source].last())
                        .map_or(old, |cell| self.read(cell)),
                };
                let is_plain = is_target && access.certain;
                let is_scalar = self.region.arrays[access.array].is_scalar();
                let choice = (new.term, &guard, access.address.map(|id| of(id).term));
                let term = match () {
                    _ if is_target && statement.reduction.is_some() => {
                        old.term.wrapping_add(hash(choice))
                    }
                    _ if is_plain => new.term,
                    // A scalar that had no value is read only where its guard held.
                    _ if is_scalar && !self.written.contains_key(cell) => new.term,
                    _ => hash((choice, old.term)),
                };
                stores
                    .push((cell.clone(), Value { term, number: new.number.filter(|_| is_plain) }));
            }
        }
        self.written.extend(stores);
    }
}

fn apply(kind: &OpKind, node: &Node, operands: &[Value]) -> Value {
    let numbers: Option<Vec<i64>> = operands.iter().map(|operand| operand.number).collect();
    let number = numbers.and_then(|numbers| match (kind, &numbers[..]) {
        (OpKind::Infix("+"), &[a, b]) => a.checked_add(b),
        (OpKind::Infix("-"), &[a, b]) => a.checked_sub(b),
        (OpKind::Infix("*"), &[a, b]) => a.checked_mul(b),
        (OpKind::MultiplyAdd, &[a, b, c]) => a.checked_mul(b)?.checked_add(c),
        (OpKind::Convert(_), &[a]) if a >= 0 => Some(a),
        _ => None,
    });
    Value {
        term: hash((node.value, operands.iter().map(|operand| operand.term).collect_vec())),
        number,
    }
}

/// Whether every integer and floating-point type of the node's size holds the number.
fn is_exact(number: i64, node: &Node) -> bool {
    let bits = match node.lane_bytes {
        Some(8..) => 53,
        Some(4) => 24,
        _ => 7,
    };
    number.unsigned_abs() < 1 << bits
}
