//! Exact dataflow: which write gives a read its value.
//!
//! A flow dependence from `s` to `t` passes no value if some write `w` that is sure to happen lies
//! between them: there is an output dependence from `s` to `w`, and a flow dependence from `w` to `t`.

use super::{Dependence, Dependences, End, Kind};
use crate::isl::{self, Set};
use crate::model::{Access, Aff, Cond, Region, StmtId};

/// Where some instances of a read get their value.
#[derive(Clone, Debug)]
pub struct Origin {
    /// The statement that wrote it; none if it is from before the region.
    pub writer: Option<StmtId>,
    /// The writer's counters in terms of the reader's, if one instance is the only candidate.
    pub instance: Option<Vec<Aff>>,
    /// Which of the reader's instances, given that they are in its domain.
    pub when: Cond,
}

/// The origins of one read.
#[derive(Clone, Debug)]
pub struct Dataflow {
    pub origins: Vec<Origin>,
    /// Whether each instance has one origin. If not, the data decides among them.
    pub is_exact: bool,
}

impl Dependences {
    pub fn dataflow(&self, region: &Region, read: End) -> isl::Result<Dataflow> {
        let depth = |end: End| region.statements[end.statement].depth();
        let access =
            |end: End| -> &Access { &region.statements[end.statement].accesses[end.access] };
        let flows: Vec<_> = self
            .list
            .iter()
            .filter(|dependence| dependence.kind == Kind::Flow && dependence.sink == read)
            .collect();
        // A write that meets a wider read need not cover it.
        let is_cell = access(read).address.is_none() && access(read).width.as_constant() == Some(1);
        let kills = |flow: &Dependence| is_cell && access(flow.source).certain;

        let domain = Set::new(depth(read), &region.statements[read.statement].domain);
        let within = |part: &Set| part.coalesce().gist(&domain).coalesce().to_cond();
        let (mut unwritten, mut origins, mut is_exact) = (domain.clone(), Vec::new(), true);
        for flow in &flows {
            let mut last = flow.pairs.clone();
            for later in flows.iter().filter(|other| kills(other)) {
                let mut between = self.between(flow.source.statement, later.source.statement);
                if let Some(output) = between.find(|dependence| {
                    (dependence.source, dependence.sink) == (flow.source, later.source)
                }) {
                    let [first, second] = [output, later]
                        .map(|dependence| dependence.pairs.split(depth(dependence.source)));
                    last = last.subtract(&first.then(&second).pairs());
                }
            }
            let writers = last.coalesce().split(depth(flow.source)).reverse();
            if writers.domain().is_empty()? {
                continue;
            }
            let writer = Some(flow.source.statement);
            if kills(flow) {
                unwritten = unwritten.subtract(&writers.domain());
            } else {
                is_exact = false;
            }
            if writers.is_single_valued()? {
                for (part, instance) in writers.as_function()? {
                    origins.push(Origin { writer, instance: Some(instance), when: within(&part)? });
                }
            } else {
                origins.push(Origin { writer, instance: None, when: within(&writers.domain())? });
            }
        }
        if !unwritten.is_empty()? {
            origins.push(Origin { writer: None, instance: None, when: within(&unwritten)? });
        }
        Ok(Dataflow { origins, is_exact })
    }
}
