//! Dependences with their vectors, dataflow, and the graph of each loop's statements.

use itertools::Itertools;

use super::source;
use crate::deps::{Dependence, End, Kind, Vector};
use crate::isl;
use crate::model::{Cond, LoopId, Region, StmtId};
use crate::report::explain as report;
use crate::schedule::{Leaf, Schedule};

/// The part of a dependence that has one vector.
pub struct Numbered<'a> {
    /// `D1`, `D2`, … within the region.
    pub name: String,
    pub dependence: &'a Dependence,
    pub vector: Vector,
}

pub fn vectors(original: &Schedule) -> isl::Result<Vec<Numbered<'_>>> {
    let mut all = Vec::new();
    let key = |it: &&Dependence| (it.source.statement, it.sink.statement, it.kind);
    for dependence in original.deps.list.iter().sorted_by_key(key) {
        for vector in dependence.vectors(&original.region)? {
            all.push(Numbered { name: format!("D{}", all.len() + 1), dependence, vector });
        }
    }
    Ok(all)
}

pub fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Flow => "flow",
        Kind::Anti => "anti",
        Kind::Output => "output",
    }
}

fn end(region: &Region, end: End) -> report::End {
    let statement = &region.statements[end.statement];
    let access = region.access_text(statement, &statement.accesses[end.access]);
    report::End { statement: statement.name.clone(), access }
}

impl Numbered<'_> {
    pub fn ends(&self) -> (StmtId, StmtId) {
        (self.dependence.source.statement, self.dependence.sink.statement)
    }

    pub fn describe(&self, region: &Region) -> report::Dependence {
        let Numbered { name, dependence, vector } = self;
        report::Dependence {
            name: name.clone(),
            kind: kind(dependence.kind),
            source: end(region, dependence.source),
            sink: end(region, dependence.sink),
            loops: source::names(region, &vector.loops),
            distance: vector.entries.iter().map(|it| it.distance).collect(),
            direction: vector.entries.iter().map(|it| it.direction.symbol()).collect(),
            carrier: vector.carrier.map(|id| region.loops[id].name.clone()),
            reduction: dependence.is_reduction,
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
        for access in statement.accesses.iter().positions(|it| !it.is_write) {
            let read = End { statement: id, access };
            let flow = original.deps.dataflow(region, read)?;
            let origins = flow.origins.iter().map(|it| report::Origin {
                writer: it.writer.map(|id| region.statements[id].name.clone()),
                instance: it.instance.as_ref().map(|counters| {
                    region.named(statement, |notation| {
                        counters.iter().map(|it| notation.aff(it)).collect()
                    })
                }),
                when: (it.when != Cond::TRUE)
                    .then(|| source::condition(region, statement, &it.when)),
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
    let name = |id: StmtId| region.statements[id].name.clone();
    for (path, band) in original.loops() {
        let leaves = band.leaves();
        let Some(id) = band.source.filter(|_| leaves.len() > 1) else { continue };
        let left = vectors.iter().filter(|it| it.is_left_in(region, id)).chunk_by(|it| it.ends());
        let edges = left.into_iter().map(|((source, sink), group)| report::Edge {
            source: name(source),
            sink: name(sink),
            dependences: group.map(|it| it.name.clone()).collect(),
        });
        let component = |group: Vec<usize>| {
            let members: Vec<&Leaf> = group.into_iter().map(|at| leaves[at]).collect();
            let statements = members.iter().map(|it| name(it.statement)).collect();
            let carries = original.carries(&members, path.len() - 1);
            carries.map(|carries| report::Component { statements, parallel: !carries })
        };
        let components = original.cycles(&path)?.into_iter().map(component).try_collect()?;
        graphs.push(report::Graph { name: band.name.clone(), edges: edges.collect(), components });
    }
    Ok(graphs)
}
