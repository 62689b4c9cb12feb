//! Chooses the loops that run on threads.
//!
//! In each nest that is the outermost loop that carries no dependence, if it has enough iterations
//! and work. Where an outer loop does carry one, these are tried in turn: moving strips of a free
//! loop outside it; loops inside it; distributing or splitting it; wavefronts of tiles.

use itertools::Itertools;

use super::Keep;
use crate::isl;
use crate::model::{Aff, Int, LoopLabel};
use crate::schedule::{self, Leaf, LoopKind, LoopNode, Node, Schedule, Step};
use crate::search::cost::pivot;
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::{Mechanism, Note, Outcome};

/// The isl operations for each nest. If they run out, the nest stays on one thread.
const OPERATIONS: u32 = 2_000_000;
/// The least cycles of work that repay a fork, its barrier, and moving data between caches.
const FORK: f64 = 100_000.0;
/// The cycles of work beside which a fork costs nothing.
const AMPLE: f64 = 20.0 * FORK;
/// How much more work the parts of a loop need. Their ranges shift from one fork to the next, and so
/// their data keeps moving between caches.
const MIGRATION: f64 = 4.0;
/// The iterations that keep threads about equally busy.
const MANY: f64 = 16.0;
/// The bytes of a strip of an innermost loop: enough for the prefetcher to pay.
const STRIP_BYTES: Int = 2048;
/// The share of a loop's work that may as well stay on one thread.
const MINOR: f64 = 0.05;
/// How much slower on one thread fusion may make a nest, if threads can then share it.
const TOLERANCE: f64 = 1.6;

pub fn all(draft: &mut Draft) {
    for name in inner_loops(&draft.schedule.roots) {
        isl::budget(OPERATIONS);
        let mut candidate = draft.clone();
        if spread(&mut candidate, name).is_ok() {
            *draft = candidate;
        }
    }
    // A nest that ran out must not cost the region the rest of its plan.
    isl::budget(OPERATIONS);
}

fn inner_loops(nodes: &[Node]) -> Vec<LoopLabel> {
    let open =
        nodes.iter().filter_map(Node::as_loop).filter(|node| node.kind == LoopKind::Sequential);
    open.map(|node| node.name).collect()
}

/// A loop, and what one run of it is estimated to do.
struct Workload {
    path: Vec<usize>,
    node: LoopNode,
    trips: f64,
    instances: f64,
    cycles: f64,
    /// Whether its bounds are known only at run time, so that it may be far longer.
    is_open: bool,
}

impl Workload {
    fn of(draft: &Draft, name: LoopLabel) -> isl::Result<Workload> {
        let (path, node) = draft.lookup(name).map_err(|_| isl::Fault::UnknownTarget)?;
        let (model, depth, own) = (draft.model, path.len() - 1, alone(&draft.schedule, &path));
        let count = |schedule: &Schedule, leaf: &Leaf| model.instances(schedule, leaf);
        let in_one_run = |leaf: &Leaf| {
            count(&draft.schedule, leaf)
                / (0..depth).map(|at| model.trips(leaf, at)).product::<f64>()
        };
        let leaves = node.leaves();
        let instances: f64 = leaves.iter().map(|leaf| in_one_run(leaf)).sum();
        let each = model.cycles(&own)? / leaves.iter().map(|leaf| count(&own, leaf)).sum::<f64>();
        let values = draft.schedule.values(&path);
        Ok(Workload {
            trips: leaves.iter().map(|leaf| model.trips(leaf, depth)).fold(1.0, f64::max),
            is_open: values.greatest(&Aff::var(0))?.and(values.least(&Aff::var(0))?).is_none(),
            cycles: instances * each,
            instances,
            path,
            node,
        })
    }

    fn depth(&self) -> usize {
        self.path.len() - 1
    }

    /// A size that is unknown gets the benefit of the doubt, and a test at run time, unless that test
    /// would run in a loop that is itself nested.
    fn may_pay(&self) -> bool {
        self.cycles >= FORK || (self.is_open && self.depth() <= 1)
    }

    /// The step that runs `name`, which is this loop or made from it, on threads.
    fn step(&self, draft: &Draft, name: LoopLabel) -> Step {
        let least = (FORK * self.instances / self.cycles).clamp(64.0, 1e9).log2().round();
        Step::Parallel { name, least_work: if draft.goals.force { 0 } else { 1 << least as u32 } }
    }

    fn note(&self, outcome: Outcome) -> Note {
        Note::new(Mechanism::Parallel, &self.node, outcome)
    }
}

/// The schedule with nothing but the loop at `path`, and those around it.
fn alone(schedule: &Schedule, path: &[usize]) -> Schedule {
    let wrap = |body, length| vec![Node::Loop(schedule.loop_at(&path[..length]).around(body))];
    let roots = (1..=path.len()).rev().fold(schedule.body(path).to_vec(), wrap);
    Schedule { roots, ..schedule.clone() }
}

