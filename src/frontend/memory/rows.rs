//! Arrays whose rows are reached through a table of pointers, as in `double **a` or `double ***a`.
//!
//! A subscript numbers the pointers of each level of tables. It can be compared like any other as long as
//! rows with different numbers share no byte, which the guard tests.

use std::collections::BTreeSet;

use itertools::Itertools;
use num_integer::Integer;

use crate::frontend::control::domains::Domains;
use crate::frontend::symbolic::{Evaluator, Row};
use crate::isl::{self, Map, Set};
use crate::model::{Aff, Cond, Int, Slots, Table};

/// A block that loads a row's pointer, and the offset of that in the table.
type Load = (usize, Aff);

/// The most boxes that the rows in use of a table of tables may fall into.
const MOST_BOXES: usize = 12;

/// The layout of the tables that these rows come from, and the numbers of each row in them.
pub fn number(
    evaluator: &mut Evaluator,
    domains: &Domains,
    rows: &[&Row],
) -> isl::Result<Option<(Table, Vec<Vec<Aff>>)>> {
    let (depth, mut levels) = (rows[0].path().len(), Vec::new());
    let mut numbers = vec![Vec::new(); rows.len()];
    for level in 0..depth {
        let rows = rows.iter().map(|row| row.path()[level]).collect_vec();
        let load = |row: &&Row| {
            let block =
                evaluator.inside(row.load).filter(|block| domains.blocks.contains_key(block))?;
            Some((block, evaluator.affine(&domains.lower(&row.offset))?))
        };
        let Some(loads) = rows.iter().map(load).collect::<Option<Vec<_>>>() else {
            return Ok(None);
        };
        let Some(slots) = layout(&rows, &loads) else { return Ok(None) };
        let is_readable = match depth {
            1 => are_readable(evaluator, domains, &loads)?,
            _ => loads.iter().all(|(block, _)| domains.blocks[block].guard.is_always()),
        };
        if !is_readable {
            return Ok(None);
        }
        for (numbers, (_, offset)) in numbers.iter_mut().zip(loads) {
            numbers.push((offset - slots.offset).floor_div(slots.step));
        }
        levels.push(slots);
    }
    Ok(Some((Table { outer: levels[0], inner: levels.get(1).copied() }, numbers)))
}

fn layout(rows: &[&Row], loads: &[Load]) -> Option<Slots> {
    let origin = loads.first()?.1.constant();
    let step = loads.iter().fold(0, |gcd: Int, load| gcd.gcd(&(load.1.clone() - origin).content()));
    // In `rows[i]->data[j]` each inner table has one pointer.
    let (offset, step) = origin.checked_rem_euclid(step).map_or((origin, 1), |rest| (rest, step));
    Some(Slots { offset, step, alignment: rows.iter().map(|row| row.load.alignment()).min()? })
}

/// The least and the greatest corner of a box, and when it holds any point.
pub type Corners = ([Vec<Aff>; 2], Cond);

/// Boxes that hold each pair of numbers in these sets once, and no other pair: a stencil does not
/// use the corners of its array, and those need not exist.
pub fn boxes(sets: Vec<Set>) -> isl::Result<Option<Vec<Corners>>> {
    let (mut seen, mut boxes) = (Set::empty(2), Vec::new());
    for set in sets {
        for part in set.subtract(&seen).disjoint_parts()? {
            let [rows, columns] = [0, 1].map(|dim| part.image(&[Aff::var(dim)]));
            if boxes.len() == MOST_BOXES || !rows.product(&columns).is_subset(&part)? {
                return Ok(None);
            }
            let [[top, bottom], [left, right]] =
                [rows.bounds(&Aff::var(0))?, columns.bounds(&Aff::var(0))?];
            boxes.push(([vec![top, left], vec![bottom, right]], part.params().to_cond()?));
        }
        seen = seen.union(&set);
    }
    Ok(Some(boxes))
}

/// The guard reads every pointer from the first to the last that may be used. So one that a test of
/// data may skip must lie between some that the original loads whatever the data.
fn are_readable(evaluator: &Evaluator, domains: &Domains, loads: &[Load]) -> isl::Result<bool> {
    let is_sure = |block: &usize| {
        domains.blocks.get(block).is_some_and(|described| described.guard.is_always())
    };
    let doubtful = loads.iter().filter(|load| !is_sure(&load.0)).cloned().collect_vec();
    if doubtful.is_empty() {
        return Ok(true);
    }
    let offsets = |loads: Vec<Load>| {
        let each = loads
            .into_iter()
            .unique()
            .map(|(at, offset)| domains.blocks[&at].domain.image(&[offset]));
        each.fold(Set::empty(1), |all, one| all.union(&one).coalesce())
    };
    let sure = loads.iter().map(|load| &load.1).unique().flat_map(|offset| {
        let blocks = loads.iter().filter(|load| load.1 == *offset).map(|load| load.0).collect();
        bound_for(evaluator, blocks)
            .into_iter()
            .filter(is_sure)
            .map(|block| (block, offset.clone()))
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
