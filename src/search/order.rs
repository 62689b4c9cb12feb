//! Chooses each statement's loop order, with whatever distribution that takes.
//!
//! Level by level, the statements are split into dependence cycles. In each cycle the deepest
//! statement names the loop that it would like outermost, and the others are aligned with it by any
//! one of their counters. Loops that did not need to part are then merged again.

use itertools::{Itertools, iproduct};

use super::cost::pivot;
use super::draft::Draft;
use super::shape::Shape;
use crate::isl;
use crate::model::{Aff, Int, Region, StmtId};
use crate::schedule::{Leaf, LoopNode, Node};

/// What a statement wants of its loops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    /// The smallest strides innermost.
    Strides,
    /// Likewise, but products get nests of their own, with the sum outermost.
    Kernels,
    /// The source's order, in nests that are as perfect as can be.
    Perfect,
}

struct Search<'a> {
    draft: &'a Draft<'a>,
    aim: Aim,
    /// The alignments that may still be tried.
    fuel: usize,
}

/// The nests that are to replace the loop at `depth`, unless it is as good as it is.
pub fn arrange(
    draft: &Draft,
    node: &LoopNode,
    depth: usize,
    aim: Aim,
) -> isl::Result<Option<Vec<Node>>> {
    let mut search = Search { draft, aim, fuel: 400 };
    let leaves = node.leaves();
    let is_content =
        |leaf: &&Leaf| search.wishes(leaf.statement, &search.unused(leaf, depth)).is_sorted();
    let has_kernel = leaves.iter().any(|leaf| search.kernel(leaf, depth).is_some());
    if aim == Aim::Kernels && !has_kernel || aim == Aim::Strides && leaves.iter().all(is_content) {
        return Ok(None);
    }
    let bare = |&leaf: &&Leaf| Leaf { rows: leaf.rows[..depth].to_vec(), ..leaf.clone() };
    let Some(nodes) = search.level(&leaves.iter().map(bare).collect_vec(), depth)? else {
        return Ok(None);
    };
    let is_moved = nodes.iter().flat_map(Node::leaves).any(|leaf| !leaves.contains(&leaf));
    Ok((is_moved || aim != Aim::Strides).then_some(nodes))
}

/// The counters of a statement, from the one it wants outermost to the one it wants innermost.
pub fn by_stride(draft: &Draft, statement: StmtId, counters: &[usize]) -> Vec<usize> {
    // A very short loop makes a poor innermost one, unless it fills the gaps that another's steps leave.
    let region = &draft.schedule.region;
    let Some(source) = draft.leaf(statement).map(|leaf| leaf.source) else {
        return counters.to_vec();
    };
    let step =
        |counter| draft.model.step_bytes(region, region.statements[statement].target(), counter);
    let fills_gaps = |counter| {
        let extent = draft.model.known_extent(source, counter);
        let span = extent.map(|extent| extent * step(counter));
        region.statements[statement].target().is_contiguous_in(counter)
            && counters.iter().any(|&other| other != counter && Some(step(other)) == span)
    };
    let partners = partners(region, statement);
    let cost = |&counter: &usize| {
        let lines: f64 =
            partners.iter().map(|&id| draft.model.stride_cost(region, id, counter)).sum();
        let short = (1.0 / draft.model.extent(source, counter) - 1.0 / 16.0).max(0.0);
        let short = if fills_gaps(counter) { 0.0 } else { short };
        // Of loops that both leave the line, the one with longer steps goes outside.
        let steps =
            partners.iter().filter_map(|&id| draft.model.shortest_step(region, id, counter));
        let bytes = steps.reduce(f64::min).unwrap_or(0.0);
        (-((lines + short) * 1024.0) as i64, -(bytes.max(draft.model.machine.line) as i64))
    };
    counters.iter().copied().sorted_by_key(cost).collect()
}

