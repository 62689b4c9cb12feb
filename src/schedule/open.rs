//! What a schedule must keep of a loop that data ends.
//!
//! The new loop stops after the first iteration in which no instance is still running. So it must
//! count the source's iterations, hold nothing else, and see every instance's last statement.

use super::{LoopKind, Placed, Schedule, StepError};
use crate::model::LoopId;

impl Schedule {
    pub(super) fn check_open_loops(&self) -> Result<(), StepError> {
        let mut open = self.region.loops.iter().filter(|(_, source)| source.running.is_some());
        let broken = open.find(|&(id, _)| !self.stays_whole(id));
        broken.map_or(Ok(()), |(_, source)| Err(StepError::EndedByData(source.name)))
    }

    fn stays_whole(&self, id: LoopId) -> bool {
        let (placed, source) = (self.placed(), &self.region.loops[id]);
        let statement = |placed: &Placed| self.statement(placed.leaf);
        placed.iter().all(|ours| {
            let node = ours.loops.iter().position(|node| node.source == Some(id));
            let is_member = statement(ours).loops.contains(&id);
            let Some(depth) = node.filter(|_| is_member) else {
                return node.is_none() && !is_member;
            };
            let (rows, filter) = (&ours.leaf.rows, &ours.leaf.filter);
            let speaks_for_it = |last: &Placed| {
                statement(last).repeats() == Some(id)
                    && last.common_depth(ours) > depth
                    && last.leaf.rows[..=depth] == rows[..=depth]
                    && last
                        .leaf
                        .filter
                        .conjuncts()
                        .iter()
                        .all(|own| filter.conjuncts().contains(own))
            };
            let is_plain = |kind| matches!(kind, LoopKind::Sequential | LoopKind::Parallel);
            let mut others = rows.iter().enumerate().filter(|&(at, _)| at != depth);
            ours.loops[depth].kind == LoopKind::Sequential
                && ours.loops[..depth].iter().all(|node| is_plain(node.kind))
                && rows[depth] == source.row()
                && !filter.uses(source.depth)
                && !others.any(|(_, row)| row.uses(source.depth))
                && placed.iter().any(speaks_for_it)
        })
    }
}
