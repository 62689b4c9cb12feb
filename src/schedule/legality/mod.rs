//! The one check of legality.
//!
//! A schedule is legal if each pair of instances that touch one cell, at least one writing, keeps its
//! order; if no parallel or vector loop holds both of a pair; if no packed read has a writer in the
//! iteration that made its copy; and if scalars that share a cell are never live together.

pub mod advice;
pub mod witness;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use itertools::iproduct;

use self::witness::Fault;
use super::{Contents, Frame, LoopKind, Placed, Schedule, StepError, Storage, Witness};
use crate::deps::{Dependence, Dependences, Kind};
use crate::isl::{self, Set};
use crate::model::{Aff, ArrayId, Cond, StmtId};

/// Proof that a schedule computes what the source does. Only [`check`] makes one.
#[derive(Clone, Debug)]
pub struct Legal {
    schedule: Schedule,
    storage: Vec<Cells>,
    frame: Frame,
    reordered: BTreeSet<StmtId>,
}

/// Where the leaves below a path keep a scalar.
#[derive(Clone, Debug)]
pub struct Cells {
    pub scalar: ArrayId,
    pub path: Vec<usize>,
    pub storage: Storage,
}

/// Why a schedule is refused.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Illegal {
    #[error("{0}")]
    Dependence(Box<Witness>),
    /// The order is fine, if the named scalar gets a cell for each iteration.
    #[error("{1}")]
    SharedScalar(super::Spelt<ArrayId>, Box<Witness>),
    #[error(transparent)]
    Undecided(#[from] isl::Error),
}

impl Illegal {
    pub fn witness(&self) -> Option<&Witness> {
        match self {
            Illegal::Dependence(witness) | Illegal::SharedScalar(_, witness) => Some(witness),
            Illegal::Undecided(_) => None,
        }
    }
}

impl Legal {
    pub fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    /// The cells that each scalar needs.
    pub fn storage(&self) -> &[Cells] {
        &self.storage
    }

    /// Where the buffers are kept.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// Whether the buffers do not all fit on the stack.
    pub fn needs_heap(&self) -> bool {
        self.frame.uses_heap() || !self.frame.fits()
    }

    /// Whether the updates of this reduction run in a new order.
    pub fn reorders(&self, statement: StmtId) -> bool {
        self.reordered.contains(&statement)
    }
}

pub fn check(schedule: &Schedule) -> Result<Legal, Illegal> {
    let reordered = keeps_order(schedule)?;
    packs_are_fresh(schedule, &reordered)?;
    let mut storage = Vec::new();
    for (id, _) in schedule.region.arrays.iter().filter(|(_, array)| array.is_scalar()) {
        let mut parts = Storage::parts(schedule, id)?;
        if !parts.iter().all(|(_, storage)| storage.fits_registers)
            && !schedule.expanded.contains(&id)
        {
            keeps_order(&schedule.with_one_cell(id)?).map_err(|illegal| match illegal {
                Illegal::Dependence(witness) => {
                    Illegal::SharedScalar(schedule.region.array_operand(id), witness)
                }
                other => other,
            })?;
            parts = vec![(Vec::new(), Storage::one_cell())];
        }
        storage.extend(parts.into_iter().map(|(path, storage)| Cells {
            scalar: id,
            path,
            storage,
        }));
    }
    let frame = frame(schedule, &storage)?;
    Ok(Legal { schedule: schedule.clone(), storage, frame, reordered })
}

/// The same as [`check`], with a question that isl could not answer set apart from a refusal.
pub fn verdict(schedule: &Schedule) -> isl::Result<Result<Legal, Illegal>> {
    match check(schedule) {
        Err(Illegal::Undecided(error)) => Err(error),
        decided => Ok(decided),
    }
}

