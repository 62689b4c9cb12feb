//! Schedules that an algorithm finds: Pluto's and Feautrier's.

use itertools::{Itertools, iproduct};

use super::Done;
use super::map::Timed;
use crate::isl::{self, Algorithm, Edge, Set};
use crate::model::Cond;
use crate::schedule::Schedule;

impl Schedule {
    /// Replaces the order by one that keeps every dependence, including those of reductions and of
    /// the scalars that are not expanded.
    pub(in crate::schedule) fn search(&mut self, algorithm: Algorithm) -> Done {
        let ids = self.placed().iter().map(|placed| placed.leaf.statement).unique().collect_vec();
        let statements = ids.iter().map(|&id| &self.region.statements[id]).collect_vec();
        let domains = statements.iter().map(|statement| Set::of(statement)).collect_vec();

        let mut all = vec![self.deps.clone()];
        for (id, array) in &self.region.arrays {
            if array.is_scalar() && !self.expanded.contains(&id) {
                all.push(self.with_one_cell(id)?.deps);
            }
        }
        let mut edges = Vec::new();
        for (deps, source, sink) in iproduct!(&all, 0..ids.len(), 0..ids.len()) {
            let (s, t) = (ids[source], ids[sink]);
            for pairs in [deps.ordering(s, t), deps.reductions(s, t)].into_iter().flatten() {
                edges.push(Edge { source, sink, pairs: pairs.split(statements[source].depth()) });
            }
        }

        let mut timed = Vec::new();
        let times = isl::schedule(&domains, &edges, algorithm)?;
        for ((statement, domain), time) in ids.into_iter().zip(&domains).zip(times) {
            let pieces = time.map(|map| Timed::pieces(statement, &map, domain)).transpose()?;
            timed
                .extend(pieces.unwrap_or_else(|| {
                    vec![Timed { statement, filter: Cond::TRUE, time: vec![] }]
                }));
        }
        self.retime(timed)
    }
}
