//! The copies that park held values in cells of an array, and bring them back.

use itertools::{Itertools, iproduct};

use super::buffers::copy_statement;
use super::{Program, Run, Unit};
use crate::model::{Aff, Cond, Int, vars_from};
use crate::schedule::{Schedule, Spot, Transfer};

/// Fills [`Program::parking`].
pub(super) fn add_statements(schedule: &Schedule, program: &mut Program) {
    let tiles = schedule.parking_tiles();
    let transfers = tiles.iter().flat_map(|(_, tile)| &tile.transfers);
    for (load, host) in transfers.map(|copy| (copy.value.statement, copy.host.statement)).unique() {
        // The bits move as the type that was loaded, through accesses like the host's store.
        let copy = copy_statement(program, host, program.region.statements[host].target_index());
        let typed = program.region.statements[load].nodes.clone();
        program.region.statements[copy].nodes = typed;
        program.parking.insert((load, host), copy);
    }
}

/// Adds its transfers to the units of a written-out tile within `depth` loops, which have their masks.
pub(super) fn insert(
    units: Vec<Unit>,
    depth: usize,
    schedule: &Schedule,
    program: &Program,
) -> Vec<Unit> {
    if program.parking.is_empty() {
        return units;
    }
    let is_here = |path: &[usize]| {
        path.iter().map(|&at| at as Int).eq(units[0].path[..=depth].iter().copied())
    };
    let Some((_, tile)) = schedule.parking_tiles().into_iter().find(|(path, _)| is_here(path))
    else {
        return units;
    };
    let runs = |spot: &Spot| {
        let lanes = [0].iter().chain(&spot.lanes).map(|&lane| Aff::from(lane));
        let rows = (0..depth).map(Aff::var).chain(lanes).collect_vec();
        let ours = units.iter().filter(|unit| {
            unit.path[depth + 1] == spot.position as Int && unit.run.statement == spot.statement
        });
        ours.map(|unit| unit.run.substitute(&vars_from(&rows))).collect_vec()
    };
    let mut copies = Vec::new();
    for Transfer { before, value, host, is_return } in &tile.transfers {
        let statement = program.parking[&(value.statement, host.statement)];
        for (load, store) in iproduct!(runs(value), runs(host)) {
            let mut places = vec![program.target(&load).clone(), program.target(&store).clone()];
            places.rotate_left(usize::from(*is_return));
            // Where a partial tile lacks the host, the value stays in its register.
            let parts = load.mask.conjuncts().iter().chain(store.mask.conjuncts());
            let run = Run {
                mask: Cond::all(parts.unique().cloned()),
                ..Run::new(statement, Vec::new(), places)
            };
            let path = [&units[0].path[..=depth], &[-1]].concat();
            let (levels, instances) =
                (units[0].levels[..=depth].to_vec(), units[0].instances.clone());
            copies.push((*before as Int, Unit { leaf: None, path, levels, instances, run }));
        }
    }
    let placed = units.into_iter().map(|unit| (unit.path[depth + 1], unit));
    copies.into_iter().merge_by(placed, |a, b| a.0 <= b.0).map(|(_, unit)| unit).collect()
}
