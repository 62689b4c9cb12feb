//! Different arrays are taken not to overlap. This proves that, or assumes it.

use std::collections::HashMap;

use itertools::Itertools;
use num_integer::Integer;

use super::arrays::Arrays;
use super::{indices, lookups, rows, shape};
use crate::frontend::control::domains::Domains;
use crate::frontend::guard::assumptions::Assumptions;
use crate::frontend::ir::names::{array_in_words, identifier};
use crate::frontend::ir::objects::{are_distinct, is_identified, object, object_size};
use crate::frontend::refusal::Obstacle;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, NeedKind};
use crate::isl::{self, Set};
use crate::llvm::{Opcode, Value};
use crate::model::{
    Access, Aff, Array, ArrayId, Assumption, Extent, Int, Region, RowsUsed, Statement,
};

pub fn separate(
    evaluator: &mut Evaluator,
    domains: &Domains,
    arrays: &Arrays,
    region: &Region,
    assumptions: &mut Assumptions,
) -> Attempt<()> {
    let memories = region
        .arrays
        .iter()
        .filter_map(|(id, array)| Some((id, evaluator.binding.values[array.memory()?.base])));
    let (tables, memories): (Vec<_>, Vec<_>) = memories
        .filter(|&(id, _)| accesses(region, id).next().is_some())
        .partition(|&(id, _)| region.arrays[id].table().is_some());
    // What no row may overlap, if either is written.
    let mut others = Vec::new();
    let is_written = |id| accesses(region, id).any(|(_, access)| access.is_write);
    let (module, mut extents) = (evaluator.module, HashMap::new());
    let bases: HashMap<ArrayId, Value> = memories.iter().chain(&tables).copied().collect();
    // With no other pointer, it is `errno` that the array may overlap.
    let may_overlap = |id: ArrayId, other: Option<Value>| {
        let other = other.map_or("errno".into(), |other| array_in_words(other, module));
        Obstacle::MayOverlap(array_in_words(bases[&id], module), other)
    };
    let mut extent_of = |evaluator: &mut Evaluator, id: ArrayId, other| -> Attempt<Extent> {
        if let Some(known) = extents.get(&id) {
            return Ok(Extent::clone(known));
        }
        let found = match extent(evaluator, domains, region, id)? {
            // A store to a row could change the sizes by which indices are inspected.
            None if tables.is_empty() => indices::extent(evaluator, domains, arrays, id)?,
            found => found,
        };
        let found = found.ok_or_else(|| may_overlap(id, other))?;
        extents.insert(id, found.clone());
        Ok(found)
    };

    for (&(a, first), &(b, second)) in memories.iter().tuple_combinations() {
        if (is_written(a) || is_written(b)) && !are_distinct(first, second) {
            let left = extent_of(evaluator, a, Some(second))?;
            let right = extent_of(evaluator, b, Some(first))?;
            assumptions.list.push(Assumption::Disjoint(left, right));
        }
    }

    let sets_errno = region.errno().is_some();
    let pinned = domains.needs.0.iter().filter_map(|need| match &need.kind {
        NeedKind::Unchanged(base, offset) => Some((need.culprit, *base, offset)),
        _ => None,
    });
    for (load, base, offset) in pinned.unique_by(|&(load, base, offset)| (load.ty(), base, offset))
    {
        let name = identifier(load, evaluator.module).unwrap_or_else(|| "a bound".into());
        let length = Int::from(evaluator.module.store_size(load.ty()).unwrap_or(0));
        let cell = Extent::Bytes {
            name: name.clone(),
            base: evaluator.binding.id(base),
            offset: offset.clone(),
            length: length.into(),
        };
        others.push((cell.clone(), false));
        if sets_errno && !load.ty().is_float() && !is_identified(object(base)) {
            if !evaluator.module.has_errno_location() {
                return Err(Failure::Distrust(load));
            }
            assumptions.list.push(Assumption::Disjoint(cell.clone(), Extent::Errno));
        }
        for &(id, pointer) in
            memories.iter().filter(|&&(id, other)| is_written(id) && !are_distinct(other, base))
        {
            let hits = |offset: Aff| may_write(region, id, &offset, length);
            if pointer == base && offset.as_affine().map(hits).transpose()? == Some(true) {
                return Err(Failure::Distrust(load));
            }
            let stores =
                extent_of(evaluator, id, Some(base)).map_err(|_| Failure::Distrust(load))?;
            assumptions.list.push(Assumption::Disjoint(stores, cell.clone()));
        }
    }

    for length in &arrays.lengths {
        let table = length.field.table;
        let name = identifier(table, evaluator.module).unwrap_or_else(|| "a table".into());
        let is_known =
            |known: &Assumption| matches!(known, Assumption::SameLength(other) if *other == name);
        if !assumptions.list.iter().any(is_known) {
            assumptions.list.push(Assumption::SameLength(name.clone()));
        }
        let Some(fields) = length.extent(evaluator, domains, name.clone())? else { continue };
        if others.iter().any(|(known, _)| *known == fields) {
            continue;
        }
        for &(id, pointer) in &memories {
            if is_written(id) && !are_distinct(pointer, table) {
                let stores =
                    extent_of(evaluator, id, Some(table)).ok().filter(|_| pointer != table);
                let stores = stores.ok_or(Failure::Distrust(length.value))?;
                assumptions.list.push(Assumption::Disjoint(stores, fields.clone()));
            }
        }
        others.push((fields, false));
    }

    if sets_errno {
        for &(id, pointer) in &memories {
            let may_be_int = |access: &Access| {
                let value = access.origin.map(|origin| evaluator.binding.values[origin]);
                let data = value.map(|instruction| {
                    if instruction.is_a(Opcode::LLVMStore) {
                        instruction.operand(0)
                    } else {
                        instruction
                    }
                });
                data.is_none_or(|data| !data.ty().is_float())
            };
            if !is_identified(object(pointer))
                && accesses(region, id).any(|(_, access)| may_be_int(access))
            {
                if !evaluator.module.has_errno_location() {
                    return Err(may_overlap(id, None).into());
                }
                assumptions
                    .list
                    .push(Assumption::Disjoint(extent_of(evaluator, id, None)?, Extent::Errno));
            }
        }
    }

    if let Some(&(first, table)) = tables.first() {
        for &(id, _) in &memories {
            others.push((extent_of(evaluator, id, Some(table))?, is_written(id)));
        }
        if sets_errno {
            if !evaluator.module.has_errno_location() {
                return Err(may_overlap(first, None).into());
            }
            others.push((Extent::Errno, true));
        }
        let mut used = Vec::new();
        for &(array, _) in &tables {
            used.extend(rows_used(region, array)?.ok_or(Obstacle::MovingBase)?);
        }
        assumptions.list.push(Assumption::RowsApart { tables: used, others });
    }
    Ok(())
}

