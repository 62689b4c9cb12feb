//! The sizes below which the guard and the edges of tiles cost more than the new order saves.

use itertools::Itertools;

use super::cost::pivot;
use super::draft::{Draft, Mechanism, Outcome};
use crate::model::Int;
use crate::schedule::{BandKind, Placed, Schedule};

/// The operands of a `cutoff` step, which all concern the changed statement that runs most often.
pub fn least_sizes(draft: &Draft, original: &Schedule) -> Vec<(String, Int)> {
    let (before, region) = (original.placed(), &draft.schedule.region);
    let is_new = |it: &Placed| {
        !before.iter().any(|old| old.leaf == it.leaf && old.loops[..] == it.loops[..])
    };
    // A loop that is only cut at its tests keeps its leaves.
    let (changed, others): (Vec<_>, Vec<_>) = draft.schedule.placed().into_iter().partition(is_new);
    let heaviest = if changed.is_empty() { others } else { changed }.into_iter().max_by(|a, b| {
        let [a, b] = [a, b].map(|it| (draft.model.instances(it.leaf.statement), it.loops.len()));
        a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))
    });
    let Some(heaviest) = heaviest else { return Vec::new() };
    let (statement, rows) = (draft.statement(heaviest.leaf), &heaviest.leaf.rows);
    let instances = [0, 64, 1024, 4096][statement.depth().min(3)];
    let lanes = heaviest.loops.iter().zip(rows).filter_map(|(band, row)| {
        let BandKind::Vector(lanes) = band.kind else { return None };
        // After a skew, the lanes run along the counter that has no loop of its own.
        let has_loop = |counter| rows.iter().any(|it| it.is_linear() && pivot(it) == Some(counter));
        let used = (0..statement.depth()).filter(|&it| row.uses(it));
        let is_long =
            |counter| draft.model.extent(heaviest.leaf.statement, counter) >= (lanes / 2) as f64;
        let counter = used.max_by_key(|&it| (!has_loop(it), is_long(it)))?;
        Some((region.loops[statement.loops[counter]].name.clone(), lanes / 2))
    });
    let beyond = beyond_the_cache(draft, &heaviest);
    [(statement.name.clone(), instances)].into_iter().chain(lanes).chain(beyond).collect()
}

/// Fusion and time tiles save nothing but misses, so the data of one sweep must not fit in the cache.
fn beyond_the_cache(draft: &Draft, heaviest: &Placed) -> Option<(String, Int)> {
    let applied = draft.notes.iter().filter(|it| matches!(it.outcome, Outcome::Applied(..)));
    if !applied.clone().all(|it| matches!(it.mechanism, Mechanism::Fuse | Mechanism::TimeTile)) {
        return None;
    }
    let statement = draft.statement(heaviest.leaf);
    let is_swept = |&counter: &usize| {
        draft.schedule.region.in_memory(statement).any(|it| super::cost::advances(it, counter))
    };
    let swept = (0..statement.depth()).filter(is_swept);
    let names = swept.map(|it| &draft.schedule.region.loops[statement.loops[it]].name).join("*");
    let bytes = draft.cell_bytes(&heaviest.loops.first()?.leaves());
    (!names.is_empty()).then(|| (names, (0.5 * draft.model.machine.caches[1] / bytes) as Int))
}
