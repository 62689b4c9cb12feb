//! The schedule tree.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use itertools::Itertools;

use super::StepError;
use crate::deps::{Dependences, End};
use crate::isl::{self, Set};
use crate::model::{
    Aff, ArrayId, Cond, Derivation, Int, LoopId, LoopLabel, ParamId, Region, Statement, StmtId,
    StmtLabel,
};

/// An order for a region's statement instances, and where their values are kept.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// Steps that move a scalar into an array, or split a statement, replace the region by an
    /// equivalent one.
    pub region: Rc<Region>,
    pub deps: Rc<Dependences>,
    pub roots: Vec<Node>,
    /// The scalars that may have a buffer.
    pub expanded: BTreeSet<ArrayId>,
    /// The original loops run unless each product of extents reaches its number.
    pub cutoffs: Vec<(Vec<Aff>, Int)>,
    /// For each step so far, the ancestor of the first loop that it named.
    pub subjects: Vec<Option<LoopId>>,
}

/// Siblings run one after another.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    Loop(LoopNode),
    Leaf(Leaf),
}

/// A loop. It visits, in increasing order, the values that its leaves' rows take.
#[derive(Clone, Debug, PartialEq)]
pub struct LoopNode {
    pub name: LoopLabel,
    /// The loop of the source that it continues.
    pub source: Option<LoopId>,
    /// The loop of the source that it was made from: also for its tiles and its lanes.
    pub ancestor: Option<LoopId>,
    /// Whether it goes over tiles of that loop.
    pub is_tile: bool,
    pub kind: LoopKind,
    /// For a parallel loop, the statement instances below which it stays on one thread.
    pub least_work: Int,
    /// The reads whose cells are copied to a buffer at the start of each iteration.
    pub packs: Vec<End>,
    /// For a tile that is spelt out, the copies that park its held values and bring them back.
    pub transfers: Vec<Transfer>,
    pub body: Vec<Node>,
}

/// A copy between a held value's register and a cell of memory that is yet to be written.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    /// The position in the tile's body of the node that it precedes.
    pub before: usize,
    /// The instance that loads the value, and the one that will write the cell.
    pub value: Spot,
    pub host: Spot,
    pub is_return: bool,
}

/// An instance in a tile that is spelt out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spot {
    pub statement: StmtId,
    /// The position of its node in the tile's body, and its iteration of each loop from there on.
    pub position: usize,
    pub lanes: Vec<Int>,
}

/// How a loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoopKind {
    Sequential,
    /// Its iterations are spread over threads.
    Parallel,
    /// Its rows lie in `0..n`, and its body is written out that often.
    Unrolled(Int),
    /// Its rows lie in `0..n`, and its one statement runs for all at once.
    Vector(Int),
    /// It becomes one `memset` or `memcpy`.
    Idiom,
    /// It holds only sums of narrow products, and runs on the target's instructions for them.
    Dot,
    /// It visits tiles whose size is read at run time. That is not affine, so its rows are all 0,
    /// as for one large tile, and its leaves have an [`offset`](Leaf::offset) besides.
    Tiles(Tiles),
}

/// Tiles of a size that is read at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tiles {
    pub size: ParamId,
    /// Tells apart the loops that use one size.
    pub serial: usize,
}

/// Some instances of a statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub statement: StmtId,
    /// The statement as the source's region numbers it, before any step split one.
    pub source: StmtId,
    /// Which instances, in the statement's counters.
    pub filter: Cond,
    /// The iteration of each loop around the leaf, in the statement's counters. No two instances
    /// have the same rows.
    pub rows: Vec<Aff>,
    /// See [`offset`](Leaf::offset).
    pub offsets: BTreeMap<Tiles, Aff>,
    /// If these are a few instances that were split off, about how many iterations wide they are.
    pub edge: Option<Int>,
}

impl Leaf {
    pub fn new(statement: StmtId, filter: Cond, rows: Vec<Aff>) -> Leaf {
        Leaf { statement, source: statement, filter, rows, offsets: BTreeMap::new(), edge: None }
    }

    /// How far an instance is from the start of the first of these tiles. It is never negative.
    pub fn offset(&self, tiles: Tiles) -> Aff {
        self.offsets.get(&tiles).cloned().unwrap_or_default()
    }
}

