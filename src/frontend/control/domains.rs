//! Which iterations run each block: an affine set, narrowed by a guard where data decides.

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::{open, sections};
use crate::contracts::hints;
use crate::frontend::Obstacle;
use crate::frontend::ir::names::counter_name;
use crate::frontend::limits;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, NeedKind, Needs};
use crate::isl::{Map, Set};
use crate::llvm::{Block, Opcode, Value};
use crate::model::{Aff, Atom, Cond, Guard, Loop, LoopId, LoopLabel, Poly, Premise};

/// The iterations in which a block or an edge is reached.
#[derive(Clone)]
pub struct Reach {
    pub domain: Set,
    pub guard: Guard<Value>,
}

/// A loop that data may end. Its edges that stay in it need no test of their own, since those that
/// leave have cleared the flag by then.
pub struct Open {
    pub flag: Value,
    /// Where the flag is cleared before the loop, if data may skip that.
    pub reset: Option<Reach>,
    /// Where the loop asks whether to go on.
    pub repeat: Reach,
}

/// The control flow of a span.
#[derive(Default)]
pub struct Domains {
    pub blocks: BTreeMap<usize, Reach>,
    pub edges: BTreeMap<(usize, usize), Reach>,
    pub loops: PrimaryMap<LoopId, Loop>,
    pub ids: HashMap<usize, LoopId>,
    /// For each loop, the block before it and the iterations of that in which it never ends.
    pub endless: Vec<(usize, Set)>,
    pub needs: Needs,
    pub open: BTreeMap<usize, Open>,
    flags: open::Flags,
    /// The number of each loop's current iteration, in terms of the dimensions.
    iterations: HashMap<usize, Aff>,
}

impl Reach {
    /// The same, under one more test of data.
    fn testing(self, test: Value, expected: bool) -> Attempt<Reach> {
        let mut parts = match self.guard {
            Guard::All(parts) => parts,
            other => vec![other],
        };
        parts.push(Guard::Test(test, expected));
        let guard = Guard::All(parts);
        limits::TESTS.check(guard.tests().len())?;
        Ok(Reach { guard, ..self })
    }
}

impl Domains {
    pub fn new(evaluator: &mut Evaluator, flags: &open::Flags) -> Attempt<Domains> {
        let (mut this, span) = (Domains::default(), evaluator.span);
        this.flags = flags.clone();
        let domain = Set::universe(0);
        this.blocks.insert(span.entry, Reach { domain, guard: Guard::ALWAYS });
        this.branch(evaluator, span.entry, None)?;
        this.walk(evaluator, span.blocks.iter().copied().collect(), None)?;
        for (&id, &flag) in flags {
            let (before, latch) = evaluator.cfg.preheader_and_latch(id).ok_or(Obstacle::Exits)?;
            let header = evaluator.cfg.loops[id].blocks.start;
            let always = |reach: &Reach| Reach { guard: Guard::ALWAYS, ..reach.clone() };
            let entry = this.edges.get(&(before, header)).filter(|edge| !edge.guard.is_always());
            let repeat = always(this.edges.get(&(latch, header)).ok_or(Obstacle::Exits)?);
            this.open.insert(id, Open { flag, reset: entry.map(always), repeat });
        }
        Ok(this)
    }

    /// From the evaluator's iteration numbers to dimensions.
    fn lowering(&self) -> impl Fn(&Atom) -> Option<Aff> {
        |atom| if let Atom::Var(id) = atom { self.iterations.get(id).cloned() } else { None }
    }

    pub fn lower(&self, poly: &Poly) -> Poly {
        poly.substitute(&self.lowering())
    }

    pub fn lower_cond(&self, cond: &Cond) -> Cond {
        cond.substitute(&self.lowering())
    }

    /// Visits `blocks`, which are those of the loop `within`, or of the span.
    fn walk(
        &mut self,
        evaluator: &mut Evaluator,
        blocks: Vec<usize>,
        within: Option<usize>,
    ) -> Attempt<()> {
        let cfg = evaluator.cfg;
        for block in blocks {
            match cfg.headed_by(block) {
                Some(id) if Some(id) != within => {
                    if !self.ids.contains_key(&id) {
                        self.enter(evaluator, id, within)?;
                    }
                }
                _ if cfg.loop_of[block] != within.or(evaluator.span.outer) => {}
                _ => {
                    if !self.blocks.contains_key(&block) {
                        let reach = self.join(evaluator, block)?;
                        self.blocks.insert(block, reach);
                    }
                    self.branch(evaluator, block, within)?;
                }
            }
        }
        Ok(())
    }

