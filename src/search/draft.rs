//! A plan in the making, and the questions and moves that several strategies share.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::cost::pivot;
use super::{Goals, Model, Note};
use crate::isl::{self, Set};
use crate::model::{Access, Aff, Cond, Int, LoopLabel, Statement, StmtId};
use crate::schedule::{Leaf, LoopNode, Node, Schedule, Step, StepError};

/// A shorter interior, such as that of a filter's window, would fill no vector.
pub const SHORTEST_INTERIOR: Int = 12;

#[derive(Clone)]
pub struct Draft<'a> {
    pub schedule: Schedule,
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    pub model: &'a Model,
    pub goals: &'a Goals,
}

/// Why a proposal was given up before its legality was checked.
pub enum Abandoned {
    Inapplicable,
    Analysis(isl::Error),
}

impl From<isl::Error> for Abandoned {
    fn from(error: isl::Error) -> Self {
        Abandoned::Analysis(error)
    }
}

impl From<StepError> for Abandoned {
    fn from(error: StepError) -> Self {
        if let StepError::Analysis(error) = error {
            Abandoned::Analysis(error)
        } else {
            Abandoned::Inapplicable
        }
    }
}

pub type Trial<T = ()> = Result<T, Abandoned>;

impl<'a> Draft<'a> {
    /// The search sees only the true dependences of scalars, and declares its buffers at the end.
    pub fn new(original: &Schedule, model: &'a Model, goals: &'a Goals) -> Self {
        let scalars = original.region.arrays.iter().filter(|(_, array)| array.is_scalar());
        let schedule =
            Schedule { expanded: scalars.map(|(id, _)| id).collect(), ..original.clone() };
        Draft { schedule, steps: Vec::new(), notes: Vec::new(), model, goals }
    }

    pub fn apply(&mut self, step: Step) -> Trial {
        self.schedule = self.schedule.then(&step)?;
        self.steps.push(step);
        Ok(())
    }

    /// A copy with the steps that `change` applies, if it succeeds and applies any.
    pub fn with(&self, change: impl FnOnce(&mut Self) -> Trial) -> isl::Result<Option<Self>> {
        let mut changed = self.clone();
        match change(&mut changed) {
            Err(Abandoned::Analysis(error)) => Err(error),
            Ok(()) if changed.steps.len() > self.steps.len() => Ok(Some(changed)),
            _ => Ok(None),
        }
    }

    /// What the user has asked for is done after the search, to the statements of the source.
    pub fn may_add_statements(&self) -> bool {
        let goals = self.goals;
        !(goals.interchange || goals.distribute || goals.fuse || goals.tile.is_some())
    }

    pub fn statement(&self, leaf: &Leaf) -> &Statement {
        &self.schedule.region.statements[leaf.statement]
    }

    /// The names of all loops, outer ones first. Steps move loops about, but keep their names.
    pub fn names(&self) -> Vec<LoopLabel> {
        self.schedule.loops().into_iter().map(|(_, node)| node.name).collect()
    }

    /// The path and a copy of a loop, if it is still there.
    pub fn lookup(&self, name: LoopLabel) -> Trial<(Vec<usize>, LoopNode)> {
        let mut loops = self.schedule.loops().into_iter();
        let found = loops.find(|(_, node)| node.name == name);
        found.map(|(path, node)| (path, node.clone())).ok_or(Abandoned::Inapplicable)
    }

    /// The bytes for one point of the space that these leaves sweep, over all their arrays.
    pub fn cell_bytes(&self, leaves: &[&Leaf]) -> f64 {
        let (region, arrays) = (&self.schedule.region, &self.schedule.region.arrays);
        let in_memory = leaves.iter().flat_map(|leaf| region.in_memory(self.statement(leaf)));
        // Planes that take turns, as in `u[t % 2]`, count apart.
        let planes = in_memory.unique_by(|access| {
            (access.array, access.subscripts.first().filter(|plane| !plane.is_linear()))
        });
        planes.map(|access| arrays[access.array].unit() as f64).sum::<f64>().max(1.0)
    }

    /// The points, a power of two, whose data fills this share of the first cache.
    pub fn strip_length(&self, leaves: &[&Leaf], share: f64) -> Int {
        let points = share * self.model.machine.caches[0] / self.cell_bytes(leaves);
        1 << (points.max(2.0) as Int).ilog2()
    }

    /// The side, a power of two, of `count` square tiles that fit in the first cache.
    pub fn square_side(&self, leaves: &[&Leaf], count: f64) -> Int {
        let accesses = leaves.iter().flat_map(|leaf| &self.statement(leaf).accesses);
        let units = accesses.map(|access| self.schedule.region.arrays[access.array].unit());
        let cells = self.model.machine.caches[0] / count / units.max().unwrap_or(8) as f64;
        1 << (cells.sqrt().max(2.0) as Int).ilog2()
    }

    /// The lanes that one register gives these leaves, if they all have a vector form.
    pub fn lanes(&self, leaves: &[&Leaf]) -> Option<u32> {
        let mut each = leaves.iter().map(|leaf| self.statement(leaf).lane_bytes());
        let widest = each.try_fold(1, |most, bytes| Some(bytes?.max(most)))?;
        Some(self.model.machine.lanes(widest))
    }

