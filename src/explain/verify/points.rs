//! The points of a domain, found by halving boxes until each is empty or a point.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Cell;
use crate::model::{Access, Aff, ArrayId, Atom, Cond, Int, LoopId, Region, StmtId};
use crate::schedule::Witness;

/// No counter is larger.
const FAR: Int = 1 << 64;
/// The sides of the corners that are tried, where the whole is too large.
const CORNERS: [Int; 10] = [256, 64, 32, 16, 12, 8, 6, 4, 3, 2];

/// The least and the greatest value.
type Interval = [Int; 2];

/// The enumeration would take too long.
#[derive(Debug)]
pub struct TooLarge;

/// The steps that one pass over the instances may still take.
pub struct Fuel(usize);

impl Fuel {
    pub fn full() -> Fuel {
        Fuel(5_000_000)
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), TooLarge> {
        self.0 = self.0.checked_sub(steps).ok_or(TooLarge)?;
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub statement: StmtId,
    pub point: Vec<Int>,
}

/// Which instances are enumerated.
pub struct Space {
    pub params: Vec<Int>,
    /// If set, each counter takes only so many values: its first, or those around the focus.
    pub corner: Option<Int>,
    /// The values that each loop takes at most.
    ranges: BTreeMap<LoopId, Interval>,
    /// The values that a corner should hold.
    focus: BTreeMap<LoopId, Interval>,
}

impl Instance {
    /// The cells that an access touches. The scalar `shared` has just one.
    pub fn cells(
        &self,
        access: &Access,
        params: &[Int],
        shared: Option<ArrayId>,
        fuel: &mut Fuel,
    ) -> Result<Vec<Cell>, TooLarge> {
        let subscripts = access.subscripts.iter().filter(|_| shared != Some(access.array));
        let first = subscripts.map(|it| it.evaluate(&self.point, params)).collect_vec();
        let Some((&last, outer)) = first.split_last() else {
            return Ok(vec![(access.array, first)]);
        };
        let width = access.width.evaluate(&self.point, params).max(0);
        fuel.spend(width.try_into().or(Err(TooLarge))?)?;
        Ok((0..width)
            .map(|at| (access.array, [outer, &[last.saturating_add(at)]].concat()))
            .collect())
    }
}

impl Space {
    /// The largest space in which `region`, which is `source` or a rewriting of it, has no more than
    /// `most` instances; and those.
    pub fn fitting(
        source: &Region,
        region: &Region,
        params: Vec<Int>,
        witness: Option<&Witness>,
        most: usize,
    ) -> Option<(Space, Vec<Instance>)> {
        let mut ranges = BTreeMap::<_, Interval>::new();
        for statement in source.statements.values() {
            let mut bounds = vec![[-FAR, FAR]; statement.depth()];
            if narrow(&statement.domain, &mut bounds, &params) {
                for (&id, [low, high]) in statement.loops.iter().zip(bounds) {
                    let known = ranges.entry(id).or_insert([low, high]);
                    *known = [known[0].min(low), known[1].max(high)];
                }
            }
        }
        let mut focus = BTreeMap::<_, Interval>::new();
        for end in witness.iter().flat_map(|it| [&it.source, &it.sink]) {
            for (&id, &value) in region.statements[end.statement].loops.iter().zip(&end.point) {
                let known = focus.entry(id).or_insert([value; 2]);
                *known = [known[0].min(value), known[1].max(value)];
            }
        }
        let mut space = Space { params, corner: None, ranges, focus };
        // No box of more than this many times `most` points is worth a try.
        const SPARSEST: Int = 24;
        for corner in [None].into_iter().chain(CORNERS.map(Some)) {
            space.corner = corner;
            let volume = |loops: &[LoopId]| {
                let sides =
                    space.bounds(source, loops).into_iter().map(|[low, high]| high - low + 1);
                sides.filter(|&it| it < FAR).fold(1, Int::saturating_mul)
            };
            if region.statements.values().all(|it| volume(&it.loops) <= SPARSEST * most as Int)
                && let Ok(instances) = space.instances(region, most, &mut Fuel::full())
            {
                return Some((space, instances));
            }
        }
        None
    }

    fn bounds(&self, region: &Region, loops: &[LoopId]) -> Vec<Interval> {
        let of = |id: &LoopId| {
            let [low, high] = self.ranges.get(id).copied().unwrap_or([0, -1]);
            match self.corner {
                None => [low, high],
                Some(side) if let Some([first, last]) = self.focus.get(id) => {
                    let start =
                        (first + last + 1 - side).div_euclid(2).min(high - side + 1).max(low);
                    [start, high.min(start + side - 1)]
                }
                Some(side) if region.loops[*id].descends => [low.max(high - side + 1), high],
                Some(side) => [low, high.min(low + side - 1)],
            }
        };
        loops.iter().map(of).collect()
    }

