//! Lets an update that skips zeros hold its target in a register, and have its operands packed.
//!
//! Either touches cells that only an instance which passes the test would. So the guard first finds
//! such an instance for each of them: one in each row, and one in each column, of what is tested.

use std::rc::Rc;

use itertools::Itertools;

use super::Done;
use crate::isl::{self, Map, Set};
use crate::model::*;
use crate::schedule::{Schedule, StepError};

impl Schedule {
    /// The statement keeps its test, but its accesses count as certain. An instance that fails is as
    /// one that stores what it has read.
    pub(in crate::schedule) fn speculate(&mut self, name: StmtLabel) -> Done {
        let id = self.find_statement(name)?;
        let refuse = |why| StepError::NotSpeculable(name, why);
        let statement = &self.region.statements[id];
        let counters = self.region.tested_counters(statement);
        let counters = counters.ok_or_else(|| {
            refuse("it is no update under one test of a matrix that stays the same")
        })?;
        let domain = Set::of(statement);
        let bounds: Vec<_> =
            (0..statement.depth()).map(|at| domain.bounds(&Aff::var(at))).try_collect()?;
        if !is_covered(statement, &domain, counters, &bounds)? {
            return Err(refuse("one pass in each row and column would not touch all of its cells"));
        }
        let runs = Assumption::Holds(Premise::Runs, domain.params().coalesce().to_cond()?);
        let passes = Passes { id, statement: statement.clone(), counters, bounds };
        let region = Rc::make_mut(&mut self.region);
        region.assumptions.extend([runs, Assumption::Passes(Box::new(passes))]);
        region.statements[id].accesses.iter_mut().for_each(|access| access.certain = true);
        Ok(())
    }
}

/// Whether the guard may make the test anywhere within the `bounds` of its two `counters`, and one
/// pass in each row and column shows that the source touches every cell of every access.
fn is_covered(
    statement: &Statement,
    domain: &Set,
    counters: [usize; 2],
    bounds: &[[Aff; 2]],
) -> isl::Result<bool> {
    let depth = statement.depth();
    // The instances, with some counters taking all values within their bounds.
    let widened = |free: &[usize]| {
        let image = |at: usize| match (free.contains(&at), Aff::var(depth + at), &bounds[at]) {
            (true, new, [first, last]) => {
                new.clone().at_least(first.clone()).and(new.at_most(last.clone()))
            }
            (false, new, _) => new.equals(Aff::var(at)),
        };
        domain.apply(&Map::new(depth, depth, &Cond::all((0..depth).map(image))))
    };
    let tested = counters.map(Aff::var);
    if !widened(&counters).image(&tested).is_subset(&domain.image(&tested))? {
        return Ok(false);
    }
    // Wherever a search along such a counter ends, it has found an instance for each of the others.
    let mut searched = Vec::new();
    for counter in counters {
        if widened(&[counter]).is_subset(domain)? {
            searched.push(counter);
        }
    }
    let cells = |access: &Access| domain.image(&access.subscripts);
    for access in statement.accesses.iter().filter(|access| !access.certain) {
        let mut is_touched = searched.iter().any(|&counter| !access.uses(counter));
        // In `a[i][k] * a[j][k]`, the test of one factor also reads the other.
        for sure in statement.reads().filter(|read| read.certain && !access.is_write) {
            is_touched = is_touched
                || (sure.array, &sure.width) == (access.array, &access.width)
                    && cells(access).is_subset(&cells(sure))?;
        }
        if !is_touched {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Region {
    /// The two counters that the one test of an update depends on, if the guard could make that test.
    pub fn tested_counters(&self, statement: &Statement) -> Option<[usize; 2]> {
        let tests = statement.guard.tests();
        let (&[&test], true) = (&tests[..], statement.guard.is_conjunction()) else { return None };
        let is_written =
            |array| self.statements.values().any(|other| other.target().array == array);
        let is_known = |read: &Access| {
            let is_memory = self.arrays[read.array].memory().is_some();
            is_memory && read.certain && read.address.is_none() && !is_written(read.array)
        };
        let varies = |counters: &[usize], moves: &dyn Fn(&Access) -> bool| {
            statement.varying(counters, |at| moves(&statement.accesses[at]))[test.index()]
        };
        let is_update = matches!(statement.action, Action::Assign { .. })
            && statement.reads().any(|read| read.same_cells(statement.target()))
            && statement.accesses.iter().filter(|access| access.is_write).count() == 1
            && statement.accesses.iter().all(|access| access.address.is_none())
            && statement.sqrt().is_none();
        let counters = (0..statement.depth()).filter(|&at| varies(&[at], &|read| read.uses(at)));
        counters.collect_array().filter(|_| is_update && !varies(&[], &|read| !is_known(read)))
    }
}
