//! What the dependences that an innermost loop carries mean for its speed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use itertools::{Itertools, iproduct};

use super::operations::may_split;
use crate::deps::{Dependence, Dependences, End, Kind};
use crate::isl;
use crate::model::{Aff, Cond, Int, StmtId};
use crate::schedule::{Leaf, Schedule};

/// Dependences that span this many iterations leave room for a vector.
const FAR: Int = 8;

#[derive(Clone)]
pub struct Carried {
    pub allows_vectors: bool,
    /// For each leaf, the leaves whose results it reads from an earlier iteration.
    pub waits: Vec<Vec<usize>>,
}

type LoopKey = Vec<(StmtId, Cond, Vec<Aff>)>;

/// Candidates share most of their loops, and isl need see each only once.
#[derive(Default)]
pub struct Memo(RefCell<HashMap<LoopKey, (Rc<Dependences>, Carried)>>);

impl Memo {
    pub fn carried(
        &self,
        schedule: &Schedule,
        leaves: &[&Leaf],
        depth: usize,
    ) -> isl::Result<Carried> {
        let key =
            |leaf: &&Leaf| (leaf.statement, leaf.filter.clone(), leaf.rows[..=depth].to_vec());
        let key = leaves.iter().map(key).collect_vec();
        if let Some((deps, known)) = self.0.borrow().get(&key)
            && Rc::ptr_eq(deps, &schedule.deps)
        {
            return Ok(known.clone());
        }
        let mut found = Carried { allows_vectors: true, waits: vec![Vec::new(); leaves.len()] };
        let numbered = leaves.iter().enumerate();
        for ((from, source), (to, sink)) in iproduct!(numbered.clone(), numbered) {
            let statement = &schedule.region.statements[sink.statement];
            let is_same_cell = |dependence: &Dependence| {
                let is_target =
                    |end: End| statement.accesses[end.access].same_cells(statement.target());
                is_target(dependence.source) && is_target(dependence.sink)
            };
            for dependence in schedule.deps.between(source.statement, sink.statement) {
                // Vectors keep the order of statements, and read before they write.
                let is_backward = from > to || from == to && dependence.kind != Kind::Anti;
                let is_reduction = dependence.is_reduction
                    || from == to && is_same_cell(dependence) && may_split(statement);
                let matters = found.allows_vectors && !is_reduction
                    || dependence.kind == Kind::Flow && !found.waits[to].contains(&from);
                if !is_backward || !matters {
                    continue;
                }
                let distance = schedule.distance(source, sink, depth);
                let near = distance.clone().at_least(1).and(distance.at_most(FAR - 1));
                if schedule.restrict(&dependence.pairs, source, sink, depth).meets(&near)? {
                    found.allows_vectors &= is_reduction;
                    found.waits[to].extend((dependence.kind == Kind::Flow).then_some(from));
                }
            }
        }
        self.0.borrow_mut().insert(key, (schedule.deps.clone(), found.clone()));
        Ok(found)
    }
}
