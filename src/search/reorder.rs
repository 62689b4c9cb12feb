//! Brings nests into the order that [`order`](super::order) chose, in steps that people can read.

use itertools::Itertools;

use super::cost::advances;
use super::draft::{Abandoned, Draft, Trial};
use super::order::{Aim, arrange, by_stride};
use super::site::{Proposals, Site};
use super::{Mechanism, Note, Outcome};
use crate::isl;
use crate::model::{Access, Aff, Assumption, Cond, Extent, Int, Region, Statement, StmtId};
use crate::schedule::{self, Leaf, Node, Placed, Schedule, Step, Storage};

/// Proposes a new order for one nest, together with what `more` then does.
pub fn propose<'a>(
    site: &Site<'a, '_>,
    proposals: &mut Proposals<'a, '_>,
    aim: Aim,
    more: impl FnOnce(&mut Draft<'a>) -> Trial,
) -> isl::Result<bool> {
    if site.node.is_innermost() || !site.is_plain() || is_covered(site) {
        return Ok(false);
    }
    let Some(mut target) = arrange(site.draft, site.node, site.depth, aim)? else {
        return Ok(false);
    };
    let mechanism = match aim {
        Aim::Strides => Mechanism::Interchange,
        Aim::Kernels => Mechanism::RegisterTile,
        Aim::Perfect => Mechanism::Tile,
    };
    let mut deepest = site.node;
    while let Some(inner) = deepest.inner_loops().max_by_key(|inner| inner.height()) {
        deepest = inner;
    }
    proposals.add(mechanism, deepest, |draft| {
        let (mut path, _) = draft.lookup(site.node.name)?;
        if aim == Aim::Kernels && reload_factors(draft, &path) {
            let node = draft.lookup(site.node.name)?.1;
            target = arrange(draft, &node, site.depth, aim)?.ok_or(Abandoned::Inapplicable)?;
        }
        if find_homes(draft, &path, &target)? {
            let node;
            (path, node) = draft.lookup(site.node.name)?;
            // In its home, a scalar may tie the loops to their order after all.
            let unmoved = (aim != Aim::Strides).then(|| vec![Node::Loop(node.clone())]);
            let arranged = arrange(draft, &node, site.depth, aim)?;
            target = arranged.or(unmoved).ok_or(Abandoned::Inapplicable)?;
        }
        reach(draft, &path, target)?;
        more(draft)
    })
}

/// Whether the orders for the loop around this one include its own. They do if that holds nothing
/// else, and is no loop over time steps or tiles.
fn is_covered(site: &Site) -> bool {
    let Some(outer) = site.depth.checked_sub(1) else { return false };
    let moves_target = |leaf: &&Leaf| {
        let counter =
            super::cost::pivot(&leaf.rows[outer]).filter(|_| leaf.rows[outer].is_linear());
        let target = site.draft.statement(leaf).target();
        site.draft.schedule.region.arrays[target.array].is_scalar() && counter.is_some()
            || counter.is_some_and(|counter| advances(target, counter))
    };
    site.draft.schedule.body(&site.path[..site.depth]).len() == 1
        && site.node.leaves().iter().all(moves_target)
}

/// The schedule with `nodes` in the place of the loop at `path`.
fn replaced(schedule: &Schedule, path: &[usize], nodes: &[Node]) -> Schedule {
    let mut schedule = schedule.clone();
    schedule.replace(path, nodes.iter().cloned());
    schedule
}

/// Has the deepest statements read from memory each factor that an outer loop loads for them, as in
/// `f = a[i][k]`. Tells whether there was any.
fn reload_factors(draft: &mut Draft, path: &[usize]) -> bool {
    let (region, steps) = (draft.schedule.region.clone(), draft.steps.len());
    let leaves = draft.schedule.loop_at(path).leaves();
    let statements = leaves.iter().map(|leaf| &region.statements[leaf.statement]).collect_vec();
    let deepest = statements.iter().max_set_by_key(|statement| statement.depth());
    for load in statements.iter().filter(|statement| statement.copied().is_some()) {
        let scalar = load.target().array;
        let is_factor = |user: &&&Statement| {
            user.depth() > load.depth() && user.reads().any(|read| read.array == scalar)
        };
        if region.arrays[scalar].is_scalar() && deepest.iter().any(is_factor) {
            let (scalar, home) = (region.array_operand(scalar), Some(load.name));
            // A factor whose cell changes meanwhile stays a scalar.
            draft.apply(Step::Expand { scalar, home }).ok();
        }
    }
    draft.steps.len() > steps
}

