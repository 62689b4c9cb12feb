//! Has isl write the loops. A register tile is one point to isl, and is written out afterwards.

use itertools::Itertools;

use super::{Code, For, LANE, Program, Unit};
use crate::isl::{self, Ast, AstInput, Set};
use crate::model::{Aff, Cond, Int, PARAM_LIMIT, ParamId, one_var, vars_from};
use crate::schedule::{LoopKind, Schedule};

/// Units that share their unrolled and vector loops, or one unit that has none.
struct Group {
    /// The number of loops that stay loops.
    depth: usize,
    /// Each has as its mask what the loops do not ensure.
    units: Vec<Unit>,
}

struct Scanner<'a> {
    schedule: &'a Schedule,
    program: &'a Program,
    groups: Vec<Group>,
    vector_bytes: u32,
}

pub(super) fn generate(
    schedule: &Schedule,
    program: &Program,
    units: &[Unit],
    vector_bytes: u32,
) -> isl::Result<Vec<Code>> {
    let open =
        |unit: &Unit| unit.levels.iter().take_while(|level| level.kind.lanes().is_none()).count();
    let key = |&(at, unit): &(usize, &Unit)| {
        if open(unit) < unit.levels.len() { Ok(unit.path[..=open(unit)].to_vec()) } else { Err(at) }
    };
    let (mut groups, mut inputs) = (Vec::new(), Vec::new());
    for (key, members) in &units.iter().enumerate().chunk_by(key) {
        let mut units = members.map(|(_, unit)| unit.clone()).collect_vec();
        let (depth, first) = (open(&units[0]), units[0].clone());
        let domain = if key.is_ok() { cover(&mut units, depth)? } else { first.instances.clone() };
        let is_tiles = |level: &super::Level| matches!(level.kind, LoopKind::Tiles(_));
        let whole = first.levels.iter().positions(is_tiles).collect();
        // Each thread has its own buffers, which an iteration must fill and read by itself.
        let indivisible = first.levels.iter().position(|level| level.kind == LoopKind::Parallel);
        inputs.push(AstInput { domain, path: first.path[..=depth].to_vec(), whole, indivisible });
        groups
            .push(Group { depth, units: super::parking::insert(units, depth, schedule, program) });
    }
    let is_simple = |cond: &&Cond| matches!(cond, Cond::NonNegative(aff) | Cond::Zero(aff) if aff.is_linear() && aff.magnitude() < PARAM_LIMIT >> 10);
    let facts = Cond::all(program.region.context().conjuncts().iter().filter(is_simple).cloned());
    let asts = isl::generate(&inputs, &facts)?;
    let vars = |input: AstInput| input.whole.into_iter().map(|depth| 2 * depth + 1).collect();
    super::tiles::all_are_loops(&asts, &[], &inputs.into_iter().map(vars).collect_vec())?;
    Scanner { schedule, program, groups, vector_bytes }.convert(&asts)
}

/// Iterations of the outer loops that include all in which the units run. Sets the units' masks.
fn cover(units: &mut [Unit], depth: usize) -> isl::Result<Set> {
    let mut exact = Set::empty(depth);
    for outer in units.iter().map(|unit| unit.instances.resized(depth)) {
        if !outer.is_subset(&exact)? {
            exact = exact.union(&outer);
        }
    }
    // A block of staged statements may run in few of the iterations of its hull.
    let is_block = units[0].levels[depth].kind == LoopKind::Unrolled(1);
    let hull = exact.hull();
    let cover = if !is_block && hull.is_bounded()? { hull } else { exact.coalesce() };
    for unit in units {
        let lane = |at: usize| {
            Aff::var(at)
                .at_least(0)
                .and(Aff::var(at).at_most(unit.levels[at].kind.lanes().unwrap_or(1) - 1))
        };
        let known = cover
            .resized(unit.levels.len())
            .such_that(&Cond::all((depth..unit.levels.len()).map(lane)));
        unit.run.mask = unit.instances.gist(&known).to_cond()?;
    }
    Ok(cover)
}

