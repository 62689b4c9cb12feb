//! Gives each iteration of a loop its own copy of an array that it writes before it reads.

use itertools::Itertools;

use super::Done;
use super::copies::{access, together};
use crate::deps::End;
use crate::isl::{self, Set};
use crate::model::*;
use crate::schedule::Schedule;

/// A size from which a nest is taken to do what it was written for.
const ORDINARY: Int = 8;

impl Schedule {
    /// `S1: line[y] = e` becomes `S1: copy[x][y] = e; S1w: line[y] = copy[x][y]`, where `S1w` has only
    /// the instances whose values outlive the loop. A copy has at most `most` cells.
    pub(in crate::schedule) fn privatize(
        &mut self,
        name: LoopLabel,
        array: ArrayId,
        most: Int,
    ) -> Done {
        let (source, ends) = self.replaceable(name, array, most)?;
        let refuse = |why| self.not_replaceable(array, name, why);
        let depth = self.region.loops[source].depth;
        let exposed = self.exposed(&ends, depth)?;
        let sizes = self.region.params.keys().map(|size| Aff::param(size).at_least(ORDINARY));
        if exposed.meets(&Cond::all(sizes))? {
            return Err(refuse("an iteration may read an element that it has not written"));
        }

        let mut region = (*self.region).clone();
        if !exposed.is_empty()? {
            let is_covered = exposed.complement().coalesce().to_cond()?;
            region.assumptions.push(Assumption::Holds(Premise::WrittenFirst(array), is_covered));
        }
        let writes = ends.iter().copied().filter(|&end| access(&region, end).is_write);
        let writes = writes.collect_vec();
        let cells =
            writes.iter().map(|&end| (end.statement, &access(&self.region, end).subscripts[..]));
        let room = region.reserve(&cells.collect_vec(), most)?;
        let (first, lengths) = room.ok_or_else(|| refuse("it does not fit in so many cells"))?;
        let copy = region.add_copy(array, "private", depth + 1, lengths);
        for end in ends {
            let old = access(&self.region, end).subscripts.iter();
            let cell = old.zip(&first).map(|(at, from)| at.clone() - from.clone());
            let subscripts = (0..=depth).map(Aff::var).chain(cell).collect();
            region.remap(end, &Access { subscripts, ..Access::scalar(copy, false) });
        }
        let mut added = Vec::new();
        for write in writes {
            let (own, lasting) = (&region.statements[write.statement], self.lasting(write, depth)?);
            let back =
                own.moving(b'w', own.target(), access(&self.region, write), lasting.to_cond()?);
            added.push((write.statement, 1, vec![back]));
        }
        Ok(self.insert_beside(region, added)?)
    }

    /// The sizes for which some of these reads has no write before it in the same iteration of the
    /// loop at `depth`.
    fn exposed(&self, ends: &[End], depth: usize) -> isl::Result<Set> {
        let mut sizes = Set::empty(0);
        for &read in ends.iter().filter(|&&end| !access(&self.region, end).is_write) {
            let reader = &self.region.statements[read.statement];
            let mut unwritten = Set::of(reader);
            let flows = self.deps.list.iter().filter(|flow| flow.sink == read);
            for flow in flows.filter(|flow| ends.contains(&flow.source)) {
                let before = self.region.statements[flow.source.statement].depth();
                let within = flow.pairs.such_that(&together(before, depth + 1));
                unwritten = unwritten.subtract(&within.split(before).reverse().domain());
            }
            sizes = sizes.union(&unwritten.params()).coalesce();
        }
        Ok(sizes)
    }
}
