//! Holds a register tile's accumulators in registers across the loops that do not move them.
//!
//! Each gets a buffer of its own, which is filled before the loops and stored after them.

use itertools::Itertools;

use super::buffers::{copy_statement, register_for};
use super::{Code, For, LANE, Place, Program, Run, Store, edges};
use crate::model::{Aff, Cond, Int, one_var};

/// `around` is the variable of the loop that directly holds this one.
pub(super) fn accumulators(
    outer: &For,
    around: Option<usize>,
    program: &mut Program,
) -> Option<Vec<Code>> {
    let nest = std::iter::successors(Some(outer), |level| match &level.body[..] {
        [Code::For(inner)] => Some(inner),
        _ => None,
    });
    let nest = nest.collect_vec();
    let moves = |aff: &Aff| nest.iter().any(|level| aff.uses(level.var));
    let mut runs: Vec<Run> =
        nest.last()?.body.iter().map(|code| code.as_run().cloned()).collect::<Option<_>>()?;
    if nest.iter().any(|level| {
        level.parallel || level.multiples_of.is_some() || moves(&level.first) || moves(&level.last)
    }) {
        return None;
    }
    let target = |run: &Run| program.target(run).clone();
    let is_steady = |run: &Run| {
        let place = target(run);
        let in_memory = match place.store {
            Store::Array(_) => true,
            Store::Buffer(id) => {
                program.buffers[id].on_heap || program.buffers[id].cells() > Some(256)
            }
        };
        in_memory
            && run.private_from.is_some_and(|depth| depth <= outer.var / 2)
            && !place.subscripts.iter().chain(run.mask.expressions()).any(moves)
    };
    // All that write one store are held or none is, and they must not overlap in part.
    let by_store = runs.iter().into_group_map_by(|run| target(run).store);
    let stores = by_store.into_iter().sorted_by_key(|(store, _)| *store).filter(|(_, group)| {
        let apart = |(a, b): (&&Run, &&Run)| {
            are_apart(&target(a), &target(b), widest(program, [a, b]), a.lanes.max(b.lanes))
        };
        let alike = |(a, b): (&&Run, &&Run)| {
            (a.statement, target(a), &a.mask, a.lanes) == (b.statement, target(b), &b.mask, b.lanes)
        };
        group.iter().all(|run| is_steady(run))
            && group.iter().tuple_combinations().all(|pair| apart(pair) || alike(pair))
    });
    let held = stores
        .flat_map(|(_, group)| group)
        .map(|run| (target(run), run.clone()))
        .unique_by(|held| held.0.clone())
        .collect_vec();
    if held.is_empty() {
        return None;
    }

    let holds_all = runs.iter().all(|run| held.iter().any(|(place, _)| *place == target(run)));
    let (mut loads, mut stores) = (Vec::new(), Vec::new());
    for (place, model) in held {
        let (register, statement) = (register_for(program, &model)?, program.statement(&model));
        for run in runs.iter_mut().filter(|run| run.statement == model.statement) {
            for (own, access) in run.places.iter_mut().zip(&statement.accesses) {
                if *own == place && access.same_cells(statement.target()) {
                    *own = register.clone();
                }
            }
        }
        let copy = copy_statement(program, model.statement, statement.target_index());
        let between = |places| Run {
            lanes: model.lanes,
            mask: model.mask.clone(),
            ..Run::new(copy, Vec::new(), places)
        };
        if model.mask != Cond::TRUE {
            // Lanes that are off would otherwise keep their values from one tile to the next.
            program.region.statements[copy].fill = Some(0);
            let (target, count) = (
                register.substitute(&one_var(LANE, 0.into())),
                Int::from(model.lanes.unwrap_or(1)).into(),
            );
            loads.push(Code::Block {
                statement: copy,
                target,
                source: None,
                count,
                counters: Vec::new(),
            });
        }
        let crosses_rows = |var: &usize| {
            place.subscripts.iter().rev().skip(1).any(|subscript| subscript.uses(*var))
        };
        let fetch_along = around.filter(crosses_rows).filter(|_| model.mask == Cond::TRUE);
        loads
            .push(Code::Run(Run { fetch_along, ..between(vec![place.clone(), register.clone()]) }));
        stores.push(Code::Run(between(vec![register, place])));
    }
    let exists = holds_all.then(|| edges::add_stand_ins(&mut runs, program)).flatten();
    let loops = nest.iter().rev().fold(runs.into_iter().map(Code::Run).collect(), |body, level| {
        vec![Code::For(level.around(body))]
    });
    let runs_at_all = Cond::all(
        nest.iter().map(|level| level.first.clone().at_most(level.last.clone())).chain(exists),
    );
    Some(Code::branch(runs_at_all, [loads, loops, stores].concat(), Vec::new()))
}

/// The cells of the wider of two targets.
pub(super) fn widest(program: &Program, runs: [&Run; 2]) -> Int {
    let [a, b] = runs.map(|run| program.statement(run).target().width.as_constant());
    a.zip(b).map_or(Int::MAX, |(a, b)| a.max(b))
}

/// Whether two places, each of `width` cells in each of its lanes, surely share none.
pub(super) fn are_apart(a: &Place, b: &Place, width: Int, lanes: Option<u32>) -> bool {
    let spread = Int::from(lanes.unwrap_or(1)) - 1;
    a.subscripts.iter().zip(&b.subscripts).enumerate().any(|(dim, (ours, theirs))| {
        let width = if dim + 1 == a.subscripts.len() { width } else { 1 };
        let gap = (ours.clone() - theirs.clone()).as_constant().zip(ours.slope(LANE));
        gap.is_some_and(|(gap, slope)| gap.abs() >= width.saturating_add(slope.abs() * spread))
    })
}
