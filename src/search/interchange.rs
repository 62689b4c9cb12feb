//! Brings nests into the order that [`order`](super::order) chose, in steps that people can read.

use itertools::Itertools;

use super::draft::{Abandoned, Draft, Keep, Mechanism, Note, Outcome, Trial};
use super::order::{Aim, arrange, by_stride};
use crate::isl;
use crate::model::{Atom, Notation, StmtId};
use crate::schedule::{self, Illegal, Node, Placed, Schedule, Step, Storage};

/// Reorders each nest on its own.
pub fn all(draft: &mut Draft, aim: Aim, keep: Keep) -> isl::Result<()> {
    for root in draft.schedule.roots.clone() {
        nest(draft, &root, aim, keep, |_| Ok(()))?;
    }
    Ok(())
}

/// Reorders one nest, and judges that together with what `more` then does.
pub fn nest(
    draft: &mut Draft,
    root: &Node,
    aim: Aim,
    keep: Keep,
    more: impl FnOnce(&mut Draft) -> Trial,
) -> isl::Result<bool> {
    let Some(band) = root.as_loop().filter(|band| !band.is_innermost()) else { return Ok(false) };
    if !draft.schedule.roots.contains(root) {
        return Ok(false);
    }
    let Some(target) = arrange(draft, root, aim)? else {
        return if aim == Aim::Strides {
            explain_refusal(draft, root).map(|()| false)
        } else {
            Ok(false)
        };
    };
    let mechanism = match aim {
        Aim::Strides => Mechanism::Interchange,
        Aim::Kernels => Mechanism::RegisterTile,
        Aim::Perfect => Mechanism::Tile,
    };
    let deepest = std::iter::successors(Some(band), |it| {
        it.body.iter().filter_map(Node::as_loop).max_by_key(|it| height(it))
    });
    draft.consider(mechanism, deepest.last().unwrap_or(band), keep, |draft| {
        let at =
            draft.schedule.roots.iter().position(|it| it == root).ok_or(Abandoned::Inapplicable)?;
        let mut target = target;
        if find_homes(draft, at, &target)? {
            let root = draft.schedule.roots[at].clone();
            // In its home, a scalar may tie the loops to their order after all.
            let unmoved = (aim != Aim::Strides).then(|| vec![root.clone()]);
            target = arrange(draft, &root, aim)?.or(unmoved).ok_or(Abandoned::Inapplicable)?;
        }
        reach(draft, at, target)?;
        more(draft)
    })
}

fn height(band: &schedule::Band) -> usize {
    1 + band.body.iter().filter_map(Node::as_loop).map(height).max().unwrap_or(0)
}

/// Moves the scalars that `target` would need buffers for into the arrays that receive them.
fn find_homes(draft: &mut Draft, at: usize, target: &[Node]) -> Result<bool, Abandoned> {
    let (region, steps) = (draft.schedule.region.clone(), draft.steps.len());
    let planned = Schedule { roots: target.to_vec(), ..draft.schedule.clone() };
    let statements =
        draft.schedule.roots[at].leaves().into_iter().map(|leaf| leaf.statement).collect_vec();
    for (id, scalar) in region.arrays.iter().rev().filter(|(_, it)| it.is_scalar() && it.rank > 0) {
        let reads = |it: &StmtId| region.statements[*it].reads().any(|read| read.array == id);
        let Some(first) = statements
            .iter()
            .position(reads)
            .filter(|_| Storage::of(&planned, id).is_ok_and(|it| !it.fits_registers))
        else {
            continue;
        };
        for &store in
            statements[first..].iter().filter(|&&it| region.statements[it].depth() == scalar.rank)
        {
            // A home that is the same cell in many iterations would tie them together again.
            let home = draft.schedule.region.statements[store].target();
            let step =
                Step::Expand(scalar.name.clone(), Some(region.statements[store].name.clone()));
            if (0..scalar.rank).all(|counter| home.uses(counter)) && draft.apply(step).is_ok() {
                break;
            }
        }
    }
    Ok(draft.steps.len() > steps)
}

