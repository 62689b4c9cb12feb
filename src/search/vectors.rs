//! Vectors that LLVM's vectoriser would not find, or would handle badly.

use itertools::Itertools;

use super::cost::pivot;
use super::draft::{Draft, Keep, Mechanism};
use crate::isl;
use crate::model::{Access, Aff};
use crate::schedule::{Leaf, Node, Step};

/// Innermost loops with square roots that may set `errno`, which LLVM leaves scalar, or with
/// conditions. LLVM gives those a masked store in every iteration, which some processors take long
/// over; ours is skipped when no lane is on.
pub fn inner_loops(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, band)) =
            draft.lookup(&name).filter(|(_, it)| it.is_plain() && it.is_innermost())
        else {
            continue;
        };
        let (leaves, depth) = (band.leaves(), path.len() - 1);
        let statements = || leaves.iter().map(|it| draft.statement(it));
        let is_rewritten =
            draft.steps.iter().any(|step| step.anchor().is_some_and(|it| name.starts_with(it)));
        let is_wanted =
            statements().any(|it| it.root().is_some() || is_rewritten && !it.guard.is_always());
        let Some(bytes) = lane_bytes(draft, &leaves).filter(|_| is_wanted) else { continue };
        let lanes = draft.model.machine.lanes(bytes);
        let values = draft.schedule.domain(leaves[0]).image(&leaves[0].rows).split(depth);
        let is_long = values.fixed_box()?.is_none_or(|it| it[0].1 >= lanes.into());
        let is_dense = |leaf: &&Leaf| {
            pivot(&leaf.rows[depth]).is_some_and(|counter| {
                moving(draft, leaf, counter).all(|it| it.is_contiguous_in(counter))
            })
        };
        if is_long
            && leaves.iter().all(is_dense)
            && !draft.is_hinted(&leaves, |hints| hints.no_vectorize)
            && !draft.schedule.carries(&leaves, depth)?
        {
            let step = Step::Vectorize(name, lanes.into());
            draft.consider(Mechanism::RegisterTile, &band, Keep::Always, |draft| {
                draft.apply(step)
            })?;
        }
    }
    Ok(())
}

/// The size of the widest value, if all the leaves have a vector form.
pub fn lane_bytes(draft: &Draft, leaves: &[&Leaf]) -> Option<u32> {
    leaves
        .iter()
        .map(|it| draft.statement(it).lane_bytes())
        .try_fold(1, |most, it| Some(it?.max(most)))
}

/// The accesses in memory that a counter moves.
fn moving<'a>(
    draft: &'a Draft,
    leaf: &Leaf,
    counter: usize,
) -> impl Iterator<Item = &'a Access> + use<'a> {
    draft.schedule.region.in_memory(draft.statement(leaf)).filter(move |it| it.uses(counter))
}

/// `y[i + k] += x[i] * h[k]` scatters each term. Taken by `i + k`, it is a filter like any other.
pub fn scattered_sums(draft: &mut Draft, root: &Node) -> isl::Result<bool> {
    let Some(band) = root.as_loop().filter(|_| draft.schedule.roots.contains(root)) else {
        return Ok(false);
    };
    let (nest, leaves) = (band.perfect_nest(), band.leaves());
    let ([.., outer, inner], &[leaf]) = (&nest[..], &leaves[..]) else { return Ok(false) };
    let (statement, [i, k]) = (draft.statement(leaf), [nest.len() - 2, nest.len() - 1]);
    let (target, Some(bytes)) = (statement.target(), statement.lane_bytes()) else {
        return Ok(false);
    };
    let slope =
        |at: usize| Some(target.subscripts.last()?.coefficient(at) * leaf.rows[at].coefficient(at));
    let width = 8 * draft.model.machine.lanes(bytes);
    if !statement.reads().any(|it| it.same_cells(target))
        || ![i, k].iter().all(|&it| target.is_contiguous_in(it))
        || !moving(draft, leaf, i).all(|it| it.is_contiguous_in(i))
        || draft.model.extent(leaf.statement, i) < f64::from(width)
        || draft.is_hinted(&leaves, |hints| hints.no_vectorize)
    {
        return Ok(false);
    }
    let sign = slope(i).zip(slope(k)).map_or(1, |(a, b)| (a * b).signum());
    let names = vec![outer.name.clone(), inner.name.clone()];
    draft.consider(Mechanism::RegisterTile, outer, Keep::Always, |draft| {
        draft.apply(Step::Matrix(names, vec![vec![1, sign], vec![0, -sign]]))?;
        draft.apply(Step::Vectorize(outer.name.clone(), width.into()))
    })
}