fn inputs_of(asts: &[Ast]) -> Vec<usize> {
    let each = asts.iter().flat_map(|ast| match ast {
        Ast::For { body, .. } => inputs_of(body),
        Ast::If { yes, no, .. } => [inputs_of(yes), inputs_of(no)].concat(),
        Ast::Run { input, .. } => vec![*input],
    });
    each.unique().collect()
}

impl Scanner<'_> {
    fn convert(&self, asts: &[Ast]) -> isl::Result<Vec<Code>> {
        let mut code = Vec::new();
        for ast in asts {
            match ast {
                Ast::If { cond, yes, no } => {
                    code.extend(Code::branch(cond.clone(), self.convert(yes)?, self.convert(no)?))
                }
                Ast::Run { input, point } => code.extend(self.tile(&self.groups[*input], point)),
                Ast::For { var, first, last, body, .. }
                    if first == last && self.tile_size(*var, body).is_none() =>
                {
                    code.extend(substitute(self.convert(body)?, *var, first));
                }
                Ast::For { var, first, last, step, body } => {
                    let groups =
                        inputs_of(body).into_iter().map(|at| &self.groups[at]).collect_vec();
                    let multiples_of = self.tile_size(*var, body);
                    let (first, last, body) = (first.clone(), last.clone(), self.convert(body)?);
                    let plain =
                        For { step: *step, multiples_of, ..For::plain(*var, first, last, body) };
                    code.extend(self.describe(plain, &groups)?);
                }
            }
        }
        Ok(code)
    }

    /// The size of the tiles that the loop over `var` visits, if it is read at run time.
    fn tile_size(&self, var: usize, body: &[Ast]) -> Option<ParamId> {
        let unit = &self.groups[*inputs_of(body).first()?].units[0];
        let level = unit.levels.get(var / 2).filter(|_| var % 2 == 1)?;
        if let LoopKind::Tiles(tiles) = level.kind { Some(tiles.size) } else { None }
    }

    /// Tells a loop what the schedule says about it. Even dimensions of time are positions.
    fn describe(&self, mut for_loop: For, groups: &[&Group]) -> isl::Result<Vec<Code>> {
        let units = groups.iter().flat_map(|group| &group.units).collect_vec();
        let depth = for_loop.var / 2;
        let Some(level) =
            units.first().and_then(|unit| unit.levels.get(depth)).filter(|_| for_loop.var % 2 == 1)
        else {
            return Ok(vec![Code::For(for_loop)]);
        };
        (for_loop.name, for_loop.source) = (level.name, level.source);
        for_loop.parallel = units.iter().all(|unit| {
            unit.levels.get(depth).is_some_and(|level| level.kind == LoopKind::Parallel)
        });
        let is_written_out = |level: &super::Level| matches!(level.kind, LoopKind::Unrolled(2..));
        if units.iter().all(|unit| {
            unit.levels.get(depth + 1..).is_some_and(|inner| inner.iter().all(is_written_out))
        }) {
            let leaves = units.iter().filter_map(|unit| unit.leaf.as_ref()).collect_vec();
            for_loop.independent = !self.schedule.carries(&leaves, depth)?;
        }
        let is_dot =
            |unit: &&Unit| unit.levels.get(depth).is_some_and(|own| own.kind == LoopKind::Dot);
        for_loop.dot_bytes = units.iter().all(is_dot).then_some(self.vector_bytes);
        let block = (level.kind == LoopKind::Idiom).then(|| self.block(&for_loop)).flatten();
        Ok(block.unwrap_or_else(|| vec![Code::For(for_loop)]))
    }

    /// A loop that fills or copies, as one block of memory.
    fn block(&self, for_loop: &For) -> Option<Vec<Code>> {
        let ([Code::Run(run)], 1) = (&for_loop.body[..], for_loop.step) else { return None };
        let statement = self.program.statement(run);
        let target = &run.places[statement.target_index()];
        let slope = |place: &super::Place| {
            let (last, outer) = place.subscripts.split_last()?;
            let bytes = last.slope(for_loop.var)? * self.program.unit(place.store);
            (!outer.iter().any(|subscript| subscript.uses(for_loop.var))).then_some(bytes)
        };
        let source =
            statement.accesses.iter().position(|access| !access.is_write).map(|at| &run.places[at]);
        let (bytes, width) = (slope(target)?, statement.target().width.as_constant()?);
        if bytes.abs() != width * self.program.unit(target.store)
            || source.is_some_and(|place| slope(place) != Some(bytes))
        {
            return None;
        }
        let lowest = one_var(
            for_loop.var,
            if bytes > 0 { for_loop.first.clone() } else { for_loop.last.clone() },
        );
        let (target, source) =
            (target.substitute(&lowest), source.map(|place| place.substitute(&lowest)));
        let element =
            one_var(for_loop.var, Aff::var(for_loop.var) + Aff::var(LANE) * bytes.signum());
        let counters = run.counters.iter().map(|counter| counter.substitute(&element));
        let block = Code::Block {
            counters: counters.map(|counter| counter.substitute(&lowest)).collect(),
            statement: run.statement,
            target,
            source,
            count: (for_loop.last.clone() - for_loop.first.clone() + 1) * width,
        };
        Some(Code::branch(
            for_loop.first.clone().at_most(for_loop.last.clone()),
            vec![block],
            Vec::new(),
        ))
    }

    /// A group at one point: without masks where all of it runs, and with them elsewhere.
    fn tile(&self, group: &Group, point: &[Aff]) -> Vec<Code> {
        let mut runs = Vec::new();
        self.unroll(&group.units, &mut point[..group.depth].to_vec(), None, &mut runs);
        super::lanes::full_or_masked(runs)
    }

    fn unroll(
        &self,
        units: &[Unit],
        rows: &mut Vec<Aff>,
        lanes: Option<u32>,
        runs: &mut Vec<super::Run>,
    ) {
        let depth = rows.len();
        for siblings in units.chunk_by(|a, b| a.path[depth] == b.path[depth]) {
            let Some(level) = siblings[0].levels.get(depth) else {
                let at =
                    |unit: &Unit| super::Run { lanes, ..unit.run.substitute(&vars_from(rows)) };
                runs.extend(
                    siblings.iter().map(at).filter(|run| run.mask.as_constant() != Some(false)),
                );
                continue;
            };
            let (count, is_vector) =
                (level.kind.lanes().unwrap_or(1), matches!(level.kind, LoopKind::Vector(_)));
            let statements =
                siblings.iter().map(|unit| &self.program.region.statements[unit.run.statement]);
            let lane_bytes = statements.filter_map(|own| self.program.region.lane_bytes(own)).max();
            let width = lane_bytes
                .filter(|_| is_vector)
                .map_or(1, |bytes| (self.vector_bytes / bytes.max(1)).max(1));
            for start in (0..count).step_by(width as usize) {
                let lanes =
                    Some(Int::from(width).min(count - start) as u32).filter(|&lanes| lanes > 1);
                rows.push(if lanes.is_some() { Aff::var(LANE) + start } else { start.into() });
                self.unroll(siblings, rows, lanes, runs);
                rows.pop();
            }
        }
    }
}

/// The body of a loop that has one iteration.
fn substitute(code: Vec<Code>, var: usize, value: &Aff) -> Vec<Code> {
    let with = one_var(var, value.clone());
    let one = |code| match code {
        Code::For(for_loop) => {
            let (first, last) = (for_loop.first.substitute(&with), for_loop.last.substitute(&with));
            vec![Code::For(For {
                first,
                last,
                body: substitute(for_loop.body, var, value),
                ..for_loop
            })]
        }
        Code::If { cond, yes, no } => Code::branch(
            cond.substitute(&with),
            substitute(yes, var, value),
            substitute(no, var, value),
        ),
        Code::Run(run) => vec![Code::Run(run.substitute(&with))],
        Code::Block { statement, target, source, count, counters } => {
            let (target, source) =
                (target.substitute(&with), source.map(|place| place.substitute(&with)));
            let counters = counters.iter().map(|counter| counter.substitute(&with)).collect();
            vec![Code::Block {
                statement,
                target,
                source,
                count: count.substitute(&with),
                counters,
            }]
        }
    };
    code.into_iter().flat_map(one).collect()
}