    /// The accesses in memory that a counter moves.
    pub fn moving<'s>(
        &'s self,
        leaf: &Leaf,
        counter: usize,
    ) -> impl Iterator<Item = &'s Access> + use<'s> {
        let accesses = self.schedule.region.in_memory(self.statement(leaf));
        accesses.filter(move |access| access.uses(counter))
    }

    /// Some leaf of a statement, unless a step has left it no instances.
    pub fn leaf(&self, statement: StmtId) -> Option<&Leaf> {
        self.schedule.roots.iter().flat_map(Node::leaves).find(|leaf| leaf.statement == statement)
    }

    /// See [`Model::window`].
    pub fn window(&self, leaf: &Leaf) -> usize {
        self.model.window(&self.schedule.region, leaf)
    }

    /// Whether the loop at `depth` is one that LLVM writes out, with all that it holds.
    pub fn is_window(&self, node: &LoopNode, depth: usize) -> bool {
        let is_short = |leaf: &&Leaf| {
            let window = self.window(leaf);
            let mut counters = leaf.rows[depth..].iter().filter_map(pivot);
            window > 0 && counters.all(|counter| counter >= window)
        };
        node.leaves().iter().all(is_short)
    }

    /// Whether two loops touch an array in common.
    pub fn share_arrays(&self, first: &LoopNode, second: &LoopNode) -> bool {
        let arrays = |node: &LoopNode| {
            let accesses =
                node.leaves().into_iter().flat_map(|leaf| &self.statement(leaf).accesses);
            accesses.map(|access| access.array).collect::<BTreeSet<_>>()
        };
        !arrays(first).is_disjoint(&arrays(second))
    }

    /// Whether two loops at `depth` may both run in one iteration of those around them.
    pub fn run_together(
        &self,
        first: &LoopNode,
        second: &LoopNode,
        depth: usize,
    ) -> isl::Result<bool> {
        let entered = |node: &LoopNode| {
            let around = |leaf: &Leaf| self.schedule.domain(leaf).image(&leaf.rows[..depth]);
            Set::union_of(depth, node.leaves().into_iter().map(around))
        };
        Ok(!entered(first).intersect(&entered(second)).is_empty()?)
    }

    /// Gives each group of leaves a copy of the loop.
    pub fn distribute<'l>(
        &mut self,
        name: LoopLabel,
        groups: impl IntoIterator<Item = Vec<&'l Leaf>>,
    ) -> Trial {
        let names =
            |group: Vec<&Leaf>| group.iter().map(|leaf| self.statement(leaf).name).collect();
        let groups = groups.into_iter().map(names).collect();
        self.apply(Step::Distribute { name, groups })
    }

    /// Fuses with the least shift that is legal, or with none, for the legality check to say why not.
    pub fn fuse(&mut self, first: &LoopNode, second: &LoopNode, depth: usize) -> Trial {
        /// A longer delay would leave little in common between two loops.
        const LONGEST_SHIFT: Int = 64;
        let direction = |node: &LoopNode| {
            node.leaves()[0].rows[depth].terms().map(|(_, factor)| factor).sum::<Int>().signum()
        };
        match self.schedule.least_shift(&first.leaves(), &second.leaves(), depth)? {
            Some(shift @ 1..=LONGEST_SHIFT) => {
                self.apply(Step::Shift { name: second.name, by: shift })?
            }
            _ if direction(first) != direction(second) => return Err(Abandoned::Inapplicable),
            _ => {}
        }
        self.apply(Step::Fuse(vec![first.name, second.name]))
    }

    /// Makes a loop's body one loop: its tallest loops are fused, and the rest sunk into them.
    pub fn merge_body(&mut self, name: LoopLabel) -> Trial {
        loop {
            let (path, node) = self.lookup(name)?;
            match node.inner_loops().max_set_by_key(|inner| inner.height())[..] {
                [first, second, ..] => self.fuse(first, second, path.len())?,
                [only] if node.body.len() > 1 => {
                    return self.apply(Step::Interchange(vec![name, only.name]));
                }
                _ => return Ok(()),
            }
        }
    }

    /// Leaves only its interior to a loop, if it has borders. Fails if that would be little.
    pub fn split_borders(&mut self, name: LoopLabel) -> Trial {
        let (path, node) = self.lookup(name)?;
        let depth = path.len() - 1;
        if node.leaves().iter().all(|leaf| self.schedule.straight(leaf, depth) == Cond::TRUE) {
            return Ok(());
        }
        let [all, borders] = self.schedule.borders(&path);
        if borders.is_empty()? {
            return Ok(());
        }
        let inside = all.subtract(&borders).coalesce();
        let moved = |at| Aff::var(at) + if at == depth { SHORTEST_INTERIOR } else { 0 };
        if inside.intersect(&inside.image(&(0..=depth).map(moved).collect_vec())).is_empty()? {
            return Err(Abandoned::Inapplicable);
        }
        self.apply(Step::Interior(name))
    }
}

impl LoopNode {
    pub(super) fn inner_loops(&self) -> impl Iterator<Item = &LoopNode> + Clone {
        self.body.iter().filter_map(Node::as_loop)
    }

    /// The levels in the nest that it starts.
    pub(super) fn height(&self) -> usize {
        1 + self.inner_loops().map(LoopNode::height).max().unwrap_or(0)
    }

    /// Whether this loop at `depth`, and all in it, have no tiles or lanes and are more than an edge.
    pub(super) fn is_plain(&self, depth: usize) -> bool {
        let leaves = self.leaves();
        leaves.iter().all(|leaf| leaf.rows[depth..].iter().all(Aff::is_linear))
            && !leaves.iter().all(|leaf| leaf.edge.is_some())
            && self.packs.is_empty()
    }
}
