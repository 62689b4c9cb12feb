//! Gives a scalar a cell for each iteration: in a buffer, or in the array that it comes from or goes to.

use itertools::iproduct;

use super::Done;
use crate::deps::{self, End};
use crate::isl::{self, Set};
use crate::model::{Access, Aff, ArrayId, ArrayKind, Cond, Region, Statement, StmtId, StmtLabel};
use crate::schedule::{Schedule, StepError};

impl Schedule {
    pub(in crate::schedule) fn expand(&mut self, scalar: ArrayId, home: Option<StmtLabel>) -> Done {
        let Some(home) = home else {
            self.expanded.insert(scalar);
            return Ok(());
        };
        let store = self.find_statement(home)?;
        if let Some(why) = obstacle(&self.region, scalar, store)? {
            return Err(StepError::NoHome(self.region.arrays[scalar].name.clone(), home, why));
        }
        let mut region = (*self.region).clone();
        let cell = home_cell(&region.statements[store], scalar).clone();
        ends(&self.region, scalar).into_iter().for_each(|(end, _)| region.remap(end, &cell));
        for statement in region.statements.values_mut().filter(|statement| is_idle(statement)) {
            statement.domain = false.into();
        }
        let keep = |leaf: &crate::schedule::Leaf| {
            (!is_idle(&region.statements[leaf.statement])).then(|| leaf.clone())
        };
        self.roots = self.roots.iter().filter_map(|root| root.filter_map(&mut { keep })).collect();
        Ok(self.adopt(region)?)
    }
}

/// All accesses of an array.
fn ends(region: &Region, array: ArrayId) -> Vec<(End, &Access)> {
    let all = region.statements.iter().flat_map(|(statement, user)| {
        user.accesses.iter().zip(0..).map(move |(own, access)| (End { statement, access }, own))
    });
    all.filter(|(_, access)| access.array == array).collect()
}

/// Whether a statement copies a cell to itself.
fn is_idle(statement: &Statement) -> bool {
    statement.copied().is_some_and(|source| source.same_cells(statement.target()))
}

/// The cell that a statement loads the scalar from, or else the one that it writes.
fn home_cell(statement: &Statement, scalar: ArrayId) -> &Access {
    statement.copied().filter(|_| statement.target().array == scalar).unwrap_or(statement.target())
}

/// Why the scalar cannot live in the cell that `store` writes, or loads it from.
///
/// It can if that cell is sure to be overwritten by `store` or has the scalar's only value, and if from the scalar's first value
/// to its last use nothing else reads what the cell held, or writes another value to it.
fn obstacle(region: &Region, scalar: ArrayId, store: StmtId) -> isl::Result<Option<&'static str>> {
    let (array, last) = (&region.arrays[scalar], &region.statements[store]);
    let (home, rank) = (home_cell(last, scalar), array.rank);
    let is_plain = home.certain
        && (home.is_write || home.address.is_none() && last.guard.is_always())
        && home.origin.is_some()
        && last.depth() == rank;
    let fits = home.width.as_constant().map(|cells| cells * region.arrays[home.array].unit())
        == Some(array.unit());
    if !is_plain
        || !fits
        || region.copies.contains_key(&scalar)
        || matches!(array.kind, ArrayKind::Scalar { live_out: true, .. })
    {
        return Ok(Some("that is no store of the scalar's size, made once for each of its values"));
    }
    let (own, others) = (ends(region, scalar), ends(region, home.array));
    let stored = Set::new(rank, &last.domain);
    for (end, access) in &own {
        let user = &region.statements[end.statement];
        let late = access.is_write
            && if home.is_write { end.statement > store } else { end.statement != store };
        if late
            || region.common_depth(end.statement, store) < rank
            || !Set::of(user).resized(rank).is_subset(&stored)?
        {
            return Ok(Some("the store does not follow each of the scalar's values"));
        }
    }
    let copies_scalar =
        |id: StmtId| region.statements[id].copied().is_some_and(|source| source.array == scalar);
    // The pairs, in one iteration of the scalar's loops, of `from` and then `to` on the home cell.
    let follows = |from: StmtId, to: StmtId, other: &Access, other_is_first: bool| {
        let (source, sink) = (&region.statements[from], &region.statements[to]);
        let same = if other_is_first {
            deps::same_cell(source, other, sink, home)
        } else {
            deps::same_cell(source, home, sink, other)
        };
        let together = (0..rank).map(|at| Aff::var(at).equals(Aff::var(source.depth() + at)));
        deps::instances(region, from, to)
            .meets(&Cond::all(together.chain([same, deps::precedes(region, from, to)])))
    };
    for ((end, access), (other, foreign)) in iproduct!(&own, &others) {
        if region.common_depth(other.statement, store) < rank
            || (foreign.is_write && foreign.same_cells(home) && copies_scalar(other.statement))
        {
            continue;
        }
        let hides = access.is_write
            && !foreign.is_write
            && (other.statement <= store)
            && follows(end.statement, other.statement, foreign, false)?;
        let within = own.iter().any(|(first, access)| {
            access.is_write
                && (first.statement < other.statement
                    || region.common_depth(first.statement, other.statement) > rank)
        });
        let clobbers = !access.is_write
            && foreign.is_write
            && within
            && follows(other.statement, end.statement, foreign, true)?;
        if hides || clobbers {
            return Ok(Some(
                "its old contents are still read, or it is written, while the scalar is in use",
            ));
        }
    }
    Ok(None)
}
