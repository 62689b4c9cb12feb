//! Checks a schedule by brute force on a small instance. It never calls isl, so it shares nothing
//! with the legality check but the model.

mod edges;
mod order;
mod points;
mod sizes;
mod values;

use std::collections::BTreeMap;

use itertools::Itertools;
pub use sizes::{Sizes, structural};

use self::edges::Edge;
use self::order::Timeline;
use self::points::Space;
use crate::driver::{Decision, Verdict};
use crate::lower::validate;
use crate::model::{ArrayId, Fuel, Instance, Int, Region, TooLarge};
use crate::report::explain::{self as report, Change};
use crate::schedule::{Illegal, Schedule};

/// The most statement instances that are enumerated.
const MOST_INSTANCES: usize = 100_000;
/// The most steps of running the new loops.
const MOST_STEPS: usize = 20_000_000;
/// The value of a size that is not given. A prime leaves partial tiles.
const SMALL: Int = 7;
/// The most tiles or elements that are listed.
const LISTED: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum VerifyError {
    #[error("--arg {0} names no size of any nest; {1}")]
    UnknownSize(String, String),
    #[error(
        "the enumeration of {0} contradicts its legal schedule, which is a fault in lxform: {1}"
    )]
    Contradiction(String, String),
}

/// A cell of an array or scalar.
type Cell = (ArrayId, Vec<Int>);

/// One instance of a region, in the source's order and in the new one.
pub struct Enumeration<'a> {
    pub schedule: &'a Schedule,
    pub space: Space,
    /// In the source's order.
    pub instances: Vec<Instance>,
    pub timeline: Timeline,
    pub edges: Vec<Edge>,
    /// The indices of two instances that show the schedule to be illegal, and what they share.
    pub violation: Option<(usize, usize, String)>,
    /// The scalar that the schedule leaves with one cell where it needs more.
    shared: Option<ArrayId>,
    /// Where the new loops, with their buffers, differ from the source.
    mismatch: Option<validate::Mismatch>,
}

/// Nothing, if the region has no schedule or is too large.
pub fn verify(
    function: &str,
    decision: &Decision,
    sizes: &Sizes,
) -> Result<Option<report::Verification>, VerifyError> {
    let found = Enumeration::new(decision, sizes, SMALL, MOST_INSTANCES);
    let Some(verification) =
        found.and_then(|enumeration| enumeration.describe(&decision.region).ok())
    else {
        return Ok(None);
    };
    if !verification.holds() && !matches!(decision.verdict, Verdict::Refused { .. }) {
        let evidence = serde_json::to_string(&verification).unwrap_or_default();
        return Err(VerifyError::Contradiction(function.into(), evidence));
    }
    Ok(Some(verification))
}

impl<'a> Enumeration<'a> {
    /// Sizes that are not given are `small`. Past `most` instances only a corner is taken.
    pub fn new(decision: &'a Decision, sizes: &Sizes, small: Int, most: usize) -> Option<Self> {
        let (schedule, program, illegal) = match &decision.verdict {
            Verdict::Transformed { legal, program } => (legal.schedule(), Some(&**program), None),
            Verdict::Refused { schedule, illegal } => (schedule, None, Some(illegal)),
            Verdict::Kept | Verdict::Failed(_) => (decision.original.as_ref()?, None, None),
        };
        let (region, witness) = (&*schedule.region, illegal.and_then(Illegal::witness));
        let shared = match illegal {
            Some(Illegal::SharedScalar(scalar, _)) => Some(**scalar),
            _ => None,
        };
        let params = sizes.choose(region, witness.map_or(&[], |witness| &witness.sizes), small);
        let (space, instances) = Space::fitting(&decision.region, region, params, witness, most)?;
        // The new loops are right only where the run-time checks pass.
        let program = program.filter(|_| region.context().holds(&[], &space.params));
        let outcome = program.and_then(|program| {
            let validator = validate::Validator::new(&decision.region, region, program);
            validator.compare(&space.window(region), &mut Fuel(MOST_STEPS)).ok()
        });
        let ran = outcome.as_ref().map(|outcome| &outcome.order[..]);
        let timeline = Timeline::new(schedule, ran, &space, &instances);
        let mismatch = outcome.and_then(|outcome| outcome.mismatch);
        let edges = edges::find(region, &space, &instances, shared).ok()?;
        let edges = edges
            .into_iter()
            .map(|edge| Edge { is_broken: timeline.breaks(&edge), ..edge })
            .collect_vec();

        let at = |named: &crate::schedule::Instance| {
            instances
                .iter()
                .position(|ours| (ours.statement, &ours.point) == (named.statement, &named.point))
        };
        let named = witness.and_then(|witness| Some((at(&witness.source)?, at(&witness.sink)?)));
        let broken = edges.iter().filter(|edge| edge.is_broken);
        let violation = broken.min_by_key(|edge| Some((edge.source, edge.sink)) != named);
        let violation =
            violation.map(|edge| (edge.source, edge.sink, cell_name(region, &edge.cell)));
        Some(Enumeration {
            schedule,
            space,
            instances,
            timeline,
            edges,
            violation,
            shared,
            mismatch,
        })
    }

