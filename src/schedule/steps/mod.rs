//! What each step does to the tree.

mod align;
mod branches;
mod collapse;
mod copies;
mod detach;
mod distribute;
mod expand;
mod map;
mod marks;
mod permute;
mod privatize;
mod remap;
mod roll;
mod search;
mod sequence;
mod specialize;
mod speculate;
mod split;
mod stage;
mod tile;

use itertools::Itertools;
pub use map::Times;
pub use sequence::{Instances, MOST_POINTS, Move, Sequence};
pub use stage::MOST_STAGED;

use super::{LoopKind, LoopNode, Node, Schedule, StepError};
use crate::isl::{self, Set};
use crate::model::{Aff, LoopLabel};

type Done = Result<(), StepError>;

impl Schedule {
    /// The path of a loop that is still a loop.
    fn open_loop(&self, name: LoopLabel) -> Result<Vec<usize>, StepError> {
        let path = self.find(name)?;
        match self.loop_at(&path).kind {
            LoopKind::Sequential | LoopKind::Parallel => Ok(path),
            LoopKind::Tiles(_) => Err(StepError::Unsized(name)),
            _ => Err(StepError::Finished(name)),
        }
    }

    /// Nests the named loops perfectly, and returns the path of the outermost and the depth of each.
    /// What lies beside an inner loop moves into its first or last iteration, which keeps the order.
    fn nest(&mut self, names: &[LoopLabel]) -> Result<(Vec<usize>, Vec<usize>), StepError> {
        let paths: Vec<_> = names.iter().map(|&name| self.open_loop(name)).try_collect()?;
        for ((a, first), (b, second)) in names.iter().zip(&paths).tuple_combinations() {
            if first == second {
                return Err(StepError::Repeated(b.to_string()));
            } else if !first.starts_with(second) && !second.starts_with(first) {
                return Err(StepError::NotNested(*a, *b));
            }
        }
        let depths = paths.iter().map(|path| path.len() - 1).collect_vec();
        let (outer, inner) = paths
            .iter()
            .minmax_by_key(|path| path.len())
            .into_option()
            .ok_or(StepError::NotUnimodular)?;
        let mut inner = inner.clone();
        for depth in outer.len()..inner.len() {
            self.sink_siblings(&inner[..=depth])?;
            let earlier = std::mem::take(&mut inner[depth]);
            inner.iter_mut().skip(depth + 1).take(1).for_each(|at| *at += earlier);
        }
        Ok((outer.clone(), depths))
    }

    fn sink_siblings(&mut self, path: &[usize]) -> Done {
        let (at, depth) = (path[path.len() - 1], path.len() - 1);
        if self.body(&path[..depth]).len() == 1 {
            return Ok(());
        }
        if let LoopKind::Tiles(_) = self.loop_at(path).kind {
            return Err(StepError::Unsized(self.loop_at(path).name));
        }
        let values = self.values(path);
        let (first, last) = (lower_bound(&values)?, -lower_bound(&values.image(&[-Aff::var(0)]))?);
        let last = last.maximum(first.clone());
        let loop_node = self.loop_at(path).clone();
        let mut body = Vec::new();
        for (place, mut node) in
            std::mem::take(self.body_mut(&path[..depth])).into_iter().enumerate()
        {
            if place == at {
                body.extend(loop_node.body.iter().cloned());
                continue;
            }
            let row = if place < at { &first } else { &last };
            node.leaves_mut().into_iter().for_each(|leaf| leaf.rows.insert(depth, row.clone()));
            body.push(node);
        }
        self.body_mut(&path[..depth]).push(Node::Loop(LoopNode { body, ..loop_node }));
        Ok(())
    }
}

/// The first of a set of values, in the parameters. Where that has several forms, it is one that never
/// exceeds the others.
fn lower_bound(values: &Set) -> isl::Result<Aff> {
    let pieces =
        values.minimum_pieces(0)?.into_iter().map(|(_, first)| first).unique().collect_vec();
    let least = values.least(&Aff::var(0))?.map(Aff::from);
    let constants_first = pieces
        .iter()
        .sorted_by_key(|first| first.as_constant().is_none() || Some(*first) != least.as_ref());
    for first in constants_first {
        if !values.meets(&Aff::var(0).at_most(first.clone() - 1))? {
            return Ok(first.clone());
        }
    }
    Ok(least.or_else(|| pieces.into_iter().reduce(Aff::minimum)).unwrap_or_default())
}
