//! Tiles whose size is read at run time.
//!
//! `start <= offset < start + size` is affine; only "`start` is a multiple of `size`" is not. So isl
//! scans the tiles at every start, and the loop over starts then skips all but the multiples.

use itertools::Itertools;

use super::Unit;
use crate::isl::{self, Map};
use crate::model::{Aff, Cond, one_var};
use crate::schedule::LoopKind;

/// Gives each such loop around the unit the start of its tile as its row.
pub(super) fn spread(unit: &mut Unit) {
    let (Some(leaf), dims) = (&unit.leaf, unit.levels.len()) else { return };
    for (depth, level) in unit.levels.iter().enumerate() {
        let LoopKind::Tiles(tiles) = level.kind else { continue };
        unit.run = unit.run.substitute(&one_var(depth, 0.into()));
        let (start, offset) = (Aff::var(dims + depth), leaf.offset(tiles).at(&unit.run.counters));
        let kept = (0..dims).filter(|&at| at != depth);
        let within = Cond::all([
            start.clone().at_least(0),
            offset.clone().at_least(start.clone()),
            offset.at_most(start + Aff::param(tiles.size) - 1),
        ]);
        let same = Cond::all(kept.map(|at| Aff::var(dims + at).equals(Aff::var(at))));
        unit.instances = unit.instances.apply(&Map::new(dims, dims, &same.and(within)));
    }
}

/// Checks that each input is inside loops over the dimensions of time that it has `needed`: a
/// start that isl had solved for would not be tested for being a multiple.
pub(super) fn all_are_loops(
    asts: &[isl::Ast],
    open: &[usize],
    needed: &[Vec<usize>],
) -> isl::Result<()> {
    asts.iter().try_for_each(|ast| match ast {
        isl::Ast::For { var, body, step, .. } => {
            let ours = (*step == 1).then_some(*var);
            all_are_loops(body, &open.iter().copied().chain(ours).collect_vec(), needed)
        }
        isl::Ast::If { yes, no, .. } => {
            all_are_loops(yes, open, needed).and(all_are_loops(no, open, needed))
        }
        isl::Ast::Run { input, .. } => needed[*input]
            .iter()
            .all(|var| open.contains(var))
            .then_some(())
            .ok_or(isl::Error::TileLoop),
    })
}
