//! Small tiles whose instances run in an order that is spelt out.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use itertools::Itertools;

use super::stage::unrolled;
use super::{Done, lower_bound};
use crate::isl::Set;
use crate::model::{Aff, Atom, Cond, Derivation, Int, LoopLabel, Notation, StmtId};
use crate::schedule::operands::{Ids, Operands, Spelt};
use crate::schedule::{Leaf, LoopKind, LoopNode, Node, Schedule, Size, StepError};

/// The most points in a tile that is spelt out.
pub const MOST_POINTS: Int = 5000;

/// The order within some of the tiles.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence<N: Operands = Ids> {
    /// Which tiles, as a set of their numbers; otherwise all that are left.
    pub tiles: Option<N::Set>,
    pub moves: Vec<Move<N>>,
}

/// One part of the order within a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move<N: Operands = Ids> {
    Run(Instances<N>),
    /// Each value that the first have loaded goes to wait in the cell that one of the second will write.
    Park(Instances<N>, Instances<N>),
    /// The values that these have loaded return to registers.
    Unpark(Instances<N>),
}

/// Some statements, at each point of a box within the tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instances<N: Operands = Ids> {
    pub statements: Vec<N::Statement>,
    /// The offsets from the tile's corner, for each loop.
    pub offsets: Vec<RangeInclusive<Int>>,
}

/// A leaf with only the rows of the loops around a tile, and its place within the tile.
struct Tiled {
    leaf: Leaf,
    offsets: Vec<Aff>,
}

impl Schedule {
    pub(in crate::schedule) fn sequence(
        &mut self,
        sizes: &[(LoopLabel, Int)],
        sequences: &[Sequence],
    ) -> Done {
        let points = sizes.iter().fold(1, |all: Int, (_, size)| all.saturating_mul(*size));
        if points > MOST_POINTS {
            return Err(StepError::Size("a tile that is spelt out".into(), MOST_POINTS));
        }
        let (path, leaves) = self.tile_innermost(sizes)?;
        let name = sizes[0].0.derived(Derivation::Unrolled);
        let (mut left, mut body) = (Cond::TRUE, Vec::new());
        for sequence in sequences {
            let chosen = sequence.tiles.as_deref().map_or(Ok(Cond::TRUE), Set::to_cond)?;
            let tiles = left.clone().and(chosen.clone());
            left = left.and(chosen.negated());
            self.check_complete(&sequence.moves, &leaves, sizes)?;
            let mut moves = Vec::new();
            for run in sequence.moves.iter().filter_map(Move::as_run) {
                let mut nodes = Vec::new();
                for &statement in &run.statements {
                    let id = self.find_statement(statement)?;
                    let ours = leaves.iter().filter(|placed| placed.leaf.statement == id);
                    nodes.extend(ours.map(|tiled| Node::Leaf(tiled.within(&tiles, &run.offsets))));
                }
                let wrap = |body, range: &RangeInclusive<Int>| {
                    vec![unrolled(name, range.end() - range.start() + 1, body)]
                };
                moves.extend(run.offsets.iter().rev().fold(nodes, wrap));
            }
            let transfers = self.transfers(&sequence.moves)?;
            if !transfers.is_empty()
                && !leaves.iter().map(|tiled| tiled.leaf.statement).all_unique()
            {
                return Err(StepError::Sequence(
                    "cannot park the values of a split statement".into(),
                ));
            }
            let block = LoopNode::new(name, None, moves);
            body.push(Node::Loop(LoopNode { kind: LoopKind::Unrolled(1), transfers, ..block }));
        }
        if left.as_constant() != Some(false) {
            return Err(StepError::Sequence(
                "needs `else` and an order for the other tiles".into(),
            ));
        }
        self.replace(&path, body);
        Ok(())
    }

