//! A function's blocks, dominators and loops.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::ops::Range;

use itertools::Itertools;
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

use crate::frontend::limits;
use crate::frontend::refusal::Obstacle;
use crate::llvm::{Block, Function, Opcode, Value};
use crate::model::Location;

/// The reachable blocks, numbered so that edges go forwards, except to loop headers, and so that
/// the blocks of each loop are consecutive.
pub struct Cfg {
    pub blocks: Vec<Block>,
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
    /// The immediate dominator; the entry's is itself.
    pub dominator: Vec<usize>,
    /// The innermost loop around each block.
    pub loop_of: Vec<Option<usize>>,
    /// Whether every path from the block ends the program without passing a loop.
    pub doomed: Vec<bool>,
    /// Outer loops before inner ones, in source order.
    pub loops: Vec<NaturalLoop>,
    index: HashMap<Block, usize>,
}

pub struct NaturalLoop {
    /// The header comes first.
    pub blocks: Range<usize>,
    pub parent: Option<usize>,
    pub children: Vec<usize>,
}

/// The graph in the function's own order of blocks.
struct Unordered {
    successors: Vec<Vec<usize>>,
    dominator: Vec<usize>,
    /// The headers of the loops around each block, outermost first.
    headers: Vec<Vec<usize>>,
}

impl Cfg {
    pub fn new(function: Function) -> Result<Cfg, Obstacle> {
        let blocks = function.blocks();
        let graph = Unordered::new(&blocks)?;
        let mut order = Vec::new();
        graph.order(0, 0, &mut graph.waiting(), &mut order);

        let blocks: Vec<_> = order.iter().map(|&old| blocks[old]).collect();
        let renumbered: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        let successors: Vec<Vec<usize>> = (order.iter())
            .map(|&old| graph.successors[old].iter().map(|to| renumbered[to]).collect())
            .collect();
        let mut cfg = Cfg {
            index: blocks.iter().copied().zip(0..).collect(),
            predecessors: invert(&successors),
            dominator: order.iter().map(|&old| renumbered[&graph.dominator[old]]).collect(),
            doomed: vec![false; blocks.len()],
            loop_of: Vec::new(),
            loops: Vec::new(),
            blocks,
            successors,
        };
        let mut open: Vec<usize> = Vec::new();
        for (at, &old) in order.iter().enumerate() {
            let is_header = graph.headers[old].last() == Some(&old);
            open.truncate(graph.headers[old].len() - usize::from(is_header));
            if is_header {
                let (id, parent) = (cfg.loops.len(), open.last().copied());
                parent.inspect(|&parent| cfg.loops[parent].children.push(id));
                cfg.loops.push(NaturalLoop { blocks: at..at, parent, children: Vec::new() });
                open.push(id);
            }
            open.iter().for_each(|&id| cfg.loops[id].blocks.end = at + 1);
            cfg.loop_of.push(open.last().copied());
        }
        for at in (0..order.len()).rev() {
            let (last, next) = (cfg.blocks[at].terminator(), &cfg.successors[at]);
            // A `throw` is such an end, even if destructors run on its way out.
            let next = if last.is_a(Opcode::LLVMInvoke) { &next[..1] } else { next };
            let stops = last.is_a(Opcode::LLVMUnreachable);
            cfg.doomed[at] = stops || (!next.is_empty() && next.iter().all(|&to| cfg.doomed[to]));
        }
        Ok(cfg)
    }

    pub fn index(&self, block: Block) -> Option<usize> {
        self.index.get(&block).copied()
    }

    pub fn block_of(&self, value: Value) -> Option<usize> {
        self.index(value.block()?)
    }

    pub fn dominates(&self, a: usize, mut b: usize) -> bool {
        while b > a {
            b = self.dominator[b];
        }
        a == b
    }

    /// The instructions that are in any loop.
    pub fn repeated(&self) -> impl Iterator<Item = Value> {
        let in_loops = self.blocks.iter().zip(&self.loop_of).filter(|(_, within)| within.is_some());
        in_loops.flat_map(|(block, _)| block.instructions())
    }

    /// The loop that this block heads.
    pub fn headed_by(&self, block: usize) -> Option<usize> {
        self.loop_of[block].filter(|&id| self.loops[id].blocks.start == block)
    }

    /// The block before a loop, and the one that jumps back, if each is the only one.
    pub fn preheader_and_latch(&self, id: usize) -> Option<(usize, usize)> {
        let header = self.loops[id].blocks.start;
        let (before, latch) = self.predecessors[header].iter().copied().collect_tuple()?;
        (before < header && latch >= header).then_some((before, latch))
    }

    /// The edges that leave a loop.
    pub fn exits(&self, id: usize) -> impl Iterator<Item = (usize, usize)> {
        let blocks = self.loops[id].blocks.clone();
        let edges =
            blocks.clone().flat_map(|from| self.successors[from].iter().map(move |&to| (from, to)));
        edges.filter(move |(_, to)| !blocks.contains(to))
    }

