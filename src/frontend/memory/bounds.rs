//! Bounds on an index that data chooses, from the clamps and tests that it goes through, or from
//! the counters that it is chosen among.

use std::collections::HashSet;

use crate::frontend::control::domains::Domains;
use crate::frontend::symbolic::Evaluator;
use crate::isl;
use crate::llvm::IntPredicate::*;
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::{Aff, Int, Poly};

/// The most operations that are followed back from an index, and from a test.
const DEEPEST: usize = 5;
/// The most phis and selects that one variable passes through.
const CHOICES: usize = 8;

/// The least and the greatest value as a signed number, in the parameters, where known.
pub type Bounds = [Option<Aff>; 2];

/// Finds bounds that hold whenever one block runs.
pub struct Bounder<'a, 'e> {
    evaluator: &'a mut Evaluator<'e>,
    domains: &'a Domains,
    block: usize,
    /// Comparisons of integers, and their outcomes.
    facts: Vec<(Value, bool)>,
}

/// An integer or a pointer's offset that is a polynomial under the assumptions that are made anyway.
pub fn exact(evaluator: &mut Evaluator, domains: &Domains, value: Value) -> Option<Poly> {
    let sym = match value.ty().int_bits() {
        Some(..64) => evaluator.read_exact(value, value, true),
        _ => evaluator.read(value),
    };
    sym.filter(|sym| domains.needs.includes(&sym.needs)).map(|sym| domains.lower(&sym.poly))
}

impl<'a, 'e> Bounder<'a, 'e> {
    pub fn new(evaluator: &'a mut Evaluator<'e>, domains: &'a Domains, block: usize) -> Self {
        let (cfg, span) = (evaluator.cfg, evaluator.span);
        let mut this = Bounder { evaluator, domains, block, facts: Vec::new() };
        let above = std::iter::successors(Some(block), |&below| Some(cfg.dominator[below]));
        for passed in above.take_while(|&passed| span.contains(passed)) {
            if let [from] = cfg.predecessors[passed][..]
                // The counter of a loop that has been left is no dimension here.
                && cfg.loop_of[from].is_none_or(|id| cfg.loops[id].blocks.contains(&block))
                && let [yes, no] = cfg.successors[from][..]
                && let branch = cfg.blocks[from].terminator()
                && let Some(test) =
                    branch.branch_condition().filter(|_| branch.is_a(LLVMBr) && yes != no)
            {
                this.learn(test, passed == yes, DEEPEST);
            }
        }
        this
    }

    pub fn of(&mut self, index: Value) -> isl::Result<Bounds> {
        self.tested(index, DEEPEST)
    }

    fn learn(&mut self, test: Value, outcome: bool, depth: usize) {
        let is = |at, truth| test.operand(at).as_int().is_some_and(|bit| (bit != 0) == truth);
        let parts = match (test.opcode(), outcome) {
            (Some(LLVMICmp), _) => return self.facts.push((test, outcome)),
            (Some(LLVMAnd), true) | (Some(LLVMOr), false) => [0, 1],
            (Some(LLVMSelect), true) if is(2, false) => [0, 1],
            (Some(LLVMSelect), false) if is(1, true) => [0, 2],
            _ => return,
        };
        for at in parts.into_iter().filter(|_| depth > 0) {
            self.learn(test.operand(at), outcome, depth - 1);
        }
    }

    /// Its own bounds, tightened by the comparisons with affine values that it has been through.
    fn tested(&mut self, value: Value, depth: usize) -> isl::Result<Bounds> {
        if let Some(bounds) = self.affine(value, self.block)? {
            return Ok(bounds.map(Some));
        }
        let mut bounds = if depth > 0 { self.computed(value, depth - 1)? } else { [None, None] };
        for (test, outcome) in self.facts.clone() {
            let Some(side) = test.operands().iter().position(|&side| side == value) else {
                continue;
            };
            let (is_less, is_strict) = match test.int_predicate() {
                Some(LLVMIntSLT) => (true, true),
                Some(LLVMIntSLE) => (true, false),
                Some(LLVMIntSGT) => (false, true),
                Some(LLVMIntSGE) => (false, false),
                _ => continue,
            };
            let Some([least, most]) = self.affine(test.operand(1 - side), self.block)? else {
                continue;
            };
            let gap = Int::from(is_strict == outcome);
            let known = match (is_less == outcome) == (side == 0) {
                true => [None, Some(most - gap)],
                false => [Some(least + gap), None],
            };
            bounds = join(bounds, known, [Tighter, Tighter]);
        }
        Ok(bounds)
    }

