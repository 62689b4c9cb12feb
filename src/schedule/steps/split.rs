//! Index-set splitting: some instances of a statement get loops of their own.

use std::rc::Rc;

use itertools::{Itertools, iproduct};

use super::Done;
use crate::deps::{Dependence, sink_counters};
use crate::isl::{self, Set};
use crate::model::{Aff, Assumption, Atom, Cond, Derivation, Int, LoopLabel, Premise, StmtLabel};
use crate::schedule::{Leaf, Node, Schedule, Side, StepError};

/// The iterations that a border is taken to have.
const BORDER: Int = 2;

impl Schedule {
    /// The loop at `path` with only the instances that `keep` describes.
    fn part(&self, path: &[usize], keep: impl Fn(&Leaf) -> Cond) -> isl::Result<Option<Node>> {
        let mut failure = Ok(());
        let part = Node::Loop(self.loop_at(path).clone()).filter_map(&mut |leaf| {
            let leaf = Leaf { filter: leaf.filter.clone().and(keep(leaf)), ..leaf.clone() };
            (!self.domain(&leaf).is_empty().map_err(|error| failure = Err(error)).ok()?)
                .then_some(leaf)
        });
        failure.map(|()| part)
    }

    /// The first `count` iterations, or for a negative count the last, get a loop named `…p`.
    pub(in crate::schedule) fn peel(&mut self, name: LoopLabel, count: Int) -> Done {
        let path = self.open_loop(name)?;
        let (depth, sign) = (path.len() - 1, if count < 0 { -1 } else { 1 });
        let rows = |leaf: &Leaf| {
            leaf.rows[..depth]
                .iter()
                .cloned()
                .chain([leaf.rows[depth].clone() * sign])
                .collect_vec()
        };
        let images = self
            .loop_at(&path)
            .leaves()
            .into_iter()
            .map(|leaf| self.domain(leaf).image(&rows(leaf)));
        let all = Set::union_of(depth + 1, images);
        let rest = all.apply(&onwards(depth, count.abs()));
        let rest = rest.coalesce().gist(&all).to_cond()?;
        let main = self.part(&path, |leaf| rest.at(&rows(leaf)))?;
        let mut peeled = self.part(&path, |leaf| rest.at(&rows(leaf)).negated())?;
        if let Some(node) = &mut peeled {
            rename(node, Derivation::Peeled);
            node.leaves_mut().into_iter().for_each(|leaf| leaf.edge = Some(count.abs()));
        }
        let parts = if count < 0 { [main, peeled] } else { [peeled, main] };
        self.replace(&path, parts.into_iter().flatten());
        Ok(())
    }

    /// The iterations before and after those in which no subscript meets a border get loops named
    /// `…p`.
    pub(in crate::schedule) fn interior(&mut self, name: LoopLabel) -> Done {
        let path = self.open_loop(name)?;
        let depth = path.len() - 1;
        let [all, borders] = self.borders(&path);
        let inside = all.subtract(&borders).coalesce();
        if borders.is_empty()? || inside.is_empty()? {
            // Lowering cuts an innermost loop at each test of its counter.
            let is_cut = self.loop_at(&path).is_innermost() && self.tests_counter(&path)?;
            return if is_cut { Ok(()) } else { Err(StepError::NothingToSplit(name)) };
        }
        let before = borders.intersect(&inside.apply(&onwards(depth, 1).reverse())).coalesce();
        let mut after = borders.subtract(&before).coalesce();
        // The rows that are all border would stretch the last loop over the whole of every row.
        let is_wide = inside.params().coalesce().gist(&all.params()).to_cond()?;
        if after.pieces()? > 1 && after.such_that(&is_wide).coalesce().pieces()? == 1 {
            after = after.such_that(&is_wide).coalesce();
            let assumptions = &mut Rc::make_mut(&mut self.region).assumptions;
            assumptions.push(Assumption::Holds(Premise::HasInterior, is_wide));
        }
        let mut parts = Vec::new();
        for (set, is_border) in [(&before, true), (&inside, false), (&after, true)] {
            let cond = set.coalesce().gist(&all).to_cond()?;
            let mut part = self.part(&path, |leaf| cond.at(&leaf.rows[..=depth]))?;
            for node in part.iter_mut().filter(|_| is_border) {
                rename(node, Derivation::Peeled);
                node.leaves_mut().into_iter().for_each(|leaf| leaf.edge = Some(BORDER));
            }
            parts.extend(part);
        }
        self.replace(&path, parts);
        Ok(())
    }

