//! Fuses all that a step of time does, row by row: its sweeps, and the statements that set the edges.

use itertools::Itertools;

use super::{Done, lower_bound};
use crate::model::{Aff, Int, LoopLabel};
use crate::schedule::{Leaf, LoopKind, Node, Schedule, StepError};

/// A longer delay would leave little in common between two sweeps.
const LONGEST_SHIFT: Int = 64;

impl Schedule {
    /// Makes the body of a loop one loop over the rows of its deepest nest. Each part goes to the row
    /// that it writes, or as few rows later as the parts before it demand.
    pub(in crate::schedule) fn align(&mut self, name: LoopLabel) -> Done {
        let (path, refusal) = (self.open_loop(name)?, || StepError::NotAligned(name));
        let (depth, parts) = (path.len(), self.loop_at(&path).body.clone());
        let height = |part: &Node| part.leaves().iter().map(|leaf| leaf.rows.len()).max();
        let at = parts.iter().position_min_by_key(|part| std::cmp::Reverse(height(part)));
        let (at, sweep) = at.and_then(|at| Some((at, parts[at].as_loop()?))).ok_or_else(refusal)?;
        let dimension = sweep.leaves().into_iter().find_map(|leaf| {
            self.written(leaf)?.iter().rev().position(|subscript| follows(subscript, leaf, depth))
        });
        let dimension = dimension.ok_or_else(refusal)?;
        let row = |leaf: &Leaf| self.written(leaf)?.iter().nth_back(dimension).cloned();
        let first = lower_bound(&self.values(&[&path[..], &[at]].concat()))?;

        let mut body: Vec<Node> = Vec::new();
        for mut part in parts.iter().cloned() {
            let is_row = |leaf: &&Leaf| row(leaf).is_some_and(|row| follows(&row, leaf, depth));
            let mut nodes = match part {
                Node::Loop(rows) if rows.leaves().iter().any(is_row) => {
                    let is_plain = rows.kind == LoopKind::Sequential && rows.packs.is_empty();
                    is_plain.then_some(rows.body).ok_or(StepError::Finished(rows.name))?
                }
                _ => {
                    for leaf in part.leaves_mut() {
                        let row = row(leaf).filter(|row| !row.has_vars());
                        leaf.rows.insert(depth, row.unwrap_or_else(|| first.clone()));
                    }
                    vec![part]
                }
            };
            let [earlier, own] =
                [&body, &nodes].map(|nodes| nodes.iter().flat_map(Node::leaves).collect_vec());
            let shift = self.least_shift(&earlier, &own, depth)?;
            let shift = shift.filter(|&rows| rows <= LONGEST_SHIFT).ok_or_else(refusal)?;
            for leaf in nodes.iter_mut().flat_map(Node::leaves_mut) {
                leaf.rows[depth] = leaf.rows[depth].clone() + shift;
            }
            body.extend(nodes);
        }
        self.loop_at_mut(&path).body = vec![Node::Loop(sweep.around(body))];
        Ok(())
    }

    /// The subscripts of a leaf's target, if that is in memory.
    fn written(&self, leaf: &Leaf) -> Option<&[Aff]> {
        let target = self.statement(leaf).target();
        self.region.arrays[target.array].memory().map(|_| &target.subscripts[..])
    }
}

/// Whether a subscript keeps step with the loop at `depth` around a leaf.
fn follows(subscript: &Aff, leaf: &Leaf, depth: usize) -> bool {
    leaf.rows
        .get(depth)
        .is_some_and(|row| (subscript.clone() - row.clone()).as_constant().is_some())
}
