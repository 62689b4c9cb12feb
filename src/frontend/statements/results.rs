//! Cuts the needed instructions into statements, as the source had them.
//!
//! Each store, and each assignment to a variable, is the result of a statement. Any other value is
//! computed within the statements that use it, if nothing that it reads changes on the way there.
//! Failing that it is read back from where it was stored, or it gets a scalar of its own.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use num_integer::Integer;

use super::demand::Demand;
use crate::frontend::control::domains::{Domains, Open, Reach};
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::are_distinct;
use crate::frontend::ir::span::Role;
use crate::frontend::memory::arrays::{Arrays, Use};
use crate::frontend::refusal::Attempt;
use crate::frontend::refusal::Obstacle;
use crate::llvm::{Opcode, Value};
use crate::model::ArrayId;

/// The most operations that are repeated to save a scalar.
const REPEATED: usize = 4;

/// A step of the span, in the order of execution.
pub struct Step<'a> {
    pub block: usize,
    pub reach: &'a Reach,
    /// The instruction; for a copy on an edge, the phi.
    pub value: Value,
    /// For a copy, what the phi receives. The flag of an open loop receives itself at the end of each
    /// iteration, which keeps the loop going.
    pub copied: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Storage {
    Array(ArrayId),
    Variable(Value),
}

pub struct Results<'a> {
    pub steps: Vec<Step<'a>>,
    /// The steps that are statements.
    pub positions: BTreeSet<usize>,
    /// The variable of each value that has one.
    pub variables: HashMap<Value, Value>,
    /// Values that later statements read back, with the store that wrote them.
    pub stored: HashMap<Value, Value>,
    at: HashMap<Value, usize>,
    writes: HashMap<Storage, Vec<usize>>,
    cfg: &'a Cfg,
    demand: &'a Demand,
    arrays: &'a Arrays,
}

impl<'a> Results<'a> {
    pub fn new(
        cfg: &'a Cfg,
        domains: &'a Domains,
        demand: &'a Demand,
        arrays: &'a Arrays,
        variables: HashMap<Value, Value>,
    ) -> Attempt<Self> {
        let (steps, positions, stored, at, writes) = Default::default();
        let mut this =
            Self { steps, positions, variables, stored, at, writes, cfg, demand, arrays };
        let by_block = demand
            .iter()
            .filter(|(_, needed)| needed.role != Role::Phi)
            .into_group_map_by(|(_, needed)| needed.block);
        for (&block, reach) in &domains.blocks {
            for &(value, _) in by_block.get(&block).into_iter().flatten() {
                this.push(Step { block, reach, value, copied: None });
            }
            this.leave(domains, block)?;
        }
        this.place_values();
        Ok(this)
    }

    /// Adds the assignments on the edges out of a block.
    fn leave(&mut self, domains: &'a Domains, block: usize) -> Attempt<()> {
        let (cfg, demand) = (self.cfg, self.demand);
        let open = |id: Option<usize>| {
            domains.open.get(&id?).filter(|open| demand.needed.contains_key(&open.flag))
        };
        let around = open(cfg.loop_of[block]);
        let exit = around.and_then(|_| cfg.exit(cfg.loop_of[block]?));
        let edges = domains.edges.range((block, 0)..(block + 1, 0));
        for (&(_, to), reach) in edges.sorted_by_key(|((_, to), _)| Some(*to) != exit) {
            let assign = |reach, value, copied| Step { block, reach, value, copied: Some(copied) };
            let headed = open(cfg.headed_by(to));
            if let Some(Open { flag, reset: Some(reach), .. }) = headed.filter(|_| to > block) {
                self.push(assign(reach, *flag, flag.ty().zero()));
            }
            let left = around.filter(|_| Some(to) == exit);
            for (value, copied) in self.copies(block, to)? {
                if left.is_none() || !copied.is_undefined() {
                    self.push(assign(reach, value, copied));
                }
            }
            // An exit that counters decide ends the loop's domain instead.
            if let Some(open) = left.filter(|_| reach.guard != domains.blocks[&block].guard) {
                self.push(assign(reach, open.flag, open.flag.ty().zero()));
            }
            if let Some(open) = headed.filter(|_| to <= block) {
                self.push(assign(&open.repeat, open.flag, open.flag));
            }
        }
        Ok(())
    }

