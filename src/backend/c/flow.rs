//! From blocks to `if`, `for` and, where those do not suffice, `goto`.
//!
//! A block with one way in is written at that branch, one with several after its dominator, and
//! the exit of a loop after the loop (Ramsey, "Beyond Relooper", ICFP 2022).

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::expr::{Expr, Ty};
use super::operations::unknown;
use super::region::Version;
use super::syntax::{self, Stmt};
use super::{Inexpressible, Writer, Wrote};
use crate::frontend::{Binding, Cfg};
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Function, Value};

/// Blocks are written by recursion.
const MOST_BLOCKS: usize = 1000;

/// A function's blocks once the new loops are in it. They are numbered as in the [`Cfg`].
pub struct Graph {
    cfg: Cfg,
    /// By their entries, with their exits.
    versions: HashMap<usize, (Vec<Version>, usize)>,
    /// The edges that go forwards into each block.
    ways_in: Vec<usize>,
    after_block: HashMap<usize, Vec<usize>>,
    after_loop: HashMap<usize, Vec<usize>>,
}

/// Where control goes without a `goto`.
#[derive(Clone, Copy, Default)]
struct Around {
    next: Option<usize>,
    on_continue: Option<usize>,
    on_break: Option<usize>,
}

impl Graph {
    pub fn new(function: Function, versions: Vec<(&Binding, Vec<Version>)>) -> Wrote<Graph> {
        let cfg = Cfg::new(function).map_err(|_| Inexpressible::new("a jump into a loop"))?;
        let count = cfg.blocks.len();
        if count > MOST_BLOCKS {
            return Err(Inexpressible(format!("more than {MOST_BLOCKS} blocks")));
        }
        let placed = |(binding, mut versions): (&Binding, Vec<Version>)| {
            versions.retain(|version| version.test.constant() != Some(0));
            let entry = cfg.index(binding.entry).filter(|_| !versions.is_empty())?;
            Some((entry, (versions, cfg.index(binding.exit)?)))
        };
        let versions = versions.into_iter().filter_map(placed).collect();
        let (after_block, after_loop) = Default::default();
        let mut graph = Graph { cfg, versions, ways_in: vec![0; count], after_block, after_loop };
        let mut dominator = vec![0; count];
        for from in 0..count {
            if from > 0 && graph.ways_in[from] == 0 {
                continue;
            }
            let loops = std::iter::successors(graph.cfg.loop_of[dominator[from]], |&id| {
                graph.cfg.loops[id].parent
            });
            match loops.filter(|&id| !graph.cfg.loops[id].blocks.contains(&from)).last() {
                Some(left) => graph.after_loop.entry(left).or_default().push(from),
                None if graph.ways_in[from] > 1 => {
                    graph.after_block.entry(dominator[from]).or_default().push(from)
                }
                None => {}
            }
            let old = graph.cfg.successors[from]
                .iter()
                .copied()
                .filter(|_| graph.keeps_branch(from))
                .unique();
            for to in old
                .chain(graph.versions.get(&from).map(|version| version.1))
                .filter(|&to| to > from)
                .collect_vec()
            {
                let [mut a, mut b] =
                    [from, if graph.ways_in[to] == 0 { from } else { dominator[to] }];
                while a != b {
                    (a, b) = (a.min(b), dominator[a.max(b)]);
                }
                dominator[to] = a;
                graph.ways_in[to] += 1;
            }
        }
        Ok(graph)
    }

    fn is_reached(&self, block: usize) -> bool {
        block == 0 || self.ways_in[block] > 0
    }

    /// New loops without a test leave nothing of the old.
    fn keeps_branch(&self, block: usize) -> bool {
        let mut versions = self.versions.get(&block).into_iter().flat_map(|(versions, _)| versions);
        versions.all(|version| version.test.constant().is_none())
    }

    pub fn blocks(&self) -> Vec<Block> {
        (0..self.cfg.blocks.len())
            .filter(|&block| self.is_reached(block))
            .map(|block| self.cfg.blocks[block])
            .collect()
    }

    pub fn leaves_as_before(&self, from: Block) -> bool {
        self.cfg.index(from).is_some_and(|from| self.is_reached(from) && self.keeps_branch(from))
    }

    /// Whether this is the branch into loops of which nothing is left.
    pub fn is_replaced(&self, instruction: Value) -> bool {
        let block = self.cfg.block_of(instruction);
        block.is_some_and(|block| {
            !self.keeps_branch(block) && self.cfg.blocks[block].terminator() == instruction
        })
    }

    /// Whether new loops lead to this instruction's block.
    pub fn is_exit(&self, instruction: Value) -> bool {
        self.versions.values().any(|version| Some(version.1) == self.cfg.block_of(instruction))
    }

    fn is_labelled(&self, block: usize) -> bool {
        self.after_block.values().chain(self.after_loop.values()).flatten().contains(&block)
    }
}

struct Flow<'w, 'a> {
    c: &'w mut Writer<'a>,
    graph: &'w Graph,
    targets: HashSet<usize>,
}

/// The statements of the whole function, so far without declarations.
pub fn body(c: &mut Writer, graph: &Graph) -> Wrote<Vec<Stmt>> {
    let mut flow = Flow { c, graph, targets: HashSet::new() };
    let mut code = flow.tree(0, Around::default())?;
    syntax::tidy(&mut code, &flow.targets);
    code.pop_if(|last| matches!(last, Stmt::Line(text) if text == "return;"));
    Ok(code)
}

