//! Gives scalars and packed tiles their buffers, and points each access at its place.

use itertools::Itertools;

use super::{Buffer, BufferId, LANE, Level, Place, Program, Run, Store, Unit, Unlowered};
use crate::deps::End;
use crate::isl::{self, Map, Set};
use crate::model::*;
use crate::schedule::{
    Contents, Home, Leaf, Legal, LoopKind, LoopNode, Phases, Placed, Schedule, Storage,
};

/// Rows of a packed tile up to this many bytes are copied as vectors.
const SHORT_ROW: Int = 256;

/// A buffer, and which subscripts index it in which order.
#[derive(Clone)]
struct Layout {
    buffer: BufferId,
    storage: Storage,
    order: Vec<usize>,
}

impl Layout {
    /// Dimensions of one cell are dropped. The one along `fastest` goes last.
    fn new(
        program: &mut Program,
        name: String,
        unit: Int,
        (storage, home): (Storage, Home),
        fastest: Option<usize>,
    ) -> Layout {
        let long = (0..storage.dims.len())
            .filter(|&dim| storage.dims[dim].length.as_constant() != Some(1));
        let order = long.sorted_by_key(|&dim| Some(dim) == fastest).collect_vec();
        let lengths = order.iter().map(|&dim| storage.dims[dim].length.clone()).collect();
        let name = crate::model::unique(name, |name| {
            program.buffers.values().any(|buffer| buffer.name == name)
        });
        let buffer =
            program.buffers.push(Buffer { name, unit, lengths, on_heap: home == Home::Heap });
        // A single cell has no margins, and is best left to LLVM.
        if let (Home::Slot(slot), false) = (home, order.is_empty()) {
            program.slots.insert(buffer, slot);
        }
        Layout { buffer, storage, order }
    }

    fn place(&self, subscripts: &[Aff]) -> Place {
        let index = |&dim: &usize| subscripts[dim].clone() - self.storage.dims[dim].start.clone();
        Place {
            store: Store::Buffer(self.buffer),
            subscripts: self.order.iter().map(index).collect(),
        }
    }
}

pub(super) fn units(legal: &Legal, program: &mut Program) -> Result<Vec<Unit>, Unlowered> {
    let (schedule, placed) = (legal.schedule(), legal.schedule().placed());
    let mut scalars = Vec::new();
    for cells in legal.storage() {
        let (id, array) = (cells.scalar, &schedule.region.arrays[cells.scalar]);
        let users = placed
            .iter()
            .filter(|user| user.path.starts_with(&cells.path))
            .filter(|user| schedule.statement(user.leaf).touches(id));
        let deepest = users.rev().max_by_key(|user| user.loops.len());
        let fastest = deepest
            .and_then(|user| fastest(user.leaf, &(0..array.rank).map(Aff::var).collect_vec()));
        let room = (cells.storage.clone(), legal.frame().home(Contents::Scalar(id), &cells.path));
        let layout = Layout::new(program, array.name.clone(), array.unit(), room, fastest);
        program.scalars.push((id, layout.buffer));
        scalars.push((cells, layout));
    }

    let (mut units, mut packs) = (Vec::new(), Vec::<(Vec<usize>, End, Phases, Layout)>::new());
    for (path, node) in schedule.loops() {
        for (nth, &read) in node.packs.iter().enumerate() {
            if let Some(first) = schedule.packed_with(node, read) {
                let tile = packs.iter().find(|(at, other, ..)| (at, other) == (&path, &first));
                let tile = tile.cloned().map(|(at, _, phases, layout)| (at, read, phases, layout));
                packs.extend(tile);
                continue;
            }
            let Some(storage) = schedule.packed_box(&path, read)? else { continue };
            let users = placed
                .iter()
                .filter(|own| own.path.starts_with(&path) && own.leaf.statement == read.statement)
                .collect_vec();
            let access = &schedule.region.statements[read.statement].accesses[read.access];
            let array = &schedule.region.arrays[access.array];
            let phases = schedule.packed_phases(&path, read);
            let along = fastest(users[0].leaf, &phases.split(&access.subscripts));
            let room = (storage, legal.frame().home(Contents::Pack(read), &path));
            let layout =
                Layout::new(program, format!("{}_tile", array.name), array.unit(), room, along);
            let position = nth as Int - node.packs.len() as Int;
            units.push(pack(schedule, program, &users, (read, &phases), &layout, position));
            packs.push((path.clone(), read, phases, layout));
        }
    }

    for own in &placed {
        let statement = schedule.statement(own.leaf);
        let to_rows = Map::function(statement.depth(), &own.leaf.rows);
        let domain = schedule.domain(own.leaf);
        let mut instances = domain.apply(&to_rows).coalesce();
        let mut to_counters = to_rows.reverse();
        // Rows such as `61i + j` tell instances apart only within the domain.
        if !to_counters.is_single_valued()? {
            to_counters = to_rows.on(&domain).reverse();
            instances = as_range(instances)?;
        }
        let pieces = to_counters.as_function()?;
        let is_whole = pieces.len() == 1;
        for (piece, counters) in pieces {
            let place = |(index, access): (usize, &Access)| {
                let straighten =
                    |subscript: &Aff| subscript.settled(&mut |cond, _| outcome(&domain, cond));
                let subscripts =
                    access.subscripts.iter().map(|subscript| straighten(subscript).at(&counters));
                let subscripts = subscripts.collect_vec();
                let end = End { statement: own.leaf.statement, access: index };
                let packed = packs
                    .iter()
                    .find(|(path, read, ..)| *read == end && own.path.starts_with(path));
                let scalar = scalars.iter().find(|(cells, _)| {
                    cells.scalar == access.array && own.path.starts_with(&cells.path)
                });
                match (packed, scalar) {
                    (Some((.., phases, layout)), _) => layout.place(&phases.split(&subscripts)),
                    (_, Some((_, layout))) => layout.place(&subscripts),
                    _ => Place { store: Store::Array(access.array), subscripts },
                }
            };
            let places = statement.accesses.iter().enumerate().map(place).collect();
            let run = Run {
                reordered: legal.reorders(own.leaf.statement),
                private_from: private_from(schedule, &placed, own)?,
                ..Run::new(own.leaf.statement, counters, places)
            };
            units.push(Unit {
                leaf: Some(own.leaf.clone()),
                path: own.path.iter().map(|&at| at as Int).collect(),
                levels: own.loops.iter().map(|&node| node.into()).collect(),
                instances: if is_whole { instances.clone() } else { instances.intersect(&piece) },
                run,
            });
        }
    }
    units.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(units)
}