/// Moves the scalars that `target` would need buffers for into the arrays that receive them.
fn find_homes(draft: &mut Draft, path: &[usize], target: &[Node]) -> Trial<bool> {
    let (region, steps) = (draft.schedule.region.clone(), draft.steps.len());
    let planned = replaced(&draft.schedule, path, target);
    let leaves = draft.schedule.loop_at(path).leaves();
    let statements = leaves.into_iter().map(|leaf| leaf.statement).collect_vec();
    let scalars =
        region.arrays.iter().rev().filter(|(_, array)| array.is_scalar() && array.rank > 0);
    for (id, scalar) in scalars {
        let reads = |user: &StmtId| region.statements[*user].reads().any(|read| read.array == id);
        let needs_buffer =
            |_: &usize| Storage::of(&planned, id).is_ok_and(|storage| !storage.fits_registers);
        let Some(first) = statements.iter().position(reads).filter(needs_buffer) else { continue };
        let is_outermost = |store: &&StmtId| region.statements[**store].depth() == scalar.rank;
        let stores = statements[first..].iter().filter(is_outermost);
        for &store in stores.filter(|&&store| !suggests_call_in_place(&region, store)) {
            // A home that is the same cell in many iterations would tie them together again.
            let home = draft.schedule.region.statements[store].target();
            let step = Step::Expand {
                scalar: region.array_operand(id),
                home: Some(region.statements[store].name),
            };
            let mut moved = draft.schedule.loop_at(path).leaves()[0].rows[..path.len() - 1].iter();
            let outer = moved.by_ref().take_while(|row| row.is_linear()).count();
            if (outer..scalar.rank).all(|counter| home.uses(counter)) && draft.apply(step).is_ok() {
                break;
            }
        }
    }
    Ok(draft.steps.len() > steps)
}

/// Whether a store adds the like cell of an array that callers may well pass as its target, as in
/// `d[i][j] = sum + c[i][j]`. A sum that lived in the target would overwrite that input.
fn suggests_call_in_place(region: &Region, store: StmtId) -> bool {
    let (statement, target) = (&region.statements[store], region.statements[store].target());
    let is_tested = |read: &Access| {
        region.assumptions.iter().any(|test| match test {
            Assumption::Disjoint(
                Extent::Cells { array: a, .. },
                Extent::Cells { array: b, .. },
            ) => [(*a, *b), (*b, *a)].contains(&(read.array, target.array)),
            _ => false,
        })
    };
    statement.reads().any(|read| read.subscripts == target.subscripts && is_tested(read))
}

/// Turns the nest at `path` into `target`: by `distribute` and `interchange` if they suffice.
fn reach(draft: &mut Draft, path: &[usize], target: Vec<Node>) -> Trial {
    let goal = replaced(&draft.schedule, path, &target);
    let mut simple = draft.clone();
    let shape = |schedule: &Schedule| {
        schedule.placed().into_iter().map(|placed| (placed.leaf.clone(), placed.path)).collect_vec()
    };
    if by_simple_steps(&mut simple, &goal.placed()).is_ok()
        && shape(&simple.schedule) == shape(&goal)
    {
        *draft = simple;
        return Ok(());
    }
    // A map gives times to whole nests.
    let roots = if path.len() == 1 { target } else { vec![goal.roots[path[0]].clone()] };
    let alone = Schedule { roots, ..goal };
    if !alone.loops().iter().all(|(_, node)| node.kind.lanes().is_none() && node.packs.is_empty()) {
        return Err(Abandoned::Inapplicable);
    }
    let piece = |placed: &Placed| {
        let positions = placed.path.iter().map(|&position| Aff::from(position as Int));
        let time = positions.interleave(placed.leaf.rows.iter().cloned()).collect();
        (draft.statement(placed.leaf), time, Cond::TRUE)
    };
    let map = Step::map(&alone.placed().iter().map(piece).collect_vec());
    draft.apply(map.ok_or(Abandoned::Inapplicable)?)
}

