//! Register tiles, for any statement that updates one cell over a loop and reuses what it reads.
//!
//! ```text
//! for kt, it:            cache tiles
//!   for j by vectors:    pack what depends on j and k
//!     for i by rows:
//!       for k:           rows × vectors of sums, each in its source order
//! ```

use itertools::{Itertools, iproduct};

use super::cost::pivot;
use super::draft::{Abandoned, Draft, Trial};
use crate::model::{Access, Int, Node, Operation, StmtId};
use crate::schedule::{self, Leaf, Side, Step, Storage};

/// The iterations of the sum in one block of a factorisation. The rest of the block runs untiled,
/// and its share of the work grows with this.
const PANEL: Int = 32;

/// The iterations of a further sum, such as across a filter's window, whose bound is not known.
const WINDOW: f64 = 3.0;

/// The most elements from one lane's target to the next, as in an array of small structs.
const LONGEST_STRIDE: Int = 4;

/// The parts that a statement's counters can play.
pub struct Shape {
    /// It moves the target along a row.
    pub across: usize,
    /// The target moves with it, and something that is read along `across` does not.
    pub down: usize,
    /// The target does not move with these.
    pub sums: Vec<usize>,
}

impl Shape {
    pub fn of(draft: &Draft, leaf: &Leaf, counters: &[usize]) -> Option<Shape> {
        let statement = draft.statement(leaf);
        let (target, lanes) =
            (statement.target(), draft.model.machine.lanes(statement.lane_bytes()?));
        let is_scalar = draft.schedule.region.arrays[target.array].is_scalar();
        let (own, sums): (Vec<_>, Vec<_>) = counters.iter().partition(|&&it| target.uses(it));
        let extent = |counter| draft.model.extent(leaf.statement, counter);
        let region = &draft.schedule.region;
        let longest = LONGEST_STRIDE * target.width.constant() * region.arrays[target.array].unit();
        let along_row = |it| draft.model.step_bytes(region, target, it) <= longest as f64;
        let across = *own
            .iter()
            .rev()
            .find(|&&it| (is_scalar || along_row(it)) && extent(it) >= lanes.into())?;
        let shared = |down: usize| {
            operands(draft, leaf)
                .filter(|(_, it)| {
                    it.uses(across) && !it.uses(down) && sums.iter().any(|&k| it.uses(k))
                })
                .count()
        };
        let down = own
            .iter()
            .copied()
            .filter(|&it| it != across && shared(it) > 0 && extent(it) >= 2.0)
            .max_by_key(|&it| shared(it))?;
        // A small matrix applied to each of many records is one that LLVM writes out, and does well.
        if down >= draft.window(leaf.statement) {
            return None;
        }
        let updates = statement.reads().any(|read| read.same_cells(target));
        // A test that skips whole rows, as for a zero factor, would be made again in each tile.
        (updates
            && !statement.may_skip(across)
            && !draft.is_hinted(&[leaf], |hints| hints.no_vectorize))
        .then_some(Shape { across, down, sums })
    }
}