/// Turns the nest at `at` into `target`: by `distribute` and `interchange` if they suffice.
fn reach(draft: &mut Draft, at: usize, target: Vec<Node>) -> Trial {
    let mut roots = draft.schedule.roots.clone();
    roots.splice(at..=at, target.clone());
    let goal = Schedule { roots, ..draft.schedule.clone() };
    let mut simple = draft.clone();
    let shape =
        |it: &Schedule| it.placed().into_iter().map(|it| (it.leaf.clone(), it.path)).collect_vec();
    if by_simple_steps(&mut simple, &goal.placed()).is_ok()
        && shape(&simple.schedule) == shape(&goal)
    {
        *draft = simple;
        return Ok(());
    }
    let alone = Schedule { roots: target, ..goal };
    let name = |atom: &Atom| {
        if let Atom::Var(depth) = atom { format!("i{}", depth + 1) } else { String::new() }
    };
    let notation = Notation { name: &name, isl: true };
    let part = |it: &Placed| {
        let statement = draft.statement(it.leaf);
        let time = it
            .path
            .iter()
            .map(usize::to_string)
            .interleave(it.leaf.rows.iter().map(|row| notation.aff(row)))
            .join(",");
        format!(
            "{}[{}] -> [{time}]",
            statement.name,
            (0..statement.depth()).map(|it| name(&Atom::Var(it))).join(",")
        )
    };
    draft.apply(Step::Map(format!("{{ {} }}", alone.placed().iter().map(part).join("; "))))
}

fn by_simple_steps(draft: &mut Draft, goal: &[Placed]) -> Trial {
    let goal_of =
        |id: StmtId| goal.iter().find(|it| it.leaf.statement == id).ok_or(Abandoned::Inapplicable);
    let mut at = 0;
    while let Some((path, band)) = draft.names().get(at).and_then(|name| draft.lookup(name)) {
        at += 1;
        let ends: Vec<_> =
            band.leaves().into_iter().map(|leaf| goal_of(leaf.statement)).try_collect()?;
        let sorted =
            ends.iter().sorted_by_key(|it| &it.path).chunk_by(|it| it.path.get(..path.len()));
        let names = |group: &mut dyn Iterator<Item = &&Placed>| {
            group.map(|it| draft.statement(it.leaf).name.clone()).collect_vec()
        };
        let groups = sorted.into_iter().map(|(_, mut group)| names(&mut group)).collect_vec();
        if groups.len() > 1 {
            draft.apply(Step::Distribute(band.name, groups))?;
        }
    }
    for name in draft.names() {
        let (path, band) = draft.lookup(&name).ok_or(Abandoned::Inapplicable)?;
        let (nest, leaf, top) = (band.perfect_nest(), band.leaves()[0], path.len() - 1);
        let wanted = goal_of(leaf.statement)?
            .leaf
            .rows
            .get(top..top + nest.len())
            .ok_or(Abandoned::Inapplicable)?;
        let order: Option<Vec<_>> = wanted
            .iter()
            .map(|row| leaf.rows[top..top + nest.len()].iter().position(|it| it == row))
            .collect();
        let order = order.ok_or(Abandoned::Inapplicable)?;
        let moved = order
            .iter()
            .enumerate()
            .filter(|(to, from)| to != *from)
            .map(|(_, &from)| nest[from].name.clone())
            .collect_vec();
        if !moved.is_empty() {
            draft.apply(Step::Interchange(moved))?;
        }
    }
    Ok(())
}

/// Notes why a nest keeps its order: it has the best one, or a dependence forbids that.
fn explain_refusal(draft: &mut Draft, root: &Node) -> isl::Result<()> {
    let placed = draft
        .schedule
        .placed()
        .into_iter()
        .filter(|it| root.leaves().contains(&it.leaf) && it.loops.len() > 1)
        .collect_vec();
    let wish =
        |it: &Placed| by_stride(draft, it.leaf.statement, &(0..it.loops.len()).collect_vec());
    let Some(deepest) =
        placed.iter().rev().max_by_key(|it| (!wish(it).is_sorted(), it.loops.len()))
    else {
        return Ok(());
    };
    let step = Step::Interchange(
        wish(deepest).into_iter().map(|at| deepest.loops[at].name.clone()).collect(),
    );
    let verdict = (!wish(deepest).is_sorted())
        .then(|| draft.schedule.then(&step).ok().map(|it| schedule::check(&it)))
        .flatten();
    let outcome = match verdict {
        Some(Err(Illegal::Budget(spent))) => return Err(spent),
        Some(Err(illegal)) => Outcome::Illegal(illegal),
        _ => Outcome::Unprofitable([0.0; 2]),
    };
    let inner = deepest.loops[deepest.loops.len() - 1];
    let note = Note {
        mechanism: Mechanism::Interchange,
        name: inner.name.clone(),
        source: inner.source,
        outcome,
    };
    draft.notes.push(note);
    Ok(())
}
