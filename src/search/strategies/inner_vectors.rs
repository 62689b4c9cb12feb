//! Vectors for an innermost loop with a square root that may set `errno`, which LLVM leaves scalar,
//! or with a test of data. LLVM gives that a masked store in every iteration, while lxform skips a
//! vector none of whose lanes passes. So too with a table of indices, which is often a plain shift.

use crate::isl;
use crate::model::{OpKind, Operation, Statement};
use crate::schedule::{Leaf, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let leaves = node.leaves();
    let is_wanted = |leaf: &&Leaf| {
        draft.statement(leaf).needs_own_vectors()
            || !draft.statement(leaf).guard.is_always()
            || has_neighbour_tables(draft.statement(leaf))
    };
    let is_dense = |leaf: &&Leaf| {
        let counter = pivot(&leaf.rows[depth]);
        counter.is_some_and(|at| {
            draft
                .moving(leaf, at)
                .all(|access| access.is_contiguous_in(at) || access.address.is_some())
        })
    };
    if let Some(lanes) = draft.lanes(&leaves)
        && node.is_innermost()
        && site.is_plain()
        && leaves.iter().any(is_wanted)
        && leaves.iter().all(is_dense)
        && !draft.schedule.carries(&leaves, depth)?
    {
        let step = Step::Vectorize { name: node.name, lanes: lanes.into() };
        proposals.add(Mechanism::RegisterTile, node, |draft| draft.apply(step))?;
    }
    Ok(())
}

/// Whether tables of indices lead to the neighbours of a stencil, or to data with so much arithmetic
/// that vectors gain even if it is scattered. A bare gather is quickest as it is.
fn has_neighbour_tables(statement: &Statement) -> bool {
    const STENCIL: usize = 3;
    let divides = statement.nodes.values().any(|node| {
        !node.is_integer
            && matches!(node.operation, Operation::Apply(OpKind::Infix("/") | OpKind::Sqrt, _))
    });
    statement.reads().filter(|read| read.address.is_some()).any(|gather| {
        divides || statement.reads().filter(|read| read.array == gather.array).count() >= STENCIL
    })
}
