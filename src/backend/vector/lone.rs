//! Finishes in scalar code the last lane of a loop that data ends.
//!
//! An iteration of masked vectors takes longer than a scalar one, so a lane that ran on alone would be
//! slower than the source. Every few iterations the loop looks whether only one is left.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Lanes;
use crate::backend::statement::Instance;
use crate::backend::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntULT};
use crate::llvm::Opcode::{LLVMAdd, LLVMAnd, LLVMSub};
use crate::llvm::{Block, Builder, Value};
use crate::lower::{BufferId, Code, For, LANE, Place, Program, Run, Store};
use crate::model::{Aff, ArrayId, Cond, Int, NodeId, Operation, one_var};

/// The iterations between two looks, a power of two. Most lanes that are last end sooner.
const PATIENCE: Int = 4;
/// More than the number of any lane.
const MANY: Int = 1 << 16;

/// What one lane does in a loop of vectors.
pub struct LoneLane {
    /// The loop with [`LANE`] as a variable, and with the one cell of each of `cells` for its place.
    scalar: For,
    /// The place of the lane in each buffer that is to stay in registers.
    cells: BTreeMap<BufferId, Place>,
    /// The vectors of the statement that repeats the loop, in the order of their lanes.
    flags: Vec<Run>,
}

impl LoneLane {
    /// There is none unless the loop holds only whole vectors, which do nothing in a lane that has ended.
    pub fn of(program: &Program, open: &For) -> Option<LoneLane> {
        program.ends_unless(open)?;
        let flag = program.region.loops[open.source?].running?;
        let mut groups = Vec::new();
        let mut body = one_lane(&open.body, &mut groups)?;
        let repeats = |group: &&Vec<&Run>| program.statement(group[0]).repeats().is_some();
        let flags = groups.iter().find(repeats)?.iter().map(|&run| run.clone()).collect();
        let lanes = |group: &Vec<&Run>| group.iter().filter_map(|run| run.lanes).sum::<u32>();
        let is_idle = |group: &Vec<&Run>| repeats(&group) || tests_first(program, group[0], flag);
        (groups.iter().map(lanes).all_equal() && groups.iter().all(is_idle)).then_some(())?;

        let places = groups.iter().flat_map(|group| &group[0].places).unique();
        let cells = places.into_group_map_by(|place| place.store).into_iter().filter_map(|found| {
            let (Store::Buffer(id), &[place]) = (found.0, &found.1[..]) else { return None };
            let is_small = !program.slots.contains_key(&id) && !program.buffers[id].on_heap;
            (is_small && place.uses(LANE) && !place.uses(open.var)).then(|| (id, place.clone()))
        });
        let cells: BTreeMap<_, _> = cells.collect();
        to_cells(&mut body, &cells);
        Some(LoneLane { scalar: For { needed: Cond::TRUE, ..open.around(body) }, cells, flags })
    }
}

/// The code with one scalar for each group of vectors that differ only in their lanes.
fn one_lane<'c>(code: &'c [Code], groups: &mut Vec<Vec<&'c Run>>) -> Option<Vec<Code>> {
    let statement = |part: &Code| part.as_run().map(|run| run.statement);
    let each = code.chunk_by(|a, b| statement(a).is_some() && statement(a) == statement(b));
    let scalar = |parts: &'c [Code]| match &parts[0] {
        Code::If { cond, yes, no } => Some(Code::If {
            cond: cond.clone(),
            yes: one_lane(yes, groups)?,
            no: one_lane(no, groups)?,
        }),
        Code::Run(first) if !first.mask.uses(LANE) => {
            let (group, lanes) =
                (parts.iter().filter_map(Code::as_run).collect_vec(), first.lanes?);
            let follows = |(&run, nth): (&&Run, Int)| {
                *run == first.substitute(&one_var(LANE, Aff::var(LANE) + nth * Int::from(lanes)))
            };
            group.iter().zip(0..).all(follows).then_some(())?;
            groups.push(group);
            Some(Code::Run(Run { lanes: None, ..first.clone() }))
        }
        _ => None,
    };
    each.map(scalar).collect()
}

fn tests_first(program: &Program, run: &Run, flag: ArrayId) -> bool {
    let statement = program.statement(run);
    let is_flag = |test: NodeId| matches!(statement.nodes[test].operation, Operation::Read(at) if statement.accesses[at].array == flag);
    statement.guard.is_conjunction()
        && statement.guard.outcomes().first().is_some_and(|&(&test, holds)| holds && is_flag(test))
}

