//! The loops around one leaf, as numbers: what each scans, and in what steps.

use itertools::Itertools;

use crate::model::{Aff, Atom, Int};

/// A direction in a statement's domain that one or more loops scan.
#[derive(Clone, Debug)]
pub struct Axis {
    /// The counters whose values it goes through: one, unless loops were collapsed.
    pub counters: Vec<usize>,
    /// How each counter changes with one step, while the other axes stay.
    pub direction: Vec<f64>,
}

impl Axis {
    /// Whether a step changes several counters, as one along a diagonal does.
    pub fn is_slanted(&self) -> bool {
        self.direction.iter().filter(|&&change| change != 0.0).count() > 1
    }
}

/// A leaf's iteration space.
#[derive(Clone, Debug)]
pub struct Space {
    pub axes: Vec<Axis>,
    /// For each loop, its axis. A statement that was sunk into the loop has none.
    pub axis_at: Vec<Option<usize>>,
    /// For each depth and axis, the points that one iteration of that many loops still covers.
    granules: Vec<Vec<f64>>,
}

impl Space {
    pub fn of(rows: &[Aff], counters: usize) -> Space {
        let forms = rows.iter().map(|row| form(row, counters)).collect_vec();
        let distinct = forms.iter().flatten().map(|(form, _)| form).unique();
        let used = |form: &[Int]| form.iter().positions(|&factor| factor != 0).collect_vec();
        // Plain counters are their own axes, and a sum takes those that are left.
        let mut owners: Vec<(&Vec<Int>, Vec<usize>)> = Vec::new();
        for form in distinct.sorted_by_key(|form| used(form).len()) {
            let mut own = used(form);
            own.retain(|counter| !owners.iter().any(|(_, taken)| taken.contains(counter)));
            owners.extend((!own.is_empty()).then_some((form, own)));
        }
        let axis = |(at, (_, own)): (usize, &(&Vec<Int>, Vec<usize>))| {
            let (mut direction, lead) = (vec![0.0; counters], own[own.len() - 1]);
            direction[lead] = 1.0;
            for (form, theirs) in &owners[at + 1..] {
                let last = theirs[theirs.len() - 1];
                let moved: f64 = form.iter().zip(&direction).map(|(&a, b)| a as f64 * b).sum();
                direction[last] -= moved / form[last] as f64;
            }
            Axis { counters: own.clone(), direction }
        };
        let axes = owners.iter().enumerate().map(axis).collect_vec();
        let axis_of = |form: &Vec<Int>| {
            let last = used(form).pop()?;
            let own = owners.iter().position(|(other, _)| *other == form);
            own.or_else(|| axes.iter().position(|axis| axis.counters.contains(&last)))
        };
        let (mut granules, mut axis_at) = (vec![vec![f64::MAX; axes.len()]], Vec::new());
        for form in &forms {
            let mut next = granules[granules.len() - 1].clone();
            let found = form.as_ref().and_then(|(form, size)| Some((axis_of(form)?, size)));
            if let Some((axis, &size)) = found {
                next[axis] = next[axis].min(size);
            }
            axis_at.push(found.map(|(axis, _)| axis));
            granules.push(next);
        }
        Space { axes, axis_at, granules }
    }

    /// The points along an axis, given the extents of the counters.
    pub fn extent(&self, axis: usize, extents: &[f64]) -> f64 {
        self.axes[axis].counters.iter().map(|&counter| extents[counter]).product()
    }

    /// The tiles into which the first `depth` loops cut an axis.
    fn tiles(&self, axis: usize, depth: usize, extents: &[f64]) -> f64 {
        (self.extent(axis, extents) / self.granules[depth][axis]).ceil()
    }

    /// The points along an axis in a mean iteration of the first `depth` loops.
    pub fn range(&self, axis: usize, depth: usize, extents: &[f64]) -> f64 {
        self.extent(axis, extents) / self.tiles(axis, depth, extents)
    }

    /// How often the body of the first `depth` loops runs.
    pub fn iterations(&self, depth: usize, extents: &[f64]) -> f64 {
        (0..self.axes.len()).map(|axis| self.tiles(axis, depth, extents)).product()
    }

    /// The mean iterations of the loop at `depth`.
    pub fn trips(&self, depth: usize, extents: &[f64]) -> f64 {
        self.iterations(depth + 1, extents) / self.iterations(depth, extents)
    }

    /// The same, allowing for a skew of the loop around it. A table has more diagonals than columns,
    /// and a narrow one has only short diagonals.
    pub fn slanted_trips(&self, depth: usize, extents: &[f64]) -> f64 {
        let (trips, outer) = (self.trips(depth, extents), depth.saturating_sub(1));
        let axes = self.axis_at[outer].zip(self.axis_at[depth]).filter(|(a, b)| a != b);
        let Some((around, own)) = axes else { return trips };
        let moved = self.axes[around].counters.iter().map(|&at| self.axes[own].direction[at].abs());
        trips / (1.0 + moved.sum::<f64>() * (trips - 1.0) / self.trips(outer, extents))
    }
}

/// The factors of the counters in a row, and the size of its tiles, which is 1 for a point loop.
fn form(row: &Aff, counters: usize) -> Option<(Vec<Int>, f64)> {
    let factors = (0..counters).map(|counter| row.coefficient(counter)).collect_vec();
    if factors.iter().any(|&factor| factor != 0) {
        return Some((factors, 1.0));
    }
    row.terms().find_map(|(atom, _)| {
        let Atom::Floor(inner, size) = atom else { return None };
        form(inner, counters).map(|(factors, within)| (factors, within * *size as f64))
    })
}

/// The innermost counter that a row depends on.
pub fn pivot(row: &Aff) -> Option<usize> {
    let mut last = None;
    row.mentions(&mut |atom| {
        last = last.max(if let Atom::Var(counter) = atom { Some(*counter) } else { None });
        false
    });
    last
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partial_tiles_count_as_iterations() {
        let (i, j) = (Aff::var(0), Aff::var(1));
        let space = Space::of(&[j.floor_div(8), i, j.modulo(8)], 2);
        let each = (0..=3).map(|depth| space.iterations(depth, &[5.0, 17.0]));
        assert_eq!(each.collect_vec(), [1.0, 3.0, 15.0, 85.0]);
    }

    #[test]
    fn a_skewed_loop_is_held_while_the_other_moves() {
        let (t, x) = (Aff::var(0), Aff::var(1));
        let space = Space::of(&[x + t.clone() * 2, t], 2);
        let direction = |depth: usize| &space.axes[space.axis_at[depth].unwrap()].direction;
        assert_eq!([direction(0), direction(1)], [&[0.0, 1.0], &[1.0, -2.0]]);
    }

    #[test]
    fn a_narrow_table_has_short_diagonals() {
        let (i, j) = (Aff::var(0), Aff::var(1));
        let space = Space::of(&[j + i.clone(), i], 2);
        assert_eq!(space.slanted_trips(1, &[199.0, 2.0]), 199.0 * 2.0 / 200.0);
    }

    #[test]
    fn collapsed_loops_are_one_axis() {
        let space = Space::of(&[Aff::var(0) * 3 + Aff::var(1)], 2);
        assert_eq!(space.trips(0, &[10.0, 3.0]), 30.0);
    }
}
