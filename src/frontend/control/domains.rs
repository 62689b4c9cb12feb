//! Which iterations run each block: an affine set, narrowed by a guard where data decides.

use std::collections::{BTreeMap, HashMap};

use cranelift_entity::PrimaryMap;
use itertools::Itertools;

use super::open;
use crate::frontend::Obstacle;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::limits;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, NeedKind, Needs};
use crate::isl::{Map, Set};
use crate::llvm::Value;
use crate::model::{Aff, Atom, Cond, Guard, Loop, LoopId, Poly, Premise};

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
    pub(super) flags: open::Flags,
    /// The number of each loop's current iteration, in terms of the dimensions.
    pub(super) iterations: HashMap<usize, Aff>,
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

    /// The dimension of the open loop that holds `block`, if its first iteration gets there whatever the
    /// data, and whenever a later one might.
    pub fn first_iteration_reaches(&self, cfg: &Cfg, block: usize) -> Option<usize> {
        let id = cfg.loop_of[block]?;
        self.open.get(&id).filter(|open| open.reset.is_none())?;
        let running = &self.blocks.get(&cfg.loops[id].blocks.start)?.guard;
        let comes_later_or_counts = |(from, to)| {
            cfg.dominates(block, from)
                || self.edges.get(&(from, to)).is_some_and(|edge| edge.guard == *running)
        };
        let is_sure = cfg.dominates(block, cfg.preheader_and_latch(id)?.1)
            && cfg.exits(id).all(comes_later_or_counts);
        is_sure.then(|| self.loops[self.ids[&id]].depth)
    }

    /// From the evaluator's iteration numbers to dimensions.
    pub(super) fn lowering(&self) -> impl Fn(&Atom) -> Option<Aff> {
        |atom| if let Atom::Var(id) = atom { self.iterations.get(id).cloned() } else { None }
    }

    pub fn lower(&self, poly: &Poly) -> Poly {
        poly.substitute(&self.lowering())
    }

    pub fn lower_aff(&self, aff: &Aff) -> Aff {
        aff.substitute(&self.lowering())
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
}