    /// The iterations of the loop at `path`, and those in which some subscript meets a border.
    pub fn borders(&self, path: &[usize]) -> [Set; 2] {
        let (depth, [mut all, mut borders]) = (path.len() - 1, [path.len(); 2].map(Set::empty));
        for leaf in self.loop_at(path).leaves() {
            let (domain, rows) = (self.domain(leaf), &leaf.rows[..=depth]);
            all = all.union(&domain.image(rows)).coalesce();
            for cond in self.straight(leaf, depth).conjuncts() {
                borders = borders.union(&domain.such_that(&cond.negated()).image(rows)).coalesce();
            }
        }
        [all, borders]
    }

    /// Whether some statement sits out iterations of the loop at `path` from its first store to its
    /// last, in a run that it has part in.
    pub fn tests_counter(&self, path: &[usize]) -> isl::Result<bool> {
        let (depth, leaves) = (path.len() - 1, self.loop_at(path).leaves());
        let iterations = |leaf: &Leaf| self.domain(leaf).image(&leaf.rows[..=depth]);
        let stores =
            |leaf: &Leaf| !self.region.arrays[self.statement(leaf).target().array].is_scalar();
        let each = leaves.iter().filter(|leaf| stores(leaf)).map(|leaf| iterations(leaf));
        let all = Set::union_of(depth + 1, each).coalesce();
        for leaf in leaves {
            // The loop's own test decides which variables are set in its last iteration.
            let until = all.apply(&onwards(depth, (!stores(leaf)).into()).reverse());
            let range = all.apply(&onwards(depth, 0)).intersect(&until);
            let own = iterations(leaf).intersect(&range);
            if !range.intersect(&own.resized(depth).resized(depth + 1)).is_subset(&own)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where no subscript of a leaf meets a border along the loop at `depth`.
    pub fn straight(&self, leaf: &Leaf, depth: usize) -> Cond {
        let statement = self.statement(leaf);
        let counters = (0..statement.depth()).filter(|&counter| leaf.rows[depth].uses(counter));
        let each = iproduct!(counters, &statement.accesses)
            .map(|(counter, access)| access.interior(counter));
        Cond::all(each.flat_map(|cond| cond.conjuncts().to_vec()))
    }

    /// If every dependence that a loop carries starts or ends where it equals an outer loop, the
    /// iterations before and after that one are independent.
    pub(in crate::schedule) fn split_iteration(&mut self, name: LoopLabel) -> Done {
        let path = self.open_loop(name)?;
        let depth = path.len() - 1;
        for outer in 0..depth {
            let gap = |leaf: &Leaf| leaf.rows[depth].clone() - leaf.rows[outer].clone();
            let before = self.part(&path, |leaf| gap(leaf).at_most(-1))?;
            let after = self.part(&path, |leaf| gap(leaf).at_least(1))?;
            let carry = |part: &Option<Node>| {
                part.as_ref().map_or(Ok(false), |node| self.carries(&node.leaves(), depth))
            };
            if let Some(mut at) = self.part(&path, |leaf| gap(leaf).equals(0))?
                && !carry(&before)?
                && !carry(&after)?
            {
                at.leaves_mut().into_iter().for_each(|leaf| leaf.edge = Some(1));
                self.replace(&path, [before, Some(at), after].into_iter().flatten());
                return Ok(());
            }
        }
        Err(StepError::NothingToSplit(name))
    }

    /// Within a tile of `k`, most updates of a factorisation have all their other counters outside
    /// the tile, and then nothing else in it waits for them, or is waited for. They get loops named
    /// `…b`, where they can run in any order.
    pub(in crate::schedule) fn split_bulk(
        &mut self,
        name: LoopLabel,
        statement: StmtLabel,
        side: Side,
    ) -> Done {
        let (path, id) = (self.open_loop(name)?, self.find_statement(statement)?);
        let leaf = self
            .loop_at(&path)
            .leaves()
            .into_iter()
            .filter(|leaf| leaf.statement == id)
            .exactly_one()
            .ok();
        let leaf = leaf.ok_or(StepError::NotInside(statement, name))?.clone();
        let (bulk, width) =
            self.bulk(&path, &leaf, side)?.ok_or(StepError::NothingToSplit(name))?;
        let body = |part: Option<Node>| {
            part.into_iter()
                .flat_map(|node| node.as_loop().map(|loop_node| loop_node.body.clone()))
                .flatten()
                .collect_vec()
        };
        let mut rest =
            body(self.part(&path, |leaf| {
                if leaf.statement == id { bulk.negated() } else { Cond::TRUE }
            })?);
        let others = rest.iter_mut().flat_map(Node::leaves_mut);
        others.filter(|leaf| leaf.statement == id).for_each(|leaf| leaf.edge = Some(width));
        let mut moved =
            body(self.part(&path, |leaf| Cond::from(leaf.statement == id).and(bulk.clone()))?);
        moved.iter_mut().for_each(|node| rename(node, Derivation::Bulk));
        self.loop_at_mut(&path).body =
            if side == Side::First { [moved, rest] } else { [rest, moved] }.concat();
        Ok(())
    }

    /// The instances that can move to one side, and the width of the edge that they leave behind.
    fn bulk(&self, path: &[usize], leaf: &Leaf, side: Side) -> isl::Result<Option<(Cond, Int)>> {
        let statement = self.statement(leaf);
        let Some((Atom::Floor(offset, size), _)) = leaf.rows[path.len() - 1].terms().next() else {
            return Ok(None);
        };
        let Ok(tiled) =
            (0..statement.depth()).filter(|&counter| offset.uses(counter)).exactly_one()
        else {
            return Ok(None);
        };
        let start = offset.floor_div(*size) * *size;
        let choices = (0..statement.depth()).filter(|&counter| counter != tiled).map(|other| {
            let place =
                offset.substitute(&crate::model::one_var(tiled, Aff::var(other))) - start.clone();
            [Cond::TRUE, place.clone().at_least(*size), place.at_most(-1)]
        });
        let bound = self.bound_instances(path, leaf, side)?;
        let candidates = choices.take(4).multi_cartesian_product().map(Cond::all);
        for candidate in candidates.sorted_by_key(|candidate| candidate.conjuncts().len()) {
            if !bound.meets(&candidate)? && self.domain(leaf).meets(&candidate)? {
                let width = size * (1 + candidate.conjuncts().len() as Int);
                return Ok(Some((candidate, width)));
            }
        }
        Ok(None)
    }

    /// The instances of `leaf` that cannot move to one side of an iteration of the loop at `path`,
    /// other than because of earlier and later updates of their own cell.
    fn bound_instances(&self, path: &[usize], leaf: &Leaf, side: Side) -> isl::Result<Set> {
        let statements = &self.region.statements;
        let own = &statements[leaf.statement];
        let is_update = |dependence: &Dependence| {
            [dependence.source, dependence.sink].iter().all(|end| {
                end.statement == leaf.statement && own.accesses[end.access].same_cells(own.target())
            })
        };
        let mut bound = Set::empty(own.depth());
        for (other, dependence) in iproduct!(self.loop_at(path).leaves(), &self.deps.list) {
            let (source, sink) = if side == Side::Last { (leaf, other) } else { (other, leaf) };
            if (dependence.source.statement, dependence.sink.statement)
                == (source.statement, sink.statement)
                && !is_update(dependence)
            {
                let pairs = self.restrict(&dependence.pairs, source, sink, path.len());
                bound = bound.union(&match side {
                    Side::Last => pairs.resized(own.depth()),
                    Side::First => pairs.image(&sink_counters(&statements[source.statement], own)),
                });
            }
        }
        Ok(bound)
    }
}

/// From an iteration of the loop at `depth` to those that are `gap` or more later in the same run.
fn onwards(depth: usize, gap: Int) -> isl::Map {
    let same = (0..depth).map(|at| Aff::var(at).equals(Aff::var(depth + 1 + at)));
    let later = (Aff::var(2 * depth + 1) - Aff::var(depth)).at_least(gap);
    isl::Map::new(depth + 1, depth + 1, &Cond::all(same).and(later))
}

fn rename(node: &mut Node, how: Derivation) {
    if let Node::Loop(loop_node) = node {
        loop_node.name = loop_node.name.derived(how);
        loop_node.body.iter_mut().for_each(|inner| rename(inner, how));
    }
}
