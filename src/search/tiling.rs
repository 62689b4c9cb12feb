//! Cache tiles: on request, and for accesses that go against the grain.

use itertools::Itertools;

use super::cost::pivot;
use super::draft::{Abandoned, Draft, Keep, Mechanism, Trial};
use super::order::Aim;
use super::{fission, interchange};
use crate::isl;
use crate::model::Int;
use crate::schedule::{self, Band, Node, Step};

/// `--tile`: the deepest band of each nest, after any distribution, fusion and skewing it takes.
pub fn all(draft: &mut Draft, sizes: &[i64]) -> isl::Result<()> {
    for root in draft.schedule.roots.clone() {
        let Some(band) = root.as_loop() else { continue };
        let statements = band.leaves().iter().map(|it| it.statement).collect_vec();
        let tile_each = |draft: &mut Draft| {
            let steps = draft.steps.len();
            let is_ours = |band: &&Band| statements.contains(&band.leaves()[0].statement);
            for name in draft
                .schedule
                .roots
                .iter()
                .filter_map(Node::as_loop)
                .filter(is_ours)
                .map(|it| it.name.clone())
                .collect_vec()
            {
                tile_within(draft, &name, sizes)?;
            }
            if draft.steps.len() > steps { Ok(()) } else { Err(Abandoned::Inapplicable) }
        };
        let is_perfect = band.perfect_nest().last().is_some_and(|it| it.is_innermost());
        let notes = draft.notes.len();
        if !is_perfect && interchange::nest(draft, &root, Aim::Perfect, Keep::IfFaster, tile_each)?
        {
            continue;
        }
        draft.consider(Mechanism::Tile, band, Keep::IfFaster, tile_each)?;
        // Nothing was legal: plain tiles let the judge say why. A lone loop is strip-mined.
        if is_perfect && draft.notes.len() == notes && (draft.force || !band.is_innermost()) {
            let step = tile_step(draft, band, sizes);
            draft.consider(Mechanism::Tile, band, Keep::IfFaster, |draft| draft.apply(step))?;
        }
    }
    Ok(())
}

/// Tiles from this loop inwards if that can be made legal, and else each loop in it.
fn tile_within(draft: &mut Draft, name: &str, sizes: &[i64]) -> Trial {
    for merge in [true, false] {
        let mut candidate = draft.clone();
        match tile_band(&mut candidate, name, sizes, merge) {
            Ok(()) if schedule::check(&candidate.schedule).is_ok() => {
                *draft = candidate;
                return Ok(());
            }
            Err(spent @ Abandoned::Budget(_)) => return Err(spent),
            _ => {}
        }
    }
    let inner = draft.lookup(name).map(|(_, band)| band.body).unwrap_or_default();
    inner
        .iter()
        .filter_map(Node::as_loop)
        .try_for_each(|band| tile_within(draft, &band.name, sizes))
}

fn tile_band(draft: &mut Draft, name: &str, sizes: &[i64], merge: bool) -> Trial {
    let current = |draft: &Draft| draft.lookup(name).ok_or(Abandoned::Inapplicable);
    while merge
        && let Some(last) = current(draft)?.1.perfect_nest().last().filter(|it| !it.is_innermost())
    {
        merge_body(draft, &last.name)?;
    }
    let (path, band) = current(draft)?;
    let (top, names) =
        (path.len() - 1, band.perfect_nest().iter().map(|it| it.name.clone()).collect_vec());
    for inner in 1..names.len() {
        for outer in (0..inner).rev() {
            let least = draft.schedule.least_skew(
                &current(draft)?.1.leaves(),
                top + outer,
                top + outer,
                top + inner,
            )?;
            if let factor @ 1.. = least.ok_or(Abandoned::Inapplicable)? {
                draft.apply(Step::Skew(
                    names[inner].clone(),
                    vec![(names[outer].clone(), factor)],
                ))?;
            }
        }
    }
    if names.len() < 2 {
        Err(Abandoned::Inapplicable)
    } else {
        draft.apply(tile_step(draft, &band, sizes))
    }
}

/// Makes a loop's body one loop: its tallest loops are fused, and the rest sunk into them.
pub(super) fn merge_body(draft: &mut Draft, name: &str) -> Trial {
    loop {
        let (path, band) = draft.lookup(name).ok_or(Abandoned::Inapplicable)?;
        let height = |it: &Band| it.leaves().iter().map(|leaf| leaf.rows.len()).max();
        let tallest = band.body.iter().filter_map(Node::as_loop).max_set_by_key(|it| height(it));
        match tallest[..] {
            [first, second, ..] => fission::fuse(draft, first, second, path.len())?,
            [only] if band.body.len() > 1 => {
                return draft.apply(Step::Interchange(vec![name.into(), only.name.clone()]));
            }
            _ => return Ok(()),
        }
    }
}

