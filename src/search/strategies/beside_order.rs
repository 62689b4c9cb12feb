//! Vectors for the work beside an ordered sum, an arg-min, a scattered store or a call.
//!
//! Any one of those keeps LLVM from vectorising a loop. Here it takes the lanes of each vector one
//! after another, so the core works on the next vector while a sum waits for its last term.

use itertools::Itertools;

use crate::isl;
use crate::model::{LoopLabel, Statement};
use crate::schedule::{Leaf, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::{Abandoned, Draft, Trial};
use crate::search::site::{Proposals, Site};

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node, depth, .. } = *site;
    let leaves = node.leaves();
    if !node.is_innermost()
        || !site.is_plain()
        || is_short(site)
        || is_integer_recurrence(site)
        // Parting the pairs of both factors and of the result takes longer than the products do.
        || leaves.iter().any(|leaf| draft.statement(leaf).has_complex_product())
        || !leaves.iter().map(|leaf| leaf.statement).all_unique()
        || draft.lanes(&leaves).is_some() && !draft.schedule.carries(&leaves, depth)?
    {
        return Ok(());
    }
    let serial = draft.serial(&site.path)?;
    let statements = leaves.iter().map(|leaf| leaf.statement);
    let (region, may_divide) = (&draft.schedule.region, draft.may_add_statements());
    let divisible = statements
        .filter(|id| serial.as_ref().is_none_or(|serial| serial.contains(id)))
        .map(|id| &region.statements[id])
        .filter(|statement| may_divide && !region.detachable(statement).is_empty());
    let divisible = divisible.map(|statement| Step::Detach(statement.name)).collect_vec();
    let ways = [serial.map(|_| &[][..]), (!divisible.is_empty()).then_some(&divisible[..])];
    for (steps, spares_scatters) in ways.into_iter().flatten().cartesian_product([false, true]) {
        proposals.add(Mechanism::RegisterTile, node, |draft| {
            steps.iter().try_for_each(|step| draft.apply(step.clone()))?;
            vectorize(draft, node.name, spares_scatters)
        })?;
    }
    Ok(())
}

/// Whether each element is made from others of its array, in a loop with only integers. What little
/// could run ahead of such a chain runs in its shadow anyway.
fn is_integer_recurrence(site: &Site) -> bool {
    let statements =
        site.node.leaves().into_iter().map(|leaf| site.draft.statement(leaf)).collect_vec();
    let recurs = |statement: &&Statement| {
        let target = statement.target();
        target.address.is_none()
            && statement.reads().any(|read| read.array == target.array && !read.same_cells(target))
    };
    statements.iter().flat_map(|statement| statement.nodes.values()).all(|node| node.is_integer)
        && statements.iter().any(recurs)
}

/// Whether the loop would not fill two vectors.
fn is_short(site: &Site) -> bool {
    let leaves = site.node.leaves();
    leaves.iter().all(|leaf| site.draft.model.trips(leaf, site.depth) < 16.0)
}

/// If it `spares_scatters`, stores that are not contiguous run one by one too.
fn vectorize(draft: &mut Draft, name: LoopLabel, spares_scatters: bool) -> Trial {
    let (path, node) = draft.lookup(name)?;
    let scatters = |leaf: &&Leaf| {
        let (target, counter) = (draft.statement(leaf).target(), leaf.rows.last().and_then(pivot));
        draft.schedule.region.arrays[target.array].memory().is_some()
            && counter.is_some_and(|at| target.uses(at) && !target.is_contiguous_in(at))
    };
    let scattering = node.leaves().into_iter().filter(scatters).map(|leaf| leaf.statement);
    let scattering = scattering.filter(|_| spares_scatters).collect_vec();
    if spares_scatters && scattering.is_empty() {
        return Err(Abandoned::Inapplicable);
    }
    let serial = draft.serial(&path)?.ok_or(Abandoned::Inapplicable)?;
    let serial = serial.into_iter().chain(scattering).sorted().dedup().collect_vec();
    if serial.len() == node.leaves().len() {
        return Err(Abandoned::Inapplicable);
    }
    draft.vectorize(name, 1, &serial)
}
