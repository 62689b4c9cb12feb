//! Spells out a small nest in full, and moves its groups of loads and stores a little back and forth.
//!
//! A line that is fetched just after the last use of the one that it evicts costs nothing more. No
//! loop has that luck everywhere, but a group can often find it a few places away.

use itertools::{Itertools, iproduct};

use super::conflicts::boxes;
use super::trials::Search;
use crate::cache::{Cache, Level};
use crate::model::{Aff, Int, StmtId, StmtLabel};
use crate::schedule::{MOST_POINTS, Move, Schedule, Sequence, Step};

/// How far a group may move at once, and the groups on each side that are simulated with it.
const REACH: usize = 8;
const MARGIN: usize = 16;
const PASSES: usize = 2;
/// The most groups, each of which takes at least two moves.
const MOST_GROUPS: usize = 640;
/// Code without loops is long, so it must save at least one miss in so many.
const WORTH: u64 = 20;

/// A load or the store of one instance.
struct Event {
    statement: StmtLabel,
    /// From the first iteration of each loop.
    offsets: [Int; 2],
    address: u64,
}

/// Improves the best order so far for the two loops whose only statement is `id`, if that order stages
/// its loads. `done` are the steps for other nests.
pub(super) fn search(search: &mut Search, id: StmtId, done: &[Step]) -> Option<u64> {
    let (region, level) = (search.original.region.clone(), search.setting.cache.first());
    let statement = &region.statements[id];
    let (steps, best) = search.best();
    // Tiles that are spelt out have an order that was found access by access.
    if steps.iter().any(|step| matches!(step, Step::Sequence { .. }) && !done.contains(step)) {
        return None;
    }
    let schedule = search.after(steps)?;
    let extent = |&id| search.setting.extent(statement, &region.loops[id].row()).ok();
    let [rows, columns] = statement.loops.iter().map(extent).collect_array()?;
    let extents = [rows?, columns?];
    if extents[0].1.saturating_mul(extents[1].1) > MOST_POINTS {
        return None;
    }
    let events = events(search, &schedule, id, extents)?;
    let mut groups = groups(&events, statement.name, region.stageable(id).len());
    if groups.len() > MOST_GROUPS || groups.len() == events.len() {
        return None;
    }
    let before = misses(level, &groups);
    let cost = 4 * REACH * (2 * MARGIN + REACH) * events.len();
    for _ in 0..PASSES.min((search.left() / cost as u64) as usize) {
        improve(level, &mut groups);
        search.spend(cost as u64);
    }
    if before.saturating_sub(misses(level, &groups)) as u64 * WORTH < best {
        return None;
    }

    let stretches =
        groups.iter().flat_map(|group| group.chunk_by(|a, b| a.statement == b.statement));
    let moves = stretches.flat_map(|alike| {
        boxes(alike.iter().map(|event| event.offsets).collect(), vec![alike[0].statement])
    });
    let names = statement.loops.iter().map(|&id| region.loops[id].name);
    let steps = [
        Step::Stage { statement: statement.name, group: None },
        Step::Sequence {
            sizes: names.zip(extents.map(|(_, count)| count)).collect(),
            orders: vec![Sequence { tiles: None, moves: moves.map(Move::Run).collect() }],
        },
    ];
    search.attempt(&[done, &search.specialization(id)?, &steps].concat())
}

/// The accesses of a statement and its staged loads, in the order of `schedule`. There are none unless
/// the nest fills the box of these first values and counts.
fn events(
    search: &Search,
    schedule: &Schedule,
    id: StmtId,
    extents: [(Int, Int); 2],
) -> Option<Vec<Event>> {
    let (region, setting) = (&schedule.region, search.setting);
    let source = &search.original.region.statements[id];
    let signs = [0, 1].map(|depth| region.loops[source.loops[depth]].row().coefficient(depth));
    let mut timed = Vec::new();
    for placed in schedule.placed().iter().filter(|placed| placed.leaf.source == id) {
        let (leaf, statement) = (placed.leaf, &region.statements[placed.leaf.statement]);
        let access = region.in_memory(statement).last()?;
        let address = setting.address(&region.arrays[access.array], &access.subscripts)?;
        for offsets in iproduct!(0..extents[0].1, 0..extents[1].1).map(<[Int; 2]>::from) {
            let point = [0, 1].map(|depth| (extents[depth].0 + offsets[depth]) * signs[depth]);
            statement.domain.holds(&point, &setting.params).then_some(())?;
            if leaf.filter.holds(&point, &setting.params) {
                let value = |aff: &Aff| aff.evaluate(&point, &setting.params);
                let positions = placed.path.iter().map(|&position| position as Int);
                let time = positions.interleave(leaf.rows.iter().map(value)).collect_vec();
                let (statement, address) = (statement.name, value(&address) as u64);
                timed.push((time, Event { statement, offsets, address }));
            }
        }
    }
    timed.sort_by(|a, b| a.0.cmp(&b.0));
    Some(timed.into_iter().map(|(_, event)| event).collect())
}

/// Cuts the events wherever no value is held. Each instance of `store` uses up this many `loads`.
fn groups(events: &[Event], store: StmtLabel, loads: usize) -> Vec<&[Event]> {
    let mut held = 0;
    let ends_group = |event: &Event| {
        held = if event.statement == store { held - loads.min(held) } else { held + 1 };
        held == 0
    };
    events.split_inclusive(ends_group).collect()
}

/// Takes each move of one group that does no harm to the groups around it.
fn improve(level: Level, groups: &mut [&[Event]]) {
    for (first, distance) in iproduct!(0..groups.len(), 1..=REACH) {
        let end = first + distance + 1;
        let around = first.saturating_sub(MARGIN)..groups.len().min(end + MARGIN);
        for by in [1, distance].into_iter().dedup().filter(|_| end <= around.end) {
            let before = misses(level, &groups[around.clone()]);
            groups[first..end].rotate_left(by);
            if misses(level, &groups[around.clone()]) > before {
                groups[first..end].rotate_right(by);
            }
        }
    }
}

fn misses(level: Level, groups: &[&[Event]]) -> usize {
    let mut addresses =
        groups.iter().flat_map(|group| *group).map(|event| event.address).collect_vec();
    Cache::lru(level).sift(&mut addresses)
}
