//! The exact dataflow of a program, or of a region in the source's order.
//!
//! A *time* has positions and iterations by turns, and then a lane. The *origin* of a read is the last
//! write to its cell, followed back through copies until it is an instance of one of the source's
//! statements, or the value that an element had before the region.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::iter::repeat;

use itertools::Itertools;

use super::machine::without_blocks;
use super::proof::Unproved;
use crate::isl::{self, Map, Set};
use crate::lower::{Code, LANE, Place, Program, Run, Store};
use crate::model::{Aff, Atom, Cond, Int, Region, Statement, StmtId, StmtLabel};

/// The most copies between a read and its origin.
const MOST_COPIES: usize = 8;

/// One place in the code at which a statement runs.
pub struct Event {
    /// In terms of the time.
    pub run: Run,
    /// The statement of the source, unless it is a copy that only one of the two sides makes.
    pub source: Option<StmtId>,
    pub times: Set,
    /// From each of those to the counters.
    pub instances: Map,
    /// The position at each level.
    path: Vec<Int>,
    /// What [`Flow::origins_of`] has found for each access.
    origins: RefCell<BTreeMap<usize, Map>>,
}

pub struct Flow<'a> {
    pub events: Vec<Event>,
    source: &'a Region,
    /// The statements that are origins.
    shared: BTreeMap<StmtLabel, StmtId>,
    /// None for the source's own flow.
    program: Option<&'a Program>,
    /// The coordinates of a time, and of an origin.
    dims: usize,
    /// The copies that are being followed.
    copies: Cell<usize>,
}

impl<'a> Flow<'a> {
    /// The source's, which has one event for each statement, and the program's.
    pub fn pair(source: &'a Region, program: &'a Program) -> [Flow<'a>; 2] {
        let code = without_blocks(&program.code, program);
        let depths = source.statements.values().map(Statement::depth);
        let ranks = source.arrays.values().map(|array| array.rank + 1);
        let dims = ranks.fold(2 * depths.fold(height(&code), usize::max) + 2, usize::max);
        let context = program.region.context();
        // Bounds that only rule out overflow would slow isl down.
        let is_small =
            |fact: &&Cond| fact.expressions().iter().all(|aff| aff.magnitude() < 1 << 30);
        let always =
            Set::new(dims, &Cond::all(context.conjuncts().iter().filter(is_small).cloned()));
        let present = code.iter().flat_map(Code::walk).filter_map(Code::as_run);
        let present = present.map(|run| program.statement(run).name).collect_vec();
        let shared = source
            .statements
            .iter()
            .filter(|(_, own)| present.contains(&own.name) || !is_copy(own));
        let shared: BTreeMap<_, _> = shared.map(|(id, own)| (own.name, id)).collect();
        let [mut old, mut new] = [None, Some(program)].map(|program| {
            let (events, copies) = Default::default();
            Flow { events, shared: shared.clone(), source, program, dims, copies }
        });
        source.statements.keys().for_each(|id| old.add_statement(id, &always));
        new.add_code(&code, &mut [0], &[], &always);
        [old, new]
    }