/// Puts this loop, or loops in it, on threads.
fn spread(draft: &mut Draft, name: LoopLabel) -> isl::Result<()> {
    let load = Workload::of(draft, name)?;
    let is_free = !draft.schedule.carries(&load.node.leaves(), load.depth())?;
    if !is_free {
        explain(draft, &load)?;
    }
    if !draft.goals.force && !load.may_pay() {
        let too_small = Outcome::Unprofitable([load.cycles, (load.cycles + FORK) / 2.0]);
        draft.notes.extend(is_free.then(|| load.note(too_small)));
        return Ok(());
    }
    let enough = if draft.goals.force { 2.0 } else { MANY };
    if is_free && load.trips >= enough && mark(draft, &load)? {
        return Ok(());
    }
    let mut inside = draft.clone();
    inner_loops(&load.node.body).iter().try_for_each(|name| spread(&mut inside, *name))?;
    let work = work_per_fork(&inside, &load)?;
    // A wavefront has larger tiles, and fewer barriers, the further out it is.
    let has_waves =
        inside.steps[draft.steps.len()..].iter().any(|step| matches!(step, Step::Skew { .. }));
    let is_done = if is_free {
        work < FORK && load.trips >= 2.0 && mark(draft, &load)?
    } else {
        (work < AMPLE && hoist(draft, &load)?)
            || ((work < FORK || has_waves) && (divide(draft, &load)? || wavefront(draft, &load)?))
    };
    if !is_done {
        *draft = inside;
    }
    Ok(())
}

/// The cycles in one run of the parallel loop that has most of the work of `load`; 0 if most of that
/// is left to one thread.
fn work_per_fork(draft: &Draft, load: &Workload) -> isl::Result<f64> {
    let (model, schedule) = (draft.model, &draft.schedule);
    let weight = |node: &LoopNode| -> f64 {
        node.leaves().iter().map(|leaf| model.instances(schedule, leaf)).sum()
    };
    let threaded = schedule
        .loops()
        .into_iter()
        .filter(|(path, node)| path.starts_with(&load.path) && node.kind == LoopKind::Parallel)
        .map(|(_, node)| (weight(node), node))
        .collect_vec();
    let covered: f64 = threaded.iter().map(|part| part.0).sum();
    match threaded.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, heaviest)) if covered >= 0.6 * weight(&load.node) => {
            Ok(Workload::of(draft, heaviest.name)?.cycles)
        }
        _ => Ok(0.0),
    }
}

/// Notes why a loop cannot run in parallel as it stands.
fn explain(draft: &mut Draft, load: &Workload) -> isl::Result<()> {
    let mut own = alone(&draft.schedule, &load.path);
    own.loop_at_mut(&vec![0; load.path.len()]).kind = LoopKind::Parallel;
    let refusal = schedule::verdict(&own)?.err();
    draft.notes.extend(refusal.map(|illegal| load.note(Outcome::Illegal(illegal))));
    Ok(())
}

/// Keeps a change if it is legal. If not, the loop has its witness already.
fn attempt(
    draft: &mut Draft,
    load: &Workload,
    change: impl FnOnce(&mut Draft) -> Trial,
) -> isl::Result<bool> {
    let mut candidate = draft.clone();
    let is_kept = candidate.consider(Mechanism::Parallel, &load.node, Keep::Always, change)?;
    if is_kept {
        *draft = candidate;
    }
    Ok(is_kept)
}

fn mark(draft: &mut Draft, load: &Workload) -> isl::Result<bool> {
    attempt(draft, load, |draft| draft.apply(load.step(draft, load.node.name)))
}

