//! Chooses the loops that run on threads.
//!
//! In each nest that is the outermost loop that carries no dependence, if it has enough iterations
//! and work. Where an outer loop does carry one, these are tried in turn: moving strips of a free
//! loop outside it; loops inside it; distributing or splitting it; wavefronts of tiles.

use itertools::Itertools;

use super::cost::pivot;
use super::draft::{Abandoned, Draft, Keep, Mechanism, Note, Outcome, Trial};
use super::tiling;
use crate::isl;
use crate::model::{Aff, Int};
use crate::schedule::{self, Band, BandKind, Illegal, Leaf, Node, Schedule, Step};

/// The isl operations for each nest. If they run out, the nest stays on one thread.
const OPERATIONS: u32 = 2_000_000;
/// The least cycles of work that repay a fork, its barrier, and moving data between caches.
const FORK: f64 = 30_000.0;
/// The cycles of work beside which a fork costs nothing.
const AMPLE: f64 = 20.0 * FORK;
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
        if spread(&mut candidate, &name).is_ok() {
            *draft = candidate;
        }
    }
    // A nest that ran out must not cost the region the rest of its plan.
    isl::budget(OPERATIONS);
}

fn inner_loops(nodes: &[Node]) -> Vec<String> {
    let open = nodes.iter().filter_map(Node::as_loop).filter(|it| it.kind == BandKind::Sequential);
    open.map(|it| it.name.clone()).collect()
}

/// A loop, and what one run of it is estimated to do.
struct Site {
    path: Vec<usize>,
    band: Band,
    trips: f64,
    instances: f64,
    cycles: f64,
    /// Whether its bounds are known only at run time, so that it may be far longer.
    is_open: bool,
}

impl Site {
    fn of(draft: &Draft, name: &str) -> isl::Result<Site> {
        let (path, band) = draft.lookup(name).ok_or(isl::Fault::UnknownTarget)?;
        let (model, depth, own) = (draft.model, path.len() - 1, alone(&draft.schedule, &path));
        let count = |schedule: &Schedule, leaf: &Leaf| {
            model.instances(leaf.statement) * model.weight(schedule, leaf)
        };
        let in_one_run = |leaf: &Leaf| {
            count(&draft.schedule, leaf)
                / (0..depth).map(|at| model.trips(leaf, at)).product::<f64>()
        };
        let leaves = band.leaves();
        let instances: f64 = leaves.iter().map(|it| in_one_run(it)).sum();
        let each = model.cycles(&own)? / leaves.iter().map(|it| count(&own, it)).sum::<f64>();
        let values = draft.schedule.values(&path);
        Ok(Site {
            trips: leaves.iter().map(|it| model.trips(it, depth)).fold(1.0, f64::max),
            is_open: values.greatest(&Aff::var(0))?.and(values.least(&Aff::var(0))?).is_none(),
            cycles: instances * each,
            instances,
            path,
            band,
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
    fn step(&self, draft: &Draft, name: String) -> Step {
        let least = (FORK * self.instances / self.cycles).clamp(64.0, 1e9).log2().round();
        Step::Parallel(name, if draft.force { 0 } else { 1 << least as u32 })
    }

    fn note(&self, outcome: Outcome) -> Note {
        let (name, source) = (self.band.name.clone(), self.band.source);
        Note { mechanism: Mechanism::Parallel, name, source, outcome }
    }
}

/// The schedule with nothing but the loop at `path`, and those around it.
fn alone(schedule: &Schedule, path: &[usize]) -> Schedule {
    let wrap = |body, length| vec![Node::Loop(schedule.band(&path[..length]).around(body))];
    let roots = (1..=path.len()).rev().fold(schedule.body(path).to_vec(), wrap);
    Schedule { roots, ..schedule.clone() }
}

/// Puts this loop, or loops in it, on threads.
fn spread(draft: &mut Draft, name: &str) -> isl::Result<()> {
    let site = Site::of(draft, name)?;
    let is_free = !draft.schedule.carries(&site.band.leaves(), site.depth())?;
    if !is_free {
        explain(draft, &site)?;
    }
    if !draft.force && !site.may_pay() {
        let too_small = Outcome::Unprofitable([site.cycles, (site.cycles + FORK) / 2.0]);
        draft.notes.extend(is_free.then(|| site.note(too_small)));
        return Ok(());
    }
    if is_free && (site.trips >= MANY || draft.force) && mark(draft, &site)? {
        return Ok(());
    }
    let mut inside = draft.clone();
    inner_loops(&site.band.body).iter().try_for_each(|name| spread(&mut inside, name))?;
    let work = work_per_fork(&inside, &site)?;
    // A wavefront has larger tiles, and fewer barriers, the further out it is.
    let has_waves = inside.steps[draft.steps.len()..].iter().any(|it| matches!(it, Step::Skew(..)));
    let is_done = if is_free {
        work < AMPLE / 4.0 && site.trips >= 2.0 && mark(draft, &site)?
    } else {
        (work < AMPLE && hoist(draft, &site)?)
            || ((work < FORK || has_waves) && (divide(draft, &site)? || wavefront(draft, &site)?))
    };
    if !is_done {
        *draft = inside;
    }
    Ok(())
}

/// The cycles in one run of the parallel loop that has most of the work of `site`; 0 if most of that
/// is left to one thread.
fn work_per_fork(draft: &Draft, site: &Site) -> isl::Result<f64> {
    let (model, schedule) = (draft.model, &draft.schedule);
    let weight = |band: &Band| -> f64 {
        band.leaves()
            .iter()
            .map(|it| model.instances(it.statement) * model.weight(schedule, it))
            .sum()
    };
    let threaded = schedule
        .loops()
        .into_iter()
        .filter(|(path, band)| path.starts_with(&site.path) && band.kind == BandKind::Parallel)
        .map(|(_, band)| (weight(band), band))
        .collect_vec();
    let covered: f64 = threaded.iter().map(|it| it.0).sum();
    match threaded.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, heaviest)) if covered >= 0.6 * weight(&site.band) => {
            Ok(Site::of(draft, &heaviest.name)?.cycles)
        }
        _ => Ok(0.0),
    }
}

