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
use crate::model::{Access, Int, LoopLabel, StmtLabel};
use crate::schedule::{Leaf, Node, Placed, Step, Storage};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::site::{Proposals, Site};

/// The registers of records, and the copies of the loop that uses them again.
const SHAPES: [(u32, Int); 2] = [(2, 4), (2, 1)];

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, .. } = *site;
    if node.height() != 3 || !site.is_plain() {
        return Ok(());
    }
    // A later loop that cannot be lanes, as where a point is added to its centre, runs by itself.
    let is_tail = |inner: &Node| inner.as_loop().is_none_or(|inner| inner.is_innermost());
    let searches = node.body.iter().rposition(|inner| !is_tail(inner)).map_or(0, |at| at + 1);
    let (head, tail) = node.body.split_at(searches);
    let apart = match tail.iter().any(|inner| inner.as_loop().is_some()) {
        true if draft.serial(&site.path)?.is_none() => {
            let head = head.iter().flat_map(Node::leaves).collect_vec();
            draft.with(|draft| draft.distribute(node.name, [head]))?
        }
        _ => None,
    };
    let head = apart.as_ref().and_then(|apart| Site::named(apart, node.name));
    let site = head.as_ref().unwrap_or(site);
    let Site { draft, node, .. } = *site;
    // Either table may give the records. The one with fewer tiles to copy has room for longer ones.
    let names = node.perfect_nest().iter().take(2).map(|own| own.name).rev().collect_vec();
    let turned = match &names[..] {
        [_, _] => draft.with(|draft| draft.apply(Step::Interchange(names.clone())))?,
        _ => None,
    };
    let other = turned.as_ref().and_then(|turned| Site::named(turned, names[0]));
    let tables = [Some(site), other.as_ref()].into_iter().flatten().filter_map(Table::of);
    let Some(table) = tables.min_by_key(|table| table.tiles) else { return Ok(()) };
    let Some(serial) = table.site.draft.serial(&table.site.path)? else { return Ok(()) };
    let name = table.site.node.name;
    let fits = |&(registers, copies): &(u32, Int)| {
        table.sums * Int::from(registers) * copies <= draft.model.machine.registers.into()
    };
    for (registers, copies) in SHAPES.into_iter().filter(fits) {
        proposals.add(Mechanism::RegisterTile, node, |draft| {
            *draft = table.site.draft.clone();
            bound_fields(draft, table.fields, table.leaf, Int::from(registers) * table.tiles)?;
            draft.vectorize(name, registers, &serial)?;
            if copies > 1 {
                draft.apply(Step::UnrollJam { name: table.others, copies })?;
            }
            for (statement, read) in table.reads.iter().cloned() {
                draft.apply(Step::Pack { name, statement, read })?;
            }
            let (path, node) = draft.lookup(name)?;
            let mut boxes = node.packs.iter().map(|&read| draft.schedule.packed_box(&path, read));
            Ok(boxes.try_for_each(|found| found.map(drop))?)
        })?;
    }
    Ok(())
}

/// A loop over records, around one over the others, around one over their fields.
struct Table<'s, 'a, 'd> {
    site: &'s Site<'a, 'd>,
    others: LoopLabel,
    fields: LoopLabel,
    leaf: &'d Leaf,
    /// The reads to pack, and how many of them differ.
    reads: Vec<(StmtLabel, usize)>,
    tiles: Int,
    /// The values that each pair of records keeps from one field to the next.
    sums: Int,
}

impl<'s, 'a, 'd> Table<'s, 'a, 'd> {
    fn of(site: &'s Site<'a, 'd>) -> Option<Self> {
        let Site { draft, depth, .. } = *site;
        let is_deepest =
            |own: &Placed| own.path.starts_with(&site.path) && own.loops.len() == depth + 3;
        let deepest = draft.schedule.placed().into_iter().filter(is_deepest).collect_vec();
        let reads = deepest.iter().map(|own| transposed(draft, own.leaf, depth));
        let (reads, cells): (Vec<_>, Vec<_>) =
            reads.collect::<Option<Vec<_>>>()?.concat().into_iter().unzip();
        let tiles = cells.iter().unique_by(|read| (read.array, &read.subscripts)).count() as Int;
        let loops = deepest.iter().map(|own| [1, 2].map(|at| own.loops[depth + at].name));
        let [others, fields] = { loops }.all_equal_value().ok()?;
        let is_sum = |own: &&Placed| {
            let field = own.leaf.rows.last().and_then(pivot);
            field.is_some_and(|field| !draft.statement(own.leaf).target().uses(field))
        };
        let (leaf, sums) = (deepest[0].leaf, deepest.iter().filter(is_sum).count() as Int);
        (tiles > 0).then_some(Table { site, others, fields, leaf, reads, tiles, sums })
    }
}

/// The reads that lanes along the loop at `depth` would find scattered, as `pack` names them. There
/// is no answer if the next loop would not use the copy of one again.
fn transposed<'d>(
    draft: &'d Draft,
    leaf: &Leaf,
    depth: usize,
) -> Option<Vec<((StmtLabel, usize), &'d Access)>> {
    let (record, other) = (pivot(&leaf.rows[depth])?, pivot(&leaf.rows[depth + 1])?);
    let (statement, region) = (draft.statement(leaf), &draft.schedule.region);
    let scattered = (1..).zip(statement.reads()).filter(|(_, read)| {
        region.arrays[read.array].memory().is_some()
            && read.uses(record)
            && !read.is_contiguous_in(record)
    });
    let named = |(number, read): (usize, &'d Access)| {
        (!read.uses(other)).then_some(((statement.name, number), read))
    };
    scattered.map(named).collect()
}

/// Leaves records to the original loops if so many registers of each field would not fit a buffer.
fn bound_fields(draft: &mut Draft, name: LoopLabel, leaf: &Leaf, registers: Int) -> Trial {
    let field = leaf.rows.last().and_then(pivot).ok_or(Abandoned::Inapplicable)?;
    let most = Storage::FRAME_BYTES / 2 / (registers * Int::from(draft.model.machine.vector_bytes));
    match draft.model.known_extent(leaf.source, field) {
        Some(fields) if fields <= most as f64 => Ok(()),
        Some(fields) if fields < 1e6 => Err(Abandoned::Inapplicable),
        _ => draft.apply(Step::Limit { name, most }),
    }
}