fn by_simple_steps(draft: &mut Draft, goal: &[Placed]) -> Trial {
    let goal_of = |leaf: &Leaf| {
        let is_same = |end: &&Placed| {
            (end.leaf.statement, &end.leaf.filter) == (leaf.statement, &leaf.filter)
        };
        goal.iter().find(is_same).ok_or(Abandoned::Inapplicable)
    };
    let mut at = 0;
    while let Some(name) = draft.names().get(at).copied() {
        at += 1;
        let (path, node) = draft.lookup(name)?;
        let ends: Vec<_> = node.leaves().into_iter().map(goal_of).try_collect()?;
        let sorted = ends.iter().sorted_by_key(|end| &end.path);
        let groups = sorted.chunk_by(|end| end.path.get(..path.len()));
        let groups = groups.into_iter().map(|(_, group)| group.map(|end| end.leaf).collect_vec());
        let groups = groups.collect_vec();
        if groups.len() > 1 {
            draft.distribute(name, groups)?;
        }
    }
    for name in draft.names() {
        let (path, node) = draft.lookup(name)?;
        let (nest, leaf, top) = (node.perfect_nest(), node.leaves()[0], path.len() - 1);
        let levels = top..top + nest.len();
        let wanted = goal_of(leaf)?.leaf.rows.get(levels.clone()).ok_or(Abandoned::Inapplicable)?;
        let place = |row| leaf.rows[levels.clone()].iter().position(|own| own == row);
        let order: Option<Vec<_>> = wanted.iter().map(place).collect();
        let moved = order.ok_or(Abandoned::Inapplicable)?.into_iter().enumerate();
        let moved = moved.filter(|(to, from)| to != from).map(|(_, from)| nest[from].name);
        let moved = moved.collect_vec();
        if !moved.is_empty() {
            draft.apply(Step::Interchange(moved))?;
        }
    }
    Ok(())
}

/// Notes why each nest of `original` that no note speaks for keeps its order: it has the best one,
/// or a dependence forbids that.
pub fn explain_kept_orders(original: &Draft, notes: &mut Vec<Note>) -> isl::Result<()> {
    let placed = original.schedule.placed();
    for nest in placed.chunk_by(|a, b| a.path[0] == b.path[0]) {
        let is_reordered = |note: &Note| {
            let is_ours =
                nest.iter().flat_map(|own| &own.loops).any(|node| node.source == note.source);
            let is_tiled = note.mechanism == Mechanism::RegisterTile
                && matches!(note.outcome, Outcome::Applied(..));
            is_ours && (is_tiled || note.mechanism == Mechanism::Interchange)
        };
        let wish = |own: &Placed| {
            by_stride(original, own.leaf.statement, &(0..own.loops.len()).collect_vec())
        };
        let deep = nest.iter().rev().filter(|own| own.loops.len() > 1);
        let deepest = deep.max_by_key(|own| (!wish(own).is_sorted(), own.loops.len()));
        let Some(deepest) = deepest.filter(|_| !notes.iter().any(is_reordered)) else { continue };
        let order = wish(deepest);
        let step = Step::Interchange(order.iter().map(|&at| deepest.loops[at].name).collect());
        let wanted = (!order.is_sorted()).then(|| original.schedule.then(&step).ok()).flatten();
        let outcome = match wanted.as_ref().map(schedule::verdict).transpose()? {
            Some(Err(illegal)) => Outcome::Illegal(illegal),
            _ => Outcome::Unprofitable([0.0; 2]),
        };
        notes.push(Note::new(
            Mechanism::Interchange,
            deepest.loops[deepest.loops.len() - 1],
            outcome,
        ));
    }
    Ok(())
}