/// Notes why a loop cannot run in parallel as it stands.
fn explain(draft: &mut Draft, site: &Site) -> isl::Result<()> {
    let mut own = alone(&draft.schedule, &site.path);
    own.band_mut(&vec![0; site.path.len()]).kind = BandKind::Parallel;
    match schedule::check(&own) {
        Err(Illegal::Budget(spent)) => return Err(spent),
        Err(illegal) => draft.notes.push(site.note(Outcome::Illegal(illegal))),
        Ok(_) => {}
    }
    Ok(())
}

/// Keeps a change if it is legal. If not, the loop has its witness already.
fn attempt(
    draft: &mut Draft,
    site: &Site,
    change: impl FnOnce(&mut Draft) -> Trial,
) -> isl::Result<bool> {
    let mut candidate = draft.clone();
    let is_kept = candidate.consider(Mechanism::Parallel, &site.band, Keep::Always, change)?;
    if is_kept {
        *draft = candidate;
    }
    Ok(is_kept)
}

fn mark(draft: &mut Draft, site: &Site) -> isl::Result<bool> {
    attempt(draft, site, |draft| draft.apply(site.step(draft, site.band.name.clone())))
}

/// If no dependence at all crosses the iterations of an inner loop, strips of it can run outermost,
/// with one fork for the whole nest.
fn hoist(draft: &mut Draft, site: &Site) -> isl::Result<bool> {
    let leaves = site.band.leaves();
    let nest = site.band.perfect_nest();
    let open = nest.iter().take_while(|it| it.kind == BandKind::Sequential && it.packs.is_empty());
    for (depth, band) in (site.depth()..).zip(open).skip(1) {
        let mut crosses = false;
        for (source, sink) in leaves.iter().cartesian_product(&leaves) {
            let apart = draft.schedule.distance(source, sink, depth).equals(0).negated();
            let pairs = draft.schedule.remaining(source, sink, site.depth())?;
            crosses = crosses || pairs.map_or(Ok(false), |it| it.meets(&apart))?;
        }
        if crosses {
            continue;
        }
        let inner = Site::of(draft, &band.name)?;
        let size = strip(draft, &inner);
        if inner.trips < 2.0 * size as f64 && !draft.force {
            continue;
        }
        let hoisted = attempt(draft, site, |draft| {
            draft.apply(Step::Tile(vec![(band.name.clone(), size)]))?;
            let strips = draft.schedule.band(&inner.path).name.clone();
            let others = nest[..depth - site.depth()].iter().map(|it| it.name.clone());
            draft.apply(Step::Interchange([strips.clone()].into_iter().chain(others).collect()))?;
            draft.apply(site.step(draft, strips))
        })?;
        if hoisted {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The iterations of a loop that stay together on one thread.
fn strip(draft: &Draft, site: &Site) -> Int {
    let leaf = site.band.leaves()[0];
    let (target, row) = (draft.statement(leaf).target(), &leaf.rows[site.depth()]);
    let is_along_rows = site.band.is_innermost()
        || pivot(row).is_some_and(|it| row.is_linear() && target.is_contiguous_in(it));
    let size = if is_along_rows {
        STRIP_BYTES / draft.schedule.region.arrays[target.array].unit()
    } else {
        (site.trips / MANY).min(MANY) as Int
    };
    if draft.force { size.min(site.trips as Int / 2) } else { size }.max(1)
}

/// Makes several loops of one, if none of them then carries a dependence. Distribution frees
/// statements that only wait for one another, and splitting frees all but a pivot's iteration.
fn divide(draft: &mut Draft, site: &Site) -> isl::Result<bool> {
    let name = site.band.name.clone();
    if draft.is_hinted(&site.band.leaves(), |hints| hints.no_distribute) {
        return Ok(false);
    }
    for step in [Step::Distribute(name.clone(), Vec::new()), Step::SplitIteration(name)] {
        let is_divided = attempt(draft, site, |draft| {
            let (parent, at) = (&site.path[..site.depth()], site.path[site.depth()]);
            let before = draft.schedule.body(parent).len();
            draft.apply(step)?;
            let siblings = draft.schedule.body(parent);
            let added = siblings.len().checked_sub(before).filter(|&it| it > 0);
            for name in inner_loops(&siblings[at..=at + added.ok_or(Abandoned::Inapplicable)?]) {
                let part = Site::of(draft, &name)?;
                if part.instances < MINOR * site.instances {
                    continue;
                } else if draft.schedule.carries(&part.band.leaves(), part.depth())? {
                    return Err(Abandoned::Inapplicable);
                }
                draft.apply(part.step(draft, name))?;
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
fn wavefront(draft: &mut Draft, site: &Site) -> isl::Result<bool> {
    let (outer, depth) = (&site.band.name, site.depth());
    if site.cycles < AMPLE && !site.is_open && !draft.force {
        return Ok(false);
    }
    attempt(draft, site, |draft| {
        if site.band.is_plain() {
            tiling::merge_body(draft, outer)?;
        }
        let Site { band, cycles, .. } = Site::of(draft, outer)?;
        if cycles > TOLERANCE * site.cycles && !draft.force {
            return Err(Abandoned::Inapplicable);
        }
        let nest = band.perfect_nest();
        let second =
            nest.get(1).filter(|it| it.kind == BandKind::Sequential && band.packs.is_empty());
        let inner = Site::of(draft, &second.ok_or(Abandoned::Inapplicable)?.name)?;
        let factor = draft.schedule.least_skew(&band.leaves(), depth, depth, depth + 1)?;
        if let factor @ 1.. = factor.ok_or(Abandoned::Inapplicable)? {
            draft.apply(Step::Skew(inner.band.name.clone(), vec![(outer.clone(), factor)]))?;
        }
        let is_flat = inner_loops(&inner.band.body).is_empty();
        let at_most = |size: f64, trips: f64, tiles: f64| size.min(trips / tiles).max(1.0) as Int;
        let width = match () {
            _ if is_flat => 256.0,
            // A tile of time steps holds many rows in the cache, and the next one may run on
            // another core. It must be long to repay loading them.
            _ if !band.leaves()[0].rows[depth].is_linear() => inner.trips,
            _ => 8.0 * FORK * inner.trips / inner.cycles,
        };
        let height = is_flat.then(|| (outer.clone(), at_most(128.0, site.trips, 4.0)));
        let width = (
            inner.band.name.clone(),
            at_most(width, inner.trips, if is_flat { 2.0 } else { MANY }),
        );
        draft.apply(Step::Tile(height.into_iter().chain([width]).collect()))?;

        let name = |path: &[usize]| draft.schedule.band(path).name.clone();
        let (waves, tiles) = (name(&site.path), name(&inner.path));
        draft.apply(Step::Skew(waves, vec![(tiles.clone(), 1)]))?;
        draft.apply(site.step(draft, tiles))
    })
}
