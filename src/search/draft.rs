//! A plan in the making: steps are tried, judged, and kept if they pay.

use itertools::Itertools;

use super::Model;
use super::cost::pivot;
use crate::isl;
use crate::model::{Int, LoopId, Statement, StmtId};
use crate::schedule::{self, Band, Illegal, Leaf, Node, Schedule, Step, StepError};

/// A candidate must save this share of the time of the whole region, or of its own loops.
const WORTHWHILE: f64 = 0.03;

#[derive(Clone)]
pub struct Draft<'a> {
    pub schedule: Schedule,
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    pub model: &'a Model,
    /// Whether to keep whatever is legal.
    pub force: bool,
    /// Whether any mechanism may be used, rather than only the one that was asked for.
    pub auto: bool,
}

/// One decision about one loop.
#[derive(Clone, Debug)]
pub struct Note {
    pub mechanism: Mechanism,
    /// The loop's name when the decision was made.
    pub name: String,
    pub source: Option<LoopId>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    Interchange,
    Distribute,
    Idiom,
    Fuse,
    Tile,
    TimeTile,
    RegisterTile,
    Jam,
    Wavefront,
    Split,
    Interior,
    Parallel,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    /// With these steps, and the estimated cycles before and after.
    Applied(Vec<Step>, [f64; 2]),
    /// The estimated cycles without it and with it.
    Unprofitable([f64; 2]),
    Illegal(Illegal),
}

/// Why a candidate was given up before it was judged.
pub enum Abandoned {
    Inapplicable,
    Budget(isl::Error),
}

impl From<isl::Error> for Abandoned {
    fn from(error: isl::Error) -> Self {
        Abandoned::Budget(error)
    }
}

impl From<StepError> for Abandoned {
    fn from(error: StepError) -> Self {
        if let StepError::Budget(error) = error {
            Abandoned::Budget(error)
        } else {
            Abandoned::Inapplicable
        }
    }
}

pub type Trial = Result<(), Abandoned>;

/// When a legal candidate is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    IfFaster,
    UnlessSlower,
    Always,
}