    /// Tiles the innermost loops, and returns the path of the first point loop with what it holds.
    fn tile_innermost(
        &mut self,
        sizes: &[(LoopLabel, Int)],
    ) -> Result<(Vec<usize>, Vec<Tiled>), StepError> {
        let paths: Vec<_> = sizes.iter().map(|&(name, _)| self.open_loop(name)).try_collect()?;
        let origins: Vec<_> =
            paths.iter().map(|path| lower_bound(&self.values(path))).try_collect()?;
        self.tile(&sizes.iter().map(|(name, size)| (*name, Size::Fixed(*size))).collect_vec())?;
        let top = paths.iter().min_by_key(|path| path.len()).cloned().unwrap_or_default();
        let path = [top, vec![0; sizes.len()]].concat();
        let (node, depth) = (self.loop_at(&path), path.len() - 1);
        if node.leaves().iter().any(|leaf| leaf.rows.len() != depth + sizes.len())
            || node.perfect_nest().iter().any(|inner| !inner.packs.is_empty())
        {
            return Err(StepError::Sequence("must name all the innermost loops".into()));
        }
        let tiled = |leaf: &Leaf| {
            let each = paths.iter().zip(&origins).zip(sizes);
            let offsets = each.map(|((path, origin), (_, size))| {
                (leaf.rows[path.len() - 1 + sizes.len()].clone() - origin.clone()).modulo(*size)
            });
            let outer = Leaf { rows: leaf.rows[..depth].to_vec(), ..leaf.clone() };
            Tiled { leaf: outer, offsets: offsets.collect() }
        };
        let leaves = node.leaves().into_iter().map(tiled).collect();
        Ok((path, leaves))
    }

    /// Fails unless the moves run each statement once at each point of the tile.
    fn check_complete(&self, moves: &[Move], leaves: &[Tiled], sizes: &[(LoopLabel, Int)]) -> Done {
        let points = |ranges: &[RangeInclusive<Int>]| {
            ranges.iter().cloned().multi_cartesian_product().collect_vec()
        };
        let fail = |what: &str, id: StmtId, point: &[Int]| {
            let name = &self.region.statements[id].name;
            Err(StepError::Sequence(format!("{what} {name}[{}]", point.iter().join(","))))
        };
        let whole = sizes.iter().map(|(_, size)| 0..=size - 1).collect_vec();
        let statements = leaves.iter().map(|placed| placed.leaf.statement);
        let mut left: BTreeSet<_> = statements.cartesian_product(points(&whole)).collect();
        let fits = |(range, whole): (&RangeInclusive<Int>, &RangeInclusive<Int>)| {
            !range.is_empty() && whole.contains(range.start()) && whole.contains(range.end())
        };
        for part in moves.iter().flat_map(Move::boxes) {
            if part.offsets.len() != whole.len() || !part.offsets.iter().zip(&whole).all(fits) {
                return Err(StepError::Sequence(format!("has `{part}`, which is not in the tile")));
            }
            for &name in &part.statements {
                let id = self.find_statement(name)?;
                if !leaves.iter().any(|tiled| tiled.leaf.statement == id) {
                    return Err(StepError::NotInside(name, sizes[0].0));
                }
            }
        }
        for run in moves.iter().filter_map(Move::as_run) {
            for (&name, point) in run.statements.iter().cartesian_product(points(&run.offsets)) {
                let id = self.find_statement(name)?;
                if !left.remove(&(id, point.clone())) {
                    return fail("repeats", id, &point);
                }
            }
        }
        left.first().map_or(Ok(()), |(id, point)| fail("leaves out", *id, point))
    }
}

impl Spelt<Set> {
    /// The tiles of two loops whose numbers satisfy a condition.
    pub fn tiles(chosen: &Cond) -> Self {
        let name = |atom: &Atom| if *atom == Atom::Var(0) { "a" } else { "b" }.to_owned();
        let text = Notation { name: &name, isl: true }.cond(chosen);
        Spelt::new(Set::new(2, chosen), &format!("{{ [a, b] : {text} }}"))
    }
}

impl Tiled {
    /// The instances within a box of each of the chosen tiles.
    fn within(&self, tiles: &Cond, ranges: &[RangeInclusive<Int>]) -> Leaf {
        let Leaf { filter, rows, .. } = &self.leaf;
        let each = || self.offsets.iter().zip(ranges);
        let inside = each().map(|(offset, range)| {
            offset.clone().at_least(*range.start()).and(offset.clone().at_most(*range.end()))
        });
        let chosen = tiles.at(&rows[rows.len() - ranges.len()..]);
        let lanes = each().map(|(offset, range)| offset.clone() - *range.start());
        Leaf {
            filter: Cond::all(inside.chain([chosen, filter.clone()])),
            rows: rows.iter().cloned().chain([0.into()]).chain(lanes).collect(),
            ..self.leaf.clone()
        }
    }
}

impl Move {
    pub fn as_run(&self) -> Option<&Instances> {
        if let Move::Run(instances) = self { Some(instances) } else { None }
    }

    fn boxes(&self) -> Vec<&Instances> {
        match self {
            Move::Run(instances) | Move::Unpark(instances) => vec![instances],
            Move::Park(values, hosts) => vec![values, hosts],
        }
    }
}