    /// In the source's order.
    pub fn instances(
        &self,
        region: &Region,
        most: usize,
        fuel: &mut Fuel,
    ) -> Result<Vec<Instance>, TooLarge> {
        let mut all = Vec::new();
        for (id, statement) in &region.statements {
            let mut boxes = vec![self.bounds(region, &statement.loops)];
            while let Some(mut bounds) = boxes.pop() {
                fuel.spend(4)?;
                if !narrow(&statement.domain, &mut bounds, &self.params) {
                    continue;
                }
                let widest = bounds.iter().position_max_by_key(|[low, high]| high - low);
                if let Some(dim) = widest.filter(|&dim| bounds[dim][1] - bounds[dim][0] > 3) {
                    let (middle, mut upper) =
                        (bounds[dim][0].midpoint(bounds[dim][1]), bounds.clone());
                    (bounds[dim][1], upper[dim][0]) = (middle, middle + 1);
                    boxes.extend([bounds, upper]);
                    continue;
                }
                for point in bounds.iter().map(|&[low, high]| low..=high).multi_cartesian_product()
                {
                    fuel.spend(1)?;
                    if statement.domain.holds(&point, &self.params) {
                        all.push(Instance { statement: id, point });
                    }
                }
                if all.len() > most {
                    return Err(TooLarge);
                }
            }
        }
        let first_in =
            |id: LoopId| region.statements.values().position(|it| it.loops.contains(&id));
        let starts: BTreeMap<_, _> =
            region.loops.keys().map(|id| (id, first_in(id).unwrap_or(0) as Int)).collect();
        all.sort_by_cached_key(|it| {
            let levels = region.statements[it.statement].loops.iter().zip(&it.point);
            let levels = levels.map(|(id, &value)| {
                (starts[id], if region.loops[*id].descends { -value } else { value })
            });
            levels.chain([(it.statement.as_u32().into(), 0)]).collect_vec()
        });
        Ok(all)
    }
}

/// Shrinks a box without losing a point of `cond`. Returns false if it surely has none.
fn narrow(cond: &Cond, bounds: &mut [Interval], params: &[Int]) -> bool {
    for _ in 0..=bounds.len() {
        let before = bounds.to_vec();
        if !narrow_once(cond, bounds, params) {
            return false;
        } else if before == bounds {
            break;
        }
    }
    true
}

fn narrow_once(cond: &Cond, bounds: &mut [Interval], params: &[Int]) -> bool {
    match cond {
        _ if bounds.iter().any(|[low, high]| low > high) => false,
        Cond::NonNegative(aff) => keep_positive(aff, 1, bounds, params),
        Cond::Zero(aff) => [1, -1].into_iter().all(|sign| keep_positive(aff, sign, bounds, params)),
        Cond::All(parts) => parts.iter().all(|it| narrow_once(it, bounds, params)),
        Cond::Any(parts) => {
            let each = parts.iter().filter_map(|part| {
                let mut own = bounds.to_vec();
                narrow(part, &mut own, params).then_some(own)
            });
            let hull = each.reduce(|a, b| {
                a.iter().zip(b).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]).collect()
            });
            hull.map(|hull| bounds.copy_from_slice(&hull)).is_some()
        }
    }
}

/// Narrows by `sign * aff >= 0`: no term can fall further below its best than the sum is above zero.
fn keep_positive(aff: &Aff, sign: Int, bounds: &mut [Interval], params: &[Int]) -> bool {
    let slack = scaled(range(aff, bounds, params), sign)[1];
    for (atom, factor) in aff.terms().filter(|_| (0..Int::MAX / 2).contains(&slack)) {
        if let Atom::Var(dim) = atom {
            let ([low, high], room) = (bounds[*dim], slack / factor.abs());
            bounds[*dim] = if factor * sign > 0 {
                [low.max(high - room), high]
            } else {
                [low, high.min(low + room)]
            };
        }
    }
    slack >= 0
}

fn scaled(interval: Interval, factor: Int) -> Interval {
    let [a, b] = interval.map(|it| it.saturating_mul(factor));
    [a.min(b), a.max(b)]
}

/// An interval that holds the values of `aff` in a box.
fn range(aff: &Aff, bounds: &[Interval], params: &[Int]) -> Interval {
    aff.terms().fold([aff.constant(); 2], |sum, (atom, factor)| {
        let of = |inner: &Aff| range(inner, bounds, params);
        let values = match atom {
            Atom::Var(dim) => bounds[*dim],
            Atom::Param(id) => [params[id.as_u32() as usize]; 2],
            Atom::Floor(inner, by) => of(inner).map(|it| it.div_euclid(*by)),
            Atom::Min(pair) => {
                let [a, b] = pair.each_ref().map(of);
                [a[0].min(b[0]), a[1].min(b[1])]
            }
            Atom::If(_, pair) => {
                let [a, b] = pair.each_ref().map(of);
                [a[0].min(b[0]), a[1].max(b[1])]
            }
        };
        let [low, high] = scaled(values, factor);
        [sum[0].saturating_add(low), sum[1].saturating_add(high)]
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn narrowing_loses_no_point(factors in [[-4..5i128, -4..5i128, -9..10i128], [-4..5, -4..5, -9..10], [-4..5, -4..5, -9..10]]) {
            let [a, b, c] = factors.map(|[x, y, constant]| Aff::var(0) * x + Aff::var(1) * y + constant);
            let either = Cond::any([b.clone().equals(0), (c.floor_div(2) + b).at_least(0)]);
            let (cond, mut bounds) = (a.at_least(0).and(either), [[-6, 6]; 2]);
            let may_have_points = narrow(&cond, &mut bounds, &[]);
            for (x, y) in itertools::iproduct!(-6..=6, -6..=6).filter(|&(x, y)| cond.holds(&[x, y], &[])) {
                prop_assert!(may_have_points);
                prop_assert!([x, y].iter().zip(bounds).all(|(it, [low, high])| (low..=high).contains(it)));
            }
        }
    }
}