fn frame(schedule: &Schedule, scalars: &[Cells]) -> isl::Result<Frame> {
    let mut packs = Vec::new();
    for (path, node) in schedule.loops() {
        for &read in node.packs.iter().filter(|&&read| schedule.packed_with(node, read).is_none()) {
            match schedule.packed_box(&path, read) {
                Err(StepError::Analysis(error)) => return Err(error),
                found => packs.extend(found.ok().flatten().map(|tile| (read, path.clone(), tile))),
            }
        }
    }
    let scalars = scalars
        .iter()
        .map(|cells| (Contents::Scalar(cells.scalar), &cells.path[..], &cells.storage));
    let packs = packs.iter().map(|(read, path, tile)| (Contents::Pack(*read), &path[..], tile));
    Ok(Frame::new(schedule, &scalars.chain(packs).collect::<Vec<_>>()))
}

impl Schedule {
    /// Whether these pairs of instances of two leaves run one after the other.
    pub fn keeps(&self, source: &Placed, sink: &Placed, pairs: &Set) -> isl::Result<bool> {
        Ok(faults(self, source, sink, pairs)?.is_empty())
    }

    /// The schedule with only the dependences of one scalar, as if all iterations shared it.
    pub fn with_one_cell(&self, scalar: ArrayId) -> isl::Result<Schedule> {
        let mut region = (*self.region).clone();
        let shared = region.accesses_mut().filter(|access| access.array == scalar);
        shared.for_each(|access| access.subscripts.clear());
        region.statements.values_mut().for_each(|statement| statement.reduction = None);
        let deps = Rc::new(Dependences::of_arrays(&region, |id| id == scalar)?);
        Ok(Schedule { region: Rc::new(region), deps, ..self.clone() })
    }
}

/// Returns the reductions whose order changes.
fn keeps_order(schedule: &Schedule) -> Result<BTreeSet<StmtId>, Illegal> {
    let (placed, mut reordered) = (schedule.placed(), BTreeSet::new());
    let mut within_instances = BTreeMap::new();
    for (source, sink) in iproduct!(&placed, &placed) {
        let (s, t) = (source.leaf.statement, sink.leaf.statement);
        // A statement in many pieces is mostly pairs that isl need not see.
        if s != t
            && schedule.deps.ordering(s, t).is_some()
            && schedule.deps.reductions(s, t).is_none()
            && (follows_in_step(source, sink) || exclude(&source.leaf.filter, &sink.leaf.filter))
            && *within_instances
                .entry((s, t))
                .or_insert_with(|| is_within_instances(schedule, s, t))
        {
            continue;
        }
        for (pairs, commute) in
            [(schedule.deps.ordering(s, t), false), (schedule.deps.reductions(s, t), true)]
        {
            let Some(pairs) = pairs else { continue };
            for (broken, fault) in faults(schedule, source, sink, pairs)? {
                if commute && matches!(fault, Fault::Reversed | Fault::Impermutable(_)) {
                    reordered.extend([s, t]);
                    continue;
                }
                let candidates = schedule
                    .deps
                    .between(s, t)
                    .filter(|dependence| dependence.is_reduction == commute);
                let witness =
                    schedule.witness(candidates, [source.leaf, sink.leaf], &broken, fault)?;
                return Err(Illegal::Dependence(Box::new(witness)));
            }
        }
    }
    Ok(reordered)
}

/// Whether two conditions plainly have no point in common: they bound one expression from both sides,
/// or one has an equation that the other denies.
fn exclude(ours: &Cond, theirs: &Cond) -> bool {
    iproduct!(ours.conjuncts(), theirs.conjuncts()).any(|pair| match pair {
        (Cond::NonNegative(a), Cond::NonNegative(b)) => {
            a.constant().saturating_add(b.constant()) < 0
                && a.terms().eq(b.terms().map(|(atom, factor)| (atom, -factor)))
        }
        (equation @ Cond::Zero(_), denial @ Cond::Any(_))
        | (denial @ Cond::Any(_), equation @ Cond::Zero(_)) => equation.negated() == *denial,
        _ => false,
    })
}

