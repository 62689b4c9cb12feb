//! Lets a partial register tile run its sums without tests, as a full one does.
//!
//! Its accumulators are stored only where they exist, so the others may compute anything. All that
//! they need is operands that can be read: a row that does not exist reads one that does.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::{Code, LANE, Place, Program, Run, Store};
use crate::model::{Aff, Cond, Int, OpKind, Operation, Statement};

/// Gives [`Run::stand_ins`] to the body of a loop, all of whose targets are accumulators. Returns
/// the condition under which the loop may then be entered; otherwise none of its instances exists.
pub(super) fn add_stand_ins(runs: &mut [Run], program: &Program) -> Option<Cond> {
    let each = runs.iter().cloned().into_group_map_by(|run| run.statement).into_iter();
    let each = each
        .map(|(id, runs)| Some((id, stand_ins(&program.region.statements[id], &runs, program)?)));
    let mut each: BTreeMap<_, _> = each.collect::<Option<_>>()?;
    let entered = each.values().map(|(_, entered)| entered).all_equal_value().ok()?.clone();
    for run in runs.iter_mut().rev() {
        run.stand_ins = each.get_mut(&run.statement).and_then(|(places, _)| places.pop());
    }
    Some(entered)
}

/// A run with its stand-ins for places, if it has any. Its mask then tells the lanes in which its operands
/// hold data, and is the same for all of its `siblings` that read the same vectors.
pub fn speculated(run: &Run, siblings: &[Code], program: &Program) -> Option<Run> {
    let places = run.stand_ins.clone()?;
    let target = program.target(run).store;
    let reads_alike = |other: &&Run| {
        let is_alike = |(ours, theirs): (&Place, &Place)| {
            ours == theirs || ours.store == target || !ours.uses(LANE)
        };
        other.statement == run.statement && run.places.iter().zip(&other.places).all(is_alike)
    };
    let readers = siblings.iter().filter_map(Code::as_run).filter(reads_alike).chain([run]);
    let masks = weakest(readers.map(|reader| (&reader.mask, ())));
    Some(Run { places, mask: Cond::any(masks.map(|(mask, ())| mask.clone())), ..run.clone() })
}

/// The places for each run of one statement, and when some instance exists.
fn stand_ins(
    statement: &Statement,
    runs: &[Run],
    program: &Program,
) -> Option<(Vec<Vec<Place>>, Cond)> {
    let is_readable = |place: &Place| {
        let is_on_stack = matches!(place.store, Store::Buffer(id) if !program.buffers[id].on_heap);
        !place.uses(LANE) || is_on_stack && program.lane_stride(place) == Some(1)
    };
    if !may_speculate(statement)
        || runs.iter().all(|run| run.mask == Cond::TRUE)
        || !runs.iter().all(|run| run.lanes.is_some() && run.places.iter().all(is_readable))
    {
        return None;
    }
    let exists: Vec<Cond> = runs.iter().map(in_any_lane).collect::<Option<_>>()?;
    let mut stand_ins = runs.iter().map(|run| run.places.clone()).collect_vec();
    for (at, _) in statement
        .accesses
        .iter()
        .enumerate()
        .filter(|(_, access)| !access.same_cells(statement.target()))
    {
        let is_read = |place: &Place| {
            let readers = runs.iter().zip(&exists).filter(|(run, _)| run.places[at] == *place);
            Cond::any(weakest(readers.map(|(_, cond)| (cond, ()))).map(|(cond, ())| cond.clone()))
        };
        let others = weakest(exists.iter().zip(runs.iter().map(|run| &run.places[at])));
        let others = others.map(|(cond, place)| (cond.clone(), place.clone()));
        let other = others
            .rev()
            .reduce(|later, (cond, place)| (Cond::TRUE, choose(&cond, &place, &later.1)))?
            .1;
        for places in &mut stand_ins {
            places[at] = choose(&is_read(&places[at]), &places[at], &other);
        }
    }
    let entered = weakest(exists.iter().map(|cond| (cond, ()))).map(|(cond, ())| cond.clone());
    Some((stand_ins, Cond::any(entered)))
}

/// Whether an instance that does not exist could run without harm, given operands.
pub fn may_speculate(statement: &Statement) -> bool {
    let is_harmless = |node: &crate::model::Node| match &node.operation {
        Operation::Apply(OpKind::Infix("/" | "%"), _) => !node.is_integer,
        Operation::Apply(OpKind::Sqrt, _) => false,
        _ => true,
    };
    statement.guard.is_always()
        && statement.nodes.values().all(is_harmless)
        && statement.accesses.iter().all(|access| access.certain && access.address.is_none())
}

/// Whether some lane of a vector exists, if its mask only bounds the lanes.
fn in_any_lane(run: &Run) -> Option<Cond> {
    let (mut firsts, mut lasts) =
        (vec![Aff::default()], vec![Aff::from(Int::from(run.lanes?) - 1)]);
    let mut uniform = Vec::new();
    for part in run.mask.conjuncts() {
        match part {
            _ if !part.uses(LANE) => uniform.push(part.clone()),
            Cond::NonNegative(slack) if slack.slope(LANE) == Some(1) => {
                firsts.push(Aff::var(LANE) - slack.clone())
            }
            Cond::NonNegative(slack) if slack.slope(LANE) == Some(-1) => {
                lasts.push(Aff::var(LANE) + slack.clone())
            }
            _ => return None,
        }
    }
    let ordered =
        iproduct!(&firsts, &lasts).map(|(first, last)| first.clone().at_most(last.clone()));
    Some(Cond::all(uniform.into_iter().chain(ordered)))
}

/// Without the conditions that plainly imply another, and so add nothing to their disjunction.
fn weakest<'a, T>(all: impl Iterator<Item = (&'a Cond, T)>) -> std::vec::IntoIter<(&'a Cond, T)> {
    let mut kept: Vec<(&Cond, T)> = Vec::new();
    for (cond, value) in all {
        if !kept.iter().any(|(other, _)| implies(cond, other)) {
            kept.retain(|(other, _)| !implies(other, cond));
            kept.push((cond, value));
        }
    }
    kept.into_iter()
}

fn implies(strong: &Cond, weak: &Cond) -> bool {
    let follows = |from: &Cond, part: &Cond| match (from, part) {
        (Cond::NonNegative(less), Cond::NonNegative(more)) => {
            (more.clone() - less.clone()).as_constant() >= Some(0)
        }
        _ => from == part,
    };
    weak.conjuncts().iter().all(|part| strong.conjuncts().iter().any(|from| follows(from, part)))
}

/// Only the difference is chosen, which the loop seldom changes.
fn choose(cond: &Cond, yes: &Place, no: &Place) -> Place {
    let subscript = |(yes, no): (&Aff, &Aff)| match yes == no {
        true => yes.clone(),
        false => yes.clone() + Aff::choose(cond.clone(), Aff::default(), no.clone() - yes.clone()),
    };
    Place {
        store: yes.store,
        subscripts: yes.subscripts.iter().zip(&no.subscripts).map(subscript).collect(),
    }
}
