//! Arrays whose rows are reached through a table of pointers, as in `double **a`.
//!
//! The first subscript numbers the table's pointers. It can be compared like any other as long as
//! rows with different numbers share no byte, which the guard tests.

use std::collections::BTreeSet;

use itertools::Itertools;
use num_integer::Integer;

use crate::frontend::domains::Domains;
use crate::frontend::symbolic::{Evaluator, Row};
use crate::isl::{self, Map, Set};
use crate::model::{Aff, Int, Table};

/// A block that loads a row's pointer, and the offset of that in the table.
type Load = (usize, Aff);

/// The layout of the table that these rows come from, and the number of each in it.
pub fn number(
    evaluator: &mut Evaluator,
    domains: &Domains,
    rows: &[&Row],
) -> isl::Result<Option<(Table, Vec<Aff>)>> {
    let load = |row: &&Row| {
        let block = evaluator.inside(row.load).filter(|it| domains.blocks.contains_key(it))?;
        Some((block, evaluator.affine(&domains.lower(&row.offset))?))
    };
    let Some(loads) = rows.iter().map(load).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let Some(table) = layout(rows, &loads) else { return Ok(None) };
    let number = |(_, offset): &Load| (offset.clone() - table.offset).floor_div(table.step);
    let numbers = loads.iter().map(number).collect();
    Ok(are_readable(evaluator, domains, &loads)?.then_some((table, numbers)))
}

fn layout(rows: &[&Row], loads: &[Load]) -> Option<Table> {
    let origin = loads.first()?.1.constant();
    let step = loads.iter().fold(0, |gcd: Int, it| gcd.gcd(&(it.1.clone() - origin).content()));
    Some(Table {
        offset: origin.checked_rem_euclid(step)?,
        alignment: rows.iter().map(|it| it.load.alignment()).min()?,
        step,
    })
}

/// The guard reads every pointer from the first to the last that may be used. So one that a test of
/// data may skip must lie between some that the original loads whatever the data.
fn are_readable(evaluator: &Evaluator, domains: &Domains, loads: &[Load]) -> isl::Result<bool> {
    let is_sure = |block: &usize| domains.blocks.get(block).is_some_and(|it| it.guard.is_always());
    let doubtful = loads.iter().filter(|it| !is_sure(&it.0)).cloned().collect_vec();
    if doubtful.is_empty() {
        return Ok(true);
    }
    let offsets = |loads: Vec<Load>| {
        let each =
            loads.into_iter().unique().map(|(at, it)| domains.blocks[&at].domain.image(&[it]));
        each.fold(Set::empty(1), |all, one| all.union(&one).coalesce())
    };
    let sure = loads.iter().map(|it| &it.1).unique().flat_map(|offset| {
        let blocks = loads.iter().filter(|it| it.1 == *offset).map(|it| it.0).collect();
        bound_for(evaluator, blocks).into_iter().filter(is_sure).map(|it| (it, offset.clone()))
    });
    let (sure, [from, to]) = (offsets(sure.collect()), [0, 1].map(Aff::var));
    let [above, below] = [to.clone().at_least(from.clone()), to.at_most(from)]
        .map(|side| sure.apply(&Map::new(1, 1, &side)));
    offsets(doubtful).is_subset(&above.intersect(&below))
}

/// These blocks, and those from which every way leads to one of them within the iteration.
fn bound_for(evaluator: &Evaluator, mut blocks: BTreeSet<usize>) -> BTreeSet<usize> {
    let cfg = evaluator.cfg;
    for &block in evaluator.span.blocks.iter().rev() {
        let leads_on = |&to: &usize| {
            to > block && cfg.loop_of[to] == cfg.loop_of[block] && blocks.contains(&to)
        };
        if cfg.successors[block].iter().all(leads_on) {
            blocks.insert(block);
        }
    }
    blocks
}