/// The rows of an array that has a table, unless they have no simple shape.
fn rows_used(region: &Region, array: ArrayId) -> isl::Result<Option<Vec<RowsUsed>>> {
    let described = &region.arrays[array];
    let [first, last] = corners(described, accesses(region, array))?;
    let is_written = accesses(region, array).any(|(_, access)| access.is_write);
    let depth = described.table().map_or(1, |table| table.depth());
    let users = accesses(region, array).map(|(statement, access)| {
        (statement.depth(), &statement.domain, &access.subscripts[..depth])
    });
    let sets = users.unique().map(|(dims, domain, row)| Set::new(dims, domain).image(row));
    if depth == 1 {
        let when = sets.fold(Set::empty(0), |all, one| all.union(&one.params()));
        let when = when.coalesce().to_cond()?;
        return Ok(Some(vec![RowsUsed { array, first, last, when, is_written }]));
    }
    let used = |([from, to], when): ([Vec<Aff>; 2], _)| {
        let [first, last] = [[&from, &first[depth..]].concat(), [&to, &last[depth..]].concat()];
        RowsUsed { array, first, last, when, is_written }
    };
    Ok(rows::boxes(sets.collect())?.map(|boxes| boxes.into_iter().map(used).collect()))
}

pub(super) fn accesses(
    region: &Region,
    array: ArrayId,
) -> impl Iterator<Item = (&Statement, &Access)> {
    let all = region
        .statements
        .values()
        .flat_map(|statement| statement.accesses.iter().map(move |access| (statement, access)));
    all.filter(move |(_, access)| access.array == array)
}

