//! Runs a dynamic program by anti-diagonals, whose cells do not wait for one another.
//!
//! ```text
//! for strips of rows:
//!   for i:               what starts each row
//!   for t = i + j:
//!     for i:             a loop that LLVM vectorises
//! ```

use itertools::Itertools;

use crate::isl;
use crate::model::{Access, Int, LoopLabel};
use crate::schedule::{self, Leaf, Step, Storage};
use crate::search::Mechanism;
use crate::search::cost::{may_split, pivot};
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::site::{Proposals, Site};

/// The rows in a strip. What they keep from one diagonal to the next stays in the first cache, and
/// has left the store buffer by the time that it is read one cell further on.
const ROWS: Int = 512;
/// The bytes of the frame that are left for that.
const CARRIED: Int = 32 << 10;
/// The rows at the end that run as they are: of rows that take turns, these reach memory.
const LAST_ROWS: Int = 3;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: rows, depth, .. } = *site;
    let Ok(columns) = rows.inner_loops().exactly_one() else { return Ok(()) };
    let cells = columns.leaves();
    if !columns.is_innermost() || !site.is_plain() || draft.lanes(&cells).is_none() {
        return Ok(());
    }
    let mut is_chain = false;
    for cell in cells.iter().filter(|cell| !may_split(draft.statement(cell))) {
        is_chain = is_chain || draft.schedule.waits(cell, &cells, depth + 1)?;
    }
    if !is_chain || !draft.schedule.must_keep_order(&cells, depth)? {
        return Ok(());
    }
    let (region, counter) = (&draft.schedule.region, pivot(&cells[0].rows[depth]));
    let targets = cells.iter().map(|cell| draft.statement(cell).target());
    let tables =
        targets.filter(|target| region.arrays[target.array].memory().is_some()).collect_vec();
    let is_one_row = tables.iter().all(|table| counter.is_some_and(|at| !table.uses(at)));
    let tables = tables.into_iter().unique_by(|table| table.array).collect_vec();
    // `roll` makes one store of those in several branches, which then needs no mask.
    let branches = |table: &&Access| {
        columns.source.and_then(|id| region.alternative_stores(id, table.array)).is_some()
    };
    if is_one_row
        && !tables.iter().any(branches)
        && let Some(turned) = draft.with(|draft| by_diagonals(draft, rows.name))?
        && schedule::check(&turned.schedule).is_ok()
    {
        proposals.add(Mechanism::Diagonals, columns, |draft| by_diagonals(draft, rows.name))?;
    } else if draft.may_add_statements() && !tables.is_empty() {
        let bytes: Int = tables.iter().map(|table| region.arrays[table.array].unit()).sum();
        let most = (Storage::FRAME_BYTES - CARRIED) / bytes;
        proposals.add(Mechanism::Diagonals, columns, |draft| {
            for array in tables.iter().map(|table| region.array_operand(table.array)) {
                draft.apply(Step::Roll { name: columns.name, array, most })?;
            }
            for count in [1, -LAST_ROWS] {
                draft.apply(Step::Peel { name: rows.name, count })?;
            }
            by_diagonals(draft, rows.name)
        })?;
    }
    Ok(())
}

fn by_diagonals(draft: &mut Draft, rows: LoopLabel) -> Trial {
    draft.apply(Step::Tile(vec![(rows, ROWS)]))?;
    let (path, node) = draft.lookup(rows)?;
    let (depth, leaves) = (path.len() - 1, node.leaves());
    let is_cell = |leaf: &Leaf| leaf.rows.len() > depth + 1 && leaf.edge.is_none();
    let last = leaves.iter().rposition(|leaf| is_cell(leaf)).ok_or(Abandoned::Inapplicable)?;
    let (cells, starts): (Vec<&Leaf>, _) = leaves[..=last].iter().partition(|leaf| is_cell(leaf));
    if cells.len() < leaves.len() {
        let groups = [starts, cells.clone()].into_iter().filter(|group| !group.is_empty());
        draft.distribute(rows, groups)?;
    }
    let own = draft.schedule.placed().into_iter().find(|own| own.leaf == cells[0]);
    let loops = own.ok_or(Abandoned::Inapplicable)?.loops;
    let [rows, columns] = [depth, depth + 1].map(|at| loops[at].name);
    let least = draft.schedule.least_skew(&cells, depth, depth, depth + 1)?;
    let by = vec![(rows, least.ok_or(Abandoned::Inapplicable)?.max(1))];
    draft.apply(Step::Skew { name: columns, by })?;
    draft.apply(Step::Interchange(vec![columns, rows]))
}
