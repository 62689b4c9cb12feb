//! Stage 7: puts what the guard reads from memory in an order in which none of it can trap.
//!
//! The region describes the *ideal run*, in which each size and pointer keeps the value that it has
//! before the loops. The original follows the ideal run until a store changes one of them. So the
//! guard may perform an operation ahead of the loops if
//!
//! 1. the ideal run performs it, and
//! 2. no store that comes before it there changes a cell that its operands, or the way to it,
//!    depend on.
//!
//! Each is proved, or tested with what earlier stages have read. If no order allows that, the region
//! is refused, and the search goes on with fewer nests.

mod cells;
mod hoisting;
mod order;
mod tables;

use self::cells::Cell;
use super::domains::Domains;
use super::memory::arrays::Arrays;
use super::refusal::Attempt;
use super::symbolic::Evaluator;
use crate::model::Assumption;

/// Fills in the binding's stages, and its order for the tables in `assumptions`.
pub fn arrange(
    evaluator: &mut Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    assumptions: &[Assumption],
) -> Attempt<()> {
    let cells = Cell::all(evaluator, domains);
    hoisting::arrange(evaluator, domains, arrays, &cells)?;
    for assumption in assumptions {
        if let Assumption::RowsApart { tables, .. } = assumption {
            evaluator.binding.row_walk = tables::walk(evaluator, domains, arrays, &cells, tables)?;
        }
    }
    Ok(())
}