/// The last size serves the remaining loops. With none, three arrays' tiles share the first cache.
fn tile_step(draft: &Draft, band: &Band, sizes: &[i64]) -> Step {
    let size = |at: usize| {
        sizes.get(at).or(sizes.last()).map_or_else(|| square(draft, band, 3.0), |&it| it.into())
    };
    Step::Tile(
        band.perfect_nest()
            .iter()
            .enumerate()
            .map(|(at, it)| (it.name.clone(), size(at)))
            .collect(),
    )
}

/// The side, a power of two, of `count` square tiles that fit in the first cache.
fn square(draft: &Draft, band: &Band, count: f64) -> Int {
    let units = band
        .leaves()
        .into_iter()
        .flat_map(|it| &draft.statement(it).accesses)
        .map(|it| draft.schedule.region.arrays[it.array].unit());
    let cells = draft.model.machine.caches[0] / count / units.max().unwrap_or(8) as f64;
    1 << (cells.sqrt().max(2.0) as Int).ilog2()
}

/// Tiles two loops of which each is the contiguous one for some access, as in a transpose. What is
/// read against the grain goes through a buffer, so that no stride can make its lines collide.
pub fn against_the_grain(draft: &mut Draft) -> isl::Result<()> {
    for name in draft.names() {
        let Some((path, outer)) = draft.lookup(&name).filter(|(_, it)| it.is_plain()) else {
            continue;
        };
        let nest = outer.perfect_nest();
        let (Some(inner), leaves) =
            (nest.last().filter(|it| nest.len() > 1 && it.is_innermost()), outer.leaves())
        else {
            continue;
        };
        let crossing = |along: usize, against: usize| {
            let each = leaves.iter().flat_map(|leaf| {
                let statement = draft.statement(leaf);
                let counters = pivot(&leaf.rows[along]).zip(pivot(&leaf.rows[against]));
                let numbered = (1..).zip(statement.reads()).chain([(0, statement.target())]);
                let crosses = move |it: &crate::model::Access| {
                    counters.is_some_and(|(along, against)| {
                        it.is_contiguous_in(along) && it.uses(against)
                    })
                };
                let found = numbered.filter(|(_, it)| {
                    crosses(it) && draft.schedule.region.arrays[it.array].memory().is_some()
                });
                found.map(|(number, _)| (statement.name.clone(), number)).collect_vec()
            });
            each.collect_vec()
        };
        let (first, last) = (path.len() - 1, path.len() + nest.len() - 2);
        let (mut strided, mut loops) = (crossing(first, last), [name.clone(), inner.name.clone()]);
        // A few rows, such as a pixel's channels, are streams that no cache minds.
        let is_few = |depth| leaves.iter().all(|it| draft.model.trips(it, depth) <= 8.0);
        if is_few(first) || is_few(last) || strided.is_empty() || crossing(last, first).is_empty() {
            continue;
        }
        let swaps =
            strided.iter().any(|it| it.1 == 0) && !crossing(last, first).iter().any(|it| it.1 == 0);
        if swaps {
            strided = crossing(last, first);
            loops.reverse();
        }
        let size = square(draft, &outer, 2.0 * strided.len() as f64).max(8);
        for packs in [strided.iter().all(|it| it.1 > 0), false].into_iter().dedup() {
            let tiled =
                draft.consider(Mechanism::Tile, &outer, Keep::IfFaster, |draft| {
                    if swaps {
                        draft.apply(Step::Interchange(loops.to_vec()))?;
                    }
                    let size = if packs { size } else { size.min(16) };
                    draft.apply(Step::Tile(loops.iter().map(|it| (it.clone(), size)).collect()))?;
                    let tile = [&path[..], &[0]].concat();
                    for (statement, number) in strided.iter().filter(|_| packs) {
                        draft.apply(Step::Pack(
                            draft.schedule.band(&tile).name.clone(),
                            statement.clone(),
                            *number,
                        ))?;
                    }
                    draft.schedule.band(&tile).packs.iter().try_for_each(|&read| {
                        Ok(draft.schedule.packed_box(&tile, read).map(drop)?)
                    })
                })?;
            if tiled {
                break;
            }
        }
    }
    Ok(())
}
