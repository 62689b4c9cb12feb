//! The loops that LLVM leaves scalar for fear of overlap, and that a guard frees.

use itertools::iproduct;

use crate::model::{Access, Assumption, Extent, Region, Statement};

/// Whether LLVM has no test of overlap for an innermost loop of the source with these statements,
/// or one that always fails.
pub fn stays_scalar(region: &Region, statements: &[&Statement]) -> bool {
    let Some(inner) = statements.first().and_then(|first| first.depth().checked_sub(1)) else {
        return false;
    };
    let accesses = statements.iter().flat_map(|statement| region.in_memory(statement));
    let stores = accesses.clone().filter(|access| access.is_write && access.uses(inner));
    iproduct!(stores, accesses).any(|(store, other)| {
        is_unbounded(region, other, inner) || interleave(region, store, other, inner)
    })
}

/// Whether a table of indices takes a read through an array that may overlap another.
fn is_unbounded(region: &Region, read: &Access, inner: usize) -> bool {
    let is_its = |extent: &Extent| matches!(extent, Extent::Indexed { name, .. } if *name == region.arrays[read.array].name);
    let is_tested =
        |test: &Assumption| matches!(test, Assumption::Disjoint(a, b) if is_its(a) || is_its(b));
    read.address.is_some()
        && read.computed_stride(inner).is_none()
        && region.assumptions.iter().any(is_tested)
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
