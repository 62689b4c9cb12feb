//! What `roll` needs to see through the branches of a dynamic program.
//!
//! In `if (a[i] == b[j]) t[j] = p[j - 1] + 1; else t[j] = max(p[j], t[j - 1]);` no store is sure, but one
//! of them is. Nor is any load, but its cell lies in a row that the loops are sure to reach.

use itertools::Itertools;

use super::Done;
use crate::deps::End;
use crate::isl::{self, Set};
use crate::model::*;
use crate::schedule::Schedule;

/// The tests of data that lead to a statement, each with its outcome.
type Path = Vec<(ValueId, bool)>;

impl Schedule {
    /// If each way through a loop's body makes one store to one cell of `array`, has the branches assign a
    /// scalar, which a new statement then stores.
    pub(super) fn join_stores(&mut self, within: LoopId, array: ArrayId) -> Done {
        let Some(writers) = self.region.alternative_stores(within, array) else { return Ok(()) };
        let (mut region, last) = ((*self.region).clone(), writers[writers.len() - 1]);
        let (target, depth) =
            (region.statements[last].target().clone(), region.loops[within].depth + 1);
        let scalar = region.add_copy(array, "new", depth, Vec::new());
        let chosen = Access {
            subscripts: (0..depth).map(Aff::var).collect(),
            ..Access::scalar(scalar, false)
        };
        let own = &region.statements[last];
        let store =
            own.moving(b's', &chosen, &Access { certain: true, ..target }, own.domain.clone());
        for statement in writers {
            let access = region.statements[statement].target_index();
            region.remap(End { statement, access }, &chosen);
            region.statements[statement].reduction = None;
        }
        self.expanded.insert(scalar);
        Ok(self.insert_beside(region, vec![(last, 1, vec![store])])?)
    }
}

impl Region {
    /// The statements of a loop that store to an array, if there are several and just one of them runs in
    /// each iteration. Nothing may read what one has stored before the last is past.
    pub fn alternative_stores(&self, within: LoopId, array: ArrayId) -> Option<Vec<StmtId>> {
        let inside = self.statements.iter().filter(|(_, own)| own.loops.contains(&within));
        let writers = inside.filter(|(_, own)| own.target().array == array).collect_vec();
        let [(first, like), .., (last, _)] = writers[..] else { return None };
        let is_alike = |own: &Statement| {
            matches!(own.action, Action::Assign { .. })
                && own.loops.last() == Some(&within)
                && own.domain == like.domain
                && own.target().width == 1.into()
                && own.target().same_cells(like.target())
        };
        let paths = writers.iter().map(|(_, own)| path(own).filter(|_| is_alike(own)));
        let paths = paths.collect::<Option<Vec<_>>>()?;
        let is_unaffected = |(id, own): (StmtId, &Statement)| {
            let mut earlier = writers.iter().zip(&paths).filter(|((writer, _), _)| *writer < id);
            own.reads().all(|read| read.array != array)
                || path(own).is_some_and(|ours| earlier.all(|(_, theirs)| exclude(&ours, theirs)))
        };
        let mut between = self.statements.iter().filter(|&(id, _)| first < id && id <= last);
        // Paths that exclude one another leave no way out if their chances add up to one.
        let chance: f64 = paths.iter().map(|path| 0.5_f64.powi(path.len() as i32)).sum();
        let is_complete =
            chance == 1.0 && paths.iter().tuple_combinations().all(|(a, b)| exclude(a, b));
        (self.arrays[array].memory().is_some() && is_complete && between.all(is_unaffected))
            .then(|| writers.iter().map(|&(id, _)| id).collect())
    }

    /// Assumes that these instances of a read could be made whatever the data, unless they never could.
    /// A cell exists if it lies between the start of its row and a cell that is sure to be touched.
    pub(super) fn assume_readable(&mut self, read: End, instances: &Set) -> isl::Result<bool> {
        let reader = &self.statements[read.statement];
        let (own, rank) =
            (&reader.accesses[read.access], reader.accesses[read.access].subscripts.len());
        let is_allowed = |memory: &Memory| memory.inbounds && memory.is_rectangle();
        if reader.limits.extra_loads.is_some()
            || !self.arrays[own.array].memory().is_some_and(is_allowed)
        {
            return Ok(false);
        }
        let mut touched = Set::empty(rank);
        for other in self.statements.values().filter(|other| other.guard.is_always()) {
            let is_sure = |access: &&Access| {
                access.array == own.array && access.certain && access.width == 1.into()
            };
            for access in other.accesses.iter().filter(is_sure) {
                let cells = Set::of(other).image(&access.subscripts);
                touched = touched.union(&cells).coalesce();
            }
        }
        let before = (0..rank).map(|dim| {
            let (sure, cell) = (Aff::var(dim), Aff::var(rank + dim));
            cell.clone().at_least(0).and(if dim + 1 < rank {
                cell.equals(sure)
            } else {
                cell.at_most(sure)
            })
        });
        let existing = touched.apply(&isl::Map::new(rank, rank, &Cond::all(before)));
        let doubtful = instances.image(&own.subscripts).subtract(&existing).params().coalesce();
        if instances.params().is_subset(&doubtful)? {
            return Ok(false);
        } else if !doubtful.is_empty()? {
            self.assumptions.push(Assumption::Holds(Premise::Limit, doubtful.to_cond()?.negated()));
        }
        Ok(true)
    }
}

fn path(statement: &Statement) -> Option<Path> {
    let outcomes = statement.guard.outcomes().into_iter();
    let path =
        outcomes.map(|(&test, expected)| (statement.nodes[test].value, expected)).collect_vec();
    (statement.guard.is_conjunction() && path.iter().map(|(test, _)| test).all_unique())
        .then_some(path)
}

fn exclude(a: &Path, b: &Path) -> bool {
    a.iter().any(|&(test, expected)| b.contains(&(test, !expected)))
}