    /// The one block after a loop. Paths that end the program do not count, unless all do.
    pub fn exit(&self, id: usize) -> Option<usize> {
        let mut live = self.exits(id).map(|(_, to)| to).filter(|&to| !self.doomed[to]).peekable();
        if live.peek().is_some() {
            return live.all_equal_value().ok();
        }
        let ends = [self.preheader_and_latch(id)?.1, self.loops[id].blocks.start];
        ends.into_iter().find_map(|end| self.exits(id).find(|exit| exit.0 == end)).map(|(_, to)| to)
    }

    /// The number of levels in the nest that a loop starts.
    pub fn height(&self, id: usize) -> usize {
        1 + self.loops[id].children.iter().map(|&child| self.height(child)).max().unwrap_or(0)
    }

    /// The branch that carries a loop's metadata.
    pub fn latch_branch(&self, id: usize) -> Value {
        let header = self.loops[id].blocks.start;
        self.blocks[self.predecessors[header].last().copied().unwrap_or(header)].terminator()
    }

    /// Where a loop starts in the source.
    pub fn location(&self, id: usize) -> Option<Location> {
        let hints = self.latch_branch(id).metadata("llvm.loop").map(|node| node.operands());
        let header = self.blocks[self.loops[id].blocks.start];
        (hints.into_iter().flatten().find_map(|hint| hint.as_location()))
            .or_else(|| header.terminator().location())
    }
}

fn invert(successors: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (from, targets) in successors.iter().enumerate() {
        targets.iter().unique().for_each(|&to| predecessors[to].push(from));
    }
    predecessors
}

impl Unordered {
    /// Far past any nest that can be described; it bounds the recursion over loops.
    const DEEPEST: usize = 100;

    fn new(blocks: &[Block]) -> Result<Self, Obstacle> {
        let index: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let mut successors: Vec<Vec<usize>> = blocks
            .iter()
            .map(|block| block.successors().iter().map(|to| index[to]).collect())
            .collect();
        let mut graph = DiGraph::<(), (), usize>::default();
        blocks.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(
            (0..).zip(&successors).flat_map(|(from, to)| to.iter().map(move |&to| (from, to))),
        );
        let entry = NodeIndex::new(0);
        let dominators = simple_fast(&graph, entry);
        let dominator: Vec<usize> = (graph.node_indices())
            .map(|node| {
                dominators.immediate_dominator(node).map_or(0, |dominator| dominator.index())
            })
            .collect();

        let postorder: Vec<_> =
            DfsPostOrder::new(&graph, entry).iter(&graph).map(|node| node.index()).collect();
        let mut rank = vec![None; blocks.len()];
        postorder.iter().zip(0usize..).for_each(|(&block, at)| rank[block] = Some(at));
        successors
            .iter_mut()
            .zip(&rank)
            .filter(|ranked| ranked.1.is_none())
            .for_each(|ranked| ranked.0.clear());
        let predecessors = invert(&successors);

        let mut headers = vec![Vec::new(); blocks.len()];
        for &header in postorder.iter().rev() {
            let mut work: Vec<_> = predecessors[header]
                .iter()
                .copied()
                .filter(|&from| rank[from] <= rank[header])
                .collect();
            if !work.is_empty() {
                headers[header].push(header);
            }
            if headers[header].len() > Self::DEEPEST {
                limits::DEPTH.check(headers[header].len())?;
            }
            while let Some(block) = work.pop() {
                if rank[block] > rank[header] {
                    return Err(Obstacle::Irreducible);
                }
                if headers[block].last() != Some(&header) {
                    headers[block].push(header);
                    work.extend(&predecessors[block]);
                }
            }
        }
        Ok(Self { successors, dominator, headers })
    }

    fn forward_edges(&self, from: usize) -> impl Iterator<Item = usize> {
        self.successors[from].iter().copied().filter(move |to| !self.headers[from].contains(to))
    }

    fn waiting(&self) -> Vec<usize> {
        let mut counts = vec![0; self.successors.len()];
        (0..counts.len()).flat_map(|from| self.forward_edges(from)).for_each(|to| counts[to] += 1);
        counts
    }

    /// Lists the blocks of the loop `depth` deep that `first` starts, or of the whole function.
    /// Returns the blocks outside it that became ready.
    fn order(
        &self,
        first: usize,
        depth: usize,
        waiting: &mut [usize],
        order: &mut Vec<usize>,
    ) -> Vec<usize> {
        let (mut ready, mut outside) = (BinaryHeap::from([Reverse(first)]), Vec::new());
        while let Some(Reverse(block)) = ready.pop() {
            let released = if self.headers[block].len() > depth {
                self.order(block, depth + 1, waiting, order)
            } else {
                order.push(block);
                let release = |&to: &usize| {
                    waiting[to] -= 1;
                    waiting[to] == 0
                };
                self.forward_edges(block).filter(release).collect()
            };
            for to in released {
                if self.headers[to].starts_with(&self.headers[first][..depth]) {
                    ready.push(Reverse(to));
                } else {
                    outside.push(to);
                }
            }
        }
        outside
    }
}
