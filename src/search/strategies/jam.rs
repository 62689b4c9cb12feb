//! Unroll-and-jam, to overlap dependent chains and to share loads and stores between iterations.

use itertools::Itertools;

use crate::isl;
use crate::model::{Int, LoopLabel};
use crate::schedule::{Leaf, LoopNode, Side, Step};
use crate::search::Mechanism;
use crate::search::cost::{lag, latency, may_split, pivot};
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::site::{Proposals, Site};

/// The most operations in the jammed body.
const BODY: usize = 640;
/// In cycles: a division and a few additions.
const LONG_CHAIN: f64 = 20.0;

/// A loop whose inner loops could run several of its iterations at once.
pub struct Jam<'d> {
    /// The first inner loop whose iterations wait for one another.
    pub waiting: Option<&'d LoopNode>,
    pub copies: Int,
}

impl<'d> Jam<'d> {
    pub fn of(site: &Site<'_, 'd>) -> isl::Result<Option<Jam<'d>>> {
        let Site { draft, node: outer, depth, .. } = *site;
        let is_open = |leaf: &&Leaf| draft.statement(leaf).repeats().is_some();
        if outer.height() != 2
            || outer.leaves().iter().any(is_open)
            || !site.is_plain()
            || outer.inner_loops().all(|node| draft.is_window(node, depth + 1))
        {
            return Ok(None);
        }
        let mut waiting = None;
        for node in outer.inner_loops() {
            let leaves = node.leaves();
            for leaf in leaves.iter().filter(|leaf| !may_split(draft.statement(leaf))) {
                if waiting.is_none() && draft.schedule.waits(leaf, &leaves, depth + 1)? {
                    waiting = Some(node);
                }
            }
        }
        let operations: usize =
            outer.leaves().iter().map(|leaf| draft.statement(leaf).nodes.len()).sum();
        let deep = outer.inner_loops().flat_map(LoopNode::leaves);
        let trips = deep.map(|leaf| draft.model.trips(leaf, depth)).fold(0.0, f64::max);
        // Rows a power of two apart share a set of the cache, which has eight ways. Only a long
        // chain hides the misses.
        let writes_rows = |leaf: &Leaf| {
            let (statement, mut counters) =
                (draft.statement(leaf), leaf.rows[depth..].iter().filter_map(pivot));
            counters.all(|at| statement.target().uses(at))
                && latency(&draft.model.machine, &draft.schedule.region, statement) < LONG_CHAIN
        };
        let wanted = match waiting {
            Some(node) if operations <= 48 && node.leaves().into_iter().any(writes_rows) => 6,
            Some(_) if operations <= 48 => 8,
            _ => 4,
        };
        let copies = wanted.min(BODY / operations.max(1)).min(trips as usize) as Int;
        // Within tiles, any other number would leave partial copies in each.
        let is_tiled = outer.leaves().iter().any(|leaf| {
            let counter = pivot(&leaf.rows[depth]);
            leaf.rows[..depth].iter().any(|row| !row.is_linear() && pivot(row) == counter)
        });
        let copies = if is_tiled { 1 << copies.max(1).ilog2() } else { copies };
        Ok((copies >= 2).then_some(Jam { waiting, copies }))
    }
}

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: outer, depth, .. } = *site;
    let Some(Jam { waiting, copies }) = Jam::of(site)? else { return Ok(()) };
    let accumulates = |leaf: &Leaf| {
        pivot(&leaf.rows[depth])
            .is_some_and(|counter| !draft.statement(leaf).target().uses(counter))
    };
    let shares_rows = |leaf: &Leaf| {
        let (statement, counter) = (draft.statement(leaf), pivot(&leaf.rows[depth]));
        counter.is_some_and(|at| statement.reads().any(|read| lag(statement, read, at).is_some()))
    };
    let mut deep = outer.inner_loops().flat_map(LoopNode::leaves);
    let is_stencil = waiting.is_none() && deep.any(shares_rows);
    if waiting.is_none() {
        if !is_stencil && !outer.inner_loops().flat_map(LoopNode::leaves).any(accumulates) {
            return Ok(());
        }
        // Jammed, the tests of an inner counter would be made in every iteration.
        for at in outer.body.iter().positions(|node| node.as_loop().is_some()) {
            if draft.schedule.tests_counter(&[&site.path[..], &[at]].concat())? {
                return Ok(());
            }
        }
    }
    // Chains that feed one another overlap only as a wavefront.
    let is_fed = waiting.is_some()
        && outer.body.len() == 1
        && draft.schedule.must_keep_order(&outer.leaves(), depth)?;
    let fewer = copies.min(if is_stencil { 2 } else { 4 });
    for copies in [copies, fewer].into_iter().dedup().filter(|_| !is_fed) {
        proposals.add(Mechanism::Jam, outer, |draft| {
            draft.apply(Step::UnrollJam { name: outer.name, copies })
        })?;
    }
    if let Some([leaf]) = waiting.map(LoopNode::leaves).as_deref()
        && draft.schedule.must_keep_order(&outer.leaves(), depth)?
    {
        proposals
            .add(Mechanism::Split, outer, |draft| left_of_strip(draft, outer.name, leaf, copies))?;
    }
    Ok(())
}

/// In a triangular solve, each row needs the one before; but not for its terms left of the strip.
fn left_of_strip(draft: &mut Draft, name: LoopLabel, leaf: &Leaf, copies: Int) -> Trial {
    let length = draft.lookup(name)?.0.len();
    start_apart(draft, name, leaf)?;
    let placed = draft.schedule.placed();
    let sum = placed
        .iter()
        .find(|own| (own.leaf.statement, &own.leaf.filter) == (leaf.statement, &leaf.filter));
    let sum = sum.ok_or(Abandoned::Inapplicable)?;
    let (path, rows) = (sum.path[..length].to_vec(), sum.loops[length - 1].name);
    draft.apply(Step::Tile(vec![(rows, copies)]))?;
    let strips = draft.schedule.loop_at(&path).name;
    draft.apply(Step::SplitBulk {
        name: strips,
        statement: draft.statement(leaf).name,
        side: Side::First,
    })?;
    let bulk = draft.schedule.body(&path)[0].as_loop().ok_or(Abandoned::Inapplicable)?;
    draft.apply(Step::UnrollJam { name: bulk.name, copies })
}

/// Gives the statements that start the sum in `leaf` a loop of their own, so that all sums of a strip
/// can begin together.
fn start_apart(draft: &mut Draft, name: LoopLabel, leaf: &Leaf) -> Trial {
    let (path, node) = draft.lookup(name)?;
    let (leaves, cycles) = (node.leaves(), draft.schedule.cycles(&path)?);
    let earlier = cycles.iter().take_while(|cycle| cycle.iter().all(|&at| leaves[at] != leaf));
    let earlier = earlier.flatten().map(|&at| leaves[at]).collect_vec();
    if earlier.is_empty() {
        return Ok(());
    }
    let (region, target) = (draft.schedule.region.clone(), draft.statement(leaf).target().array);
    if region.arrays[target].is_scalar() {
        let mut homes = leaves.iter().map(|home| {
            let store = region.statements[home.statement].name;
            Step::Expand { scalar: region.array_operand(target), home: Some(store) }
        });
        homes.find(|step| draft.apply(step.clone()).is_ok()).ok_or(Abandoned::Inapplicable)?;
    }
    draft.distribute(name, [earlier])
}