/// Whether the sink is a later piece than the source, and equal counters put both in one iteration.
fn follows_in_step(source: &Placed, sink: &Placed) -> bool {
    let (ours, theirs, depth) = (source.leaf, sink.leaf, source.common_depth(sink));
    ours.filter != Cond::TRUE
        && source.path < sink.path
        && (&ours.rows[..depth], &ours.offsets) == (&theirs.rows[..depth], &theirs.offsets)
}

/// Whether `t` surely depends on `s` only where both have the same counters.
fn is_within_instances(schedule: &Schedule, s: StmtId, t: StmtId) -> bool {
    let [depth, other] = [s, t].map(|id| schedule.region.statements[id].depth());
    let same = Cond::all((0..depth).map(|at| Aff::var(at).equals(Aff::var(depth + at))));
    let stays = |pairs: &Set| pairs.meets(&same.negated()) == Ok(false);
    depth == other && schedule.deps.ordering(s, t).is_some_and(stays)
}

/// The pairs that do not run one after the other, level by level.
fn faults(
    schedule: &Schedule,
    source: &Placed,
    sink: &Placed,
    pairs: &Set,
) -> isl::Result<Vec<(Set, Fault)>> {
    let mut tied = schedule.restrict(pairs, source.leaf, sink.leaf, 0);
    let mut found = Vec::new();
    for (depth, node) in source.loops[..source.common_depth(sink)].iter().enumerate() {
        // For some size a pair is in two tiles, and for another in one, so it stays tied.
        if let LoopKind::Tiles(tiles) = node.kind {
            let [from, to] = [source, sink].map(|end| end.leaf.offset(tiles));
            let backwards = schedule.gap(source.leaf, &from, sink.leaf, &to).at_most(-1);
            found.push((tied.such_that(&backwards), Fault::Impermutable(node.name)));
            continue;
        }
        let distance = schedule.distance(source.leaf, sink.leaf, depth);
        found.push(match node.kind {
            LoopKind::Parallel | LoopKind::Vector(_) | LoopKind::Idiom => (
                tied.such_that(&distance.clone().equals(0).negated()),
                Fault::Simultaneous(node.name),
            ),
            _ => (tied.such_that(&distance.clone().at_most(-1)), Fault::Reversed),
        });
        tied = tied.such_that(&distance.equals(0));
        if tied.is_empty()? {
            break;
        }
    }
    if source.path >= sink.path {
        found.push((tied, Fault::Reversed));
    }
    let present = |(broken, fault): (Set, Fault)| {
        broken.is_empty().map(|empty| (!empty).then_some((broken, fault))).transpose()
    };
    found.into_iter().filter_map(present).collect()
}

fn packs_are_fresh(schedule: &Schedule, reordered: &BTreeSet<StmtId>) -> Result<(), Illegal> {
    for (path, node) in schedule.loops() {
        for (&read, source, sink) in iproduct!(&node.packs, node.leaves(), node.leaves()) {
            let between = schedule.deps.between(source.statement, sink.statement);
            // A later update of a reordered reduction may now come before the read.
            let may_overtake = reordered.contains(&source.statement);
            let feeds = |dependence: &&Dependence| {
                dependence.kind == Kind::Flow && dependence.sink == read
                    || dependence.is_reduction && dependence.source == read && may_overtake
            };
            for dependence in between.filter(feeds) {
                let stale = schedule.restrict(&dependence.pairs, source, sink, path.len());
                // A reduction may be reordered, but it must still see its own updates.
                if !stale.is_empty()? || dependence.is_reduction {
                    let broken = if dependence.is_reduction { &dependence.pairs } else { &stale };
                    let fault = Fault::Stale(node.name);
                    let witness = schedule.witness(
                        [dependence].into_iter(),
                        [source, sink],
                        broken,
                        fault,
                    )?;
                    return Err(Illegal::Dependence(Box::new(witness)));
                }
            }
        }
    }
    Ok(())
}
