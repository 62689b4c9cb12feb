//! Runs a program on symbolic memory: its instances within a window, and its copies.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::memory::{Cell, Memory, Term, UNKNOWN};
use super::reach::{Reach, Subject, Targets};
use super::{Fault, Trace, Validator};
use crate::lower::{Code, For, LANE, Place, Program, Run, Store};
use crate::model::{Aff, Cond, Fuel, Instance, Int, Interval, TooLarge, Window};

pub struct Machine<'a, 'f> {
    validator: &'a Validator<'a>,
    params: &'a [Int],
    targets: Targets,
    vars: Vec<Int>,
    /// The same as `vars`, as intervals.
    bounds: Vec<Interval>,
    trace: Trace<'a>,
    /// The elements that a copy wrote last. An instance outside the window may be due to overwrite them.
    lent: FxHashSet<Cell>,
    overrun: Option<(Fault, String)>,
    fuel: &'f mut Fuel,
}

/// The code with each fill or copy of a block as a loop over [`LANE`].
pub fn without_blocks(code: &[Code], program: &Program) -> Vec<Code> {
    let plain = |body: &[Code]| without_blocks(body, program);
    let one = |part: &Code| match part {
        Code::For(inner) => Some(Code::For(inner.around(plain(&inner.body)))),
        Code::If { cond, yes, no } => {
            Some(Code::If { cond: cond.clone(), yes: plain(yes), no: plain(no) })
        }
        Code::Run(_) => Some(part.clone()),
        Code::Block { counters, .. } if counters.is_empty() => None,
        Code::Block { statement, target, source, count, counters } => {
            let described = &program.region.statements[*statement];
            let width = described.target().width.constant().max(1);
            let places = described.accesses.iter().map(|access| {
                let mut place =
                    source.as_ref().filter(|_| !access.is_write).unwrap_or(target).clone();
                let step = (width * program.unit(target.store)) / program.unit(place.store);
                let last = place.subscripts.pop().unwrap_or_default();
                place.subscripts.push(last + Aff::var(LANE) * step);
                place
            });
            let run = Run::new(*statement, counters.clone(), places.collect());
            Some(Code::For(For::plain(
                LANE,
                0.into(),
                count.floor_div(width) - 1,
                vec![Code::Run(run)],
            )))
        }
    };
    code.iter().filter_map(one).collect()
}

impl For {
    /// The first and last value that the variable takes, and the step; nothing if it takes none.
    pub(super) fn values(&self, vars: &[Int], params: &[Int]) -> Option<(Interval, Int)> {
        let (mut first, mut step) = (self.first.evaluate(vars, params), self.step);
        if let Some(size) = self.multiples_of {
            step = Aff::param(size).evaluate(&[], params).max(1);
            first = (first.max(0) + step - 1) / step * step;
        }
        let length = self.last.evaluate(vars, params).saturating_sub(first);
        (length >= 0 && self.needed.holds(vars, params))
            .then(|| ([first, first + length / step * step], step))
    }
}

impl<'a, 'f> Machine<'a, 'f> {
    /// Also returns the first access outside a buffer.
    pub fn run(
        validator: &'a Validator,
        window: &'a Window,
        fuel: &'f mut Fuel,
    ) -> Result<(Trace<'a>, Option<(Fault, String)>), TooLarge> {
        let memory = Memory::for_program(validator.program, &window.params);
        let mut machine = Machine {
            validator,
            params: &window.params,
            targets: Targets::of(validator.rewritten, window),
            vars: vec![0; LANE + 1],
            bounds: vec![[0; 2]; LANE + 1],
            trace: Trace { computed: Vec::new(), memory },
            lent: FxHashSet::default(),
            overrun: None,
            fuel,
        };
        machine.code(&validator.code, &validator.reach, &mut 0, true)?;
        Ok((machine.trace, machine.overrun))
    }

    /// `loops` counts the loops so far, also in branches that are not taken.
    fn code(
        &mut self,
        code: &[Code],
        reach: &Reach,
        loops: &mut usize,
        is_taken: bool,
    ) -> Result<(), TooLarge> {
        for part in code {
            match part {
                Code::For(inner) => {
                    *loops += 1;
                    if let Some((values, step)) =
                        is_taken.then(|| inner.values(&self.vars, self.params)).flatten()
                    {
                        self.iterations(inner, &reach.loops[*loops - 1].2, values, step)?;
                    }
                }
                Code::If { cond, yes, no } => {
                    let holds = is_taken && self.holds(cond);
                    self.code(yes, reach, loops, holds)?;
                    self.code(no, reach, loops, is_taken && !holds)?;
                }
                Code::Run(run) if is_taken => self.vector(run)?,
                Code::Run(_) | Code::Block { .. } => {}
            }
        }
        Ok(())
    }