impl LoopKind {
    /// The number of copies or lanes, for a loop that is not left as a loop.
    pub fn lanes(self) -> Option<Int> {
        if let LoopKind::Unrolled(count) | LoopKind::Vector(count) = self {
            Some(count)
        } else {
            None
        }
    }
}

impl LoopNode {
    pub fn new(name: LoopLabel, source: Option<LoopId>, body: Vec<Node>) -> LoopNode {
        LoopNode {
            name,
            source,
            ancestor: source,
            is_tile: false,
            kind: LoopKind::Sequential,
            least_work: 0,
            packs: Vec::new(),
            transfers: Vec::new(),
            body,
        }
    }

    /// An empty loop for the tiles or lanes of this one.
    pub fn derived(&self, how: Derivation) -> LoopNode {
        let name = self.name.derived(how);
        LoopNode { ancestor: self.ancestor, ..LoopNode::new(name, None, Vec::new()) }
    }

    /// The same loop around another body.
    pub fn around(&self, body: Vec<Node>) -> LoopNode {
        let (packs, transfers) = (self.packs.clone(), self.transfers.clone());
        LoopNode { packs, transfers, body, ..*self }
    }

    pub fn leaves(&self) -> Vec<&Leaf> {
        self.body.iter().flat_map(Node::leaves).collect()
    }

    pub fn leaves_mut(&mut self) -> Vec<&mut Leaf> {
        self.body.iter_mut().flat_map(Node::leaves_mut).collect()
    }

    /// This loop, and those that are perfectly nested in it.
    pub fn perfect_nest(&self) -> Vec<&LoopNode> {
        std::iter::successors(Some(self), |node| node.body.iter().exactly_one().ok()?.as_loop())
            .collect()
    }

    pub fn is_innermost(&self) -> bool {
        self.body.iter().all(|node| node.as_loop().is_none())
    }
}

impl Node {
    pub fn as_loop(&self) -> Option<&LoopNode> {
        if let Node::Loop(node) = self { Some(node) } else { None }
    }

    pub fn leaves(&self) -> Vec<&Leaf> {
        match self {
            Node::Loop(node) => node.leaves(),
            Node::Leaf(leaf) => vec![leaf],
        }
    }

    pub fn leaves_mut(&mut self) -> Vec<&mut Leaf> {
        match self {
            Node::Loop(node) => node.leaves_mut(),
            Node::Leaf(leaf) => vec![leaf],
        }
    }

    /// The tree with each leaf changed or dropped, and without the loops that become empty.
    pub fn filter_map(&self, change: &mut impl FnMut(&Leaf) -> Option<Leaf>) -> Option<Node> {
        match self {
            Node::Leaf(leaf) => change(leaf).map(Node::Leaf),
            Node::Loop(loop_node) => {
                let body =
                    loop_node.body.iter().filter_map(|node| node.filter_map(change)).collect_vec();
                (!body.is_empty()).then(|| Node::Loop(loop_node.around(body)))
            }
        }
    }
}

impl Schedule {
    /// The source's own order.
    pub fn original(region: Rc<Region>) -> isl::Result<Schedule> {
        let deps = Rc::new(Dependences::of(&region)?);
        let mut roots = Vec::new();
        for (statement, described) in &region.statements {
            let mut siblings = &mut roots;
            for &id in &described.loops {
                if siblings
                    .last()
                    .and_then(Node::as_loop)
                    .is_none_or(|node| node.source != Some(id))
                {
                    siblings.push(Node::Loop(LoopNode::new(
                        region.loops[id].name,
                        Some(id),
                        Vec::new(),
                    )));
                }
                let Some(Node::Loop(node)) = siblings.last_mut() else {
                    unreachable!("a loop was just added")
                };
                siblings = &mut node.body;
            }
            let rows = described.loops.iter().map(|&id| region.loops[id].row()).collect();
            siblings.push(Node::Leaf(Leaf::new(statement, Cond::TRUE, rows)));
        }
        Ok(Schedule {
            region,
            deps,
            roots,
            expanded: BTreeSet::new(),
            cutoffs: Vec::new(),
            subjects: Vec::new(),
        })
    }

