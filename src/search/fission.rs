//! Takes apart and merges loops.

use itertools::Itertools;

use super::draft::{Abandoned, Draft, Keep, Mechanism, Trial};
use crate::isl;
use crate::schedule::{Band, Leaf, Node, Schedule, Step};

/// A longer delay would leave little in common between two loops.
const LONGEST_SHIFT: i128 = 64;

/// One loop for each cycle of dependences; without `force`, only where that frees a part.
pub fn distribute_all(draft: &mut Draft) -> isl::Result<()> {
    let mut at = 0;
    while let Some((path, band)) = draft.names().get(at).and_then(|name| draft.lookup(name)) {
        at += 1;
        let parts = parts(draft, &path, &band)?;
        let is_idiom = |group: &Vec<&Leaf>| {
            draft
                .schedule
                .is_idiom(&band.around(group.iter().map(|&it| Node::Leaf(it.clone())).collect()))
        };
        let frees =
            !parts.iter().map(|it| it.1).all_equal() || parts.iter().any(|it| is_idiom(&it.0));
        if parts.len() > 1 {
            let (step, keep) = (
                distribute(draft, &band.name, parts.iter().map(|it| it.0.clone())),
                if frees { Keep::Always } else { Keep::IfFaster },
            );
            draft.consider(Mechanism::Distribute, &band, keep, |draft| draft.apply(step))?;
        }
    }
    for (_, band) in draft.names().iter().filter_map(|name| draft.lookup(name)).collect_vec() {
        if draft.schedule.is_idiom(&band) {
            draft.consider(Mechanism::Idiom, &band, Keep::Always, |draft| {
                draft.apply(Step::Idiom(band.name.clone()))
            })?;
        }
    }
    Ok(())
}

/// The cycles of a loop, each with whether it must run in order. Scalars keep their statements together.
fn parts<'b>(
    draft: &Draft,
    path: &[usize],
    band: &'b Band,
) -> isl::Result<Vec<(Vec<&'b Leaf>, bool)>> {
    let leaves = band.leaves();
    if leaves.len() < 2
        || !leaves.iter().map(|it| it.statement).all_unique()
        || draft.is_hinted(&leaves, |hints| hints.no_distribute)
    {
        return Ok(Vec::new());
    }
    let strict = Schedule { expanded: Default::default(), ..draft.schedule.clone() };
    let part = |group: Vec<usize>| {
        let group = group.into_iter().map(|at| leaves[at]).collect_vec();
        let scalar = group.iter().any(|it| draft.statement(it).lane_bytes().is_none());
        Ok((group.clone(), scalar || strict.must_keep_order(&group, path.len() - 1)?))
    };
    strict.cycles(path)?.into_iter().map(part).collect()
}

pub fn distribute<'a>(
    draft: &Draft,
    name: &str,
    groups: impl Iterator<Item = Vec<&'a Leaf>>,
) -> Step {
    let names =
        |group: Vec<&Leaf>| group.iter().map(|leaf| draft.statement(leaf).name.clone()).collect();
    Step::Distribute(name.into(), groups.map(names).collect())
}

/// Frees what can be vectorised in innermost loops from what cannot.
pub fn free_vectors(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, band)) =
            draft.lookup(&name).filter(|(_, it)| it.is_innermost() && it.is_plain())
        else {
            continue;
        };
        let depth = path.len() - 1;
        if draft.is_window(&band, depth)
            || !draft.schedule.must_keep_order(&band.leaves(), depth)?
                && band.leaves().iter().all(|it| draft.statement(it).lane_bytes().is_some())
        {
            continue;
        }
        let mut groups: Vec<(Vec<&Leaf>, bool)> = Vec::new();
        for (leaves, ordered) in parts(draft, &path, &band)? {
            match groups.last_mut() {
                Some((last, true)) if ordered => last.extend(leaves),
                Some((last, false))
                    if !ordered
                        && !draft
                            .schedule
                            .must_keep_order(&[&last[..], &leaves].concat(), depth)? =>
                {
                    last.extend(leaves)
                }
                _ => groups.push((leaves, ordered)),
            }
        }
        if groups.len() > 1 {
            let step = distribute(draft, &name, groups.into_iter().map(|it| it.0));
            draft.consider(Mechanism::Distribute, &band, Keep::IfFaster, |draft| {
                draft.apply(step)
            })?;
        } else if draft.schedule.must_keep_order(&band.leaves(), depth)? {
            draft.consider(Mechanism::Split, &band, Keep::IfFaster, |draft| {
                draft.apply(Step::SplitIteration(name))
            })?;
        }
    }
    Ok(())
}

