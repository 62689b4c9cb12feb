//! Which instances are enumerated: all, or those in a corner.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Cell;
use crate::model::{
    Access, ArrayId, FAR, Fuel, Instance, Int, Interval, LoopId, Region, TooLarge, Window,
};
use crate::schedule::Witness;

/// The sides of the corners that are tried, where the whole is too large.
const CORNERS: [Int; 10] = [256, 64, 32, 16, 12, 8, 6, 4, 3, 2];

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

/// The cells that an access touches. The scalar `shared` has just one.
pub fn cells(
    instance: &Instance,
    access: &Access,
    params: &[Int],
    shared: Option<ArrayId>,
    fuel: &mut Fuel,
) -> Result<Vec<Cell>, TooLarge> {
    let subscripts = access.subscripts.iter().filter(|_| shared != Some(access.array));
    let first =
        subscripts.map(|subscript| subscript.evaluate(&instance.point, params)).collect_vec();
    let Some((&last, outer)) = first.split_last() else {
        return Ok(vec![(access.array, first)]);
    };
    let width = access.width.evaluate(&instance.point, params).max(0);
    fuel.spend(width.try_into().or(Err(TooLarge))?)?;
    Ok((0..width).map(|at| (access.array, [outer, &[last.saturating_add(at)]].concat())).collect())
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
        let ranges = source.loop_ranges(&params);
        let mut focus = BTreeMap::<_, Interval>::new();
        for end in witness.iter().flat_map(|witness| [&witness.source, &witness.sink]) {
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
                sides.filter(|&side| side < FAR).fold(1, Int::saturating_mul)
            };
            if region
                .statements
                .values()
                .all(|statement| volume(&statement.loops) <= SPARSEST * most as Int)
                && let Ok(instances) =
                    space.window(source).instances(region, most, &mut Fuel::full())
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

    pub fn window(&self, region: &Region) -> Window {
        let loops = region.loops.keys().filter(|_| self.corner.is_some()).collect_vec();
        let ranges = loops.iter().copied().zip(self.bounds(region, &loops)).collect();
        Window { params: self.params.clone(), ranges }
    }
}
