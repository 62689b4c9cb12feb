//! Register tiles, for any statement that updates one cell over a loop and reuses what it reads.
//!
//! ```text
//! for kt, it:            cache tiles
//!   for j by vectors:    pack what depends on j and k
//!     for i by rows:
//!       for k:           rows × vectors of sums, each in its source order
//! ```

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use crate::isl;
use crate::model::{Int, LoopLabel, Node, Operation, StmtId};
use crate::schedule::{self, Leaf, Placed, Side, Step, Storage};
use crate::search::cost::pivot;
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::order::Aim;
use crate::search::reorder;
use crate::search::shape::{MOST_ROWS, Shape, operands};
use crate::search::site::{Proposals, Site};

/// The iterations of the sum in one block of a factorisation. The rest of the block runs untiled,
/// and its share of the work grows with this.
const PANEL: Int = 32;

/// The iterations of a further sum, such as across a filter's window, whose bound is not known.
const WINDOW: f64 = 3.0;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    if site.node.height() < 3 {
        return Ok(());
    }
    let statements = site.node.leaves().iter().map(|leaf| leaf.statement).collect_vec();
    let tile_all = |draft: &mut Draft| {
        let steps = draft.steps.len();
        statements
            .iter()
            .try_for_each(|&statement| Kernel { statement, top: site.depth }.find(draft))?;
        if draft.steps.len() > steps { Ok(()) } else { Err(Abandoned::Inapplicable) }
    };
    reorder::propose(site, proposals, Aim::Kernels, tile_all).map(drop)
}

/// A statement to be given a register tile.
#[derive(Clone, Copy)]
struct Kernel {
    statement: StmtId,
    /// The number of loops around it that stay as they are.
    top: usize,
}

impl Kernel {
    /// Applies the first way to tile it that is legal, if there is one.
    fn find(self, draft: &mut Draft) -> Trial {
        let is_tiled = |own: &Placed| {
            own.leaf.statement == self.statement
                && own.loops.iter().any(|node| node.kind.lanes().is_some())
        };
        if draft.schedule.placed().iter().any(is_tiled) {
            return Ok(());
        }
        for side in [None, Some(Side::Last), Some(Side::First)] {
            let tiled = draft.with(|draft| {
                side.map_or(Ok(()), |side| self.isolate(draft, side))?;
                self.tile(draft)
            })?;
            if let Some(tiled) = tiled.filter(|tiled| schedule::check(&tiled.schedule).is_ok()) {
                *draft = tiled;
                break;
            }
        }
        Ok(())
    }

    /// In a factorisation the updates are tied to other statements through the loop of the sum. Blocks
    /// of that loop leave most updates free.
    fn isolate(self, draft: &mut Draft, side: Side) -> Trial {
        let schedule = draft.schedule.clone();
        let own = schedule.placed().into_iter().find(|own| own.leaf.statement == self.statement);
        let Placed { leaf, path, loops } = own.ok_or(Abandoned::Inapplicable)?;
        let counters =
            leaf.rows[self.top..].iter().filter_map(pivot).unique().sorted().collect_vec();
        let shape = Shape::of(draft, leaf, &counters).ok_or(Abandoned::Inapplicable)?;
        let is_sum = |&at: &usize| {
            pivot(&leaf.rows[at]).is_some_and(|counter| shape.sums.contains(&counter))
        };
        let level = (self.top..loops.len()).find(is_sum).ok_or(Abandoned::Inapplicable)?;
        if leaf.rows[level].is_linear() {
            draft.apply(Step::Tile(vec![(loops[level].name, PANEL)]))?;
        }
        let blocks = draft.schedule.loop_at(&path[..=level]).name;
        draft.apply(Step::SplitBulk { name: blocks, statement: draft.statement(leaf).name, side })
    }

