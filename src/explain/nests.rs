//! For each innermost loop and those around it: the direction matrix, every order, and the bands.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use super::dependences::Numbered;
use super::{Omitted, decision, source};
use crate::deps::Entry;
use crate::isl::{self, Fault, Set};
use crate::model::{Aff, Cond, Int, LoopId, LoopLabel, Region};
use crate::report::explain as report;
use crate::schedule::{self, Illegal, Leaf, Schedule, Step, StepError};
use crate::search::Model;

/// In a deeper nest only this many of the innermost loops are permuted.
const MOST_PERMUTED: usize = 5;
/// The largest factor of a skew.
const MOST_SKEW: Int = 16;

/// The nests, whose matrices [`add_matrix`] fills in.
pub fn all(original: &Schedule, model: Option<&Model>, omitted: &mut Omitted) -> Vec<report::Nest> {
    let region = &*original.region;
    let innermost = original.loops().into_iter().filter(|(_, node)| node.is_innermost());
    let describe = |(path, node): (Vec<usize>, &schedule::LoopNode)| {
        let loops = source::chain(region, node.source?);
        let names = source::names(region, &loops);
        // A change of order within one nest cannot break a dependence on another.
        let alone = Schedule { roots: vec![original.roots[path[0]].clone()], ..original.clone() };
        let orders =
            omitted.unless("orders", || orders(&alone, &source::labels(region, &loops), model));
        let bands = omitted.unless("bands", || bands(original, &path, &loops));
        Some(report::Nest { loops: names, matrix: Vec::new(), orders, bands })
    };
    innermost.filter_map(describe).collect()
}

/// Gives a nest its direction matrix, and each of its orders the permuted rows.
pub fn add_matrix(nest: &mut report::Nest, region: &Region, vectors: &[Numbered]) {
    nest.matrix = matrix(region, &source::ids(region, &nest.loops), vectors);
    for order in &mut nest.orders {
        let column = |name| nest.loops.iter().position(|other| other == name);
        let columns = order.loops.iter().filter_map(column).collect_vec();
        let permuted = |row: &report::Row| columns.iter().map(|&at| row.direction[at]).collect();
        order.vectors = nest.matrix.iter().map(permuted).collect();
    }
}

/// The distinct vectors of the dependences that have an end directly in one of `loops`.
fn matrix(region: &Region, loops: &[LoopId], vectors: &[Numbered]) -> Vec<report::Row> {
    let is_ours = |numbered: &&Numbered| {
        let ends = <[_; 2]>::from(numbered.ends());
        !numbered.vector.loops.is_empty()
            && ends.iter().any(|&id| loops.starts_with(&region.statements[id].loops))
    };
    let mut rows = Vec::<report::Row>::new();
    for dependence in vectors.iter().filter(is_ours) {
        let entry = |depth| {
            dependence.vector.entries.get(depth).map(|entry: &Entry| entry.direction.symbol())
        };
        let direction = (0..loops.len()).map(entry).collect_vec();
        match rows.iter_mut().find(|row| row.direction == direction) {
            Some(row) => row.dependences.push(dependence.name.clone()),
            None => {
                rows.push(report::Row { direction, dependences: vec![dependence.name.clone()] })
            }
        }
    }
    rows
}

fn orders(
    original: &Schedule,
    names: &[LoopLabel],
    model: Option<&Model>,
) -> isl::Result<Vec<report::Order>> {
    let (fixed, mut orders) = (names.len().saturating_sub(MOST_PERMUTED), Vec::new());
    for inner in (fixed..names.len()).permutations(names.len() - fixed).filter(|_| names.len() > 1)
    {
        let order = (0..fixed).chain(inner).collect_vec();
        let moved = order.iter().enumerate().filter(|(to, from)| to != *from);
        let moved = moved.map(|(_, &from)| names[from]).collect_vec();
        let step = (!moved.is_empty()).then_some(Step::Interchange(moved));
        let mut schedule = match step.map_or(Ok(original.clone()), |step| original.then(&step)) {
            Err(StepError::Analysis(error)) => return Err(error),
            Err(_) => continue,
            Ok(schedule) => schedule,
        };
        let mut expand = Vec::new();
        let witness = loop {
            match schedule::verdict(&schedule)? {
                Ok(_) => break None,
                Err(Illegal::SharedScalar(name, _)) if !expand.contains(&name.to_string()) => {
                    schedule = schedule
                        .then(&Step::Expand { scalar: name.clone(), home: None })
                        .or(Err(Fault::UnknownTarget))?;
                    expand.push(name.to_string());
                }
                Err(illegal) => break Some(decision::witness(&illegal).ok_or(Fault::NoWitness)?),
            }
        };
        orders.push(report::Order {
            loops: order.iter().map(|&at| names[at].to_string()).collect(),
            vectors: Vec::new(),
            legal: witness.is_none(),
            cycles: model
                .map(|model| model.cycles(&schedule))
                .transpose()?
                .map(|cycles| cycles.round() as u64),
            expand,
            witness,
        });
    }
    Ok(orders)
}