    fn join(&self, evaluator: &Evaluator, block: usize) -> Attempt<Reach> {
        let cfg = evaluator.cfg;
        let edges = cfg.predecessors[block].iter().map(|&from| self.edges.get(&(from, block)));
        let edges: Vec<_> = edges.collect::<Option<_>>().ok_or(Obstacle::Exits)?;
        if let [only] = edges[..] {
            return Ok(only.clone());
        }
        let top = cfg.dominator[block];
        let between = self.edges.range((top, 0)..(block, 0)).map(|(&edge, _)| edge);
        // A way round the block leads past it, or out to an earlier one that `top` does not dominate.
        let escapes = |to: usize| to > block || !cfg.dominates(top, to);
        let beyond: Vec<_> =
            between.filter(|&(from, to)| cfg.dominates(top, from) && escapes(to)).collect();
        if beyond.is_empty() {
            return Ok(self.blocks[&top].clone());
        }
        let domain = edges
            .iter()
            .skip(1)
            .fold(edges[0].domain.clone(), |all, edge| all.union(&edge.domain))
            .coalesce();
        limits::PIECES.check(domain.pieces()?)?;
        // Counters alone decide where one of the span's loops is left.
        let within = cfg.loop_of[block].filter(|id| self.ids.contains_key(id));
        let is_exit = |to| within.is_some_and(|id| cfg.exit(id) == Some(to));
        let guard = match edges.iter().map(|edge| &edge.guard).all_equal_value() {
            Ok(guard) => guard.clone(),
            _ if beyond.iter().all(|&(_, to)| is_exit(to)) => self.blocks[&top].guard.clone(),
            _ => {
                let way = |edge: &&Reach| {
                    let within = Some(edge.domain.gist(&domain).to_cond()?)
                        .filter(|cond| *cond != Cond::TRUE);
                    Ok(Guard::All(
                        within.map(Guard::Within).into_iter().chain([edge.guard.clone()]).collect(),
                    ))
                };
                Guard::Any(edges.iter().map(way).collect::<Attempt<_>>()?)
            }
        };
        limits::TESTS.check(guard.tests().len())?;
        Ok(Reach { domain, guard })
    }

    /// Records the edges out of a block.
    fn branch(
        &mut self,
        evaluator: &mut Evaluator,
        block: usize,
        within: Option<usize>,
    ) -> Attempt<()> {
        let (cfg, reach) = (evaluator.cfg, self.blocks[&block].clone());
        let branch = cfg.blocks[block].terminator();
        let exit = within.and_then(|id| cfg.exit(id));
        let stays = |to| {
            within.map_or(evaluator.span.contains(to) || to == evaluator.span.exit, |id| {
                cfg.loops[id].blocks.contains(&to)
            })
        };
        let fails = |to| !stays(to) && Some(to) != exit;
        if cfg.successors[block].iter().all(|&to| fails(to)) {
            return Err(Obstacle::Exits.at(branch));
        }
        let (Some(test), &[yes, no]) = (branch.branch_condition(), &cfg.successors[block][..])
        else {
            self.edges.extend(cfg.successors[block].iter().map(|&to| ((block, to), reach.clone())));
            return Ok(());
        };
        if fails(yes) || fails(no) || yes == no {
            if yes != no {
                let checked = evaluator.never_fails(test, fails(no), block, &mut self.needs);
                checked.ok_or_else(|| Obstacle::Failure.at(branch))?;
            }
            self.edges.insert((block, if fails(no) { yes } else { no }), reach);
            return Ok(());
        }
        let leaves = within.filter(|_| exit == Some(yes) || exit == Some(no));
        let mut needs = Needs::default();
        let cond = evaluator.condition(test, leaves.is_some(), &mut needs);
        if let Some(id) = leaves {
            let is_sure = reach.guard == self.blocks[&cfg.loops[id].blocks.start].guard;
            if cond.is_none() || !is_sure {
                if !self.flags.contains_key(&id) {
                    return Err(Failure::EndedByData(id, branch));
                }
                let stays_if = exit == Some(no);
                let [inside, outside] = if stays_if { [yes, no] } else { [no, yes] };
                self.edges.insert((block, inside), reach.clone());
                self.edges.insert((block, outside), reach.testing(test, !stays_if)?);
                return Ok(());
            }
        }
        for (to, expected) in [(yes, true), (no, false)] {
            let mut edge = reach.clone();
            if let Some(cond) = &cond {
                let cond = self.lower_cond(&if expected { cond.clone() } else { cond.negated() });
                edge.domain = edge.domain.such_that(&cond).coalesce();
                limits::PIECES.check(edge.domain.pieces()?)?;
                self.needs.extend(&needs);
            } else {
                edge = edge.testing(test, expected)?;
            }
            self.edges.insert((block, to), edge);
        }
        Ok(())
    }