    /// Tiles the deepest nest that holds only the statement, and the sums that share its tile.
    fn tile(self, draft: &mut Draft) -> Trial {
        let schedule = draft.schedule.clone();
        let alone = |own: &Placed| {
            let sums = own.loops.last().map_or(0, |node| node.body.len());
            own.loops[self.top..]
                .iter()
                .rev()
                .take_while(|node| node.leaves().len() == sums)
                .count()
        };
        let pieces =
            schedule.placed().into_iter().filter(|own| own.leaf.statement == self.statement);
        let placed = pieces.max_by_key(|own| (own.leaf.edge.is_none(), alone(own)));
        let placed = placed.ok_or(Abandoned::Inapplicable)?;
        let (leaf, top) = (placed.leaf, placed.loops.len() - alone(&placed));
        let free = (top..placed.loops.len()).filter(|&at| leaf.rows[at].is_linear());
        let named = |at: usize| Some((pivot(&leaf.rows[at])?, placed.loops[at].name));
        let loops: BTreeMap<usize, LoopLabel> = free.filter_map(named).collect();
        let shape = Shape::of(draft, leaf, &loops.keys().copied().collect_vec());
        let sums = placed.loops.last().map_or(Vec::new(), |node| node.leaves());
        let shape = shape
            .filter(|shape| shape.is_shared_by(draft, &sums))
            .ok_or(Abandoned::Inapplicable)?;
        let [i, j, k] = [shape.down, shape.across, shape.sums[0]].map(|counter| loops[&counter]);

        let own = [&[shape.sums[0], shape.down, shape.across][..], &shape.sums[1..]].concat();
        let order = loops.keys().filter(|counter| !own.contains(counter)).chain(&own);
        let order = order.map(|counter| loops[counter]).collect_vec();
        if !order.iter().copied().eq(placed
            .loops
            .iter()
            .map(|node| node.name)
            .filter(|name| order.contains(name)))
        {
            draft.apply(Step::Interchange(order))?;
        }
        let sizes = Sizes::of(draft, leaf, &shape, sums.len() as u32);
        let tile = |counter: usize, size: Int| {
            let is_tiled = leaf.rows.iter().any(|row| !row.is_linear() && row.uses(counter));
            let is_long = draft
                .model
                .known_extent(self.statement, counter)
                .is_none_or(|most| most > size as f64);
            (is_long && !is_tiled).then(|| (loops[&counter], size))
        };
        let tiles = [tile(shape.sums[0], sizes.depth), tile(shape.down, sizes.height)];
        if tiles.iter().any(Option::is_some) {
            draft.apply(Step::Tile(tiles.into_iter().flatten().collect()))?;
        }
        // With `k` untiled, the tiles of `i` lie between the loops that move, and stay there.
        let between = draft.lookup(k)?.1.perfect_nest().get(1).map(|node| node.name);
        let between = between.filter(|name| *name != i);
        draft.apply(Step::Interchange(between.into_iter().chain([j, i, k]).collect()))?;
        draft.apply(Step::Vectorize { name: j, lanes: sizes.width })?;
        if sizes.rows > 1 {
            draft.apply(Step::UnrollJam { name: i, copies: sizes.rows })?;
        }
        sums.iter().try_for_each(|sum| pack(draft, j, sum, &shape))
    }
}

/// Packs the panels that all rows share. Fails if one that is not contiguous cannot be packed.
fn pack(draft: &mut Draft, name: LoopLabel, leaf: &Leaf, shape: &Shape) -> Trial {
    let panels = shape.panels(draft, leaf).into_iter();
    let panels = panels.map(|(number, read)| (number, read.is_contiguous_in(shape.across)));
    for (number, is_contiguous) in panels.collect_vec() {
        let packed = draft.with(|draft| {
            draft.apply(Step::Pack {
                name,
                statement: draft.statement(leaf).name,
                read: number,
            })?;
            let (path, node) = draft.lookup(name)?;
            node.packs
                .iter()
                .try_for_each(|&read| Ok(draft.schedule.packed_box(&path, read).map(drop)?))
        })?;
        match packed {
            Some(packed) => *draft = packed,
            None if is_contiguous => {}
            None => return Err(Abandoned::Inapplicable),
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
    /// Each row stands for `sums` statements like `leaf`.
    fn of(draft: &Draft, leaf: &Leaf, shape: &Shape, sums: u32) -> Sizes {
        let (machine, statement) = (&draft.model.machine, draft.statement(leaf));
        let bytes = statement.lane_bytes().unwrap_or(8).max(1);
        let (lanes, extent) =
            (machine.lanes(bytes), |counter| draft.model.extent(leaf.source, counter));
        let count = |across, down| {
            operands(draft, leaf)
                .filter(|(_, read)| {
                    (read.uses(shape.across), read.uses(shape.down)) == (across, down)
                })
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
            sums * rows * vectors + vectors * panels + columns + spare <= machine.registers
        };
        let gain = |&(rows, vectors): &(u32, u32)| {
            let busy = |counter, size: u32| {
                extent(counter) / (extent(counter) / f64::from(size)).ceil() / f64::from(size)
            };
            let held = sums * rows * vectors;
            let loads = sums * rows * columns + vectors * panels + held * unshared;
            f64::from(held) / (f64::from(loads) + f64::from(held) / 2.0)
                * busy(shape.down, rows)
                * busy(shape.across, vectors * lanes)
        };
        let (rows, vectors) = iproduct!(1..=MOST_ROWS as u32 / sums, 1..=3)
            .filter(fits)
            .max_by(|a, b| gain(a).total_cmp(&gain(b)))
            .unwrap_or((2, 1));

        // The rows stay in the second cache. The panels may spill into it, since they are read in
        // order, and longer sums load and store their targets less often.
        let inner: f64 = shape.sums[1..]
            .iter()
            .map(|&sum| draft.model.known_extent(leaf.source, sum).unwrap_or(WINDOW))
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
            height: (height / Int::from(sums) / rows).max(1) * rows,
        }
    }
}
