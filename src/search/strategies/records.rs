//! Runs the records of a table as lanes, when each is compared with many others.
//!
//! ```text
//! for i by vectors:      copy these records, transposed
//!   for w by a few:
//!     for d:             a sum for each record and each of the few
//!     …                  what follows the sums, such as an arg-min, in lanes too
//! ```
//!
//! Unlike a product's register tile, this needs no buffer for the sums, however they are used.

use itertools::Itertools;

use crate::isl;
use crate::model::Int;
use crate::schedule::{Leaf, Placed, Step, Storage};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::site::{Proposals, Site};

/// The registers of records, and the copies of the loop that uses them again.
const SHAPES: [(u32, Int); 2] = [(2, 4), (2, 1)];

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    if node.height() != 3 || !site.is_plain() {
        return Ok(());
    }
    let placed = draft.schedule.placed();
    let deepest = |own: &&Placed| own.path.starts_with(&site.path) && own.loops.len() == depth + 3;
    let deepest = placed.iter().filter(deepest).collect_vec();
    let reads = deepest.iter().map(|own| transposed(draft, own.leaf, depth));
    let reads = reads.collect::<Option<Vec<_>>>().unwrap_or_default().concat();
    let Ok(loops) = deepest.iter().map(|own| &own.loops[depth + 1..]).all_equal_value() else {
        return Ok(());
    };
    let Some(serial) = (!reads.is_empty()).then(|| draft.serial(&site.path)).transpose()?.flatten()
    else {
        return Ok(());
    };
    let (leaf, [others, fields]) = (deepest[0].leaf, [0, 1].map(|at| &loops[at].name));
    for (registers, copies) in SHAPES {
        proposals.add(Mechanism::RegisterTile, node, |draft| {
            bound_fields(draft, fields, leaf, Int::from(registers) * reads.len() as Int)?;
            draft.vectorize(&node.name, registers, &serial)?;
            if copies > 1 {
                draft.apply(Step::UnrollJam { name: others.clone(), copies })?;
            }
            for (statement, read) in &reads {
                draft.apply(Step::Pack {
                    name: node.name.clone(),
                    statement: statement.clone(),
                    read: *read,
                })?;
            }
            let (path, node) = draft.lookup(&node.name)?;
            let mut boxes = node.packs.iter().map(|&read| draft.schedule.packed_box(&path, read));
            Ok(boxes.try_for_each(|found| found.map(drop))?)
        })?;
    }
    Ok(())
}

/// The reads that lanes along the loop at `depth` would find scattered, as `pack` names them. There
/// is no answer if the next loop would not use the copy of one again.
fn transposed(draft: &Draft, leaf: &Leaf, depth: usize) -> Option<Vec<(String, usize)>> {
    let (record, other) = (pivot(&leaf.rows[depth])?, pivot(&leaf.rows[depth + 1])?);
    let (statement, region) = (draft.statement(leaf), &draft.schedule.region);
    let scattered = (1..).zip(statement.reads()).filter(|(_, read)| {
        region.arrays[read.array].memory().is_some()
            && read.uses(record)
            && !read.is_contiguous_in(record)
    });
    let named = |(number, read): (usize, &crate::model::Access)| {
        (!read.uses(other)).then(|| (statement.name.clone(), number))
    };
    scattered.map(named).collect()
}

/// Leaves records to the original loops if so many registers of each field would not fit a buffer.
fn bound_fields(draft: &mut Draft, name: &str, leaf: &Leaf, registers: Int) -> Trial {
    let field = leaf.rows.last().and_then(pivot).ok_or(Abandoned::Inapplicable)?;
    let most = Storage::STACK_BYTES / (registers * Int::from(draft.model.machine.vector_bytes));
    match draft.model.known_extent(leaf.statement, field) {
        Some(fields) if fields <= most as f64 => Ok(()),
        Some(fields) if fields < 1e6 => Err(Abandoned::Inapplicable),
        _ => draft.apply(Step::Limit { name: name.into(), most }),
    }
}