/// A statement, and those of the same loops that it shares temporaries with. They want one order,
/// since in two each temporary would need an array.
fn partners(region: &Region, statement: StmtId) -> Vec<StmtId> {
    let (own, mut all) = (&region.statements[statement], vec![statement]);
    let temporaries = |id: StmtId| {
        let arrays = region.statements[id].accesses.iter().map(|access| access.array);
        arrays.filter(|&array| {
            region.arrays[array].is_scalar() && region.arrays[array].rank == own.depth()
        })
    };
    let mut next = 0;
    while let Some(&known) = all.get(next) {
        let shares =
            |&id: &StmtId| temporaries(id).any(|array| temporaries(known).contains(&array));
        let found = region.statements.keys().filter(|&id| region.statements[id].loops == own.loops);
        all.extend(found.filter(|id| !all.contains(id)).filter(shares).collect_vec());
        next += 1;
    }
    all
}

impl Search<'_> {
    fn wishes(&self, statement: StmtId, counters: &[usize]) -> Vec<usize> {
        if self.aim == Aim::Perfect {
            return counters.to_vec();
        }
        // A window stays where it is: LLVM writes it out, and vectorises the loop around it.
        let window =
            self.draft.leaf(statement).map_or(counters.len(), |leaf| self.draft.window(leaf));
        let is_square = self.draft.schedule.region.statements[statement].depth() > window + 1;
        let stays = self.aim == Aim::Strides && (self.draft.goals.auto || is_square);
        let (outer, inner): (Vec<_>, _) = counters.iter().partition(|&&at| at < window || !stays);
        [by_stride(self.draft, statement, &outer), inner].concat()
    }

    fn unused(&self, leaf: &Leaf, depth: usize) -> Vec<usize> {
        (0..self.draft.statement(leaf).depth())
            .filter(|&at| !leaf.rows[..depth].iter().any(|row| row.is_linear() && row.uses(at)))
            .collect()
    }

    fn kernel(&self, leaf: &Leaf, depth: usize) -> Option<Shape> {
        Shape::of(self.draft, leaf, &self.unused(leaf, depth)).filter(|_| self.aim == Aim::Kernels)
    }

    fn row(&self, leaf: &Leaf, counter: usize) -> Aff {
        self.draft.schedule.region.loops[self.draft.statement(leaf).loops[counter]].row()
    }

    fn level(&mut self, leaves: &[Leaf], depth: usize) -> isl::Result<Option<Vec<Node>>> {
        let (schedule, region) = (&self.draft.schedule, &self.draft.schedule.region);
        let tied = |a: &Leaf, b: &Leaf| {
            let (loops, shared) =
                (&self.draft.statement(a).loops, region.common_depth(a.statement, b.statement));
            let open = self.unused(a, depth).into_iter().filter(|&counter| counter < shared);
            open.map(|counter| &region.loops[loops[counter]])
                .any(|source| source.hints.no_distribute)
        };
        let mut nodes = Vec::new();
        for group in schedule.components(&leaves.iter().collect_vec(), depth, tied)? {
            let group = group.into_iter().map(|at| leaves[at].clone()).collect_vec();
            let Some(more) = self.cycle(group, depth)? else { return Ok(None) };
            self.append(&mut nodes, more, depth)?;
        }
        Ok(Some(nodes))
    }

    fn cycle(&mut self, mut group: Vec<Leaf>, depth: usize) -> isl::Result<Option<Vec<Node>>> {
        let size = |leaf: &Leaf| {
            (self.unused(leaf, depth).len(), self.draft.statement(leaf).accesses.len())
        };
        let leader = group.iter().rev().max_by_key(|leaf| size(leaf)).cloned();
        let Some(leader) = leader.filter(|leaf| size(leaf).0 > 0) else {
            return Ok(Some(group.into_iter().map(Node::Leaf).collect()));
        };
        group.sort_by_key(|leaf| (*leaf != leader, std::cmp::Reverse(size(leaf).0)));
        let sum = self.kernel(&leader, depth).map(|shape| shape.sums[0]);
        let wishes = self.wishes(leader.statement, &self.unused(&leader, depth));
        // The loop that is wanted outermost may have to run backwards there.
        let may_reverse = self.draft.goals.auto && self.aim == Aim::Strides && wishes.len() == 2;
        let first = [(wishes[0], 1), (wishes[0], if may_reverse { -1 } else { 1 })];
        let forwards = |counter| (counter, 1);
        let others = wishes.iter().copied().map(forwards);
        for (counter, sign) in sum.map(forwards).into_iter().chain(first).chain(others).unique() {
            let source = self.draft.statement(&leader).loops[counter];
            let mut aligned = Vec::new();
            if self.align(&group, &mut aligned, (counter, sign), depth)? {
                aligned.sort_by_key(|leaf| leaf.statement);
                if let Some(body) = self.level(&aligned, depth + 1)? {
                    return Ok(Some(vec![Node::Loop(LoopNode::new(
                        self.draft.schedule.region.loops[source].name,
                        Some(source),
                        body,
                    ))]));
                }
            }
        }
        Ok(None)
    }

    /// Gives each leaf of `group` a next row, the first `counter`, so that no dependence goes back.
    fn align(
        &mut self,
        group: &[Leaf],
        aligned: &mut Vec<Leaf>,
        (counter, sign): (usize, Int),
        depth: usize,
    ) -> isl::Result<bool> {
        let Some(leaf) = group.get(aligned.len()) else { return Ok(true) };
        let (source, loops) =
            (self.draft.statement(&group[0]).loops[counter], &self.draft.statement(leaf).loops);
        let shared = loops.iter().position(|&id| id == source);
        let choices = match shared {
            Some(_) if aligned.is_empty() || self.aim == Aim::Perfect => {
                shared.into_iter().collect_vec()
            }
            _ if self.aim == Aim::Perfect => Vec::new(),
            _ => shared.into_iter().chain((0..loops.len()).rev()).unique().collect(),
        };
        for choice in choices {
            let Some(fuel) = self.fuel.checked_sub(1) else { return Ok(false) };
            self.fuel = fuel;
            let next = Leaf {
                rows: [&leaf.rows[..], &[self.row(leaf, choice) * sign]].concat(),
                ..leaf.clone()
            };
            let others = aligned.iter().chain([&next]).collect_vec();
            if self.is_forward(&others, &[&next], depth)?
                && self.is_forward(&[&next], &others[..aligned.len()], depth)?
            {
                aligned.push(next);
                if self.align(group, aligned, (counter, sign), depth)? {
                    return Ok(true);
                }
                aligned.pop();
            }
        }
        Ok(false)
    }

    fn is_forward(&self, sources: &[&Leaf], sinks: &[&Leaf], depth: usize) -> isl::Result<bool> {
        let schedule = &self.draft.schedule;
        for (source, sink) in iproduct!(sources, sinks) {
            let backwards = schedule.distance(source, sink, depth).at_most(-1);
            if schedule
                .remaining(source, sink, depth)?
                .map(|pairs| pairs.meets(&backwards))
                .transpose()?
                == Some(true)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Adds nodes, merging the first with the last so far if they are parts of one loop.
    fn append(&self, nodes: &mut Vec<Node>, more: Vec<Node>, depth: usize) -> isl::Result<()> {
        for node in more {
            match (nodes.last_mut(), node) {
                (Some(Node::Loop(last)), Node::Loop(next))
                    if self.belong_together(last, &next, depth)? =>
                {
                    self.append(&mut last.body, next.body, depth + 1)?;
                }
                (_, node) => nodes.push(node),
            }
        }
        Ok(())
    }

    fn share_tile(&self, leaves: &[&Leaf], depth: usize) -> bool {
        let shapes: Option<Vec<_>> = leaves.iter().map(|leaf| self.kernel(leaf, depth)).collect();
        shapes.is_some_and(|shapes| shapes[0].is_shared_by(self.draft, leaves))
    }

    fn belong_together(&self, a: &LoopNode, b: &LoopNode, depth: usize) -> isl::Result<bool> {
        let (ours, theirs) = (a.leaves(), b.leaves());
        let mut all = ours.iter().chain(&theirs);
        let in_source = |leaf: &Leaf| {
            pivot(&leaf.rows[depth]).map(|at| self.draft.statement(leaf).loops[at]) == a.source
        };
        let stays_apart = match self.aim {
            Aim::Perfect => all.clone().any(|leaf| {
                self.draft.statement(leaf).loops != self.draft.statement(ours[0]).loops
            }),
            _ => {
                all.clone().any(|leaf| self.kernel(leaf, depth).is_some())
                    && !self.share_tile(&all.clone().copied().collect_vec(), depth)
            }
        };
        Ok(!stays_apart
            && all.all(|leaf| in_source(leaf))
            && self.is_forward(&ours, &theirs, depth)?)
    }
}
