//! `--tile`: the deepest band of each nest, after any distribution, fusion and skewing it takes.

use itertools::Itertools;

use super::Keep;
use crate::isl;
use crate::model::{LoopLabel, StmtId};
use crate::schedule::{self, LoopNode, Node, Step};
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::order::Aim;
use crate::search::site::{Proposals, Site};
use crate::search::{Mechanism, reorder};

pub fn all(draft: &mut Draft) -> isl::Result<()> {
    for root in draft.schedule.roots.clone() {
        let Some(node) = root.as_loop() else { continue };
        let is_perfect = node.perfect_nest().last().is_some_and(|last| last.is_innermost());
        let notes = draft.notes.len();
        if !is_perfect && draft.request(node.name, perfect_nests, Keep::IfFaster)? {
            continue;
        }
        draft.consider(Mechanism::Tile, node, Keep::IfFaster, |draft| tile_each(draft, node, 0))?;
        // Nothing was legal: plain tiles let the legality check say why. A lone loop is strip-mined.
        if is_perfect && draft.notes.len() == notes && (draft.goals.force || !node.is_innermost()) {
            let step = tile_step(draft, node);
            draft.consider(Mechanism::Tile, node, Keep::IfFaster, |draft| draft.apply(step))?;
        }
    }
    Ok(())
}

/// Makes the nests as perfect as they can be, and tiles each.
fn perfect_nests<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    reorder::propose(site, proposals, Aim::Perfect, |draft| tile_each(draft, site.node, site.depth))
        .map(drop)
}

/// Tiles the nests at `depth` that now hold the statements of `before`. Fails if none can be.
fn tile_each(draft: &mut Draft, before: &LoopNode, depth: usize) -> Trial {
    let statements: Vec<StmtId> = before.leaves().iter().map(|leaf| leaf.statement).collect();
    let (steps, loops) = (draft.steps.len(), draft.schedule.loops());
    let ours = loops.iter().filter(|(path, node)| {
        path.len() == depth + 1 && statements.contains(&node.leaves()[0].statement)
    });
    for name in ours.map(|(_, node)| node.name).collect_vec() {
        tile_within(draft, name)?;
    }
    if draft.steps.len() > steps { Ok(()) } else { Err(Abandoned::Inapplicable) }
}

/// Tiles from this loop inwards if that can be made legal, and else each loop in it.
fn tile_within(draft: &mut Draft, name: LoopLabel) -> Trial {
    for merges in [true, false] {
        let tiled = draft.with(|draft| tile_band(draft, name, merges))?;
        if let Some(tiled) = tiled.filter(|tiled| schedule::check(&tiled.schedule).is_ok()) {
            *draft = tiled;
            return Ok(());
        }
    }
    let (_, node) = draft.lookup(name)?;
    node.body.iter().filter_map(Node::as_loop).try_for_each(|inner| tile_within(draft, inner.name))
}

fn tile_band(draft: &mut Draft, name: LoopLabel, merges: bool) -> Trial {
    while merges
        && let Some(last) =
            draft.lookup(name)?.1.perfect_nest().last().filter(|last| !last.is_innermost())
    {
        draft.merge_body(last.name)?;
    }
    let (path, node) = draft.lookup(name)?;
    let (top, nest) = (path.len() - 1, node.perfect_nest());
    for inner in 1..nest.len() {
        for outer in (0..inner).rev() {
            let (_, now) = draft.lookup(name)?;
            let least =
                draft.schedule.least_skew(&now.leaves(), top + outer, top + outer, top + inner)?;
            if let factor @ 1.. = least.ok_or(Abandoned::Inapplicable)? {
                let by = vec![(nest[outer].name, factor)];
                draft.apply(Step::Skew { name: nest[inner].name, by })?;
            }
        }
    }
    if nest.len() < 2 { Err(Abandoned::Inapplicable) } else { draft.apply(tile_step(draft, &node)) }
}

/// The last size serves the remaining loops. With none, three arrays' tiles share the first cache.
fn tile_step(draft: &Draft, node: &LoopNode) -> Step {
    let sizes = draft.goals.tile.as_deref().unwrap_or_default();
    let size = |at: usize| {
        let given = sizes.get(at).or(sizes.last());
        given.map_or_else(|| draft.square_side(&node.leaves(), 3.0), |&size| size.into())
    };
    let nest = node.perfect_nest().into_iter().enumerate();
    Step::Tile(nest.map(|(at, node)| (node.name, size(at))).collect())
}
