//! Unimodular steps: interchange, reversal, skewing, and any matrix.

use itertools::Itertools;

use super::Done;
use crate::model::{Aff, Int, LoopLabel};
use crate::schedule::{Node, Schedule, StepError};

impl Schedule {
    /// The named loops trade places so that they are in this order. Loops between them stay.
    pub(in crate::schedule) fn interchange(&mut self, names: &[LoopLabel]) -> Done {
        let (top, from) = self.nest(names)?;
        let base = top.len() - 1;
        let mut order = (base..=from.iter().copied().max().unwrap_or(base)).collect_vec();
        from.iter().sorted().zip(&from).for_each(|(&to, &from)| order[to - base] = from);

        let nest = self.loop_at(&top).perfect_nest();
        let mut body = nest[order.len() - 1].body.clone();
        for leaf in body.iter_mut().flat_map(Node::leaves_mut) {
            let moved = order.iter().map(|&depth| leaf.rows[depth].clone()).collect_vec();
            leaf.rows.splice(base..base + order.len(), moved);
        }
        let rebuilt = order
            .iter()
            .rev()
            .fold(body, |body, &depth| vec![Node::Loop(nest[depth - base].around(body))]);
        self.replace(&top, rebuilt);
        Ok(())
    }

    pub(in crate::schedule) fn skew(&mut self, name: LoopLabel, by: &[(LoopLabel, Int)]) -> Done {
        let path = self.open_loop(name)?;
        let others: Vec<_> = by.iter().map(|&(other, _)| self.open_loop(other)).try_collect()?;
        // Skewing by loops further out concerns this loop alone, however imperfect the nest.
        let (top, depths) = if others.iter().all(|outer| path.starts_with(outer) && *outer != path)
        {
            (path.clone(), [&path].into_iter().chain(&others).map(|path| path.len() - 1).collect())
        } else {
            self.nest(&[name].into_iter().chain(by.iter().map(|&(other, _)| other)).collect_vec())?
        };
        for leaf in self.loop_at_mut(&top).leaves_mut() {
            for (&depth, (_, factor)) in depths[1..].iter().zip(by) {
                leaf.rows[depths[0]] =
                    leaf.rows[depths[0]].clone() + leaf.rows[depth].clone() * *factor;
            }
        }
        Ok(())
    }

    /// Each named loop becomes its row of the matrix times the named loops.
    pub(in crate::schedule) fn matrix(&mut self, names: &[LoopLabel], matrix: &[Vec<Int>]) -> Done {
        let (top, depths) = self.nest(names)?;
        let is_square =
            matrix.len() == names.len() && matrix.iter().all(|row| row.len() == names.len());
        if !is_square || determinant(matrix.to_vec()).map(Int::abs) != Some(1) {
            return Err(StepError::NotUnimodular);
        }
        for leaf in self.loop_at_mut(&top).leaves_mut() {
            let old = depths.iter().map(|&depth| leaf.rows[depth].clone()).collect_vec();
            for (&depth, row) in depths.iter().zip(matrix) {
                leaf.rows[depth] = old
                    .iter()
                    .zip(row)
                    .fold(Aff::default(), |sum, (row, &by)| sum + row.clone() * by);
            }
        }
        Ok(())
    }
}

/// The determinant up to its sign, by fraction-free elimination; `None` if that overflows.
fn determinant(mut rows: Vec<Vec<Int>>) -> Option<Int> {
    let mut previous = 1;
    for at in 0..rows.len() {
        let Some(pivot) = (at..rows.len()).find(|&row| rows[row][at] != 0) else { return Some(0) };
        rows.swap(at, pivot);
        let pivot = rows[at].clone();
        for row in &mut rows[at + 1..] {
            let lead = row[at];
            for (entry, above) in row.iter_mut().zip(&pivot) {
                *entry = entry.checked_mul(pivot[at])?.checked_sub(lead.checked_mul(*above)?)?
                    / previous;
            }
        }
        previous = pivot[at];
    }
    Some(previous)
}