    /// Every loop with its path, outer ones first. A path holds the position at each level, so a
    /// loop's depth is one less than its length.
    pub fn loops(&self) -> Vec<(Vec<usize>, &LoopNode)> {
        fn visit<'a>(nodes: &'a [Node], path: &[usize], all: &mut Vec<(Vec<usize>, &'a LoopNode)>) {
            for (at, node) in
                nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.as_loop()?)))
            {
                let path = [path, &[at]].concat();
                all.push((path.clone(), node));
                visit(&node.body, &path, all);
            }
        }
        let mut all = Vec::new();
        visit(&self.roots, &[], &mut all);
        all
    }

    /// The path of a loop.
    pub fn find(&self, name: LoopLabel) -> Result<Vec<usize>, StepError> {
        let found = self.loops().into_iter().find(|(_, node)| node.name == name);
        found.map(|(path, _)| path).ok_or_else(|| StepError::UnknownLoop(name.to_string()))
    }

    pub fn find_statement(&self, name: StmtLabel) -> Result<StmtId, StepError> {
        let found = self.region.statements.iter().find(|(_, statement)| statement.name == name);
        found.map(|(id, _)| id).ok_or_else(|| StepError::UnknownStatement(name.to_string()))
    }

    /// The nodes inside the loop at `path`; the roots, for the empty path.
    pub fn body(&self, path: &[usize]) -> &[Node] {
        path.iter()
            .fold(&self.roots, |nodes, &at| nodes[at].as_loop().map_or(nodes, |node| &node.body))
    }

    pub fn body_mut(&mut self, path: &[usize]) -> &mut Vec<Node> {
        if path.is_empty() { &mut self.roots } else { &mut self.loop_at_mut(path).body }
    }

    /// The loop at a path that [`loops`](Self::loops) or [`find`](Self::find) gave.
    pub fn loop_at(&self, path: &[usize]) -> &LoopNode {
        let (&last, parent) = path.split_last().expect("the path of a loop");
        self.body(parent)[last].as_loop().expect("the path of a loop")
    }

    pub fn loop_at_mut(&mut self, path: &[usize]) -> &mut LoopNode {
        let (&last, parent) = path.split_last().expect("the path of a loop");
        match &mut self.body_mut(parent)[last] {
            Node::Loop(node) => node,
            Node::Leaf(_) => unreachable!("the path of a loop"),
        }
    }

    /// Puts `nodes` in the place of the node at `path`.
    pub fn replace(&mut self, path: &[usize], nodes: impl IntoIterator<Item = Node>) {
        if let Some((&last, parent)) = path.split_last() {
            self.body_mut(parent).splice(last..=last, nodes);
        }
    }

    /// Renames later copies of a loop to `L1_2`, `L1_3`, ….
    pub(super) fn make_names_unique(&mut self) {
        let loops = self.loops().into_iter().map(|(path, node)| (path, node.name));
        let loops = loops.collect_vec();
        let mut taken: HashSet<_> = loops.iter().map(|&(_, name)| name).collect();
        let (mut seen, mut counts) = (HashSet::new(), BTreeMap::new());
        for (path, name) in loops.iter().filter(|(_, name)| !seen.insert(name)) {
            let whole = name.undivided();
            let numbers = counts.entry(whole).or_insert(1..=u16::MAX);
            let mut parts =
                numbers.map(|n| if n == 1 { whole } else { whole.derived(Derivation::Part(n)) });
            let fresh = parts.find(|&part| taken.insert(part)).unwrap_or(whole);
            self.loop_at_mut(path).name = fresh;
        }
    }

    pub fn statement(&self, leaf: &Leaf) -> &Statement {
        &self.region.statements[leaf.statement]
    }

    /// A leaf's instances.
    pub fn domain(&self, leaf: &Leaf) -> Set {
        let statement = self.statement(leaf);
        Set::new(statement.depth(), &statement.domain.clone().and(leaf.filter.clone()))
    }

    /// The values that the loop at `path` takes anywhere in the nest.
    pub fn values(&self, path: &[usize]) -> Set {
        let of = |leaf: &Leaf| self.domain(leaf).image(&leaf.rows[path.len() - 1..path.len()]);
        Set::union_of(1, self.loop_at(path).leaves().into_iter().map(of)).coalesce()
    }
}
