//! Statement instances at given sizes, found without isl by halving boxes until each is small.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Aff, Atom, Cond, Int, LoopId, Region, StmtId};

/// No counter is larger.
pub const FAR: Int = 1 << 64;

/// The least and the greatest value.
pub type Interval = [Int; 2];

/// The enumeration would take too long.
#[derive(Debug)]
pub struct TooLarge;

/// The steps that one pass over the instances may still take.
pub struct Fuel(pub usize);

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

/// Values for a region's parameters, and a box of its iterations.
#[derive(Clone, Debug)]
pub struct Window {
    pub params: Vec<Int>,
    /// A loop that is not here has all its iterations in the window.
    pub ranges: BTreeMap<LoopId, Interval>,
}

impl Region {
    /// The values that each loop takes at most. One in which nothing runs may be missing.
    pub fn loop_ranges(&self, params: &[Int]) -> BTreeMap<LoopId, Interval> {
        let mut ranges = BTreeMap::<_, Interval>::new();
        for statement in self.statements.values() {
            let mut bounds = vec![[-FAR, FAR]; statement.depth()];
            if narrow(&statement.domain, &mut bounds, params) {
                for (&id, [low, high]) in statement.loops.iter().zip(bounds) {
                    let known = ranges.entry(id).or_insert([low, high]);
                    *known = [known[0].min(low), known[1].max(high)];
                }
            }
        }
        ranges
    }
}

impl Window {
    pub fn is_whole(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn bounds(&self, loops: &[LoopId]) -> Vec<Interval> {
        loops.iter().map(|id| self.ranges.get(id).copied().unwrap_or([-FAR, FAR])).collect()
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
            let mut boxes = vec![self.bounds(&statement.loops)];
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
            |id: LoopId| region.statements.values().position(|own| own.loops.contains(&id));
        let starts: BTreeMap<_, _> =
            region.loops.keys().map(|id| (id, first_in(id).unwrap_or(0) as Int)).collect();
        all.sort_by_cached_key(|instance| {
            let levels = region.statements[instance.statement].loops.iter().zip(&instance.point);
            let levels = levels.map(|(id, &value)| {
                (starts[id], if region.loops[*id].descends { -value } else { value })
            });
            levels.chain([(instance.statement.as_u32().into(), 0)]).collect_vec()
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
        Cond::All(parts) => parts.iter().all(|part| narrow_once(part, bounds, params)),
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
    let [a, b] = interval.map(|end| end.saturating_mul(factor));
    [a.min(b), a.max(b)]
}

/// An interval that holds the values of `aff` in a box.
pub fn range(aff: &Aff, bounds: &[Interval], params: &[Int]) -> Interval {
    aff.terms().fold([aff.constant(); 2], |sum, (atom, factor)| {
        let of = |inner: &Aff| range(inner, bounds, params);
        let values = match atom {
            Atom::Var(dim) => bounds[*dim],
            Atom::Param(id) => [params[id.index()]; 2],
            Atom::Floor(inner, by) => of(inner).map(|end| end.div_euclid(*by)),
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
                prop_assert!([x, y].iter().zip(bounds).all(|(value, [low, high])| (low..=high).contains(value)));
            }
        }
    }
}
