//! Strip-mining and what is built on it: tiles, unroll-and-jam, and vectors.

use std::rc::Rc;

use itertools::{Itertools, izip};

use super::{Done, lower_bound};
use crate::model::{
    Aff, Assumption, Derivation, Int, LoopLabel, PARAM_LIMIT, ParamId, Premise, StmtId, StmtLabel,
};
use crate::schedule::{Leaf, LoopKind, LoopNode, Node, Schedule, Size, StepError, Tiles};

/// The most copies or lanes of one loop.
pub(super) const MOST_LANES: Int = 256;

impl Schedule {
    /// `for i for j` becomes `for it for jt for i for j`, with the tile loops in the order named.
    pub(in crate::schedule) fn tile(&mut self, sizes: &[(LoopLabel, Size)]) -> Done {
        let paths: Vec<_> = sizes.iter().map(|&(name, _)| self.open_loop(name)).try_collect()?;
        let origins: Vec<_> =
            paths.iter().map(|path| lower_bound(&self.values(path))).try_collect()?;
        let tiles = |path: &Vec<usize>| LoopNode {
            is_tile: true,
            ..self.loop_at(path).derived(Derivation::Tiles)
        };
        let nodes = paths.iter().map(tiles).collect_vec();
        let (top, depths) = self.nest(&sizes.iter().map(|&(name, _)| name).collect_vec())?;
        let (base, mut nest) = (top.len() - 1, Node::Loop(self.loop_at(&top).clone()));
        // Innermost first: each new row goes in front of those of the point loops.
        let each = izip!(sizes, nodes, depths, origins).collect_vec().into_iter().rev();
        for (added, ((tiled, size), mut node, depth, origin)) in each.enumerate() {
            let offset = |leaf: &Leaf| leaf.rows[depth + added].clone() - origin.clone();
            node.body.push(nest);
            match size {
                Size::Fixed(size @ 1..=PARAM_LIMIT) => {
                    for leaf in node.leaves_mut() {
                        leaf.rows.insert(base, offset(leaf).floor_div(*size));
                    }
                }
                Size::Fixed(_) => {
                    return Err(StepError::Size(format!("a tile of {tiled}"), PARAM_LIMIT));
                }
                Size::Named(size) => {
                    let tiles = self.run_time_tiles(**size);
                    node.kind = LoopKind::Tiles(tiles);
                    for leaf in node.leaves_mut() {
                        leaf.offsets.insert(tiles, offset(leaf));
                        leaf.rows.insert(base, Aff::default());
                    }
                }
            }
            nest = Node::Loop(node);
        }
        self.replace(&top, [nest]);
        Ok(())
    }

    /// New tiles of this size. Unless it is from 1 to [`PARAM_LIMIT`], the original loops run.
    fn run_time_tiles(&mut self, size: ParamId) -> Tiles {
        let fits = Aff::param(size).at_least(1).and(Aff::param(size).at_most(PARAM_LIMIT));
        let assumptions = &mut Rc::make_mut(&mut self.region).assumptions;
        assumptions.push(Assumption::Holds(Premise::TileSize, fits));
        Tiles { size, serial: assumptions.len() }
    }

    /// The loop goes over strips, and the iterations within a strip move inside all other loops.
    /// The `serial` statements are unrolled, whatever the kind.
    pub(in crate::schedule) fn jam(
        &mut self,
        name: LoopLabel,
        kind: LoopKind,
        serial: &[StmtLabel],
    ) -> Done {
        let path = self.open_loop(name)?;
        let inside = |&statement: &StmtLabel| {
            let id = self.find_statement(statement)?;
            let is_inside = self.loop_at(&path).leaves().iter().any(|leaf| leaf.statement == id);
            is_inside.then_some(id).ok_or(StepError::NotInside(statement, name))
        };
        let serial = serial.iter().map(inside).try_collect()?;
        let count = kind.lanes().filter(|count| (1..=MOST_LANES).contains(count));
        let count =
            count.ok_or_else(|| StepError::Size(format!("a strip of {name}"), MOST_LANES))?;
        let origin = lower_bound(&self.values(&path))?;
        let node = self.loop_at_mut(&path);
        let how =
            if let LoopKind::Vector(_) = kind { Derivation::Lanes } else { Derivation::Unrolled };
        let lanes = LoopNode { kind, ..node.derived(how) };
        let strip = Strip { depth: path.len() - 1, origin, count, lanes, serial };
        node.body = strip.sink(std::mem::take(&mut node.body), path.len())?;
        Ok(())
    }
}

struct Strip {
    depth: usize,
    origin: Aff,
    count: Int,
    lanes: LoopNode,
    serial: Vec<StmtId>,
}

impl Strip {
    /// Unrolled copies go around each run of statements; a vector goes around each statement.
    fn sink(&self, nodes: Vec<Node>, depth: usize) -> Result<Vec<Node>, StepError> {
        let is_vector = matches!(self.lanes.kind, LoopKind::Vector(_));
        let (mut result, mut joins) = (Vec::new(), false);
        for mut node in nodes {
            match &mut node {
                Node::Loop(loop_node)
                    if is_vector && matches!(loop_node.kind, LoopKind::Vector(_)) =>
                {
                    return Err(StepError::Finished(loop_node.name));
                }
                Node::Loop(loop_node) if is_vector || loop_node.kind.lanes().is_none() => {
                    loop_node.body = self.sink(std::mem::take(&mut loop_node.body), depth + 1)?;
                    result.push(node);
                    joins = false;
                }
                _ => {
                    for leaf in node.leaves_mut() {
                        let offset = leaf.rows[self.depth].clone() - self.origin.clone();
                        leaf.rows[self.depth] = offset.floor_div(self.count);
                        leaf.rows.insert(depth, offset.modulo(self.count));
                    }
                    let is_unrolled = !is_vector
                        || node.leaves().iter().any(|leaf| self.serial.contains(&leaf.statement));
                    let kind =
                        if is_unrolled { LoopKind::Unrolled(self.count) } else { self.lanes.kind };
                    match result.last_mut() {
                        Some(Node::Loop(run)) if joins && is_unrolled => run.body.push(node),
                        _ => result
                            .push(Node::Loop(LoopNode { kind, ..self.lanes.around(vec![node]) })),
                    }
                    joins = is_unrolled;
                }
            }
        }
        Ok(result)
    }
}