/// The same set, with plain bounds on its last dimension if that has no gaps. isl would otherwise
/// test in each iteration of collapsed loops whether the outer one has ended.
fn as_range(instances: Set) -> isl::Result<Set> {
    let Some(last) = instances.dims()?.checked_sub(1) else { return Ok(instances) };
    let [least, greatest] = instances.bounds(&Aff::var(last))?;
    let within = Aff::var(last).at_least(least).and(Aff::var(last).at_most(greatest));
    let range = instances.resized(last).resized(last + 1).such_that(&within).coalesce();
    Ok(if range.is_subset(&instances)? { range } else { instances })
}

/// See [`Program::again`].
pub(super) fn add_loop_bytes(program: &mut Program) {
    for id in program.region.statements.values().filter_map(Statement::repeats) {
        let name = format!("again_{}", program.region.loops[id].name);
        let byte = Buffer { name, unit: 1, lengths: Vec::new(), on_heap: false };
        program.again.insert(id, program.buffers.push(byte));
    }
}

/// Adds a buffer for the value that a run assigns, small enough for LLVM to keep in a register.
pub(super) fn register_for(program: &mut Program, run: &Run) -> Option<Place> {
    let width = program.statement(run).target().width.as_constant()?;
    let (name, unit) =
        (format!("r{}", program.buffers.len()), width * program.unit(program.target(run).store));
    let (lengths, subscripts) =
        run.lanes.iter().map(|&lanes| (Aff::from(Int::from(lanes)), Aff::var(LANE))).unzip();
    let buffer = program.buffers.push(Buffer { name, unit, lengths, on_heap: false });
    Some(Place { store: Store::Buffer(buffer), subscripts })
}

/// Whether `cond` holds, if that is the same throughout `domain`.
fn outcome(domain: &Set, cond: &Cond) -> Option<bool> {
    let never = |cond: &Cond| domain.meets(cond) == Ok(false);
    if never(cond) { Some(false) } else { never(&cond.negated()).then_some(true) }
}

impl From<&LoopNode> for Level {
    fn from(node: &LoopNode) -> Level {
        Level { name: super::ForLabel::Scheduled(node.name), source: node.source, kind: node.kind }
    }
}

/// The subscript that the innermost loop moves, of those that move any.
fn fastest(leaf: &Leaf, subscripts: &[Aff]) -> Option<usize> {
    leaf.rows.iter().rev().find_map(|row| {
        let counter = row
            .terms()
            .filter_map(|(atom, _)| if let Atom::Var(var) = atom { Some(*var) } else { None })
            .last()?;
        subscripts.iter().rposition(|subscript| subscript.uses(counter))
    })
}