    /// Runs those of these iterations that may matter. A parallel loop runs backwards, each iteration
    /// with its thread's buffers empty.
    fn iterations(
        &mut self,
        own: &For,
        body: &Reach,
        [first, last]: Interval,
        step: Int,
    ) -> Result<(), TooLarge> {
        self.bounds[own.var] = [first, last];
        let mut steps = 0;
        let matters = body.meets(&self.targets, &mut self.bounds, self.params, &mut steps);
        self.fuel.spend(steps)?;
        if matters && first < last {
            let middle = first + (last - first) / step / 2 * step;
            let mut halves = [[first, middle], [middle + step, last]];
            halves.rotate_left(usize::from(own.parallel));
            halves.into_iter().try_for_each(|half| self.iterations(own, body, half, step))?;
        } else if matters {
            self.vars[own.var] = first;
            let private = own.parallel.then(|| self.validator.program.private_buffers(own));
            private
                .into_iter()
                .flatten()
                .for_each(|id| self.trace.memory.forget(Store::Buffer(id)));
            self.code(&own.body, body, &mut 0, true)?;
        }
        Ok(())
    }

    fn holds(&self, cond: &Cond) -> bool {
        cond.holds(&self.vars, self.params)
    }

    fn at(&self, affs: &[Aff]) -> Vec<Int> {
        affs.iter().map(|aff| aff.evaluate(&self.vars, self.params)).collect()
    }

    fn cell(&self, place: &Place) -> Cell {
        Cell { store: place.store, subscripts: self.at(&place.subscripts) }
    }

    /// All lanes read before any writes.
    fn vector(&mut self, run: &Run) -> Result<(), TooLarge> {
        let is_copy = !self.validator.rewritten.statements.is_valid(run.statement);
        let mut writes = Vec::new();
        for lane in 0..run.lanes.unwrap_or(1) {
            self.fuel.spend(1)?;
            run.lanes.inspect(|_| self.vars[LANE] = lane.into());
            if self.holds(&run.mask) {
                writes.extend(self.lane(run, is_copy)?);
            }
        }
        for (cell, term) in writes {
            if is_copy && matches!(cell.store, Store::Array(_)) {
                self.lent.insert(cell.clone());
            } else {
                self.lent.remove(&cell);
            }
            self.trace.memory.set(cell, term);
        }
        Ok(())
    }

    fn lane(&mut self, run: &Run, is_copy: bool) -> Result<Vec<(Cell, Term)>, TooLarge> {
        let statement = self.validator.program.statement(run);
        let (point, places) =
            (self.at(&run.counters), run.stand_ins.as_ref().unwrap_or(&run.places));
        let ranges = point.iter().map(|&value| [value; 2]).collect_vec();
        if !is_copy && !self.targets.has(Subject::Instances(run.statement), &ranges) {
            let target = &places[statement.target_index()];
            let is_lendable = !self.lent.is_empty() && matches!(target.store, Store::Array(_));
            let lent =
                is_lendable.then(|| self.cell(target)).filter(|cell| self.lent.contains(cell));
            return Ok(lent.map(|cell| (cell, UNKNOWN)).into_iter().collect());
        }
        self.fuel.spend(places.len())?;
        let cells = places.iter().map(|place| self.cell(place)).collect_vec();
        for (cell, _) in cells
            .iter()
            .zip(&statement.accesses)
            .filter(|(_, access)| access.certain || access.is_write)
        {
            self.check_bounds(cell);
        }
        let (term, writes) = self.trace.memory.evaluate(statement, &point, &cells);
        if !is_copy {
            self.trace.computed.push((Instance { statement: run.statement, point }, term));
        }
        Ok(writes)
    }

    fn check_bounds(&mut self, Cell { store, subscripts }: &Cell) {
        let Store::Buffer(id) = *store else { return };
        let buffer = &self.validator.program.buffers[id];
        let is_within =
            |(at, length): (&Int, &Aff)| (0..length.evaluate(&[], self.params)).contains(at);
        if self.overrun.is_none() && !subscripts.iter().zip(&buffer.lengths).all(is_within) {
            self.overrun = Some((
                Fault::Overrun,
                format!("{}[{}]", buffer.name, subscripts.iter().join("][")),
            ));
        }
    }
}