    pub fn instance(&self, at: usize) -> report::Instance {
        let (region, Instance { statement, point }) = (&self.schedule.region, &self.instances[at]);
        let iteration = region.source_iteration(*statement, point, &self.space.params);
        report::Instance { statement: region.statements[*statement].name.to_string(), iteration }
    }

    pub fn sizes(&self) -> Vec<report::Size> {
        let region = &*self.schedule.region;
        let size = |id: crate::model::ParamId| report::Size {
            name: region.params[id].name.clone(),
            value: self.space.params[id.index()],
        };
        sizes::structural(region).map(size).collect()
    }

    /// `source` is the region before any step rewrote its statements.
    fn describe(&self, source: &Region) -> Result<report::Verification, TooLarge> {
        let (region, timeline) = (&*self.schedule.region, &self.timeline);
        let timed = |at: usize| report::Timed {
            instance: self.instance(at),
            position: Change { before: at + 1, after: timeline.positions[at] + 1 },
        };
        let violation = self.violation.clone().map(|(source, sink, element)| report::Violation {
            element,
            source: timed(source),
            sink: timed(sink),
        });
        let mut tiles: Vec<_> = timeline
            .tiles
            .iter()
            .take(LISTED)
            .map(|index| report::Tile { index: index.clone(), instances: BTreeMap::new() })
            .collect();
        for (instance, tile) in self.instances.iter().zip(&timeline.tile_of) {
            if let Some(tile) = tile.and_then(|at| tiles.get_mut(at)) {
                *tile
                    .instances
                    .entry(region.statements[instance.statement].name.to_string())
                    .or_default() += 1;
            }
        }

        let originals =
            self.space.window(source).instances(source, usize::MAX, &mut Fuel::full())?;
        let before = values::run(source, &self.space.params, originals.iter(), None)?;
        let reordered = timeline.sequence.iter().map(|&at| &self.instances[at]);
        let after = values::run(region, &self.space.params, reordered, self.shared)?;
        let element = |cell: &Cell| {
            let [before, after] = [&before, &after].map(|memory| memory.read(cell));
            let value = Change { before: before.number, after: after.number };
            report::Element {
                name: cell_name(region, cell),
                differs: before.term != after.term,
                value,
            }
        };
        let mut elements =
            before.results().merge(after.results()).dedup().map(element).collect_vec();
        let (written, differing) =
            (elements.len(), elements.iter().filter(|element| element.differs).count());
        elements.retain(|element| element.differs || written <= LISTED);
        elements.truncate(LISTED);
        Ok(report::Verification {
            sizes: self.sizes(),
            corner: self.space.corner,
            order: timeline.origin,
            instances: self.instances.len(),
            miscounted: timeline.miscounted,
            tile_count: timeline.tiles.len(),
            edges: self.edges.len(),
            broken_edges: self.edges.iter().filter(|edge| edge.is_broken).count(),
            tiles,
            violation,
            mismatch: self.mismatch.as_ref().map(ToString::to_string),
            written,
            differing,
            elements,
        })
    }
}

fn cell_name(region: &Region, (array, subscripts): &Cell) -> String {
    let array = &region.arrays[*array];
    array.cell(if array.memory().is_some() { subscripts } else { &[] })
}