    fn region(&self) -> &'a Region {
        self.program.map_or(self.source, |program| &program.region)
    }

    fn add_statement(&mut self, id: StmtId, always: &Set) {
        let (region, statement) = (self.source, &self.source.statements[id]);
        let start = |id| region.statements.values().position(|own| own.loops.contains(id));
        let path = statement.loops.iter().filter_map(start).chain([id.index()]).map(|at| at as Int);
        let iterations = (0..statement.depth()).map(|depth| Aff::var(2 * depth + 1)).collect_vec();
        let counters = statement.loops.iter().map(|&id| region.loops[id].row().at(&iterations));
        let counters = counters.collect_vec();
        let run = Run::unbuffered(id, statement, counters.clone());
        self.add(Run { mask: statement.domain.at(&counters), ..run }, &path.collect_vec(), always);
    }

    /// `path` ends with the position so far, `vars` are those of the loops around, and `times` those at
    /// which the code is reached.
    fn add_code(&mut self, code: &[Code], path: &mut [Int], vars: &[usize], times: &Set) {
        let dims = self.dims;
        let in_time = |atom: &Atom| {
            let &Atom::Var(var) = atom else { return None };
            let level = vars.iter().rposition(|&open| open == var);
            level.map(|level| 2 * level + 1).or((var == LANE).then_some(dims - 1)).map(Aff::var)
        };
        let set = |cond| Set::new(dims, &cond).coalesce();
        for part in code {
            path[vars.len()] += 1;
            match part {
                Code::For(own) => {
                    let [first, last] = [&own.first, &own.last].map(|end| end.substitute(&in_time));
                    let var = Aff::var(2 * vars.len() + 1);
                    let is_step = (var.clone() - first.clone()).modulo(own.step).equals(0);
                    let conds = [
                        var.clone().at_least(first),
                        var.at_most(last),
                        is_step,
                        own.needed.clone(),
                    ];
                    let inside = conds
                        .into_iter()
                        .fold(times.clone(), |all, cond| all.intersect(&set(cond)).coalesce());
                    self.add_code(
                        &own.body,
                        &mut [path, &[0][..]].concat(),
                        &[vars, &[own.var]].concat(),
                        &inside,
                    );
                }
                Code::If { cond, yes, no } => {
                    let holds = set(cond.substitute(&in_time));
                    self.add_code(yes, path, vars, &times.intersect(&holds).coalesce());
                    self.add_code(no, path, vars, &times.subtract(&holds).coalesce());
                }
                Code::Run(run) => self.add(run.substitute(&in_time), path, times),
                Code::Block { .. } => {}
            }
        }
    }

    fn add(&mut self, run: Run, path: &[Int], reached: &Set) {
        let positions = path.iter().enumerate().map(|(level, &at)| Aff::var(2 * level).equals(at));
        let unused = (2 * path.len() - 1..self.dims - 1).map(|dim| Aff::var(dim).equals(0));
        let (lane, lanes) = (Aff::var(self.dims - 1), Int::from(run.lanes.unwrap_or(1)));
        let conds =
            positions.chain(unused).chain([lane.clone().at_least(0), lane.at_most(lanes - 1)]);
        let times = reached.such_that(&Cond::all(conds)).such_that(&run.mask).coalesce();
        let name = self.region().statements[run.statement].name;
        let source = self.shared.get(&name).copied();
        let instances = Map::function(self.dims, &run.counters).on(&times);
        let (path, origins) = (path.into(), RefCell::default());
        self.events.push(Event { run, source, times, instances, path, origins });
    }

    /// Each event that writes one of some stores, with the place.
    pub fn writes(&self, store: impl Fn(Store) -> bool) -> Vec<(&Event, &Place)> {
        let each = self.events.iter().flat_map(|event| {
            let accesses = self.region().statements[event.run.statement].accesses.iter();
            accesses.zip(&event.run.places).map(move |(access, place)| (event, access, place))
        });
        let ours = each.filter(|(_, access, place)| access.is_write && store(place.store));
        ours.map(|(event, _, place)| (event, place)).collect()
    }

    /// From each time of an event to the origin of what one of its accesses finds.
    pub fn origins_of(&self, event: &Event, access: usize) -> Result<Map, Unproved> {
        if let Some(known) = event.origins.borrow().get(&access) {
            return Ok(known.clone());
        }
        let found = self.origins(&event.times, &event.path, &event.run.places[access])?;
        event.origins.borrow_mut().insert(access, found.clone());
        Ok(found)
    }

    /// From each time of an event to the origin of what `place` holds when all code has run.
    pub fn results(&self, event: &Event, place: &Place) -> Result<Map, Unproved> {
        let end = Int::from(i32::MAX);
        let postponed = [end.into()].into_iter().chain((1..self.dims).map(Aff::var));
        self.origins(&event.times.image(&postponed.collect_vec()), &[end], place)
    }

    /// From each of `times`, which are at `path`, to the origin of what `place` holds then. A scalar
    /// or buffer that is unwritten has none, nor has one whose stack slot another has taken since.
    fn origins(&self, times: &Set, path: &[Int], place: &Place) -> Result<Map, Unproved> {
        let theirs = (self.dims..2 * self.dims).map(Aff::var).collect_vec();
        let writers = self.writers(times, place, &theirs)?;
        let (mut left, mut found) = (times.clone(), Vec::new());
        // The last write is the one whose time agrees with the read's the longest.
        for dim in (0..2 * path.len() - 1).rev() {
            let tied = (0..dim).map(|at| Aff::var(at).equals(theirs[at].clone()));
            let earlier = Cond::all(tied).and(Aff::var(dim).at_least(theirs[dim].clone() + 1));
            let near = writers
                .iter()
                .filter(|(event, ..)| event.path.starts_with(&path[..dim.div_ceil(2)]));
            let pairs = near.clone().map(|(_, pairs, _)| pairs.such_that(&earlier));
            let last = Set::union_of(2 * self.dims, pairs).split(self.dims).on(&left).lexmax();
            if last.domain().is_empty()? {
                continue;
            }
            for (event, ..) in near.filter(|(.., is_own)| *is_own) {
                let ours = last.reverse().on(&event.times).reverse();
                if !ours.pairs().is_empty()? {
                    found.push(ours.then(&self.value(event)?).pairs());
                }
            }
            left = left.subtract(&last.domain()).coalesce();
        }
        if let Store::Array(id) = place.store
            && !self.region().arrays[id].is_scalar()
        {
            found.push(self.origin(-1 - id.index() as Int, &place.subscripts).on(&left).pairs());
        }
        Ok(Set::union_of(2 * self.dims, found).coalesce().split(self.dims))
    }

    /// Each event that may write `place`, with the pairs of one of `times` and one of `theirs` at which
    /// it does, and whether it writes that store and not just its stack slot.
    fn writers(
        &self,
        times: &Set,
        place: &Place,
        theirs: &[Aff],
    ) -> isl::Result<Vec<(&Event, Set, bool)>> {
        let slot = |store| match store {
            Store::Buffer(id) => self.program?.slots.get(&id),
            Store::Array(_) => None,
        };
        let overlaps = |store| {
            store == place.store || slot(store).is_some_and(|own| slot(place.store) == Some(own))
        };
        let mut writers = Vec::new();
        for (event, target) in self.writes(overlaps) {
            let is_own = target.store == place.store;
            let both = place.subscripts.iter().zip(&target.subscripts).filter(|_| is_own);
            let same = Cond::all(both.map(|(ours, other)| ours.clone().equals(other.at(theirs))));
            let pairs = times.product(&event.times).such_that(&same);
            writers.extend((!pairs.is_empty()?).then_some((event, pairs, is_own)));
        }
        Ok(writers)
    }

    /// From each time of an event to the origin of what it writes.
    fn value(&self, event: &Event) -> Result<Map, Unproved> {
        if let Some(id) = event.source {
            return Ok(self.origin(id.index() as Int, &event.run.counters));
        }
        let mut accesses = self.region().statements[event.run.statement].accesses.iter();
        let read = accesses.position(|access| !access.is_write);
        let read = read.filter(|_| self.copies.get() < MOST_COPIES).ok_or(Unproved::Copies)?;
        self.copies.update(|count| count + 1);
        let origins = self.origins_of(event, read);
        self.copies.update(|count| count - 1);
        origins
    }

    /// The origin with these coordinates in a statement or, for a negative `tag`, in an array.
    fn origin(&self, tag: Int, point: &[Aff]) -> Map {
        let all =
            [tag.into()].into_iter().chain(point.iter().cloned()).chain(repeat(Aff::default()));
        Map::function(self.dims, &all.take(self.dims).collect_vec())
    }
}

pub fn is_copy(statement: &Statement) -> bool {
    statement.copied().is_some() && statement.guard.is_always()
}

/// The levels of loops.
fn height(code: &[Code]) -> usize {
    let each = code.iter().map(|part| match part {
        Code::For(own) => 1 + height(&own.body),
        Code::If { yes, no, .. } => height(yes).max(height(no)),
        Code::Run(_) | Code::Block { .. } => 0,
    });
    each.max().unwrap_or(0)
}
