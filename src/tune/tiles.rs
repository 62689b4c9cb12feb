//! Loop orders, tile sizes, and loads staged in groups.

use itertools::Itertools;

use super::trials::{Neighbours, Search};
use crate::model::{Derivation, Int, LoopLabel, StmtLabel};
use crate::schedule::{MOST_STAGED, Schedule, Step};

/// Only this many of the innermost loops of a nest are reordered.
const MOST_LOOPS: usize = 4;

/// The loops around a deepest statement, outermost first.
struct Nest {
    names: Vec<LoopLabel>,
    extents: Vec<Int>,
    /// A statement in the innermost loop, and the sizes of group that it may be staged in.
    staged: (StmtLabel, Vec<Int>),
}

/// Loops are given by their place in the [`Nest`].
#[derive(Clone)]
struct Shape {
    points: Vec<usize>,
    tiles: Vec<usize>,
    /// A size as large as the loop leaves it untiled.
    sizes: Vec<Int>,
    group: Option<Int>,
}

/// Tunes each nest that `start` leaves, one after another.
pub(super) fn search(search: &mut Search, start: &[Step]) {
    let Some(schedule) = search.after(start) else { return };
    let nests = (0..schedule.roots.len()).filter_map(|root| Nest::of(&schedule, root, search));
    let mut done = start.to_vec();
    for nest in nests.collect_vec() {
        let order = (0..nest.names.len()).collect_vec();
        let plain =
            Shape { points: order.clone(), tiles: order, sizes: nest.extents.clone(), group: None };
        let kinds: [Neighbours<Shape>; 6] = [
            &|shape| {
                orders(&shape.points).map(|points| Shape { points, ..shape.clone() }).collect()
            },
            &|shape| nest.squares(shape),
            &|shape| {
                nest.staged.1.iter().map(|&n| Shape { group: Some(n), ..shape.clone() }).collect()
            },
            &|shape| nest.resized(shape, |size, extent| vec![size / 2, size * 2, extent]),
            &|shape| orders(&shape.tiles).map(|tiles| Shape { tiles, ..shape.clone() }).collect(),
            &|shape| {
                nest.resized(shape, |size, _| vec![size * 3 / 4, size * 3 / 2, size - 1, size + 1])
            },
        ];
        let (shape, _) =
            search.descend(plain, &kinds, |shape| [&done[..], &nest.steps(shape)].concat());
        done.extend(nest.steps(&shape));
    }
}

fn orders(loops: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..loops.len()).permutations(loops.len())
}

/// The sizes of group that keep a statement with this many loads within the registers.
pub fn groups(registers: u32, loads: usize) -> Vec<Int> {
    let most = Int::from(registers).checked_div(loads as Int).unwrap_or(0).min(MOST_STAGED);
    let powers = (1..7).rev().map(|power| 1 << power).filter(|&size| size <= most);
    [most].into_iter().filter(|&size| size > 1).chain(powers.take(2)).dedup().collect()
}

impl Nest {
    fn of(schedule: &Schedule, root: usize, search: &Search) -> Option<Nest> {
        let placed =
            schedule.placed().into_iter().filter(|placed| placed.path[0] == root).collect_vec();
        let deepest = placed.iter().rev().max_by_key(|placed| placed.loops.len())?;
        let (region, leaf) = (&schedule.region, deepest.leaf);
        let statement = &region.statements[leaf.statement];
        let outer = deepest.loops.len().saturating_sub(MOST_LOOPS);
        let extent = |row| Some(search.setting.extent(statement, row).ok()?.1);
        // What the other statements of the loop load comes on top of the staged values.
        let loads = region.stageable(leaf.statement).len();
        let reads = |placed: &crate::schedule::Placed| {
            region.statements[placed.leaf.statement].reads().count()
        };
        let others =
            placed.iter().filter(|placed| placed.leaf != leaf).map(reads).max().unwrap_or(0);
        let spare = others.max(reads(deepest) - loads) as u32;
        let groups = groups(search.limits.registers.saturating_sub(spare), loads);
        Some(Nest {
            names: deepest.loops[outer..].iter().map(|node| node.name).collect(),
            extents: leaf.rows[outer..].iter().map(extent).collect::<Option<_>>()?,
            staged: (statement.name, groups),
        })
    }

    /// One size for all loops, and for all but the outermost or the innermost.
    fn squares(&self, shape: &Shape) -> Vec<Shape> {
        let spared = [None, shape.points.first().copied(), shape.points.last().copied()];
        let sized = |(spared, size): (Option<usize>, Int)| {
            let mut sizes = self.extents.iter().map(|&extent| size.min(extent)).collect_vec();
            spared.inspect(|&at| sizes[at] = self.extents[at]);
            Shape { sizes, tiles: shape.points.clone(), ..shape.clone() }
        };
        spared.into_iter().cartesian_product([4, 8, 16, 32, 64, 128]).map(sized).collect()
    }

    /// The shapes in which one loop has another size.
    fn resized(&self, shape: &Shape, sizes: impl Fn(Int, Int) -> Vec<Int>) -> Vec<Shape> {
        let mut shapes = Vec::new();
        for (at, &extent) in self.extents.iter().enumerate() {
            for size in sizes(shape.sizes[at], extent).into_iter().filter(|&size| size > 1) {
                let mut shape = shape.clone();
                shape.sizes[at] = size.min(extent);
                shapes.push(shape);
            }
        }
        shapes
    }

    fn steps(&self, shape: &Shape) -> Vec<Step> {
        let name = |&at: &usize| self.names[at];
        let is_tiled = |at: &&usize| shape.sizes[**at] < self.extents[**at];
        let mut tiled = shape.tiles.iter().filter(is_tiled).collect_vec();
        // Strips of the outermost point loop alone change no order.
        if tiled.last().copied() == shape.points.first() {
            tiled.pop();
        }
        let sizes = tiled.iter().map(|&at| (name(at), shape.sizes[*at])).collect_vec();
        let strips = tiled.iter().map(|&at| name(at).derived(Derivation::Tiles));
        let order = strips.chain(shape.points.iter().map(name)).collect_vec();
        // `tile` puts its loops just outside the outermost that it names.
        let is_in_order = shape.points.is_sorted() && (tiled.is_empty() || tiled.contains(&&0));
        let tile = (!sizes.is_empty()).then_some(Step::Tile(sizes));
        let interchange = (!is_in_order).then_some(Step::Interchange(order));
        let stage =
            shape.group.map(|count| Step::Stage { statement: self.staged.0, group: Some(count) });
        [tile, interchange, stage].into_iter().flatten().collect()
    }
}