    /// The bounds of an affine value over the runs of a block.
    fn affine(&mut self, value: Value, block: usize) -> isl::Result<Option<[Aff; 2]>> {
        match exact(self.evaluator, self.domains, value).and_then(|poly| poly.as_affine()) {
            Some(aff) if aff.has_vars() => {
                let domain = self.domains.blocks.get(&block).map(|reach| &reach.domain);
                domain.map(|domain| domain.bounds(&aff)).transpose()
            }
            fixed => Ok(fixed.map(|aff| [aff.clone(), aff])),
        }
    }

    /// The bounds of a variable that is only ever set to affine values, as the place of a minimum is.
    fn noted(&mut self, variable: Value) -> isl::Result<Bounds> {
        let (mut work, mut seen) = (vec![(variable, self.block)], HashSet::new());
        let mut hull: Option<Bounds> = None;
        while let Some((value, block)) = work.pop() {
            if let Some(bounds) = self.affine(value, block)?.map(|ends| ends.map(Some)) {
                hull = hull.into_iter().chain([bounds]).reduce(|a, b| join(a, b, [Looser, Looser]));
                continue;
            }
            let cfg = self.evaluator.cfg;
            let sources: Option<Vec<_>> = match self.evaluator.inside(value) {
                Some(_) if !seen.insert(value) => continue,
                Some(_) if value.is_a(LLVMPHI) => {
                    let edges = value.incoming().into_iter();
                    edges.map(|(source, from)| Some((source, cfg.index(from)?))).collect()
                }
                Some(own) if value.is_a(LLVMSelect) => {
                    Some([1, 2].map(|arm| (value.operand(arm), own)).into())
                }
                _ => None,
            };
            match sources.filter(|_| seen.len() <= CHOICES) {
                Some(sources) => work.extend(sources),
                None => return Ok([None, None]),
            }
        }
        Ok(hull.unwrap_or_default())
    }

    fn computed(&mut self, value: Value, depth: usize) -> isl::Result<Bounds> {
        let mut operand = |at| self.tested(value.operand(at), depth);
        Ok(match (value.opcode(), value.intrinsic().as_deref()) {
            (Some(LLVMSExt), _) => operand(0)?,
            (_, Some("llvm.smin")) => extremum(operand(0)?, operand(1)?, true),
            (_, Some("llvm.smax")) => extremum(operand(0)?, operand(1)?, false),
            (Some(LLVMAdd), _) if value.no_signed_wrap() => {
                let ([a, b], [c, d]) = (operand(0)?, operand(1)?);
                [a.zip(c), b.zip(d)].map(|ends| ends.map(|(ours, theirs)| ours + theirs))
            }
            (Some(LLVMPHI), _) => self.noted(value)?,
            (Some(LLVMSelect), _) => {
                let (yes, no) = (self.arm(value, true, depth)?, self.arm(value, false, depth)?);
                join(yes, no, [Looser, Looser])
            }
            _ => [None, None],
        })
    }

    fn arm(&mut self, select: Value, outcome: bool, depth: usize) -> isl::Result<Bounds> {
        let known = self.facts.len();
        self.learn(select.operand(0), outcome, DEEPEST);
        let bounds = self.tested(select.operand(if outcome { 1 } else { 2 }), depth);
        self.facts.truncate(known);
        bounds
    }
}

/// Which of two bounds to take.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pick {
    /// Both hold, so either will do alone.
    Tighter,
    /// Only one of them holds, so both are needed.
    Looser,
}
use Pick::{Looser, Tighter};

fn extremum(a: Bounds, b: Bounds, is_least: bool) -> Bounds {
    join(a, b, if is_least { [Looser, Tighter] } else { [Tighter, Looser] })
}

fn join(a: Bounds, b: Bounds, picks: [Pick; 2]) -> Bounds {
    [0, 1].map(|end| match (a[end].clone(), b[end].clone()) {
        (Some(a), Some(b)) if (picks[end] == Tighter) == (end == 0) => Some(a.maximum(b)),
        (Some(a), Some(b)) => Some(a.minimum(b)),
        (a, b) => a.or(b).filter(|_| picks[end] == Tighter),
    })
}