impl Draft<'_> {
    pub fn apply(&mut self, step: Step) -> Trial {
        if let Step::UnrollJam(name, _) = &step
            && let Some((_, band)) = self.lookup(name)
            && self.is_hinted(&band.leaves(), |hints| hints.no_jam)
        {
            return Err(Abandoned::Inapplicable);
        }
        self.schedule = self.schedule.then(&step)?;
        self.steps.push(step);
        Ok(())
    }

    /// Tries the steps that `change` applies, on behalf of `band`, and notes what came of them.
    pub fn consider(
        &mut self,
        mechanism: Mechanism,
        band: &Band,
        keep: Keep,
        change: impl FnOnce(&mut Self) -> Trial,
    ) -> isl::Result<bool> {
        let mut candidate = self.clone();
        match change(&mut candidate) {
            Err(Abandoned::Budget(error)) => return Err(error),
            Ok(()) if candidate.steps.len() > self.steps.len() => {}
            _ => return Ok(false),
        }
        let outcome = match schedule::check(&candidate.schedule) {
            Err(Illegal::Budget(spent)) => return Err(spent),
            Err(illegal) => Outcome::Illegal(illegal),
            Ok(legal) if legal.needs_heap() && !self.model.machine.has_heap => return Ok(false),
            Ok(_) => {
                let cycles = self.compare(&candidate.schedule)?;
                let steps = candidate.steps[self.steps.len()..].to_vec();
                let pays = keep == Keep::Always
                    || self.force
                    || keep == Keep::UnlessSlower && cycles[1] <= cycles[0]
                    || cycles[1] < (1.0 - WORTHWHILE) * cycles[0];
                if pays { Outcome::Applied(steps, cycles) } else { Outcome::Unprofitable(cycles) }
            }
        };
        let kept = matches!(outcome, Outcome::Applied(..));
        if kept {
            *self = candidate;
        }
        self.notes.push(Note { mechanism, name: band.name.clone(), source: band.source, outcome });
        Ok(kept)
    }

    /// The cycles of the nests that differ, now and in `candidate`.
    fn compare(&self, candidate: &Schedule) -> isl::Result<[f64; 2]> {
        let changed = |ours: &Schedule, theirs: &Schedule| {
            let roots =
                ours.roots.iter().filter(|root| !theirs.roots.contains(root)).cloned().collect();
            self.model.cycles(&Schedule { roots, ..ours.clone() })
        };
        Ok([changed(&self.schedule, candidate)?, changed(candidate, &self.schedule)?])
    }

    pub fn statement(&self, leaf: &Leaf) -> &Statement {
        &self.schedule.region.statements[leaf.statement]
    }

    /// The bytes for one point of the space that these leaves sweep, over all their arrays.
    pub fn cell_bytes(&self, leaves: &[&Leaf]) -> f64 {
        let (region, arrays) = (&self.schedule.region, &self.schedule.region.arrays);
        let in_memory = leaves.iter().flat_map(|leaf| region.in_memory(self.statement(leaf)));
        // Planes that take turns, as in `u[t % 2]`, count apart.
        let planes = in_memory
            .unique_by(|it| (it.array, it.subscripts.first().filter(|it| !it.is_linear())));
        planes.map(|it| arrays[it.array].unit() as f64).sum::<f64>().max(1.0)
    }

    /// The points, a power of two, whose data fills this share of the first cache.
    pub fn strip_length(&self, leaves: &[&Leaf], share: f64) -> Int {
        let points = share * self.model.machine.caches[0] / self.cell_bytes(leaves);
        1 << (points.max(2.0) as Int).ilog2()
    }

    /// The names of all loops, outer ones first. Steps move loops about, but keep their names.
    pub fn names(&self) -> Vec<String> {
        self.schedule.loops().into_iter().map(|(_, band)| band.name.clone()).collect()
    }

    /// The path and a copy of a loop, if it is still there.
    pub fn lookup(&self, name: &str) -> Option<(Vec<usize>, Band)> {
        let path = self.schedule.find(name).ok()?;
        let band = self.schedule.band(&path).clone();
        Some((path, band))
    }

    /// See [`Model::window`].
    pub fn window(&self, statement: StmtId) -> usize {
        self.model.window(&self.schedule.region, statement)
    }

    /// Whether the loop at `depth` is one that LLVM writes out, with all that it holds.
    pub fn is_window(&self, band: &Band, depth: usize) -> bool {
        let is_short = |leaf: &&Leaf| {
            let window = self.window(leaf.statement);
            window > 0 && leaf.rows[depth..].iter().filter_map(pivot).all(|it| it >= window)
        };
        band.leaves().iter().all(is_short)
    }

    /// Whether LLVM will find no loop left in the one at `depth`.
    pub fn is_last(&self, band: &Band, depth: usize) -> bool {
        let mut inner = band.body.iter().filter_map(Node::as_loop);
        inner.all(|it| it.kind.lanes().is_some() || self.is_window(it, depth + 1))
    }

    /// Whether a `#pragma clang loop` around any of these leaves says `no`.
    pub fn is_hinted(&self, leaves: &[&Leaf], no: impl Fn(crate::model::Hints) -> bool) -> bool {
        leaves
            .iter()
            .flat_map(|leaf| &self.statement(leaf).loops)
            .any(|&id| no(self.schedule.region.loops[id].hints))
    }
}

impl Band {
    /// Whether it, and all in it, are plain loops without tiles, and more than a border.
    pub(super) fn is_plain(&self) -> bool {
        let leaves = self.leaves();
        leaves.iter().all(|leaf| leaf.rows.iter().all(|row| row.is_linear()))
            && !leaves.iter().all(|leaf| leaf.is_border)
            && self.packs.is_empty()
    }
}
