//! What was computed under this budget, since a search asks the same questions again and again.
//!
//! Equal conditions give one object, and an operation on the same objects gives one result. So a whole
//! chain of operations is found again by its operands' addresses, as in a BDD package's computed table.

use std::any::Any;
use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Set;
use super::budget::has_operation;
use super::context::Raw;
use crate::model::Cond;

/// The most answers that are kept. After that the table starts afresh.
const ANSWERS: usize = 1 << 15;

/// An operation's name, its operands, and its numeric argument.
type Question = (&'static str, [Raw; 2], usize);

struct Answer {
    value: Box<dyn Any>,
    /// While these live, no other object has their addresses. To isl a set is a kind of map.
    _operands: [Set; 2],
}

#[derive(Default)]
pub(super) struct Table {
    /// By their number of dimensions.
    sets: FxHashMap<usize, FxHashMap<Cond, Set>>,
    answers: FxHashMap<Question, Answer>,
}

thread_local! {
    static TABLE: RefCell<Table> = RefCell::default();
}

pub(super) fn replace(table: Table) -> Table {
    TABLE.replace(table)
}

/// The set of `dims` dimensions for `cond`, which `make` makes if there is none.
pub(super) fn set(dims: usize, cond: &Cond, make: impl FnOnce() -> Raw) -> Set {
    TABLE.with_borrow_mut(|table| {
        let sets = table.sets.entry(dims).or_default();
        let known = sets.get(cond).cloned();
        known.unwrap_or_else(|| sets.entry(cond.clone()).or_insert(Set(make())).clone())
    })
}

/// What `ask` gives, which must follow from `question` alone. A known answer costs one operation.
pub(super) fn answer<T: Clone + 'static>(question: Question, ask: impl FnOnce() -> T) -> T {
    let (_, operands, _) = question;
    if operands.iter().any(|operand| operand.is_null()) || !has_operation() {
        return ask();
    }
    let known = |table: &Table| table.answers.get(&question)?.value.downcast_ref().cloned();
    TABLE.with_borrow(known).unwrap_or_else(|| {
        let value = ask();
        let _operands = operands.map(|operand| Set(isl!(isl_map_copy(operand => Raw) -> Raw)));
        TABLE.with_borrow_mut(|table| {
            if table.answers.len() == ANSWERS {
                table.answers.clear();
            }
            table.answers.insert(question, Answer { value: Box::new(value.clone()), _operands });
        });
        value
    })
}