    fn push(&mut self, step: Step<'a>) {
        let at = self.steps.len();
        let written = match self.demand.needed[&step.value].role {
            Role::Store => Some(Storage::Array(self.arrays.places[&(step.value, 1)].array)),
            Role::Fill | Role::Copy => {
                Some(Storage::Array(self.arrays.places[&(step.value, 0)].array))
            }
            _ => self.variables.get(&step.value).map(|&variable| Storage::Variable(variable)),
        };
        if let Some(storage) = written {
            self.writes.entry(storage).or_default().push(at);
            self.positions.insert(at);
        }
        if step.copied.is_none() {
            self.at.insert(step.value, at);
        }
        self.steps.push(step);
    }

    /// The assignments to phis along an edge, each before any that overwrites its source.
    fn copies(&self, from: usize, to: usize) -> Attempt<Vec<(Value, Value)>> {
        let variable = |value| self.variables.get(&value);
        let copy = |phi: Value| {
            let source = phi.incoming_from(self.cfg.blocks[from])?;
            (variable(source) != Some(variable(phi)?)).then_some((phi, source))
        };
        let mut pending = self.cfg.blocks[to].phis().into_iter().filter_map(copy).collect_vec();
        let mut ordered = Vec::new();
        while let Some(&(first, _)) = pending.first() {
            let is_read =
                |phi| pending.iter().any(|&(_, source)| variable(source) == variable(phi));
            let next = pending.iter().position(|&(phi, _)| !is_read(phi));
            ordered.push(pending.remove(next.ok_or_else(|| Obstacle::Swap.at(first))?));
        }
        Ok(ordered)
    }

    /// Decides, users first, where each value is computed.
    fn place_values(&mut self) {
        let mut consumers: HashMap<Value, BTreeSet<usize>> = HashMap::new();
        for at in (0..self.steps.len()).rev() {
            let Step { value, copied, reach, .. } = self.steps[at];
            let needed = &self.demand.needed[&value];
            let mut users = consumers.get(&value).cloned().unwrap_or_default();
            if !self.positions.contains(&at) {
                let must_stay = needed.role == Role::Errno || self.demand.live_out.contains(&value);
                // Computing a stored value again would add dependences that the source lacks.
                let is_shared = !must_stay && !needed.free && users.len() > 1;
                if let Some(store) = is_shared.then(|| self.read_back(at, &users)).flatten() {
                    self.stored.insert(value, self.steps[store].value);
                    users = [store].into();
                } else if must_stay || !(needed.free || self.can_sink(at, &users)) {
                    self.variables.insert(value, value);
                    self.positions.insert(at);
                }
            }
            let mut inputs = copied.map_or_else(|| needed.inputs.clone(), |source| vec![source]);
            if self.positions.contains(&at) {
                users = [at].into();
                inputs.extend(reach.guard.tests());
            }
            inputs.into_iter().for_each(|input| consumers.entry(input).or_default().extend(&users));
        }
    }

    fn can_sink(&self, at: usize, users: &BTreeSet<usize>) -> bool {
        let level = |at: usize| self.cfg.loop_of[self.steps[at].block];
        let alone = users.len() <= 1 && users.iter().all(|&user| level(user) == level(at));
        let mut room = REPEATED;
        self.stays_valid(self.steps[at].value, users, (!alone).then_some(&mut room))
    }