/// The copy into a packed tile. It reads exactly the cells that `users` would, in memory's order.
fn pack(
    schedule: &Schedule,
    program: &mut Program,
    users: &[&Placed],
    (read, phases): (End, &Phases),
    layout: &Layout,
    position: Int,
) -> Unit {
    let (statement, depth) = (&schedule.region.statements[read.statement], layout.storage.depth);
    let access = &statement.accesses[read.access];
    let used = phases.split(&access.subscripts);
    let footprint =
        schedule.footprint(&users.iter().map(|user| (user.leaf, &used[..])).collect_vec(), depth);
    let dims = &layout.storage.dims;
    // The copy's own rows count from the start of the box.
    let offsets = dims.iter().zip(depth..).map(|(dim, at)| Aff::var(at) - dim.start.clone());
    let instances = footprint.image(&(0..depth).map(Aff::var).chain(offsets).collect_vec());
    let cell =
        dims.iter().zip(depth..).map(|(dim, at)| Aff::var(at) + dim.start.clone()).collect_vec();

    let copy = copy_statement(program, read.statement, read.access);
    let mut levels = users[0].loops[..depth].iter().map(|&node| Level::from(node)).collect_vec();
    levels.extend((1..=dims.len()).map(|dim| Level {
        name: super::ForLabel::Packing(dim),
        source: None,
        kind: LoopKind::Sequential,
    }));
    let row = dims
        .last()
        .and_then(|dim| dim.length.as_constant())
        .filter(|_| layout.order.last() == Some(&(dims.len() - 1)));
    let unit = program.buffers[layout.buffer].unit;
    if let (Some(length), Some(last)) = (row, levels.last_mut())
        && length * unit <= SHORT_ROW
        && program.region.statements[copy].lane_bytes().is_some()
    {
        last.kind = LoopKind::Vector(length);
    }
    let outer = users[0].path[..depth].iter().map(|&at| at as Int);
    Unit {
        leaf: None,
        path: outer.chain([position]).chain(dims.iter().map(|_| 0)).collect(),
        run: Run::new(
            copy,
            Vec::new(),
            vec![
                Place { store: Store::Array(access.array), subscripts: phases.join(&cell) },
                layout.place(&cell),
            ],
        ),
        levels,
        instances,
    }
}

/// Adds a statement that copies a value like the one in this access, from its first place to its second.
pub(super) fn copy_statement(program: &mut Program, id: StmtId, access: usize) -> StmtId {
    let model = &program.region.statements[id];
    let is_read = |node: &&Node| node.operation == Operation::Read(access);
    let stored = if let Action::Assign { value, .. } = model.action {
        Some(&model.nodes[value])
    } else {
        None
    };
    let mut nodes = cranelift_entity::PrimaryMap::new();
    let like =
        model.nodes.values().find(is_read).or(stored).expect("the access belongs to an assignment");
    let value = nodes.push(Node { operation: Operation::Read(0), ..like.clone() });
    let copy = Statement {
        name: StmtLabel::NONE,
        guard: Guard::ALWAYS,
        action: Action::Assign { target: 1, value },
        accesses: [false, true]
            .map(|is_write| Access { is_write, ..model.accesses[access].clone() })
            .into(),
        reduction: None,
        reassociates: false,
        fill: None,
        nodes,
        ..model.clone()
    };
    program.region.statements.push(copy)
}

/// See [`Run::private_from`].
fn private_from(
    schedule: &Schedule,
    placed: &[Placed],
    own: &Placed,
) -> isl::Result<Option<usize>> {
    let (id, statement) = (own.leaf.statement, schedule.statement(own.leaf));
    let Some(open) =
        own.loops.iter().position(|node| node.kind.lanes().is_some()).filter(|&open| {
            matches!(statement.action, Action::Assign { .. })
                && statement.target().certain
                && own.loops[open].kind != LoopKind::Unrolled(1)
        })
    else {
        return Ok(None);
    };
    let is_target = |end: End| {
        end.statement == id && statement.accesses[end.access].same_cells(statement.target())
    };
    // The copy into a packed tile reads the target from memory.
    if own.loops.iter().flat_map(|node| &node.packs).any(|&read| is_target(read)) {
        return Ok(None);
    }
    let mut least = 0;
    for other in placed {
        for (source, sink) in [(own, other), (other, own)] {
            let is_foreign = |dependence: &&crate::deps::Dependence| {
                is_target(dependence.source) != is_target(dependence.sink)
            };
            for dependence in
                schedule.deps.between(source.leaf.statement, sink.leaf.statement).filter(is_foreign)
            {
                while least < own.common_depth(other).min(open)
                    && !schedule
                        .restrict(&dependence.pairs, source.leaf, sink.leaf, least)
                        .is_empty()?
                {
                    least += 1;
                }
            }
        }
    }
    Ok(Some(least))
}
