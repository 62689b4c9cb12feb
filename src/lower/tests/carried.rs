//! When a recurrence of jammed rows stays in registers.

use super::nests::{Cell, Item, original};
use crate::lower::validate::validate;
use crate::lower::{Store, lower};
use crate::model::{Int, LoopLabel, StmtId};
use crate::schedule::{Step, check};

/// `a[i][factor * j + offset]`.
fn cell(factor: Int, offset: Int) -> Cell {
    vec![[1, 0, 0, 0], [0, factor, 0, offset]]
}

/// Whether `a[i][j] = a[i][j - 1]` reads a register, if a store to `other` follows it.
fn is_carried_beside(other: Cell) -> bool {
    let around =
        |body, last| Item::Loop { first: 0, last, from_outer: false, descends: false, body };
    let recurrence = Item::Assign(vec![cell(1, -1), cell(1, 0)]);
    let body = vec![recurrence, Item::Assign(vec![vec![[0, 1, 0, 0]], other])];
    let source = original(&[around(vec![around(body, 9)], 3)]);
    let jammed =
        source.then(&Step::UnrollJam { name: LoopLabel::of_source(0), copies: 2 }).unwrap();
    let program = lower(&check(&jammed).unwrap(), 16).unwrap();
    assert_eq!(validate(&source.region, &jammed.region, &program).err(), None);
    let mut runs = program.runs().filter(|run| run.statement == StmtId::from_u32(0));
    runs.any(|run| matches!(run.places[0].store, Store::Buffer(_)))
}

#[test]
fn a_cell_is_carried_past_stores_that_spare_it() {
    assert!(is_carried_beside(cell(1, 1)));
    assert!(is_carried_beside(cell(1, -2)));
}

#[test]
fn a_cell_with_a_second_writer_is_read_from_memory() {
    assert!(!is_carried_beside(cell(1, 0)), "in the iteration that stores it");
    assert!(!is_carried_beside(cell(1, -1)), "in the iteration that reads it");
    assert!(!is_carried_beside(cell(0, 5)), "in one iteration only");
}