    /// A loop runs its header up to and including the first iteration that takes an exit.
    fn enter(
        &mut self,
        evaluator: &mut Evaluator,
        id: usize,
        parent: Option<usize>,
    ) -> Attempt<()> {
        let (cfg, latch_branch) = (evaluator.cfg, evaluator.cfg.latch_branch(id));
        let refuse = || Obstacle::Exits.at(latch_branch);
        let (blocks, exit) = (cfg.loops[id].blocks.clone(), cfg.exit(id).ok_or_else(refuse)?);
        let (before, latch) = cfg.preheader_and_latch(id).ok_or_else(refuse)?;
        let dedicated = cfg.predecessors[exit].iter().all(|&from| cfg.loop_of[from] == Some(id));
        if !dedicated || (parent.is_some() && cfg.loop_of[exit] != parent) {
            return Err(refuse());
        }
        let mut entered = self.edges.get(&(before, blocks.start)).ok_or_else(refuse)?.clone();
        self.blocks.insert(exit, entered.clone());
        let depth = self.describe(evaluator, id, parent);
        limits::DEPTH.check(depth + 1).map_err(|obstacle| obstacle.at(latch_branch))?;
        if cfg.predecessors[exit] == [latch] {
            entered.domain =
                entered.domain.such_that(&self.meant_to_run(evaluator, id, before, latch));
        }

        let started =
            entered.domain.resized(depth + 1).such_that(&self.iterations[&id].clone().at_least(0));
        let running = self.flags.get(&id).map(|&flag| Guard::All(vec![Guard::Test(flag, true)]));
        let guard = running.unwrap_or(entered.guard);
        self.blocks.insert(blocks.start, Reach { domain: started.clone(), guard });
        self.walk(evaluator, blocks.clone().collect(), Some(id))?;

        let exits = cfg.predecessors[exit].iter().filter_map(|&from| self.edges.get(&(from, exit)));
        let counted = exits.filter(|edge| edge.guard == self.blocks[&blocks.start].guard);
        let mut leaving = counted.fold(Set::empty(depth + 1), |all, edge| all.union(&edge.domain));
        if self.flags.contains_key(&id) && leaving.is_empty()? {
            if !open::must_progress(cfg, id) {
                return Err(Obstacle::Endless.at(latch_branch));
            }
            let bound = evaluator.unbounded();
            leaving = started.such_that(&self.iterations[&id].clone().equals(bound));
        }
        let sign = self.loops[self.ids[&id]].row().coefficient(depth);
        let same = (0..depth).map(|at| Aff::var(at).equals(Aff::var(depth + 1 + at)));
        let later = ((Aff::var(2 * depth + 1) - Aff::var(depth)) * sign).at_least(1);
        let too_late = leaving.apply(&Map::new(depth + 1, depth + 1, &Cond::all(same).and(later)));
        let ending = leaving.resized(depth).coalesce();
        let runs = started.subtract(&too_late).intersect(&ending.resized(depth + 1)).coalesce();
        self.endless.push((before, entered.domain.subtract(&ending)));

        let inner = self.blocks.range_mut(blocks.clone()).map(|block| block.1);
        for reach in
            inner.chain(self.edges.range_mut((blocks.start, 0)..(blocks.end, 0)).map(|edge| edge.1))
        {
            reach.domain = reach.domain.intersect(&runs.resized(reach.domain.dims()?)).coalesce();
            limits::PIECES.check(reach.domain.pieces()?).map_err(Failure::from)?;
        }
        // Read so, the loop repeats for ever or not at all, which describes none of its work.
        if let Some(back) = self.edges.get(&(latch, blocks.start))
            && back.domain.is_empty()?
            && !entered.domain.is_subset(&ending)?
        {
            return Err(Obstacle::NoCounter.at(latch_branch));
        }
        Ok(())
    }

    /// For a loop that tests at its bottom, assumes that the test would have passed at its top.
    /// Compilers guard such loops, and the domain then needs no case for a lone first iteration.
    fn meant_to_run(
        &mut self,
        evaluator: &mut Evaluator,
        id: usize,
        before: usize,
        latch: usize,
    ) -> Cond {
        let branch = evaluator.cfg.blocks[latch].terminator();
        let test = branch.branch_condition().filter(|_| !evaluator.distrusted.contains(&branch));
        let Some(cond) =
            test.and_then(|test| evaluator.condition(test, true, &mut Needs::default()))
        else {
            return Cond::TRUE;
        };
        let repeats = evaluator.cfg.successors[latch][0] <= latch;
        let cond = if repeats { cond } else { cond.negated() };
        let cond = cond.substitute(&crate::model::one_var(id, (-1).into()));
        if !matches!(cond, Cond::NonNegative(_)) {
            return Cond::TRUE;
        }
        let lowered = self.lower_cond(&cond);
        self.needs.push(branch, before, NeedKind::Holds(Premise::Counted, cond));
        lowered
    }

