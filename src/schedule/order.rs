//! Questions about dependences under a schedule.

use itertools::iproduct;

use super::{Leaf, LoopNode, Node, Schedule};
use crate::deps::{Kind, sink_counters};
use crate::isl::{self, Set};
use crate::model::{Aff, Cond, Int};

/// A leaf, and where it is in the tree.
#[derive(Clone)]
pub struct Placed<'a> {
    pub leaf: &'a Leaf,
    /// The position at each level, the leaf's own last.
    pub path: Vec<usize>,
    /// The loops around it, outermost first.
    pub loops: Vec<&'a LoopNode>,
}

impl Placed<'_> {
    /// The number of loops around both leaves.
    pub fn common_depth(&self, other: &Placed) -> usize {
        let shared = self.path.iter().zip(&other.path).take_while(|(a, b)| a == b).count();
        shared.min(self.loops.len())
    }
}

impl Schedule {
    /// The leaves in order.
    pub fn placed(&self) -> Vec<Placed<'_>> {
        fn visit<'a>(
            nodes: &'a [Node],
            path: &[usize],
            loops: &[&'a LoopNode],
            all: &mut Vec<Placed<'a>>,
        ) {
            for (at, node) in nodes.iter().enumerate() {
                let path = [path, &[at]].concat();
                match node {
                    Node::Leaf(leaf) => all.push(Placed { leaf, path, loops: loops.to_vec() }),
                    Node::Loop(loop_node) => {
                        visit(&loop_node.body, &path, &[loops, &[loop_node]].concat(), all)
                    }
                }
            }
        }
        let mut all = Vec::new();
        visit(&self.roots, &[], &[], &mut all);
        all
    }

    /// `sink_row - source_row`, over pairs of instances of two leaves.
    pub fn gap(&self, source: &Leaf, source_row: &Aff, sink: &Leaf, sink_row: &Aff) -> Aff {
        let statements = &self.region.statements;
        sink_row.at(&sink_counters(&statements[source.statement], &statements[sink.statement]))
            - source_row.clone()
    }

    /// How many iterations of the loop at `depth` the sink comes after the source.
    pub fn distance(&self, source: &Leaf, sink: &Leaf, depth: usize) -> Aff {
        self.gap(source, &source.rows[depth], sink, &sink.rows[depth])
    }

    /// Those of `pairs` that belong to two leaves, in one iteration of their first `depth` loops.
    pub fn restrict(&self, pairs: &Set, source: &Leaf, sink: &Leaf, depth: usize) -> Set {
        let statements = &self.region.statements;
        let counters = sink_counters(&statements[source.statement], &statements[sink.statement]);
        let together = (0..depth).map(|at| self.distance(source, sink, at).equals(0));
        pairs.such_that(&Cond::all(
            together.chain([source.filter.clone(), sink.filter.at(&counters)]),
        ))
    }

    /// The dependences between two leaves that their first `depth` loops do not carry.
    pub fn remaining(&self, source: &Leaf, sink: &Leaf, depth: usize) -> isl::Result<Option<Set>> {
        let Some(pairs) = self.deps.ordering(source.statement, sink.statement) else {
            return Ok(None);
        };
        let pairs = self.restrict(pairs, source, sink, depth);
        Ok((!pairs.is_empty()?).then_some(pairs))
    }

    /// Whether the loop at `depth` around these leaves carries a dependence, or a reduction.
    pub fn carries(&self, leaves: &[&Leaf], depth: usize) -> isl::Result<bool> {
        for (source, sink) in iproduct!(leaves, leaves) {
            for pairs in self.deps.all(source.statement, sink.statement) {
                let apart = self.distance(source, sink, depth).equals(0).negated();
                if self.restrict(pairs, source, sink, depth).meets(&apart)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the loop at `depth` carries a dependence other than that of a reduction.
    pub fn must_keep_order(&self, leaves: &[&Leaf], depth: usize) -> isl::Result<bool> {
        self.any_remaining(leaves, depth, |source, sink| {
            self.distance(source, sink, depth).equals(0).negated()
        })
    }

    /// Whether some pair that the first `depth` loops do not carry satisfies its leaves' condition.
    fn any_remaining(
        &self,
        leaves: &[&Leaf],
        depth: usize,
        cond: impl Fn(&Leaf, &Leaf) -> Cond,
    ) -> isl::Result<bool> {
        for (source, sink) in iproduct!(leaves, leaves) {
            if let Some(pairs) = self.remaining(source, sink, depth)?
                && pairs.meets(&cond(source, sink))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `leaf` waits for what one of `leaves` wrote in an earlier iteration of the loop at `depth`.
    pub fn waits(&self, leaf: &Leaf, leaves: &[&Leaf], depth: usize) -> isl::Result<bool> {
        for source in leaves {
            let between = self.deps.between(source.statement, leaf.statement);
            let is_later = self.distance(source, leaf, depth).at_least(1);
            for flow in between.filter(|dependence| dependence.kind == Kind::Flow) {
                if self.restrict(&flow.pairs, source, leaf, depth).meets(&is_later)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether no dependence that is left at `depth` spans more than a constant of that loop.
    pub fn is_uniform(&self, leaves: &[&Leaf], depth: usize) -> isl::Result<bool> {
        for (source, sink) in iproduct!(leaves, leaves) {
            let Some(pairs) = self.remaining(source, sink, depth)? else { continue };
            if pairs.greatest(&self.distance(source, sink, depth))?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The least delay of `sinks`, in iterations of the loop at `depth`, that makes no dependence
    /// from `sources` run backwards there; `None` if no constant does.
    pub fn least_shift(
        &self,
        sources: &[&Leaf],
        sinks: &[&Leaf],
        depth: usize,
    ) -> isl::Result<Option<Int>> {
        let mut shift = 0;
        for (source, sink) in iproduct!(sources, sinks) {
            if let Some(pairs) = self.remaining(source, sink, depth)? {
                let Some(least) = pairs.least(&self.distance(source, sink, depth))? else {
                    return Ok(None);
                };
                shift = shift.max(-least);
            }
        }
        Ok(Some(shift))
    }

    /// The least multiple of the loop at `outer` to add to the one at `inner` so that no dependence
    /// left at `from` runs backwards in it; `None` if no small factor does.
    pub fn least_skew(
        &self,
        leaves: &[&Leaf],
        from: usize,
        outer: usize,
        inner: usize,
    ) -> isl::Result<Option<Int>> {
        const LARGEST: Int = 16;
        let mut factor = 0;
        for (source, sink) in iproduct!(leaves, leaves) {
            let Some(pairs) = self.remaining(source, sink, from)? else { continue };
            let [along, across] = [outer, inner].map(|depth| self.distance(source, sink, depth));
            while pairs.meets(&(across.clone() + along.clone() * factor).at_most(-1))? {
                factor += 1;
                if factor > LARGEST {
                    return Ok(None);
                }
            }
        }
        Ok(Some(factor))
    }

    /// Whether the loops at `depths` around these leaves can run in any order, and so be tiled.
    pub fn is_permutable(
        &self,
        leaves: &[&Leaf],
        depths: std::ops::Range<usize>,
    ) -> isl::Result<bool> {
        let runs_back = self.any_remaining(leaves, depths.start, |source, sink| {
            Cond::any(depths.clone().map(|depth| self.distance(source, sink, depth).at_most(-1)))
        })?;
        Ok(!runs_back)
    }

    /// The leaves in groups that dependences tie together within the loops at `depth`, in an order
    /// that keeps the dependences, and otherwise the given one. `tied` adds cycles.
    pub fn components(
        &self,
        leaves: &[&Leaf],
        depth: usize,
        tied: impl Fn(&Leaf, &Leaf) -> bool,
    ) -> isl::Result<Vec<Vec<usize>>> {
        let mut graph = petgraph::graphmap::DiGraphMap::<usize, ()>::new();
        (0..leaves.len()).for_each(|at| _ = graph.add_node(at));
        for (a, b) in iproduct!(0..leaves.len(), 0..leaves.len()).filter(|(a, b)| a != b) {
            if tied(leaves[a], leaves[b]) || self.remaining(leaves[a], leaves[b], depth)?.is_some()
            {
                graph.add_edge(a, b, ());
            }
        }
        let mut waiting = petgraph::algo::tarjan_scc(&graph);
        waiting.iter_mut().for_each(|group| group.sort());
        waiting.sort();
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let feeds = |from: &Vec<usize>, to: &Vec<usize>| {
                from != to && iproduct!(from, to).any(|(&a, &b)| graph.contains_edge(a, b))
            };
            let ready =
                waiting.iter().position(|group| !waiting.iter().any(|other| feeds(other, group)));
            ordered.push(waiting.remove(ready.unwrap_or(0)));
        }
        Ok(ordered)
    }
}