    /// Whether what a value reads itself, or with `room` what all its operands read, is the same at
    /// its users.
    fn stays_valid(
        &self,
        value: Value,
        users: &BTreeSet<usize>,
        mut room: Option<&mut usize>,
    ) -> bool {
        let (needed, at) = (&self.demand.needed[&value], self.at[&value]);
        if let Some(room) = &mut room {
            let is_call = value.is_a(Opcode::LLVMCall) && value.intrinsic().is_none();
            if **room == 0
                || is_call
                || value.is_a(Opcode::LLVMFDiv)
                || value.is_a(Opcode::LLVMFreeze)
            {
                return false;
            }
            **room -= 1;
        }
        let intact = |storage| {
            let writes =
                self.writes_of(storage).filter(|&write| !self.is_other_field(write, value));
            users.iter().all(|&user| self.is_intact(writes.clone(), at, user))
        };
        (needed.role != Role::Load || self.overwriters(value).map(Storage::Array).all(intact))
            && needed.inputs.iter().all(|&input| match self.variables.get(&input) {
                Some(&variable) => intact(Storage::Variable(variable)),
                None if self.demand.is_free(input) || room.is_none() => true,
                None => self.stays_valid(input, users, room.as_deref_mut()),
            })
    }

    /// A load's array, and any matrix that is written at the same subscripts, which a call in place
    /// would make the same.
    fn overwriters(&self, load: Value) -> impl Iterator<Item = ArrayId> {
        let (arrays, own) = (self.arrays, &self.arrays.places[&(load, 0)]);
        let is_like = move |store: &&Use| {
            let place = &arrays.places[&store.site];
            let is_apart = |read: &Use| are_distinct(read.base.pointer, store.base.pointer);
            arrays.arrays[own.array].rank > 1
                && own.cells.is_some()
                && place.cells == own.cells
                && arrays.arrays[place.array].unit() == arrays.arrays[own.array].unit()
                && !arrays.uses_of(own.array).all(is_apart)
        };
        let alike = arrays.stores().filter(is_like).map(|store| arrays.places[&store.site].array);
        alike.chain([own.array])
    }

    /// The first user, if it stores the value to a place where all other users still find it.
    fn read_back(&self, at: usize, users: &BTreeSet<usize>) -> Option<usize> {
        let first = *users.first()?;
        let store = &self.steps[first];
        let stores_it = store.copied.is_none()
            && store.value.is_a(Opcode::LLVMStore)
            && store.value.operand(0) == self.steps[at].value;
        let place = self
            .arrays
            .places
            .get(&(store.value, 1))
            .filter(|access| stores_it && access.cells.is_some())?;
        let finds_it = |&user: &usize| {
            self.is_intact(self.writes_of(Storage::Array(place.array)), first, user)
        };
        let alone = store.block == self.steps[at].block && self.can_sink(at, &[first].into());
        (alone && users.iter().skip(1).all(finds_it)).then_some(first)
    }

    fn writes_of(&self, storage: Storage) -> impl Iterator<Item = usize> + Clone {
        self.writes.get(&storage).into_iter().flatten().copied()
    }

    /// Whether a step stores one field of an array's elements, such as their real part, and `load` reads
    /// another.
    fn is_other_field(&self, step: usize, load: Value) -> bool {
        let cell = |site| {
            let place = self.arrays.places.get(&site)?;
            let (subscripts, _) = place.cells.as_ref().filter(|(_, width)| *width == 1.into())?;
            let (last, field) = subscripts.last().map(|last| (last, last.constant()))?;
            Some((place.array, field, (last.clone() - field).content()))
        };
        let store = self.steps[step].value;
        let both = cell((store, 1)).filter(|_| store.is_a(Opcode::LLVMStore)).zip(cell((load, 0)));
        both.is_some_and(|((array, ours, pitch), (other, theirs, other_pitch))| {
            array == other && !Integer::is_multiple_of(&(ours - theirs), &pitch.gcd(&other_pitch))
        })
    }

    /// Whether none of these steps is on a way from step `from` to any run of step `to`.
    fn is_intact(&self, mut writes: impl Iterator<Item = usize>, from: usize, to: usize) -> bool {
        let loops = std::iter::successors(self.cfg.loop_of[self.steps[to].block], |&id| {
            self.cfg.loops[id].parent
        });
        let entered = loops
            .map(|id| &self.cfg.loops[id].blocks)
            .take_while(|blocks| !blocks.contains(&self.steps[from].block))
            .last();
        let in_the_way = |at: usize| {
            from < at
                && (at < to || entered.is_some_and(|blocks| blocks.contains(&self.steps[at].block)))
        };
        !writes.any(in_the_way)
    }
}
