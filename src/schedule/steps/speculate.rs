//! Lets an update that skips zeros hold its target in a register, and have its operands packed.
//!
//! Either touches cells that only an instance which passes the test would. So the guard first finds
//! such an instance for each of them: one in each row, and one in each column, of what is tested.

use std::rc::Rc;

use itertools::Itertools;

use super::Done;
use crate::isl::Set;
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
        let is_covered = |access: &Access| {
            access.certain
                || access.address.is_none() && !counters.iter().all(|&at| access.uses(at))
        };
        let domain = Set::new(statement.depth(), &statement.domain);
        let bounds: Vec<_> =
            (0..statement.depth()).map(|at| domain.bounds(&Aff::var(at))).try_collect()?;
        let within = |(at, [first, last]): (usize, &[Aff; 2])| {
            Aff::var(at).at_least(first.clone()).and(Aff::var(at).at_most(last.clone()))
        };
        let hull = domain.params().resized(statement.depth());
        let hull = hull.such_that(&Cond::all(bounds.iter().enumerate().map(within)));
        if !statement.accesses.iter().all(is_covered) || !hull.is_subset(&domain)? {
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
            statement.varying(counters, |at| moves(&statement.accesses[at]))[test.as_u32() as usize]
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
