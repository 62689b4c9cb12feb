//! An integer total that its author has blocked by hand. LLVM writes out the short inner loop, and
//! then has to gather its vectors or add up each one, so the two loops become one again.

use super::channels::is_one_run;
use crate::isl;
use crate::schedule::{Leaf, Node, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::site::{Proposals, Site};

/// LLVM leaves a longer block a loop.
const LONGEST: f64 = 64.0;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: blocks, depth, .. } = *site;
    let [Node::Loop(block)] = &blocks.body[..] else { return Ok(()) };
    let is_total = |leaf: &&Leaf| {
        let statement = draft.statement(leaf);
        let moves = |row| pivot(row).is_none_or(|counter| statement.target().uses(counter));
        statement.reduction.is_some() && !leaf.rows[depth..].iter().any(moves)
    };
    let leaves = blocks.leaves();
    if block.is_innermost()
        && site.is_plain()
        && leaves.iter().all(|leaf| is_total(leaf) && is_one_run(draft, leaf, depth, LONGEST))
    {
        let step = Step::Collapse { outer: blocks.name, inner: block.name };
        proposals.add(Mechanism::Fuse, blocks, |draft| draft.apply(step))?;
    }
    Ok(())
}