/// Merges neighbouring loops, outer ones first. Innermost ones stay apart unless `innermost`.
pub fn fuse_all(draft: &mut Draft, innermost: bool) -> isl::Result<()> {
    let mut at = 0;
    while let Some((path, band)) = draft.names().get(at).and_then(|name| draft.lookup(name)) {
        let is_open = |band: &Band| band.is_plain() && (innermost || !band.is_innermost());
        let Some(next) = next_loop(draft, &path).filter(|next| is_open(&band) && is_open(next))
        else {
            at += 1;
            continue;
        };
        let arrays = |band: &Band| {
            band.leaves()
                .iter()
                .flat_map(|it| &draft.statement(it).accesses)
                .map(|it| it.array)
                .collect_vec()
        };
        let shares = arrays(&band).iter().any(|it| arrays(&next).contains(it));
        let keep = if innermost && shares { Keep::Always } else { Keep::IfFaster };
        let fused = (shares || draft.force)
            && draft.consider(Mechanism::Fuse, &band, keep, |draft| {
                fuse(draft, &band, &next, path.len() - 1)
            })?;
        at = if fused {
            draft.names().iter().position(|it| *it == band.name).unwrap_or(at + 1)
        } else {
            at + 1
        };
    }
    Ok(())
}

/// Single loops over long arrays take turns on short strips. Each keeps its own vectors, and finds
/// in the cache what the one before touched.
pub fn fuse_streams(draft: &mut Draft) -> isl::Result<()> {
    let is_stream = |it: &&Node| it.as_loop().is_some_and(|it| it.is_plain() && it.is_innermost());
    for (_, run) in &draft.schedule.roots.clone().iter().chunk_by(is_stream) {
        let run = run.filter(is_stream).filter_map(Node::as_loop).collect_vec();
        let [first, _, ..] = run[..] else { continue };
        draft.consider(Mechanism::Fuse, first, Keep::IfFaster, |draft| {
            for next in &run[1..] {
                let (_, fused) = draft.lookup(&first.name).ok_or(Abandoned::Inapplicable)?;
                fuse(draft, &fused, next, 0)?;
            }
            let leaves = run.iter().flat_map(|it| it.leaves()).collect_vec();
            draft.apply(Step::Tile(vec![(
                first.name.clone(),
                draft.strip_length(&leaves, 0.125),
            )]))?;
            draft.apply(distribute(draft, &first.name, run.iter().map(|it| it.leaves())))
        })?;
    }
    Ok(())
}

pub fn next_loop(draft: &Draft, path: &[usize]) -> Option<Band> {
    let (at, parent) = path.split_last()?;
    draft.schedule.body(parent)[at + 1..].iter().find_map(Node::as_loop).cloned()
}

/// Fuses with the least shift that is legal, or with none, for the judge to say why not.
pub fn fuse(draft: &mut Draft, first: &Band, second: &Band, depth: usize) -> Trial {
    match draft.schedule.least_shift(&first.leaves(), &second.leaves(), depth)? {
        Some(shift @ 1..=LONGEST_SHIFT) => draft.apply(Step::Shift(second.name.clone(), shift))?,
        _ if first.leaves()[0].rows[depth].terms().map(|it| it.1).sum::<i128>().signum()
            != second.leaves()[0].rows[depth].terms().map(|it| it.1).sum::<i128>().signum() =>
        {
            return Err(Abandoned::Inapplicable);
        }
        _ => {}
    }
    draft.apply(Step::Fuse(vec![first.name.clone(), second.name.clone()]))
}