    /// Adds a loop to the model, with the counter that its exit tests as its dimension.
    fn describe(&mut self, evaluator: &mut Evaluator, id: usize, parent: Option<usize>) -> usize {
        let cfg = evaluator.cfg;
        let parent = parent.map(|parent| self.ids[&parent]);
        let depth = parent.map_or(0, |parent| self.loops[parent].depth + 1);
        let header = cfg.blocks[cfg.loops[id].blocks.start];
        let exits = cfg.exits(id).filter(|&(_, to)| Some(to) == cfg.exit(id)).collect_vec();
        let mut tested = exits
            .iter()
            .filter_map(|&(from, _)| cfg.blocks[from].terminator().branch_condition())
            .collect_vec();
        for _ in 0..4 {
            let operands = tested
                .iter()
                .filter(|operand| operand.block().is_some() && !operand.is_a(Opcode::LLVMPHI));
            tested = tested
                .iter()
                .copied()
                .chain(operands.flat_map(|operand| operand.operands()))
                .unique()
                .collect();
        }
        let counter = counters(header, &tested).into_iter().find_map(|phi| {
            let sym = evaluator.read(phi).filter(|sym| sym.base.is_none())?;
            let value = sym.poly.as_affine()?;
            let step = value.slope(id).filter(|&step| step != 0)?;
            self.needs.extend(&sym.needs);
            Some((phi, (value - Aff::var(id) * step).substitute(&self.lowering()), step))
        });
        let here = Aff::var(depth);
        // A loop that data ends stops when no instance is running, so all must start together.
        let is_staggered = |start: &Aff| start.has_vars() && self.flags.contains_key(&id);
        let counter = counter.map(|(phi, start, step)| {
            let is_dimension = step.abs() == 1 && !is_staggered(&start);
            (phi, start, step, is_dimension)
        });
        let first = counter.as_ref().filter(|(phi, start, step, _)| {
            *step == 1 && sections::is_counter(evaluator, *phi, start)
        });
        let first = first.and_then(|_| sections::first_subscript(evaluator, id, &self.lowering()));
        let (iteration, value) = match &counter {
            _ if let Some(first) = first.filter(|_| !self.flags.contains_key(&id)) => {
                (here.clone() - first, here)
            }
            Some((_, start, step, true)) => ((here.clone() - start.clone()) * *step, here),
            Some((_, start, step, false)) => (here.clone(), start.clone() + here * *step),
            None => (here.clone(), here),
        };
        let latch = cfg.latch_branch(id);
        let described = Loop {
            name: LoopLabel::of_source(id),
            counter: counter.as_ref().and_then(|(phi, ..)| counter_name(*phi)),
            location: cfg.location(id),
            descends: matches!(counter, Some((_, _, -1, true))),
            latch: evaluator.binding.id(latch),
            hints: hints::of(latch),
            running: None,
            parent,
            depth,
            value,
        };
        self.iterations.insert(id, iteration);
        self.ids.insert(id, self.loops.push(described));
        depth
    }
}

/// The phis and loads that may be a loop's dimension, the best first. flang tests a count of the
/// iterations that are left, which nothing else uses, and keeps the source's counter beside it.
fn counters(header: Block, tested: &[Value]) -> Vec<Value> {
    let in_memory = |value: &Value| value.is_a(Opcode::LLVMLoad) && tested.contains(value);
    let loads = header.instructions().into_iter().filter(in_memory);
    let (tested, others): (Vec<_>, Vec<_>) =
        header.phis().into_iter().partition(|phi| tested.contains(phi));
    let is_step = |phi: Value, user: &Value| user.users() == [phi];
    let only_counts_down = |&phi: &Value| {
        let (steps, rest): (Vec<_>, Vec<_>) =
            phi.users().into_iter().partition(|user| is_step(phi, user));
        matches!(steps[..], [step] if step.is_a(Opcode::LLVMSub))
            && matches!(rest[..], [test] if test.int_predicate().is_some())
    };
    let is_plain = |&phi: &Value| {
        let adds = |next: Value| {
            next.is_a(Opcode::LLVMAdd)
                && next.no_signed_wrap()
                && next.operand(0) == phi
                && next.operand(1).is_constant()
        };
        phi.operands().into_iter().any(adds)
    };
    let is_trip_count = matches!(&tested[..], [only] if only_counts_down(only));
    others
        .into_iter()
        .filter(|phi| is_trip_count && is_plain(phi))
        .chain(tested)
        .chain(loads)
        .collect()
}