/// The box around an array's accesses. If some are not affine, it is the whole variable, or as far
/// as their indices can reach.
fn extent(
    evaluator: &mut Evaluator,
    domains: &Domains,
    region: &Region,
    array: ArrayId,
) -> isl::Result<Option<Extent>> {
    let described = &region.arrays[array];
    let Some(memory) = described.memory() else { return Ok(None) };
    if accesses(region, array).any(|(_, access)| access.address.is_some())
        && let Some(length) = object_size(evaluator.binding.values[memory.base], evaluator.module)
    {
        let (name, base) = (described.name.clone(), memory.base);
        return Ok(Some(Extent::Bytes { name, base, offset: 0.into(), length: length.into() }));
    }
    let mut touched = Vec::new();
    for (statement, access) in accesses(region, array) {
        let mut cells = access.clone();
        if access.address.is_some() {
            let origin = access.origin.filter(|_| described.rank == 1);
            let origin = origin.map(|origin| evaluator.binding.values[origin]);
            let Some((start, bytes)) =
                origin.and_then(|origin| lookups::reach(evaluator, domains, origin))
            else {
                return Ok(None);
            };
            let partial = Int::from(start.content() % memory.unit != 0);
            cells.subscripts = vec![start.floor_div(memory.unit)];
            cells.width = (Integer::div_ceil(&bytes, &memory.unit) + partial).into();
        }
        touched.push((statement, cells));
    }
    let [first, last] =
        corners(described, touched.iter().map(|(statement, cells)| (*statement, cells)))?;
    Ok(Some(Extent::Cells { array, first, last }))
}

/// The least and the greatest value of each subscript of an array whose accesses are all affine.
pub(super) fn corners<'a>(
    described: &Array,
    accesses: impl Iterator<Item = (&'a Statement, &'a Access)>,
) -> isl::Result<[Vec<Aff>; 2]> {
    let accesses = accesses.collect_vec();
    let (mut first, mut last) = (Vec::new(), Vec::new());
    for dim in 0..described.rank {
        let values = shape::spanned(accesses.iter().map(|(statement, access)| {
            let width = if dim + 1 == described.rank { access.width.clone() } else { 1.into() };
            (Set::of(statement), &access.subscripts[dim], width)
        }))?;
        // Past a few cases, a slightly wider box is worth its simpler test.
        // Not so for the rows of a table, since the guard reads their pointers.
        let is_exact = dim == 0 && described.table().is_some();
        let values = if !is_exact && values.pieces()? > 3 { Some(values.hull()) } else { None }
            .filter(|hull| hull.is_bounded() == Ok(true))
            .unwrap_or(values);
        let [low, high] = values.bounds(&Aff::var(0))?;
        first.push(low);
        last.push(high);
    }
    Ok([first, last])
}

/// Whether a store may hit these bytes, as far as that can be said without knowing row lengths.
fn may_write(region: &Region, array: ArrayId, offset: &Aff, length: Int) -> isl::Result<bool> {
    let Some(memory) = region.arrays[array].memory() else { return Ok(false) };
    for (statement, access) in accesses(region, array).filter(|(_, access)| access.is_write) {
        let mut parts = access.subscripts.iter().cloned();
        let Some(first) = parts.next() else { return Ok(true) };
        let flat = parts
            .zip(&memory.sizes)
            .try_fold(first, |sum, (part, size)| Some(sum * size.as_constant()? + part));
        let Some(start) = flat.map(|cells| cells * memory.unit) else { continue };
        let end = start.clone() + access.width.clone() * memory.unit;
        let overlaps =
            start.at_most(offset.clone() + (length - 1)).and(end.at_least(offset.clone() + 1));
        let domain = Set::of(statement);
        // A field after an array is hit only by sizes that overrun the array; the guard tells.
        let hit = domain.such_that(&overlaps).params();
        if !hit.is_empty()?
            && (offset.as_constant().is_none_or(|constant| constant <= 0)
                || domain.params().is_subset(&hit)?)
        {
            return Ok(true);
        }
    }
    Ok(false)
}