/// The reads other than of the target, with their numbers for `pack`.
fn operands<'a>(
    draft: &'a Draft,
    leaf: &Leaf,
) -> impl Iterator<Item = (usize, &'a Access)> + use<'a> {
    let statement = draft.statement(leaf);
    (1..).zip(statement.reads()).filter(|(_, read)| !read.same_cells(statement.target()))
}

/// Gives register tiles to those of `statements` that can have them. Fails if none can.
pub fn tile_all(draft: &mut Draft, statements: &[StmtId]) -> Trial {
    let steps = draft.steps.len();
    for &statement in statements {
        let ways = [None, Some(Side::Last), Some(Side::First)];
        for side in ways {
            let mut candidate = draft.clone();
            match side
                .map_or(Ok(()), |side| isolate(&mut candidate, statement, side))
                .and_then(|()| tile(&mut candidate, statement))
            {
                Ok(()) if schedule::check(&candidate.schedule).is_ok() => {
                    *draft = candidate;
                    break;
                }
                Err(spent @ Abandoned::Budget(_)) => return Err(spent),
                _ => {}
            }
        }
    }
    if draft.steps.len() > steps { Ok(()) } else { Err(Abandoned::Inapplicable) }
}

/// In a factorisation the updates are tied to other statements through the loop of the sum. Blocks
/// of that loop leave most updates free.
fn isolate(draft: &mut Draft, statement: StmtId, side: Side) -> Trial {
    let placed = draft
        .schedule
        .placed()
        .into_iter()
        .find(|it| it.leaf.statement == statement)
        .ok_or(Abandoned::Inapplicable)?;
    let counters = (0..draft.statement(placed.leaf).depth()).collect_vec();
    let shape = Shape::of(draft, placed.leaf, &counters).ok_or(Abandoned::Inapplicable)?;
    let is_sum = |row| pivot(row).is_some_and(|it| shape.sums.contains(&it));
    let level = placed.leaf.rows.iter().position(is_sum).ok_or(Abandoned::Inapplicable)?;
    let (mut name, described) =
        (placed.loops[level].name.clone(), draft.statement(placed.leaf).name.clone());
    if placed.leaf.rows[level].is_linear() {
        let path = placed.path[..=level].to_vec();
        draft.apply(Step::Tile(vec![(name, PANEL)]))?;
        name = draft.schedule.band(&path).name.clone();
    }
    draft.apply(Step::SplitBulk(name, described, side))
}

/// Tiles the deepest nest that holds `statement` alone.
fn tile(draft: &mut Draft, statement: StmtId) -> Trial {
    let schedule = draft.schedule.clone();
    let alone = |it: &schedule::Placed| {
        it.loops.iter().rev().take_while(|band| band.leaves().len() == 1).count()
    };
    let pieces = schedule.placed().into_iter().filter(|it| it.leaf.statement == statement);
    let placed = pieces
        .max_by_key(|it| (it.loops.last().is_some_and(|band| band.name.contains('b')), alone(it)))
        .ok_or(Abandoned::Inapplicable)?;
    let (leaf, top) = (placed.leaf, placed.loops.len() - alone(&placed));
    let free = (top..placed.loops.len()).filter(|&at| leaf.rows[at].is_linear());
    let loops = free
        .filter_map(|at| Some((pivot(&leaf.rows[at])?, placed.loops[at].name.clone())))
        .sorted()
        .collect_vec();
    let shape = Shape::of(draft, leaf, &loops.iter().map(|it| it.0).collect_vec())
        .ok_or(Abandoned::Inapplicable)?;
    let name = |counter: usize| {
        loops.iter().find(|it| it.0 == counter).map(|it| it.1.clone()).unwrap_or_default()
    };
    let (i, j, k) = (name(shape.down), name(shape.across), name(shape.sums[0]));

    let sizes = Sizes::of(draft, leaf, &shape);
    let batch = loops
        .iter()
        .filter(|it| it.0 != shape.down && it.0 != shape.across && !shape.sums.contains(&it.0));
    let order = batch
        .map(|it| it.1.clone())
        .chain([k.clone(), i.clone(), j.clone()])
        .chain(shape.sums[1..].iter().map(|&it| name(it)))
        .collect_vec();
    if !order.iter().eq(placed.loops.iter().map(|it| &it.name).filter(|it| order.contains(it))) {
        draft.apply(Step::Interchange(order))?;
    }
    let is_blocked = leaf.rows.iter().any(|row| !row.is_linear());
    let exceeds = |counter, size: Int| draft.model.extent(statement, counter) > size as f64;
    let depth =
        (!is_blocked && exceeds(shape.sums[0], sizes.depth)).then(|| (k.clone(), sizes.depth));
    let height = exceeds(shape.down, sizes.height).then(|| (i.clone(), sizes.height));
    let tiles = depth.into_iter().chain(height).collect_vec();
    if !tiles.is_empty() {
        draft.apply(Step::Tile(tiles))?;
    }
    // With `k` untiled, the tiles of `i` lie between the loops that move, and stay there.
    let between =
        draft.lookup(&k).map(|(_, band)| band.perfect_nest()[1].name.clone()).filter(|it| *it != i);
    draft
        .apply(Step::Interchange(between.into_iter().chain([j.clone(), i.clone(), k]).collect()))?;
    draft.apply(Step::Vectorize(j.clone(), sizes.width))?;
    draft.apply(Step::UnrollJam(i, sizes.rows))?;

    let panels =
        operands(draft, leaf).filter(|(_, it)| it.uses(shape.across) && !it.uses(shape.down));
    for (number, contiguous) in
        panels.map(|(number, it)| (number, it.is_contiguous_in(shape.across))).collect_vec()
    {
        let mut packed = draft.clone();
        let fits =
            packed.apply(Step::Pack(j.clone(), draft.statement(leaf).name.clone(), number)).is_ok()
                && packed.lookup(&j).is_some_and(|(path, band)| {
                    band.packs.iter().all(|&read| packed.schedule.packed_box(&path, read).is_ok())
                });
        if fits {
            *draft = packed;
        } else if !contiguous {
            return Err(Abandoned::Inapplicable);
        }
    }
    Ok(())
}

struct Sizes {
    /// Of a register tile, in elements.
    rows: Int,
    width: Int,
    /// Of a cache tile: iterations of the outermost sum, and rows.
    depth: Int,
    height: Int,
}

impl Sizes {
    fn of(draft: &Draft, leaf: &Leaf, shape: &Shape) -> Sizes {
        let (machine, statement) = (&draft.model.machine, draft.statement(leaf));
        let bytes = statement.lane_bytes().unwrap_or(8).max(1);
        let (lanes, extent) =
            (machine.lanes(bytes), |counter| draft.model.extent(leaf.statement, counter));
        let count = |across, down| {
            operands(draft, leaf)
                .filter(|(_, it)| (it.uses(shape.across), it.uses(shape.down)) == (across, down))
                .count() as u32
        };
        let (panels, columns, unshared) =
            (count(true, false).max(1), count(false, true).max(1), count(true, true));
        // A negation is part of the multiply-add that follows it.
        let joins = |node: &&Node| matches!(&node.operation, Operation::Apply(_, operands) if operands.len() > 1);
        let operations = statement.nodes.values().filter(joins).count();
        let spare = if operations <= 1 + panels as usize && machine.fused {
            0
        } else {
            1 + u32::from(operations > 3)
        };

        // The most sums for each load, counting the lanes and rows that known sizes leave idle.
        let fits = |&(rows, vectors): &(u32, u32)| {
            rows * vectors + vectors * panels + columns + spare <= machine.registers
        };
        let gain = |&(rows, vectors): &(u32, u32)| {
            let busy = |counter, size: u32| {
                extent(counter) / (extent(counter) / f64::from(size)).ceil() / f64::from(size)
            };
            let loads = rows * columns + vectors * panels + rows * vectors * unshared;
            f64::from(rows * vectors) / (f64::from(loads) + f64::from(rows * vectors) / 2.0)
                * busy(shape.down, rows)
                * busy(shape.across, vectors * lanes)
        };
        let (rows, vectors) = iproduct!(1..=8, 1..=3)
            .filter(fits)
            .max_by(|a, b| gain(a).total_cmp(&gain(b)))
            .unwrap_or((2, 1));

        // The rows stay in the second cache. The panels may spill into it, since they are read in
        // order, and longer sums load and store their targets less often.
        let inner: f64 = shape.sums[1..]
            .iter()
            .map(|&it| draft.model.known_extent(leaf.statement, it).unwrap_or(WINDOW))
            .product();
        let depth = ((1.5 * machine.caches[0]).min(Storage::STACK_BYTES as f64)
            / f64::from(vectors * lanes * bytes * panels)
            / inner)
            .clamp(1.0, 384.0) as Int;
        let depth = if depth > 16 { depth / 16 * 16 } else { depth };
        let height = (0.75 * machine.caches[1]
            / (depth as f64 * inner * f64::from(bytes * columns)))
        .min(512.0) as Int;
        let rows = Int::from(rows);
        Sizes {
            rows,
            width: (vectors * lanes).into(),
            depth,
            height: (height / rows).max(1) * rows,
        }
    }
}
