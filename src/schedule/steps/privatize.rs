//! Gives each iteration of a loop its own copy of an array that it writes before it reads.

use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;

use super::Done;
use crate::deps::{Dependences, End, Kind};
use crate::isl::{self, Set};
use crate::model::*;
use crate::schedule::{Schedule, StepError};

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
            let old = &mut region.statements[end.statement].accesses[end.access];
            let cell =
                old.subscripts.iter().zip(&first).map(|(at, from)| at.clone() - from.clone());
            *old = Access {
                subscripts: (0..=depth).map(Aff::var).chain(cell).collect(),
                certain: old.certain,
                ..Access::scalar(copy, old.is_write)
            };
            region.statements[end.statement].forget_strides();
        }
        let mut added = Vec::new();
        for write in writes {
            let (own, lasting) = (&region.statements[write.statement], self.lasting(write, depth)?);
            let back =
                own.moving(b'w', own.target(), access(&self.region, write), lasting.to_cond()?);
            added.push((write.statement, 1, vec![back]));
        }
        self.region = Rc::new(region);
        self.insert_beside(added)
    }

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

    /// The sizes for which some of these reads has no write before it in the same iteration of the
    /// loop at `depth`.
    fn exposed(&self, ends: &[End], depth: usize) -> isl::Result<Set> {
        let mut sizes = Set::empty(0);
        for &read in ends.iter().filter(|&&end| !access(&self.region, end).is_write) {
            let reader = &self.region.statements[read.statement];
            let mut unwritten = Set::new(reader.depth(), &reader.domain);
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

    /// The instances of a write whose cell nothing surely overwrites in the same iteration of the
    /// first `depth` loops, and within the next.
    pub(super) fn lasting(&self, write: End, depth: usize) -> isl::Result<Set> {
        let (region, writer) = (&self.region, &self.region.statements[write.statement]);
        let mut lasting = Set::new(writer.depth(), &writer.domain);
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

    /// Puts each list of statements in the loops of another: before it for 0, and after it for 1. Of two
    /// lists for one place, the earlier ends up further from it.
    pub(super) fn insert_beside(&mut self, lists: Vec<(StmtId, usize, Vec<Statement>)>) -> Done {
        let mut region = (*self.region).clone();
        let by_statement = lists.into_iter().into_group_map_by(|&(id, ..)| id);
        for (id, lists) in by_statement.into_iter().sorted_by_key(|&(id, _)| Reverse(id)) {
            let mut group = vec![region.statements[id].clone()];
            for (_, side, list) in lists.into_iter().rev() {
                let at = side * group.len();
                group.splice(at..at, list);
            }
            region.statements[id] = group.remove(group.len() - 1);
            self.splice(&mut region, id, group, &[]);
        }
        self.deps = Rc::new(Dependences::of(&region)?);
        self.region = Rc::new(region);
        Ok(())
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
                all.union(&Set::new(own.depth(), &own.domain).image(subscript)).coalesce()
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
        let name = format!("{}_{purpose}", self.arrays[array].name);
        let name = unique(name, |name| self.arrays.values().any(|own| own.name == name));
        let kind = ArrayKind::Scalar { bytes: self.arrays[array].unit() as u32, live_out: false };
        let copy = self.arrays.push(Array { name, rank: depth + lengths.len(), kind });
        self.copies.insert(copy, Duplicate { original: array, lengths });
        copy
    }
}

impl Statement {
    /// An address that comes from a copy moves with counters that the array did not.
    pub(super) fn forget_strides(&mut self) {
        self.accesses.iter_mut().for_each(|access| access.strides.clear());
    }

    /// A statement in the same loops that copies one value, of the type that this one assigns.
    pub(super) fn moving(&self, letter: u8, from: &Access, to: &Access, domain: Cond) -> Self {
        let Action::Assign { value, .. } = self.action else { unreachable!("a plain access") };
        let mut nodes = cranelift_entity::PrimaryMap::new();
        let value = nodes.push(Node { operation: Operation::Read(0), ..self.nodes[value].clone() });
        let accesses = [(from, false), (to, true)];
        Statement {
            name: self.name.piece(letter),
            action: Action::Assign { target: 1, value },
            accesses: accesses.map(|(own, is_write)| Access { is_write, ..own.clone() }).into(),
            reduction: None,
            reassociates: false,
            fill: None,
            guard: Guard::ALWAYS,
            domain,
            nodes,
            ..self.clone()
        }
    }
}
