//! Random small nests, and what they do by plain enumeration.

use std::rc::Rc;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::isl;
use crate::model::*;
use crate::schedule::Schedule;

pub const DEEPEST: usize = 3;

/// A factor for each counter, and then a constant.
pub type Form = [Int; DEEPEST + 1];

/// The number of a statement, and its counters.
pub type Instance = (usize, Vec<Int>);

#[derive(Clone, Debug)]
pub enum Item {
    /// With `from_outer`, the bounds count from the enclosing loop's counter.
    Loop { first: Int, last: Int, from_outer: bool, descends: bool, body: Vec<Item> },
    /// It reads all cells but the last, and writes that.
    Assign(Vec<Cell>),
}

/// An element of the array with this many dimensions.
pub type Cell = Vec<Form>;

pub fn form() -> impl Strategy<Value = Form> + Clone {
    let factor = || prop_oneof![5 => Just(0), 4 => Just(1), 1 => Just(-1), 1 => Just(2)];
    (factor(), factor(), factor(), -1..=1i128).prop_map(Form::from)
}

pub fn value(form: &Form, point: &[Int]) -> Int {
    point.iter().zip(form).map(|(counter, factor)| counter * factor).sum::<Int>() + form[DEEPEST]
}

fn looped(levels: usize) -> BoxedStrategy<Item> {
    let assign = vec(vec(form(), 1..=2), 2..=3).prop_map(Item::Assign);
    let inner = match levels {
        1 => assign.boxed(),
        _ => prop_oneof![1 => assign, 2 => looped(levels - 1)].boxed(),
    };
    let (rarely, body) =
        (prop::bool::weighted(0.2), prop_oneof![2 => vec(inner.clone(), 1), 1 => vec(inner, 2)]);
    (0..=1i128, 1..=3i128, rarely, rarely, body)
        .prop_map(|(first, last, from_outer, descends, body)| Item::Loop {
            first,
            last,
            from_outer,
            descends,
            body,
        })
        .boxed()
}

/// Sibling nests: imperfect, triangular and descending ones among them.
pub fn nests() -> impl Strategy<Value = Vec<Item>> {
    prop_oneof![vec(looped(DEEPEST), 1), vec(looped(2), 1..=2)]
}

/// An instance, with each cell that it touches and whether it writes that.
pub struct Event {
    pub instance: Instance,
    pub touches: Vec<(Vec<Int>, bool)>,
}

impl Event {
    pub fn conflicts_with(&self, other: &Event) -> bool {
        let mut pairs = self.touches.iter().cartesian_product(&other.touches);
        pairs.any(|(a, b)| a.0 == b.0 && (a.1 || b.1))
    }
}

fn statements(item: &Item) -> usize {
    if let Item::Loop { body, .. } = item { body.iter().map(statements).sum() } else { 1 }
}

/// What the source does, in its order.
pub fn events(items: &[Item]) -> Vec<Event> {
    fn run(items: &[Item], mut statement: usize, point: &[Int], all: &mut Vec<Event>) {
        for item in items {
            match item {
                Item::Assign(cells) => {
                    let touch = |(at, cell): (usize, &Cell)| {
                        (
                            cell.iter().map(|form| value(form, point)).collect(),
                            at + 1 == cells.len(),
                        )
                    };
                    let touches = cells.iter().enumerate().map(touch).collect();
                    all.push(Event { instance: (statement, point.to_vec()), touches });
                }
                Item::Loop { first, last, from_outer, descends, body } => {
                    let base = point.last().filter(|_| *from_outer).unwrap_or(&0);
                    for step in 0..=last - first {
                        let counter = base + if *descends { last - step } else { first + step };
                        run(body, statement, &[point, &[counter]].concat(), all);
                    }
                }
            }
            statement += statements(item);
        }
    }
    let mut all = Vec::new();
    run(items, 0, &[], &mut all);
    all
}

/// The nests in the source's order, with one parameter, `size`, that they do not use.
pub fn original(items: &[Item]) -> Schedule {
    let (mut region, base) = (Region::default(), ValueId::from_u32(0));
    let source = ParamSource::Value(base);
    region.params.push(Param { name: "size".into(), source, range: Some((-128, 127)) });
    for rank in [1, 2] {
        let memory = Memory {
            base,
            table: None,
            unit: 8,
            sizes: vec![64.into(); rank - 1],
            has_strides: false,
            inbounds: true,
            is_column_major: false,
        };
        region.arrays.push(Array {
            name: format!("a{rank}"),
            rank,
            kind: ArrayKind::Memory(memory),
        });
    }
    describe(items, &[], &Cond::TRUE, &mut region);
    isl::budget(12_000_000);
    Schedule::original(Rc::new(region)).unwrap()
}

fn describe(items: &[Item], loops: &[LoopId], domain: &Cond, region: &mut Region) {
    let depth = loops.len();
    for item in items {
        match item {
            Item::Loop { first, last, from_outer, descends, body } => {
                let id = region.loops.push(Loop {
                    running: None,
                    name: LoopLabel::of_source(region.loops.len()),
                    counter: None,
                    location: None,
                    parent: loops.last().copied(),
                    descends: *descends,
                    value: Aff::var(depth),
                    latch: ValueId::from_u32(0),
                    hints: Hints::default(),
                    depth,
                });
                let base = depth.checked_sub(1).filter(|_| *from_outer).map(Aff::var);
                let offset = Aff::var(depth) - base.unwrap_or_default();
                let bounds = offset.clone().at_least(*first).and(offset.at_most(*last));
                describe(body, &[loops, &[id]].concat(), &domain.clone().and(bounds), region);
            }
            Item::Assign(cells) => {
                let name = StmtLabel::of_source(region.statements.len());
                region.statements.push(assignment(name, cells, loops, domain));
            }
        }
    }
}

fn assignment(name: StmtLabel, cells: &[Cell], loops: &[LoopId], domain: &Cond) -> Statement {
    let (origin, target) = (ValueId::from_u32(0), cells.len() - 1);
    let subscript = |form: &Form| {
        (0..loops.len()).fold(Aff::from(form[DEEPEST]), |sum, at| sum + Aff::var(at) * form[at])
    };
    let access = |(at, cell): (usize, &Cell)| Access {
        subscripts: cell.iter().map(subscript).collect(),
        origin: Some(origin),
        ..Access::scalar(ArrayId::from_u32(cell.len() as u32 - 1), at == target)
    };
    let node = |operation| Node { operation, value: origin, lane_bytes: Some(8), is_integer: true };
    let mut nodes: cranelift_entity::PrimaryMap<_, _> =
        (0..target).map(|at| node(Operation::Read(at))).collect();
    let value = nodes.push(node(Operation::Apply(OpKind::Infix("-"), nodes.keys().collect())));
    Statement {
        location: None,
        loops: loops.to_vec(),
        domain: domain.clone(),
        guard: Guard::ALWAYS,
        action: Action::Assign { target, value },
        accesses: cells.iter().enumerate().map(access).collect(),
        reduction: None,
        reassociates: false,
        fill: None,
        limits: Default::default(),
        name,
        origin,
        nodes,
    }
}
