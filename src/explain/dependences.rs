//! Dependences with their vectors, dataflow, and the graph of each loop's statements.

use itertools::Itertools;

use super::source;
use crate::deps::{Dependence, End, Kind, Vector};
use crate::isl;
use crate::model::{Cond, LoopId, Region, StmtId};
use crate::report::explain as report;
use crate::schedule::{Leaf, Schedule};

/// The part of a dependence that has one vector.
pub struct Numbered {
    /// `D1`, `D2`, … within the region.
    pub name: String,
    pub dependence: Dependence,
    pub vector: Vector,
    /// Whether it exists only while all iterations share a scalar's one cell.
    pub is_shared: bool,
}

pub fn vectors(original: &Schedule) -> isl::Result<Vec<Numbered>> {
    let mut all = Vec::new();
    add(&mut all, original, false, |_| true)?;
    Ok(all)
}

/// Adds the dependences that the named scalars have besides, as long as they are not expanded.
pub fn add_shared(
    all: &mut Vec<Numbered>,
    original: &Schedule,
    scalars: &[String],
) -> isl::Result<()> {
    let region = &*original.region;
    for (id, array) in &region.arrays {
        if array.is_scalar() && scalars.contains(&array.name) {
            let is_private = |carrier: LoopId| region.loops[carrier].depth < array.rank;
            let is_new = |vector: &Vector| vector.carrier.is_some_and(is_private);
            add(all, &original.with_one_cell(id)?, true, is_new)?;
        }
    }
    Ok(())
}

fn add(
    all: &mut Vec<Numbered>,
    schedule: &Schedule,
    is_shared: bool,
    wanted: impl Fn(&Vector) -> bool,
) -> isl::Result<()> {
    let key = |dep: &&Dependence| (dep.source.statement, dep.sink.statement, dep.kind);
    for dependence in schedule.deps.list.iter().sorted_by_key(key) {
        for vector in dependence.vectors(&schedule.region)?.into_iter().filter(&wanted) {
            let name = format!("D{}", all.len() + 1);
            all.push(Numbered { name, dependence: dependence.clone(), vector, is_shared });
        }
    }
    Ok(())
}

pub fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Flow => "flow",
        Kind::Anti => "anti",
        Kind::Output => "output",
    }
}

pub fn end(region: &Region, end: End) -> report::End {
    let statement = &region.statements[end.statement];
    let access = region.access_text(statement, &statement.accesses[end.access]);
    report::End { statement: statement.name.to_string(), access }
}

impl Numbered {
    pub fn ends(&self) -> (StmtId, StmtId) {
        (self.dependence.source.statement, self.dependence.sink.statement)
    }

    pub fn describe(&self, region: &Region) -> report::Dependence {
        let Numbered { name, dependence, vector, is_shared } = self;
        report::Dependence {
            name: name.clone(),
            kind: kind(dependence.kind),
            source: end(region, dependence.source),
            sink: end(region, dependence.sink),
            loops: source::names(region, &vector.loops),
            distance: vector.entries.iter().map(|entry| entry.distance).collect(),
            direction: vector.entries.iter().map(|entry| entry.direction.symbol()).collect(),
            carrier: vector.carrier.map(|id| region.loops[id].name.to_string()),
            reduction: dependence.is_reduction,
            shared: *is_shared,
        }
    }

    /// Whether both ends are in the loop, and no loop around that carries it.
    fn is_left_in(&self, region: &Region, id: LoopId) -> bool {
        let is_inner = |carrier: LoopId| region.loops[carrier].depth >= region.loops[id].depth;
        self.vector.loops.contains(&id) && self.vector.carrier.is_none_or(is_inner)
    }
}

pub fn dataflow(original: &Schedule) -> isl::Result<Vec<report::Read>> {
    let (region, mut reads) = (&*original.region, Vec::new());
    for (id, statement) in &region.statements {
        for access in statement.accesses.iter().positions(|access| !access.is_write) {
            let read = End { statement: id, access };
            let flow = original.deps.dataflow(region, read)?;
            let origins = flow.origins.iter().map(|origin| report::Origin {
                writer: origin.writer.map(|id| region.statements[id].name.to_string()),
                instance: origin.instance.as_ref().map(|counters| {
                    region.named(statement, |notation| {
                        counters.iter().map(|counter| notation.aff(counter)).collect()
                    })
                }),
                when: (origin.when != Cond::TRUE)
                    .then(|| source::condition(region, statement, &origin.when)),
            });
            reads.push(report::Read {
                read: end(region, read),
                exact: flow.is_exact,
                origins: origins.collect(),
            });
        }
    }
    Ok(reads)
}

/// One graph for each loop that holds several statements.
pub fn graphs(original: &Schedule, vectors: &[Numbered]) -> isl::Result<Vec<report::Graph>> {
    let (region, mut graphs) = (&*original.region, Vec::new());
    let name = |id: StmtId| region.statements[id].name.to_string();
    for (path, node) in original.loops() {
        let leaves = node.leaves();
        let Some(id) = node.source.filter(|_| leaves.len() > 1) else { continue };
        let left = vectors.iter().filter(|part| part.is_left_in(region, id));
        let left = left.sorted_by_key(|part| part.ends()).chunk_by(|part| part.ends());
        let edges = left.into_iter().map(|((source, sink), group)| report::Edge {
            source: name(source),
            sink: name(sink),
            dependences: group.map(|dependence| dependence.name.clone()).collect(),
        });
        let component = |group: Vec<usize>| {
            let members: Vec<&Leaf> = group.into_iter().map(|at| leaves[at]).collect();
            let statements = members.iter().map(|leaf| name(leaf.statement)).collect();
            let carries = original.carries(&members, path.len() - 1);
            carries.map(|carries| report::Component { statements, parallel: !carries })
        };
        let components = original.cycles(&path)?.into_iter().map(component).try_collect()?;
        graphs.push(report::Graph {
            name: node.name.to_string(),
            edges: edges.collect(),
            components,
        });
    }
    Ok(graphs)
}