/// If no dependence at all crosses the iterations of an inner loop, strips of it can run outermost,
/// with one fork for the whole nest.
fn hoist(draft: &mut Draft, load: &Workload) -> isl::Result<bool> {
    let leaves = load.node.leaves();
    let nest = load.node.perfect_nest();
    let open =
        nest.iter().take_while(|node| node.kind == LoopKind::Sequential && node.packs.is_empty());
    for (depth, node) in (load.depth()..).zip(open).skip(1) {
        let mut crosses = false;
        for (source, sink) in leaves.iter().cartesian_product(&leaves) {
            let apart = draft.schedule.distance(source, sink, depth).equals(0).negated();
            let pairs = draft.schedule.remaining(source, sink, load.depth())?;
            crosses = crosses || pairs.map_or(Ok(false), |pairs| pairs.meets(&apart))?;
        }
        if crosses {
            continue;
        }
        let inner = Workload::of(draft, node.name)?;
        let size = strip(draft, &inner);
        if inner.trips < 2.0 * size as f64 || inner.trips < MANY && !draft.goals.force {
            continue;
        }
        let hoisted = attempt(draft, load, |draft| {
            draft.apply(Step::Tile(vec![(node.name, size)]))?;
            let strips = draft.schedule.loop_at(&inner.path).name;
            let others = nest[..depth - load.depth()].iter().map(|node| node.name);
            draft.apply(Step::Interchange([strips].into_iter().chain(others).collect()))?;
            draft.apply(load.step(draft, strips))
        })?;
        if hoisted {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The iterations of a loop that stay together on one thread.
fn strip(draft: &Draft, load: &Workload) -> Int {
    let leaf = load.node.leaves()[0];
    let (target, row) = (draft.statement(leaf).target(), &leaf.rows[load.depth()]);
    let is_along_rows = load.node.is_innermost()
        || pivot(row).is_some_and(|counter| row.is_linear() && target.is_contiguous_in(counter));
    let size = if is_along_rows {
        STRIP_BYTES / draft.schedule.region.arrays[target.array].unit()
    } else {
        (load.trips / MANY).min(MANY) as Int
    };
    if draft.goals.force { size.min(load.trips as Int / 2) } else { size }.max(1)
}

/// Makes several loops of one, if none of them then carries a dependence. Distribution frees
/// statements that only wait for one another, and splitting frees all but a pivot's iteration.
fn divide(draft: &mut Draft, load: &Workload) -> isl::Result<bool> {
    let name = load.node.name;
    for step in [Step::Distribute { name, groups: Vec::new() }, Step::SplitIteration(name)] {
        let is_divided = attempt(draft, load, |draft| {
            let (parent, at) = (&load.path[..load.depth()], load.path[load.depth()]);
            let before = draft.schedule.body(parent).len();
            draft.apply(step)?;
            let siblings = draft.schedule.body(parent);
            let added = siblings.len().checked_sub(before).filter(|&count| count > 0);
            for name in inner_loops(&siblings[at..=at + added.ok_or(Abandoned::Inapplicable)?]) {
                let part = Workload::of(draft, name)?;
                if part.instances < MINOR * load.instances {
                    continue;
                } else if draft.schedule.carries(&part.node.leaves(), part.depth())? {
                    return Err(Abandoned::Inapplicable);
                }
                let cycles = if load.depth() > 0 { part.cycles / MIGRATION } else { part.cycles };
                draft.apply(Workload { cycles, ..part }.step(draft, name))?;
            }
            Ok(())
        })?;
        if is_divided {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Skews and tiles two loops so that dependences lead only to later tiles of each. The tiles whose
/// numbers have the same sum are then independent.
fn wavefront(draft: &mut Draft, load: &Workload) -> isl::Result<bool> {
    let (outer, depth) = (load.node.name, load.depth());
    if load.cycles < AMPLE && !load.is_open && !draft.goals.force {
        return Ok(false);
    }
    attempt(draft, load, |draft| {
        if load.node.is_plain(0) {
            draft.merge_body(outer)?;
        }
        let Workload { node, cycles, .. } = Workload::of(draft, outer)?;
        if cycles > TOLERANCE * load.cycles && !draft.goals.force {
            return Err(Abandoned::Inapplicable);
        }
        let nest = node.perfect_nest();
        let second = nest
            .get(1)
            .filter(|second| second.kind == LoopKind::Sequential && node.packs.is_empty());
        let inner = Workload::of(draft, second.ok_or(Abandoned::Inapplicable)?.name)?;
        let factor = draft.schedule.least_skew(&node.leaves(), depth, depth, depth + 1)?;
        if let factor @ 1.. = factor.ok_or(Abandoned::Inapplicable)? {
            draft.apply(Step::Skew { name: inner.node.name, by: vec![(outer, factor)] })?;
        }
        let is_flat = inner_loops(&inner.node.body).is_empty();
        let at_most = |size: f64, trips: f64, tiles: f64| size.min(trips / tiles).max(1.0) as Int;
        let width = match () {
            _ if is_flat => 256.0,
            // A tile of time steps holds many rows in the cache, and the next one may run on
            // another core. It must be long to repay loading them.
            _ if !node.leaves()[0].rows[depth].is_linear() => inner.trips,
            _ => 8.0 * FORK * inner.trips / inner.cycles,
        };
        let height = is_flat.then(|| (outer, at_most(128.0, load.trips, 4.0)));
        let width =
            (inner.node.name, at_most(width, inner.trips, if is_flat { 2.0 } else { MANY }));
        draft.apply(Step::Tile(height.into_iter().chain([width]).collect()))?;

        let name = |path: &[usize]| draft.schedule.loop_at(path).name;
        let (waves, tiles) = (name(&load.path), name(&inner.path));
        draft.apply(Step::Skew { name: waves, by: vec![(tiles, 1)] })?;
        draft.apply(load.step(draft, tiles))
    })
}
