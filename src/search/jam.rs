//! Unroll-and-jam, to overlap dependent chains and to share loads and stores between iterations.

use super::cost::pivot;
use super::draft::{Abandoned, Draft, Keep, Mechanism, Trial};
use crate::isl;
use crate::schedule::{Band, Leaf, Node, Side, Step};

/// The most operations in the jammed body.
const BODY: usize = 640;

pub fn all(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, outer)) =
            draft.lookup(&name).filter(|(_, it)| it.is_plain() && !it.is_innermost())
        else {
            continue;
        };
        let inner: Vec<_> = outer.body.iter().filter_map(Node::as_loop).collect();
        if !inner.iter().all(|it| it.is_innermost())
            || inner.iter().all(|it| draft.is_window(it, path.len()))
        {
            continue;
        }
        let mut waiting = None;
        for &band in &inner {
            let leaves = band.leaves();
            for leaf in leaves.iter().filter(|it| draft.statement(it).reduction.is_none()) {
                waiting =
                    waiting.or(draft.schedule.waits(leaf, &leaves, path.len())?.then_some(band));
            }
        }
        let deep = || inner.iter().flat_map(|it| it.leaves());
        let accumulates = deep().any(|leaf| {
            pivot(&leaf.rows[path.len() - 1])
                .is_some_and(|it| !draft.statement(leaf).target().uses(it))
        });
        let operations: usize =
            outer.leaves().iter().map(|it| draft.statement(it).nodes.len()).sum();
        let trips = deep()
            .filter_map(|it| {
                Some(draft.model.extent(it.statement, pivot(&it.rows[path.len() - 1])?))
            })
            .fold(0.0, f64::max);
        let wanted = if waiting.is_some() && operations <= 48 { 8 } else { 4 };
        let copies = wanted.min(BODY / operations.max(1)).min(trips as usize) as i128;
        if copies < 2 || (waiting.is_none() && !accumulates) {
            continue;
        }
        // Jammed, the tests of an inner counter would be made in every iteration.
        if waiting.is_none() && inner.iter().any(|it| is_tested(draft, &it.name)) {
            continue;
        }
        let jam = Step::UnrollJam(name.clone(), copies);
        let (is_free, leaves) =
            (!draft.schedule.must_keep_order(&outer.leaves(), path.len() - 1)?, outer.leaves());
        // Rows that feed one another overlap only if each runs behind the one before.
        if let Some(band) = waiting.filter(|_| !is_free && outer.body.len() == 1)
            && draft.consider(Mechanism::Wavefront, band, Keep::IfFaster, |draft| {
                let least = draft.schedule.least_skew(
                    &leaves,
                    path.len() - 1,
                    path.len() - 1,
                    path.len(),
                )?;
                let is_regular = draft.schedule.is_uniform(&leaves, path.len() - 1)?;
                let factor = least.filter(|_| is_regular).ok_or(Abandoned::Inapplicable)? + 1;
                draft.apply(Step::Skew(band.name.clone(), vec![(name.clone(), factor)]))?;
                draft.apply(jam.clone())
            })?
        {
            continue;
        }
        let jammed =
            draft.consider(Mechanism::Jam, &outer, Keep::IfFaster, |draft| draft.apply(jam))?;
        // In a triangular solve, each row needs the one before; but not for its terms left of the strip.
        if let Some([leaf]) = waiting.map(Band::leaves).as_deref().filter(|_| !jammed) {
            let statement = draft.statement(leaf).name.clone();
            draft.consider(Mechanism::Split, &outer, Keep::IfFaster, |draft| {
                start_apart(draft, &name, leaf)?;
                let (path, _) = draft.lookup(&name).ok_or(Abandoned::Inapplicable)?;
                let rows = draft
                    .schedule
                    .placed()
                    .into_iter()
                    .find(|it| it.leaf.statement == leaf.statement);
                let (path, rows) = rows
                    .map(|it| {
                        (it.path[..path.len()].to_vec(), it.loops[path.len() - 1].name.clone())
                    })
                    .ok_or(Abandoned::Inapplicable)?;
                draft.apply(Step::Tile(vec![(rows, copies)]))?;
                draft.apply(Step::SplitBulk(
                    draft.schedule.band(&path).name.clone(),
                    statement,
                    Side::First,
                ))?;
                let bulk = draft.schedule.body(&path)[0]
                    .as_loop()
                    .ok_or(Abandoned::Inapplicable)?
                    .name
                    .clone();
                draft.apply(Step::UnrollJam(bulk, copies))
            })?;
        }
    }
    Ok(())
}

fn is_tested(draft: &Draft, name: &str) -> bool {
    draft.lookup(name).is_some_and(|(path, _)| draft.schedule.tests_counter(&path) == Ok(true))
}

/// Gives the statements that start the sum in `leaf` a loop of their own, so that all sums of a strip
/// can begin together.
fn start_apart(draft: &mut Draft, name: &str, leaf: &Leaf) -> Trial {
    let (path, band) = draft.lookup(name).ok_or(Abandoned::Inapplicable)?;
    let leaves = band.leaves();
    let cycles = draft.schedule.cycles(&path)?;
    let earlier =
        cycles.iter().take_while(|cycle| cycle.iter().all(|&at| leaves[at] != leaf)).flatten();
    let names: Vec<_> = earlier.map(|&at| draft.statement(leaves[at]).name.clone()).collect();
    if names.is_empty() {
        return Ok(());
    }
    let (region, target) = (draft.schedule.region.clone(), draft.statement(leaf).target().array);
    if region.arrays[target].is_scalar() {
        let homes = leaves.iter().map(|it| {
            Step::Expand(
                region.arrays[target].name.clone(),
                Some(region.statements[it.statement].name.clone()),
            )
        });
        homes
            .into_iter()
            .find(|step| draft.apply(step.clone()).is_ok())
            .ok_or(Abandoned::Inapplicable)?;
    }
    draft.apply(Step::Distribute(name.into(), vec![names]))
}
