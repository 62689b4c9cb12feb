//! Two iterations that show why a schedule is illegal.

use std::fmt;

use itertools::Itertools;

use crate::deps::{Dependence, Kind};
use crate::isl::{self, Set};
use crate::model::{Aff, Cond, Int, Location, LoopLabel, Region, StmtId, StmtLabel};
use crate::schedule::{Leaf, Schedule};

/// A dependence that a schedule breaks, at one pair of instances.
#[derive(Clone, Debug)]
pub struct Witness {
    pub kind: Kind,
    /// The cell that both touch, such as `A[1][3]`.
    pub element: String,
    /// The instance that runs first in the source.
    pub source: Instance,
    pub sink: Instance,
    /// The names and values of the parameters that matter.
    pub sizes: Vec<(String, Int)>,
    /// What the schedule does to them.
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Reversed,
    /// They go backwards along this loop over tiles, whose size is read at run time.
    Impermutable(LoopLabel),
    /// They would run at once, in this parallel or vector loop.
    Simultaneous(LoopLabel),
    /// The read would see a copy made at the start of this loop's iteration.
    Stale(LoopLabel),
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub statement: StmtId,
    pub name: StmtLabel,
    pub location: Option<Location>,
    /// The point of the statement's domain.
    pub point: Vec<Int>,
    /// The values of the source's counters there.
    pub iteration: Vec<Int>,
}

impl Schedule {
    /// The first pair of `broken` for small sizes, with the dependence among `candidates` that has it.
    pub fn witness<'a>(
        &self,
        candidates: impl Iterator<Item = &'a Dependence>,
        [source, sink]: [&Leaf; 2],
        broken: &Set,
        fault: Fault,
    ) -> isl::Result<Witness> {
        let region = &*self.region;
        for dependence in candidates.sorted_by_key(|dependence| dependence.kind) {
            let pairs = dependence.pairs.intersect(broken);
            let Some((point, params)) = smallest(region, &pairs)? else { continue };
            let (first, second) = point.split_at(region.statements[source.statement].depth());
            let instance = |statement: StmtId, point: &[Int]| Instance {
                name: region.statements[statement].name,
                location: region.statements[statement].location.clone(),
                iteration: region.source_iteration(statement, point, &params),
                point: point.to_vec(),
                statement,
            };
            let accesses =
                [(dependence.source, first), (dependence.sink, second)].map(|(end, point)| {
                    (&region.statements[end.statement].accesses[end.access], point)
                });
            let cells = accesses.map(|(access, point)| {
                access
                    .subscripts
                    .iter()
                    .map(|subscript| subscript.evaluate(point, &params))
                    .collect_vec()
            });
            let array = &region.arrays[dependence.array];
            let cell =
                cells.into_iter().max().filter(|_| array.memory().is_some()).unwrap_or_default();
            let sizes = pairs.parameters()?.into_iter().sorted();
            return Ok(Witness {
                kind: dependence.kind,
                element: array.cell(&cell),
                source: instance(source.statement, first),
                sink: instance(sink.statement, second),
                sizes: sizes
                    .map(|id| (region.params[id].name.clone(), params[id.index()]))
                    .collect(),
                fault,
            });
        }
        Err(isl::Fault::NoWitness.into())
    }
}

/// The first point of a set, for the least sizes at which it has one.
fn smallest(region: &Region, set: &Set) -> isl::Result<Option<(Vec<Int>, Vec<Int>)>> {
    if set.is_empty()? {
        return Ok(None);
    }
    let (ids, context) = (set.parameters()?, region.context());
    let within = |limit: Int| {
        Cond::all(
            ids.iter().map(|&id| Aff::param(id).at_least(0).and(Aff::param(id).at_most(limit))),
        )
    };
    let limits = (1..=8).chain([16, 64, 1024]).map(within).chain([Cond::TRUE]);
    for (sizes, assumed) in limits.map(|limit| (limit, &context)).chain([(Cond::TRUE, &Cond::TRUE)])
    {
        if let Some(params) = sizes_within(region, set.such_that(&sizes), assumed)? {
            let fixed = Cond::all(ids.iter().map(|&id| Aff::param(id).equals(params[id.index()])));
            return Ok(set.such_that(&fixed).lexmin().sample(0)?.map(|(point, _)| (point, params)));
        }
    }
    Ok(None)
}

/// Sizes for which a set has a point and `assumed` holds. All the assumptions at once can have
/// thousands of cases, so each is added only when a sample breaks it.
fn sizes_within(region: &Region, mut set: Set, assumed: &Cond) -> isl::Result<Option<Vec<Int>>> {
    while let Some((_, params)) = set.sample(region.params.len())? {
        match assumed.conjuncts().iter().find(|check| !check.holds(&[], &params)) {
            Some(broken) => set = set.such_that(broken),
            None => return Ok(Some(params)),
        }
    }
    Ok(None)
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} at ({})", self.name, self.iteration.iter().format(", "))?;
        self.location.as_ref().map_or(Ok(()), |location| write!(f, " on line {}", location.line))
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Witness { element, source, sink, .. } = self;
        let (kind, first, second) = match self.kind {
            Kind::Flow => ("flow", "writes", "reads"),
            Kind::Anti => ("anti", "reads", "overwrites"),
            Kind::Output => ("output", "writes", "overwrites"),
        };
        write!(f, "{kind} dependence: {source} {first} {element}, which {sink} then {second}")?;
        if !self.sizes.is_empty() {
            write!(
                f,
                " (with {})",
                self.sizes.iter().map(|(name, value)| format!("{name} = {value}")).format(", ")
            )?;
        }
        match &self.fault {
            Fault::Reversed => write!(f, "; the schedule runs them the other way round"),
            Fault::Impermutable(name) => write!(
                f,
                "; they go backwards along {name}, and a size read at run time needs permutable loops"
            ),
            Fault::Simultaneous(name) => write!(f, "; {name} would run them at once"),
            Fault::Stale(name) => write!(f, "; the copy that {name} makes would be older"),
        }
    }
}
