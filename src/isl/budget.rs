//! Limits on isl's work. They count steps, never time, so results do not depend on the machine.
//!
//! isl itself counts *operations*: allocations and pivots. But one pivot can take any time, since
//! a tableau can have any size and its numbers any length. So a budget also limits *arithmetic*,
//! which `meter.c` counts.

use std::cell::Cell;
use std::ffi::{c_int, c_ulong};

use super::cache;
use super::context::{ARITHMETIC_PER_OPERATION, Raw, context};
use super::error::{Error, Fault};

thread_local! {
    /// Why the wrapper itself has made a null object under this budget.
    static EXCUSE: Cell<Option<Error>> = const { Cell::new(None) };
}

/// What is left of a budget.
struct Allowance {
    operations: c_ulong,
    arithmetic: i64,
    excuse: Option<Error>,
}

impl Allowance {
    fn current() -> Allowance {
        let operations = operations_left();
        Allowance { operations, arithmetic: arithmetic_left(), excuse: EXCUSE.get() }
    }

    fn install(&self) {
        forget_error();
        isl!(isl_ctx_resume(context() => Raw) -> ());
        isl!(isl_ctx_reset_operations(context() => Raw) -> ());
        limit_operations(self.operations.max(1));
        isl!(lxform_allow_arithmetic(context() => Raw, self.arithmetic => i64) -> ());
        EXCUSE.set(self.excuse);
        if self.operations == 0 {
            isl!(isl_ctx_abort(context() => Raw) -> ());
        }
    }
}

/// Allows this many more operations on this thread, whatever was left.
pub fn budget(operations: u32) {
    cache::replace(Default::default());
    let arithmetic = i64::from(operations) * ARITHMETIC_PER_OPERATION;
    Allowance { operations: operations.into(), arithmetic, excuse: None }.install();
}

/// Runs `work` on a budget of its own. The budget around it is neither charged nor consulted, so
/// the outcome is the same whatever ran before, and what runs after does not depend on it.
pub fn with_budget<T>(operations: u32, work: impl FnOnce() -> T) -> T {
    let (outer, table) = (Allowance::current(), cache::replace(Default::default()));
    budget(operations);
    let result = work();
    cache::replace(table);
    outer.install();
    result
}

/// Why isl has just given null, or an error.
pub(super) fn last_error() -> Error {
    const NONE: c_int = 0;
    let has_complained = isl!(isl_ctx_last_error(context() => Raw) -> c_int) != NONE;
    match EXCUSE.get() {
        _ if !has_operation() => Error::OverBudget,
        Some(excuse) => excuse,
        None if has_complained => Fault::Refused.into(),
        // The null is left from a budget before this one.
        None => Error::OverBudget,
    }
}

/// A null object, which is reported as `error` when a question is asked of it.
pub(super) fn null_for(error: Error) -> Raw {
    EXCUSE.set(Some(error));
    std::ptr::null_mut()
}

pub(super) fn forget_error() {
    isl!(isl_ctx_reset_error(context() => Raw) -> ());
}

fn limit_operations(most: c_ulong) {
    isl!(isl_ctx_set_max_operations(context() => Raw, most => c_ulong) -> ());
}

/// Takes one operation, if there is one.
pub(super) fn has_operation() -> bool {
    isl!(isl_ctx_next_operation(context() => Raw) -> c_int) == 0
}

/// isl does not tell its count, so this bisects for the limit at which it refuses. Each probe that
/// it grants counts too, which makes the answer low by a few. The limit must then be set again.
fn operations_left() -> c_ulong {
    let most = isl!(isl_ctx_get_max_operations(context() => Raw) -> c_ulong);
    let (mut refused, mut granted) = (0, most + 1);
    while granted - refused > 1 {
        let middle = refused.midpoint(granted);
        limit_operations(middle);
        *(if has_operation() { &mut granted } else { &mut refused }) = middle;
    }
    most - refused
}

fn arithmetic_left() -> i64 {
    isl!(lxform_arithmetic_left() -> i64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isl::Set;
    use crate::model::{Aff, Cond, Int};

    /// Whether a box has a point whose coordinates, times these factors, add up to 1.
    fn has_solution(factors: &[Int]) -> Result<bool, Error> {
        let terms = factors.iter().enumerate().map(|(at, &factor)| Aff::var(at) * factor);
        let sum = terms.fold(Aff::default(), |sum, term| sum + term);
        let within = |at| Aff::var(at).at_least(-99).and(Aff::var(at).at_most(99));
        Set::new(factors.len(), &Cond::all((0..factors.len()).map(within))).meets(&sum.equals(1))
    }

    #[test]
    fn an_inner_budget_is_apart_from_the_outer() {
        budget(100_000);
        assert_eq!(with_budget(10, || has_solution(&[3, 5])), Err(Error::OverBudget));
        assert_eq!(has_solution(&[3, 5]), Ok(true));

        budget(10);
        assert_eq!(has_solution(&[3, 5]), Err(Error::OverBudget));
        assert_eq!(with_budget(100_000, || has_solution(&[3, 5])), Ok(true));
        assert_eq!(has_solution(&[3, 5]), Err(Error::OverBudget));
    }

    #[test]
    fn an_inner_budget_does_not_refill_the_outer() {
        let rounds = |between: fn()| {
            budget(100_000);
            let round = |&factor: &Int| (between(), has_solution(&[3, factor])).1.is_ok();
            (1..10_000).take_while(round).count()
        };
        let (plain, interrupted) = (rounds(|| ()), rounds(|| with_budget(1000, || ())));
        assert!(plain < 9999 && (plain * 8 / 10..=plain).contains(&interrupted), "{interrupted}");
    }

    #[test]
    fn long_numbers_are_charged_for() {
        let cost = |factors: &[Int]| {
            budget(1_000_000);
            has_solution(factors).unwrap();
            1_000_000 * ARITHMETIC_PER_OPERATION - arithmetic_left()
        };
        let long = [913163530062, 749834549841, 652238066603, 585212031809];
        assert!(cost(&long) > 20 * cost(&[91, 74, 65, 58]));
    }

    #[test]
    fn each_failure_has_its_own_error() {
        budget(1_000_000);
        let mismatched = Set::universe(1).intersect(&Set::universe(2));
        assert_eq!(mismatched.is_empty(), Err(Fault::Refused.into()));

        budget(1_000_000);
        let far = Set::new(1, &Aff::var(0).at_least(1 << 70));
        assert_eq!(far.least(&Aff::var(0)), Err(Error::NumberTooLarge));

        let step = |at| Aff::choose(Aff::var(0).at_least(at), 1.into(), 0.into());
        let sum = (0..40).map(step).fold(Aff::default(), |sum, step| sum + step);
        assert_eq!(Set::new(1, &sum.at_least(9)).is_empty(), Err(Error::TooManyCases));
    }
}
