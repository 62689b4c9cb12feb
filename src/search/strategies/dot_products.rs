//! Sums of products of bytes or 16-bit integers, on the target's dot-product instructions.
//!
//! LLVM widens the factors to 32 bits before it multiplies them, and loads both for each product.
//!
//! ```text
//! for tiles of j:       these rows of w stay in the cache
//!   for i by 4, j by 4:
//!     for k by vectors:   sum[i][j] += x[i][k] * w[j][k]
//! ```

use itertools::Itertools;

use crate::isl;
use crate::model::{Int, LoopLabel};
use crate::schedule::{LoopNode, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::{Draft, Trial};
use crate::search::site::{Proposals, Site};

/// The iterations of `j` in a tile.
const TILE: Int = 128;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let nest = std::iter::successors(Some(node), |outer| outer.inner_loops().exactly_one().ok());
    let nest = nest.collect_vec();
    let (sum, sum_depth) = (nest[nest.len() - 1], depth + nest.len() - 1);
    if draft.model.machine.dot_unit.is_none()
        || !site.is_plain()
        || !sum.is_innermost()
        || !draft.schedule.has_only_dot_products(sum, sum_depth)
        || !reads_rows(draft, sum, sum_depth)
    {
        return Ok(());
    }
    // The loops that give each iteration sums of its own.
    let leaves = sum.leaves();
    let moves_sums = |&(at, _): &(usize, &&LoopNode)| {
        let counter = pivot(&leaves[0].rows[depth + at]);
        counter.is_some_and(|counter| draft.statement(leaves[0]).target().uses(counter))
    };
    let own = nest.iter().enumerate().filter(moves_sums).map(|(_, own)| own.name).collect_vec();
    let rows = if draft.model.machine.registers >= 32 { 4 } else { 2 };
    let columns = (4 / leaves.len() as Int).max(1);
    let jams: &[(LoopLabel, Int)] = match own[..] {
        [] if nest.len() == 1 => &[],
        [j] if j == node.name => &[(j, columns)],
        [i, j] if i == node.name => &[(j, columns), (i, rows)],
        _ => return Ok(()),
    };
    let finish = |draft: &mut Draft| -> Trial {
        for &(name, copies) in jams.iter().filter(|(_, copies)| *copies > 1) {
            draft.apply(Step::UnrollJam { name, copies })?;
        }
        draft.apply(Step::Dot(sum.name))
    };
    proposals.add(Mechanism::DotProducts, sum, finish)?;
    if let [i, j] = own[..] {
        proposals.add(Mechanism::DotProducts, sum, |draft| {
            draft.apply(Step::Tile(vec![(j, TILE)]))?;
            let path = draft.lookup(j)?.0;
            let tiles = draft.schedule.loop_at(&path[..path.len() - 1]).name;
            draft.apply(Step::Interchange(vec![tiles, i]))?;
            finish(draft)
        })?;
    }
    Ok(())
}

/// Whether the loop at `depth` finds its factors side by side.
fn reads_rows(draft: &Draft, sum: &LoopNode, depth: usize) -> bool {
    sum.leaves().iter().all(|leaf| {
        pivot(&leaf.rows[depth])
            .is_some_and(|at| draft.moving(leaf, at).all(|access| access.is_contiguous_in(at)))
    })
}