/// Whether a leaf sums narrow integers over a whole square window, in the loop at `depth` or one
/// further in. LLVM writes that out, and then finds narrower lanes than the source's types give.
fn is_narrow_window(draft: &Draft, leaf: &Leaf, depth: usize) -> bool {
    let (region, statement) = (&draft.schedule.region, draft.statement(leaf));
    let window = draft.window(leaf.statement);
    let is_cut = |bound: &&Aff| {
        (window..statement.depth()).any(|it| bound.uses(it)) && bound.terms().count() > 1
    };
    window > depth
        && statement.depth() > window + 1
        && !statement.domain.expressions().iter().any(is_cut)
        && statement.nodes.values().all(|it| it.is_integer)
        && region
            .in_memory(statement)
            .all(|it| region.arrays[it.array].unit() <= 2 || !it.uses(depth))
}

/// Runs neighbouring iterations of an outer loop as lanes, each with its sums in their own order.
///
/// This is for inner loops that stay within a row, as in a filter, or that go over the same data
/// again and again. Elsewhere an interchange gives longer streams.
pub fn outer_loops(draft: &mut Draft, root: &Node) -> isl::Result<bool> {
    let mut any = false;
    for name in draft.names().into_iter().rev() {
        let Some((path, band)) =
            draft.lookup(&name).filter(|(_, it)| it.is_plain() && !it.is_innermost())
        else {
            continue;
        };
        let (leaves, depth) = (band.leaves(), path.len() - 1);
        let is_ours = root.leaves().iter().any(|it| it.statement == leaves[0].statement);
        let is_dense = |leaf: &&Leaf| {
            let (Some(across), Some(inner)) =
                (pivot(&leaf.rows[depth]), leaf.rows.last().and_then(pivot))
            else {
                return false;
            };
            // A strip that an inner loop reads again stays in the cache; so may a table of weights.
            let is_reused = |access: &Access| {
                let mut targets = root.leaves().into_iter().map(|it| draft.statement(it).target());
                let from = if targets.any(|it| it.array == access.array) { depth } else { 0 };
                leaf.rows[from..].iter().filter_map(pivot).any(|it| !access.uses(it))
            };
            // Outside the innermost loops, a scattered access is paid for once in a whole sum.
            leaves.iter().any(|it| it.rows.len() > leaf.rows.len())
                || moving(draft, leaf, across).all(|it| {
                    !it.uses(inner)
                        || it.is_mostly_contiguous_in(across)
                            && (it.is_mostly_contiguous_in(inner) || is_reused(it))
                })
        };
        let Some(bytes) =
            lane_bytes(draft, &leaves).filter(|_| is_ours && leaves.iter().all(is_dense))
        else {
            continue;
        };
        let deep = leaves.iter().filter(|it| it.rows.len() > path.len());
        let is_narrow = deep.clone().all(|it| is_narrow_window(draft, it, depth));
        let held =
            deep.clone().map(|it| draft.statement(it).target().array).unique().count() as u32;
        let accumulates = deep.clone().any(|it| {
            it.rows
                .last()
                .and_then(pivot)
                .is_some_and(|inner| !draft.statement(it).target().uses(inner))
        });
        let machine = &draft.model.machine;
        let trips = deep
            .filter_map(|it| Some(draft.model.extent(it.statement, pivot(&it.rows[depth])?)))
            .fold(0.0, f64::max);
        let vectors = (machine.registers / 2 / held.max(1))
            .clamp(1, 8)
            .min(trips as u32 / machine.lanes(bytes));
        if accumulates
            && !is_narrow
            && vectors > 0
            && !draft.is_hinted(&leaves, |hints| hints.no_vectorize)
            && !draft.schedule.carries(&leaves, depth)?
        {
            let step = Step::Vectorize(name, (vectors * machine.lanes(bytes)).into());
            any |= draft.consider(Mechanism::RegisterTile, &band, Keep::IfFaster, |draft| {
                super::borders::split(draft, &band.name)?;
                draft.apply(step)
            })?;
        }
    }
    Ok(any)
}
