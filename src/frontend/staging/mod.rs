//! Stage 7: puts what the guard reads from memory in an order in which none of it can trap.
//!
//! The region describes the *ideal run*, in which each size and pointer keeps the value that it has
//! before the loops, and each row is as long as the first. The original follows the ideal run until a
//! store changes one of them, or it meets a row of another length. So the
//! guard may perform an operation ahead of the loops if
//!
//! 1. the ideal run performs it,
//! 2. no store that comes before it there changes a cell that its operands, or the way to it,
//!    depend on, and
//! 3. each length of a row that is read before it there is the expected one.
//!
//! Each is proved, or tested with what earlier stages have read. If no order allows that, the region
//! is refused, and the search goes on with fewer nests.

mod cells;
mod hoisting;
mod inspection;
mod order;

use self::cells::Cell;
use super::control::domains::Domains;
use super::memory::arrays::Arrays;
use super::refusal::Attempt;
use super::symbolic::Evaluator;

/// Fills in the binding's stages, and the inspection that follows them.
pub fn arrange(evaluator: &mut Evaluator, domains: &Domains, arrays: &Arrays) -> Attempt<()> {
    let cells = Cell::all(evaluator, domains);
    hoisting::arrange(evaluator, domains, arrays, &cells)?;
    evaluator.binding.inspection = inspection::whole(evaluator, domains, arrays, &cells)?;
    Ok(())
}
