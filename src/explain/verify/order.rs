//! When each instance runs in the new order.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::edges::Edge;
use super::points::Space;
use crate::deps::Kind;
use crate::model::{Aff, Instance, Int};
use crate::report::explain::Ordering;
use crate::schedule::{LoopKind, LoopNode, Placed, Schedule};

/// The new order. Instances go by their positions in the source's.
pub struct Timeline {
    pub origin: Ordering,
    /// The instances as they run.
    pub sequence: Vec<usize>,
    /// The place of each instance in the sequence.
    pub positions: Vec<usize>,
    pub miscounted: usize,
    /// The values of the tile loops, for each tile in order.
    pub tiles: Vec<Vec<Int>>,
    pub tile_of: Vec<Option<usize>>,
    times: Vec<Vec<Level>>,
}

/// Where an instance is at one level of the schedule tree.
#[derive(Clone, Copy)]
struct Level {
    position: usize,
    iteration: Int,
    is_tile: bool,
    /// Whether the loop runs its iterations at once.
    is_unordered: bool,
    /// The accesses of this instance that read a copy made when the iteration began, as bits.
    packed: u128,
}

impl Timeline {
    /// The order in which the new loops `ran`, if they did, and otherwise that of `schedule`.
    pub fn new(
        schedule: &Schedule,
        ran: Option<&[Instance]>,
        space: &Space,
        instances: &[Instance],
    ) -> Self {
        let (placed, params) = (schedule.placed(), &space.params[..]);
        let (mut times, mut sorted) = (Vec::new(), Vec::new());
        for (at, instance) in instances.iter().enumerate() {
            let holds = |placed: &&Placed| {
                placed.leaf.statement == instance.statement
                    && placed.leaf.filter.holds(&instance.point, params)
            };
            let own = placed.iter().filter(holds).collect_vec();
            times.push(
                own.first().map_or(Vec::new(), |placed| time(placed, &instance.point, params)),
            );
            sorted.extend(own.iter().map(|_| at));
        }
        sorted.sort_by(|&a, &b| key(&times[a]).cmp(key(&times[b])));

        let origin = if ran.is_some() { Ordering::Loops } else { Ordering::Schedule };
        let index: FxHashMap<_, _> = instances.iter().zip(0..).collect();
        let strays =
            ran.into_iter().flatten().filter(|instance| !index.contains_key(instance)).count();
        let known =
            ran.map(|ran| ran.iter().filter_map(|instance| index.get(instance).copied()).collect());
        let sequence: Vec<usize> = known.unwrap_or_else(|| sorted.clone());
        let (mut positions, mut counts) = (vec![0; instances.len()], vec![0; instances.len()]);
        for (position, &at) in sequence.iter().enumerate() {
            (positions[at], counts[at]) = (position, counts[at] + 1);
        }

        let tile =
            |at: usize| Some(&times[at][..=times[at].iter().rposition(|level| level.is_tile)?]);
        let (mut tiles, mut tile_of, mut last) = (Vec::new(), vec![None; instances.len()], &[][..]);
        for (at, levels) in sorted.into_iter().filter_map(|at| Some((at, tile(at)?))) {
            if key(levels).ne(key(last)) {
                tiles.push(
                    levels
                        .iter()
                        .filter(|level| level.is_tile)
                        .map(|level| level.iteration)
                        .collect(),
                );
            }
            (tile_of[at], last) = (Some(tiles.len() - 1), levels);
        }
        let miscounted = strays + counts.iter().filter(|&&count| count != 1).count();
        Timeline { origin, sequence, positions, miscounted, tiles, tile_of, times }
    }

    /// Whether the sink runs first, or at the same time, or reads a copy older than the source.
    pub fn breaks(&self, edge: &Edge) -> bool {
        let levels = self.times[edge.source].iter().zip(&self.times[edge.sink]);
        for (ours, theirs) in levels.take_while(|(a, b)| a.position == b.position) {
            if ours.iteration != theirs.iteration {
                if ours.is_unordered {
                    return true;
                }
                break;
            } else if edge.kind == Kind::Flow && theirs.packed & bit(edge.access) != 0 {
                return true;
            }
        }
        !edge.commutes && self.positions[edge.source] >= self.positions[edge.sink]
    }
}

fn key(levels: &[Level]) -> impl Iterator<Item = (usize, Int)> {
    levels.iter().map(|level| (level.position, level.iteration))
}

fn bit(access: usize) -> u128 {
    1u128.unbounded_shl(access as u32)
}

fn time(placed: &Placed, point: &[Int], params: &[Int]) -> Vec<Level> {
    let last = Level {
        position: placed.path[placed.loops.len()],
        iteration: 0,
        is_tile: false,
        is_unordered: false,
        packed: 0,
    };
    let level = |((node, row), &position): ((&&LoopNode, &Aff), &usize)| {
        let packs = node.packs.iter().filter(|read| read.statement == placed.leaf.statement);
        Level {
            position,
            iteration: match node.kind {
                LoopKind::Tiles(tiles) => {
                    let size = Aff::param(tiles.size).evaluate(&[], params).max(1);
                    placed.leaf.offset(tiles).evaluate(point, params).div_euclid(size)
                }
                _ => row.evaluate(point, params),
            },
            is_tile: node.source.is_none()
                && node.kind.lanes().is_none()
                && (node.is_tile || !row.is_linear()),
            is_unordered: matches!(
                node.kind,
                LoopKind::Parallel | LoopKind::Vector(_) | LoopKind::Idiom
            ),
            packed: packs.fold(0, |bits, read| bits | bit(read.access)),
        }
    };
    placed.loops.iter().zip(&placed.leaf.rows).zip(&placed.path).map(level).chain([last]).collect()
}