fn bands(original: &Schedule, path: &[usize], loops: &[LoopId]) -> isl::Result<Vec<report::Band>> {
    let (mut bands, mut top) = (Vec::new(), 0);
    while top < path.len() {
        let outer = original.loop_at(&path[..=top]);
        let depths = top..top + outer.perfect_nest().len();
        top = depths.end;
        if depths.len() > 1 {
            bands.push(Perfect::new(original, outer.leaves(), loops, depths)?.describe()?);
        }
    }
    Ok(bands)
}

/// Perfectly nested loops. A direction through them is an [`Aff`] in which `Var(n)` is an iteration
/// of the loop at depth `n`.
struct Perfect<'a> {
    schedule: &'a Schedule,
    leaves: Vec<&'a Leaf>,
    loops: &'a [LoopId],
    depths: Range<usize>,
    /// The distances, from depth 0 on, of the dependences that these loops carry.
    distances: Set,
}

impl<'a> Perfect<'a> {
    fn new(
        schedule: &'a Schedule,
        leaves: Vec<&'a Leaf>,
        loops: &'a [LoopId],
        depths: Range<usize>,
    ) -> isl::Result<Self> {
        let mut distances = Set::empty(depths.end);
        for (source, sink) in iproduct!(&leaves, &leaves) {
            let each = (0..depths.end).map(|at| schedule.distance(source, sink, at)).collect_vec();
            for pairs in schedule.deps.all(source.statement, sink.statement) {
                distances = distances
                    .union(&schedule.restrict(pairs, source, sink, depths.start).image(&each));
            }
        }
        let carried = Cond::any(depths.clone().map(|at| Aff::var(at).equals(0).negated()));
        let distances = distances.forget_params(|_| false)?.such_that(&carried).coalesce();
        Ok(Perfect { schedule, leaves, loops, depths, distances })
    }

    fn name(&self, depth: usize) -> LoopLabel {
        self.schedule.region.loops[self.loops[depth]].name
    }

    fn describe(&self) -> isl::Result<report::Band> {
        let mut parts = Vec::<Range<usize>>::new();
        for depth in self.depths.clone() {
            match parts.last_mut() {
                Some(part)
                    if self.schedule.is_permutable(&self.leaves, part.start..depth + 1)? =>
                {
                    part.end += 1
                }
                _ => parts.push(depth..depth + 1),
            }
        }
        let skewed = self.skew()?;
        let steps = skewed.as_ref().map(|(steps, _)| steps.iter().map(Step::to_string).collect());
        Ok(report::Band {
            loops: self.depths.clone().map(|at| self.name(at).to_string()).collect(),
            skew: if parts.len() == 1 { Some(Vec::new()) } else { steps },
            permutable: parts
                .into_iter()
                .map(|part| part.map(|at| self.name(at).to_string()).collect())
                .collect(),
            wavefront: skewed.map(|(_, rows)| self.wavefront(rows)).transpose()?.flatten(),
        })
    }

    /// Steps after which no distance is negative and in which no factor can be less, and the rows
    /// that they give. The outer rows are done first, so a larger factor never hurts.
    fn skew(&self) -> isl::Result<Option<(Vec<Step>, Vec<Aff>)>> {
        let (mut steps, mut rows) = (Vec::new(), Vec::<Aff>::new());
        for depth in self.depths.clone() {
            let row = |factors: &[Int]| {
                rows.iter()
                    .zip(factors)
                    .fold(Aff::var(depth), |sum, (row, &by)| sum + row.clone() * by)
            };
            let runs_back = |factors: &[Int]| self.distances.meets(&row(factors).at_most(-1));
            let mut factors = vec![MOST_SKEW; rows.len()];
            if runs_back(&factors)? {
                return Ok(None);
            }
            for outer in (0..rows.len()).rev() {
                factors[outer] = 0;
                while runs_back(&factors)? {
                    factors[outer] += 1;
                }
            }
            let used = self.depths.clone().zip(&factors).filter(|(_, by)| **by > 0);
            let by = used.map(|(outer, &by)| (self.name(outer), by)).collect_vec();
            steps.extend((!by.is_empty()).then(|| Step::Skew { name: self.name(depth), by }));
            rows.push(row(&factors));
        }
        Ok(Some((steps, rows)))
    }

    /// The sum of the rows carries every dependence. Rows that it can do without are left out.
    fn wavefront(&self, rows: Vec<Aff>) -> isl::Result<Option<report::Wavefront>> {
        let mut time = rows.iter().fold(Aff::default(), |sum, row| sum + row.clone());
        for row in rows.into_iter().rev() {
            if !self.distances.meets(&(time.clone() - row.clone()).at_most(0))? {
                time = time - row;
            }
        }
        if !time.has_vars() {
            return Ok(None);
        }
        let (region, time) = (&*self.schedule.region, [time.at(&self.leaves[0].rows)]);
        let values = self.leaves.iter().map(|leaf| self.schedule.domain(leaf).image(&time));
        let [first, last] = Set::union_of(1, values).bounds(&Aff::var(0))?;
        Ok(Some(region.named_in(self.loops, |notation| report::Wavefront {
            time: notation.aff(&time[0]),
            steps: notation.aff(&(last - first + 1)),
        })))
    }
}