impl Flow<'_, '_> {
    /// A block, and all that it dominates.
    fn tree(&mut self, block: usize, around: Around) -> Wrote<Vec<Stmt>> {
        let graph = self.graph;
        let plain = |this: &mut Self, around| {
            this.followed(graph.after_block.get(&block), around, |this, around| {
                this.block(block, around)
            })
        };
        let Some(id) = graph.cfg.headed_by(block) else { return plain(self, around) };
        self.followed(graph.after_loop.get(&id), around, |this, around| {
            let inside =
                Around { next: Some(block), on_continue: Some(block), on_break: around.next };
            Ok(vec![
                Stmt::Label(block),
                Stmt::For(Default::default(), String::new(), plain(this, inside)?),
            ])
        })
    }

    fn followed(
        &mut self,
        followers: Option<&Vec<usize>>,
        around: Around,
        first: impl FnOnce(&mut Self, Around) -> Wrote<Vec<Stmt>>,
    ) -> Wrote<Vec<Stmt>> {
        let followers = followers.map_or(&[][..], Vec::as_slice);
        let before =
            |at: usize| Around { next: followers.get(at).copied().or(around.next), ..around };
        let mut code = first(self, before(0))?;
        for (at, &block) in followers.iter().enumerate() {
            code.extend(self.graph.cfg.headed_by(block).is_none().then_some(Stmt::Label(block)));
            code.extend(self.tree(block, before(at + 1))?);
        }
        Ok(code)
    }

    fn block(&mut self, block: usize, around: Around) -> Wrote<Vec<Stmt>> {
        let graph = self.graph;
        let mut code =
            self.c.statements(graph.cfg.blocks[block], graph.cfg.loop_of[block].is_some())?;
        let mut others =
            if graph.keeps_branch(block) { self.terminator(block, around)? } else { Vec::new() };
        if let Some((versions, exit)) = graph.versions.get(&block) {
            for Version { test, before, code: loops } in versions.iter().rev() {
                let declares =
                    matches!(loops, Stmt::Closed(lines, _) if lines.iter().any(Stmt::is_simple));
                let is_last = block == 0
                    && graph.blocks().iter().all(|other| other.instructions().len() == 1);
                let needs_braces = test.constant().is_some()
                    && declares
                    && !(is_last && graph.versions.len() == 1);
                let mut new = vec![if needs_braces {
                    Stmt::Braces(vec![loops.clone()])
                } else {
                    loops.clone()
                }];
                new.extend(self.jump(block, *exit, around)?);
                others = [before.clone(), Stmt::branch(test.clone(), new, others)].concat();
            }
        }
        code.extend(others);
        Ok(code)
    }

    fn terminator(&mut self, block: usize, around: Around) -> Wrote<Vec<Stmt>> {
        let (last, ways) =
            (self.graph.cfg.blocks[block].terminator(), &self.graph.cfg.successors[block]);
        let line = |text: String| Ok(vec![Stmt::Line(text)]);
        match (last.opcode(), last.branch_condition()) {
            (Some(LLVMRet), _) => match last.operands().first() {
                Some(&value) => {
                    let value = self.c.value(value)?;
                    line(format!("return {};", value.passed_as(&self.c.result)))
                }
                None => line("return;".into()),
            },
            (Some(LLVMUnreachable), _) => line("__builtin_unreachable();".into()),
            (Some(LLVMBr | LLVMSwitch), _) if ways.iter().all_equal() => {
                self.edge(block, ways[0], around)
            }
            (Some(LLVMBr), Some(test)) => {
                let test = self.c.value(test)?;
                self.choose(block, vec![(test, ways[0])], ways[1], around)
            }
            (Some(LLVMSwitch), Some(tested)) => {
                let (tested, mut arms) = (self.c.value(tested)?, Vec::<(Expr, usize)>::new());
                for (case, &to) in
                    last.cases().into_iter().zip(&ways[1..]).filter(|(_, to)| **to != ways[0])
                {
                    let tested = tested.read_as(super::expr::Sign::Unsigned);
                    let test = tested.compared("==", &self.c.value(case)?.to(&tested.ty).bare());
                    match arms.iter_mut().find(|arm| arm.1 == to) {
                        Some(arm) => arm.0 = Expr::any([arm.0.clone(), test]),
                        None => arms.push((test, to)),
                    }
                }
                self.choose(block, arms, ways[0], around)
            }
            _ => Err(unknown(last)),
        }
    }

    fn choose(
        &mut self,
        from: usize,
        arms: Vec<(Expr, usize)>,
        otherwise: usize,
        around: Around,
    ) -> Wrote<Vec<Stmt>> {
        let arms: Vec<_> = arms
            .into_iter()
            .map(|(test, to)| self.edge(from, to, around).map(|code| (test, code)))
            .try_collect()?;
        let rest = self.edge(from, otherwise, around)?;
        // A known test stays, since the arm that it rules out may hold a label.
        let kept =
            |test: Expr| if test.constant().is_some() { Expr::atom(test, Ty::Bool) } else { test };
        Ok(arms
            .into_iter()
            .rev()
            .fold(rest, |rest, (test, code)| Stmt::branch(kept(test), code, rest)))
    }

    fn edge(&mut self, from: usize, to: usize, around: Around) -> Wrote<Vec<Stmt>> {
        let moves = self.c.moves(self.graph.cfg.blocks[from], self.graph.cfg.blocks[to])?;
        Ok([moves, self.jump(from, to, around)?].concat())
    }

    fn jump(&mut self, from: usize, to: usize, around: Around) -> Wrote<Vec<Stmt>> {
        Ok(match Some(to) {
            _ if to > from && !self.graph.is_labelled(to) => self.tree(to, around)?,
            target if target == around.next => Vec::new(),
            target if target == around.on_continue => vec![Stmt::Continue],
            target if target == around.on_break => vec![Stmt::Break],
            _ => {
                self.targets.insert(to);
                vec![Stmt::Goto(to)]
            }
        })
    }
}