fn to_cells(code: &mut [Code], cells: &BTreeMap<BufferId, Place>) {
    for part in code {
        match part {
            Code::If { yes, no, .. } => {
                [yes, no].into_iter().for_each(|side| to_cells(side, cells))
            }
            Code::Run(run) => {
                let is_cell = |place: &&mut Place| cells.values().contains(&**place);
                run.places.iter_mut().filter(is_cell).for_each(|place| place.subscripts.clear());
            }
            Code::For(_) | Code::Block { .. } => {}
        }
    }
}

impl Emitter<'_> {
    /// If one lane is left when the iteration `next` is due, runs it to its end and goes to `after`.
    pub fn finish_alone(
        &mut self,
        lone: &LoneLane,
        [next, last]: [Value; 2],
        after: Block,
    ) -> Written<()> {
        let [look, alone, together] = ["look", "alone", "together"].map(|name| self.block(name));
        let phase = self.builder.binary(LLVMAnd, next, self.index.constant(PATIENCE - 1));
        self.builder.branch(
            self.builder.compare(LLVMIntEQ, phase, self.index.zero()),
            look,
            together,
        );
        self.builder.move_to(look);
        let lane = self.only_lane(&lone.flags)?;
        let is_alone = self.builder.compare(LLVMIntULT, lane, lane.ty().constant(MANY));
        self.builder.branch(is_alone, alone, together);

        self.builder.move_to(alone);
        self.vars.insert(LANE, self.builder.resize(lane, self.index, false));
        let vectors = self.buffers.clone();
        let homes: Vec<_> =
            lone.cells.iter().map(|(&id, place)| self.take_out(id, place)).try_collect()?;
        self.loop_between(&lone.scalar, next, last)?;
        for (&id, [copy, home]) in lone.cells.keys().zip(homes) {
            let buffer = &self.program.buffers[id];
            self.transfer(home, self.buffers[&id], self.index.constant(buffer.unit), false);
            self.transfer(
                vectors[&id],
                copy,
                self.index.constant(self.program.stack_bytes(id)),
                false,
            );
        }
        self.buffers = vectors;
        self.vars.remove(&LANE);
        self.builder.jump(after);
        self.builder.move_to(together);
        Ok(())
    }

    /// The number of the running lane if there is just one, and otherwise at least [`MANY`], as unsigned.
    fn only_lane(&mut self, flags: &[Run]) -> Written<Value> {
        let (ty, mut first, mut sums) = (self.module.int(32), MANY, Vec::new());
        for run in flags {
            let statement = self.program.statement(run);
            let count = run.lanes.ok_or(Unwritten("a flag that is no vector"))?;
            let mut lanes =
                Lanes::all_on(Instance { run, statement, values: Default::default() }, count);
            let running = self.vector(&mut lanes, NodeId::from_u32(0))?;
            let numbers = ty.constants(first..first + Int::from(count));
            sums.push(self.builder.select(running, numbers, numbers.ty().zero()));
            first += Int::from(count);
        }
        let sum = sums.into_iter().reduce(|a, b| self.builder.binary(LLVMAdd, a, b));
        let sum = sum.ok_or(Unwritten("a loop without a flag"))?;
        let sum = self.builder.intrinsic("llvm.vector.reduce.add", &[sum.ty()], &[sum]);
        Ok(self.builder.binary(LLVMSub, sum, ty.constant(MANY)))
    }

    /// Puts a variable in a buffer's stead, with the value at `place`. That is found in a copy, since a
    /// variable index would keep the buffer itself out of registers. Returns the copy and the cell in it.
    fn take_out(&mut self, id: BufferId, place: &Place) -> Written<[Value; 2]> {
        let (start, unit) = (self.buffers[&id], self.program.buffers[id].unit);
        let bytes = self.program.stack_bytes(id);
        // Each thread has its buffers, and so must have these.
        let space = std::iter::successors(Some(start), |step| step.operands().first().copied());
        let space = space.into_iter().find(|own| own.allocated_type().is_some());
        let beside =
            Builder::before(self.module, space.ok_or(Unwritten("a buffer off the stack"))?);
        let [copy, variable] = [bytes, unit]
            .map(|bytes| beside.alloca(self.module.int(8).array(bytes as u64)).aligned(16));
        self.transfer(copy, start, self.index.constant(bytes), false);
        self.buffers.insert(id, copy);
        let home = self.address(place, true)?;
        self.transfer(variable, home, self.index.constant(unit), false);
        self.buffers.insert(id, variable);
        Ok([copy, home])
    }
}
