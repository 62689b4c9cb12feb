//! Recognises products: statements that update one cell over a loop and reuse what they read.

use itertools::Itertools;

use super::draft::Draft;
use crate::model::{Access, Int};
use crate::schedule::Leaf;

/// The most elements from one lane's target to the next, as in an array of small structs.
const LONGEST_STRIDE: Int = 4;

/// The most rows of sums in a register tile.
pub const MOST_ROWS: usize = 8;

/// The parts that a statement's counters can play in a register tile.
pub struct Shape {
    /// It moves the target along a row.
    pub across: usize,
    /// The target moves with it, and something that is read along `across` does not.
    pub down: usize,
    /// The target does not move with these.
    pub sums: Vec<usize>,
}

impl Shape {
    pub fn of(draft: &Draft, leaf: &Leaf, counters: &[usize]) -> Option<Shape> {
        let (statement, region) = (draft.statement(leaf), &draft.schedule.region);
        let (target, lanes) = (statement.target(), draft.lanes(&[leaf])?);
        let is_scalar = region.arrays[target.array].is_scalar();
        let (own, sums): (Vec<_>, Vec<_>) = counters.iter().partition(|&&at| target.uses(at));
        let extent = |counter| draft.model.extent(leaf.source, counter);
        let longest = LONGEST_STRIDE * target.width.constant() * region.arrays[target.array].unit();
        let along_row = |counter| draft.model.step_bytes(region, target, counter) <= longest as f64;
        let fills_lanes =
            |&&at: &&usize| (is_scalar || along_row(at)) && extent(at) >= lanes.into();
        let across = *own.iter().rev().find(fills_lanes)?;
        let shared = |down: usize| {
            let is_shared = |read: &Access| {
                read.uses(across) && !read.uses(down) && sums.iter().any(|&sum| read.uses(sum))
            };
            operands(draft, leaf).filter(|(_, read)| is_shared(read)).count()
        };
        let rows = own.iter().copied().filter(|&at| at != across && extent(at) >= 2.0);
        let down = rows.filter(|&at| shared(at) > 0).max_by_key(|&at| shared(at))?;
        let updates = statement.reads().any(|read| read.same_cells(target));
        // A small matrix applied to each of many records is one that LLVM writes out, and does well.
        // A test that skips whole rows, as for a zero factor, would be made again in each tile.
        (updates && down < draft.window(leaf) && (target.certain || !statement.may_skip(across)))
            .then_some(Shape { across, down, sums })
    }

    /// The operands that all rows of a tile share, with their numbers for `pack`.
    pub fn panels<'a>(&self, draft: &'a Draft, leaf: &Leaf) -> Vec<(usize, &'a Access)> {
        let is_panel = |read: &Access| read.uses(self.across) && !read.uses(self.down);
        operands(draft, leaf).filter(|(_, read)| is_panel(read)).collect()
    }

    /// Whether these sums can be rows of one tile, as those of a product that was unrolled by hand are.
    pub fn is_shared_by(&self, draft: &Draft, leaves: &[&Leaf]) -> bool {
        let outline = |leaf: &&Leaf| {
            let (statement, panels) = (draft.statement(leaf), self.panels(draft, leaf));
            let cells = panels.into_iter().map(|(_, read)| (read.array, &read.subscripts));
            (&statement.loops, &statement.domain, cells.sorted().dedup().collect_vec())
        };
        let targets = leaves.iter().map(|leaf| draft.statement(leaf).target());
        leaves.len() <= MOST_ROWS
            && leaves.iter().map(outline).all_equal()
            && targets.map(|target| (target.array, &target.subscripts)).all_unique()
    }
}

/// The reads other than of the target, with their numbers for `pack`.
pub fn operands<'a>(
    draft: &'a Draft,
    leaf: &Leaf,
) -> impl Iterator<Item = (usize, &'a Access)> + use<'a> {
    let statement = draft.statement(leaf);
    (1..).zip(statement.reads()).filter(|(_, read)| !read.same_cells(statement.target()))
}
