//! The loops that LLVM leaves scalar for fear of overlap, and that a guard frees.

use itertools::iproduct;

use crate::model::{Access, Assumption, Premise, Region, Statement};

/// Whether LLVM's test of overlap always fails for an innermost loop of the source with these
/// statements.
pub fn stays_scalar(region: &Region, statements: &[&Statement]) -> bool {
    let Some(inner) = statements.first().and_then(|first| first.depth().checked_sub(1)) else {
        return false;
    };
    let accesses = statements.iter().flat_map(|statement| region.in_memory(statement));
    let stores = accesses.clone().filter(|access| access.is_write && access.uses(inner));
    iproduct!(stores, accesses).any(|(store, other)| interleave(region, store, other, inner))
}

/// Whether `reader` loads from the row that one of a loop's statements stores to, at a distance whose
/// sign only the guard knows. LLVM wants the two ranges apart, in new loops too.
pub fn reads_across_gap(region: &Region, reader: &Statement, all: &[&Statement]) -> bool {
    let is_known = |store: &Access| {
        let premise = Premise::NotNegative(store.array);
        let mut tests = region.assumptions.iter();
        tests.any(|test| matches!(test, Assumption::Holds(own, _) if *own == premise))
    };
    let mut stores = all.iter().map(|writer| writer.target()).filter(|store| is_known(store));
    stores.any(|store| reader.reads().any(|read| store.open_gap(read).is_some()))
}

/// Whether two accesses keep to different columns of the same rows, as `a[i][j]` and `a[i][k]` do in
/// an elimination. LLVM makes its test before the loop over those rows, with ranges that span them all.
fn interleave(region: &Region, store: &Access, other: &Access, inner: usize) -> bool {
    let ends = store.subscripts.split_last().zip(other.subscripts.split_last());
    let Some(((ours, row), (theirs, other_row))) = ends else { return false };
    store.array == other.array
        && region.arrays[store.array].memory().is_some_and(|memory| memory.table.is_none())
        && row == other_row
        && row.iter().any(|subscript| inner > 0 && subscript.uses(inner - 1))
        && (ours.clone() - theirs.clone()).as_constant().is_none()
}
