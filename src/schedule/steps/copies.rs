//! What `privatize` and `roll` share: scalars that stand in for an array within a loop.

use itertools::Itertools;

use crate::deps::{End, Kind};
use crate::isl::{self, Set};
use crate::model::*;
use crate::schedule::{Schedule, StepError};

impl Schedule {
    /// The named loop, with the accesses of an array there, if a copy of `most` cells could serve them.
    pub(super) fn replaceable(
        &self,
        name: LoopLabel,
        array: ArrayId,
        most: Int,
    ) -> Result<(LoopId, Vec<End>), StepError> {
        let source = self.loop_at(&self.open_loop(name)?).source;
        let source = source.ok_or_else(|| StepError::UnknownLoop(name.to_string()))?;
        let refuse = |why| self.not_replaceable(array, name, why);
        if !(1..=PARAM_LIMIT).contains(&most) {
            return Err(StepError::Size(
                format!("a copy of {}", self.region.arrays[array].name),
                PARAM_LIMIT,
            ));
        } else if self.loops().iter().any(|(_, node)| !node.packs.is_empty()) {
            return Err(refuse("something is packed already"));
        }
        let ends = self.region.plain_accesses(array, source);
        Ok((source, ends.ok_or_else(|| refuse("it is not surely assigned, element by element"))?))
    }

    pub(super) fn not_replaceable(
        &self,
        array: ArrayId,
        name: LoopLabel,
        why: &'static str,
    ) -> StepError {
        StepError::NotReplaceable(self.region.arrays[array].name.clone(), name.to_string(), why)
    }

    /// The instances of a write whose cell nothing surely overwrites in the same iteration of the
    /// first `depth` loops, and within the next.
    pub(super) fn lasting(&self, write: End, depth: usize) -> isl::Result<Set> {
        let (region, writer) = (&self.region, &self.region.statements[write.statement]);
        let mut lasting = Set::of(writer);
        for output in self.deps.list.iter().filter(|output| {
            (output.source, output.kind) == (write, Kind::Output)
                && access(region, output.sink).certain
                && access(region, output.sink).address.is_none()
                && region.common_depth(write.statement, output.sink.statement) > depth
        }) {
            let within = output.pairs.such_that(&together(writer.depth(), depth));
            lasting = lasting.subtract(&within.resized(writer.depth())).coalesce();
        }
        Ok(lasting)
    }
}

pub(super) fn access(region: &Region, end: End) -> &Access {
    &region.statements[end.statement].accesses[end.access]
}

/// That a pair, whose source has `before` counters, is in one iteration of the first `depth` loops.
pub(super) fn together(before: usize, depth: usize) -> Cond {
    Cond::all((0..depth).map(|at| Aff::var(at).equals(Aff::var(before + at))))
}

impl Region {
    /// The accesses of an array within a loop, if each is of one known element, and if some write and
    /// all of those surely do.
    pub fn plain_accesses(&self, array: ArrayId, within: LoopId) -> Option<Vec<End>> {
        let inside = self.statements.iter().filter(|(_, own)| own.loops.contains(&within));
        let ends = inside.flat_map(|(statement, own)| {
            let ours = own.accesses.iter().positions(move |access| access.array == array);
            ours.map(move |access| End { statement, access })
        });
        let ends = ends.collect_vec();
        let is_plain = |&end: &End| {
            let (statement, own) = (&self.statements[end.statement], access(self, end));
            matches!(statement.action, Action::Assign { .. })
                && own.address.is_none()
                && own.width == 1.into()
                && (!own.is_write || own.certain && statement.guard.is_always())
        };
        let is_written = ends.iter().any(|&end| access(self, end).is_write);
        (self.arrays[array].memory().is_some() && is_written && ends.iter().all(is_plain))
            .then_some(ends)
    }

    /// The first cell and the lengths of a box of at most `most` cells around these. One
    /// length may depend on the sizes, and is then assumed to fit.
    pub(super) fn reserve(
        &mut self,
        cells: &[(StmtId, &[Aff])],
        most: Int,
    ) -> isl::Result<Option<(Vec<Aff>, Vec<Int>)>> {
        let (mut first, mut lengths) = (Vec::new(), Vec::new());
        for dim in 0..cells[0].1.len() {
            let values = cells.iter().fold(Set::empty(1), |all, &(id, cell)| {
                let own = &self.statements[id];
                let subscript = &cell[dim..=dim];
                all.union(&Set::of(own).image(subscript)).coalesce()
            });
            let [least, greatest] = values.bounds(&Aff::var(0))?;
            let start = values.least(&Aff::var(0))?.map_or(least, Aff::from);
            let longest = values.greatest(&(Aff::var(0) - start.clone() + 1))?;
            lengths
                .push(longest.filter(|&cells| cells <= most).ok_or(greatest - start.clone() + 1));
            first.push(start);
        }
        let known = lengths.iter().flatten().fold(1, |cells: Int, &one| cells.saturating_mul(one));
        let rest = most / known.max(1);
        let Ok(open) = lengths.iter().filter_map(|length| length.clone().err()).at_most_one()
        else {
            return Ok(None);
        };
        self.assumptions
            .extend(open.map(|open| Assumption::Holds(Premise::Limit, open.at_most(rest))));
        let lengths = lengths.into_iter().map(|length| length.unwrap_or(rest)).collect();
        Ok((rest > 0).then_some((first, lengths)))
    }

    /// A new scalar that holds elements of `array`: so many for each iteration of `depth` loops.
    pub(super) fn add_copy(
        &mut self,
        array: ArrayId,
        purpose: &str,
        depth: usize,
        lengths: Vec<Int>,
    ) -> ArrayId {
        let Array { name, .. } = &self.arrays[array];
        let (name, bytes) = (format!("{name}_{purpose}"), self.arrays[array].unit() as u32);
        let copy = self.add_scalar(name, depth + lengths.len(), bytes);
        self.copies.insert(copy, Duplicate { original: array, lengths });
        copy
    }
}
