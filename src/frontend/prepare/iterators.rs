//! Turns what is left of inlined iterators into counted loops.
//!
//! A Rust iterator's `next` tests its counter and returns an `Option`, which the loop tests again;
//! lengths are differences of addresses, in C++ too. LLVM's own passes undo most of that. The rest
//! are three kinds of counter that they leave in a form with no closed formula.

use std::collections::HashMap;

use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::object;
use crate::llvm::IntPredicate::{self, *};
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Value};

/// Jumps are not threaded into a loop's header, so each loop first gets exits of its own.
const UNWRAP: &str = "instcombine<no-verify-fixpoint>,loop-simplify,jump-threading,correlated-propagation,simplifycfg";
/// Each round unwraps at least one level of adapters or loops.
const ROUNDS: usize = 6;
/// The most operations between a loop's test and a counter's next value.
const DEEPEST: usize = 4;
/// Under this attribute `instcombine` rewrites no call, and so adds no constant to the module.
const NO_BUILTINS: &str = "no-builtins";

pub fn rewrite(module: &Module, function: Function) {
    if !has_iterators(function) {
        return;
    }
    let was_set = function.setting(NO_BUILTINS).is_some();
    if !was_set {
        function.set(NO_BUILTINS, "");
    }
    for _ in 0..ROUNDS {
        let before = function.instructions().len();
        run(function, UNWRAP);
        for_each_loop(function, |cfg, head| head.advance_plainly(module, cfg));
        if function.instructions().len() >= before {
            break;
        }
    }
    if !was_set {
        function.unset(NO_BUILTINS);
    }
    run(function, "instsimplify,adce");
    for_each_loop(function, |cfg, head| {
        head.count_chunks(module, cfg).or_else(|| head.count_inclusive_range(module, cfg));
    });
    run(function, "early-cse,instsimplify");
}

fn run(function: Function, passes: &str) {
    function.run_passes(passes).expect("the pipeline is a constant");
}

/// Whether a nest tests an `Option`, or measures a part of one array.
fn has_iterators(function: Function) -> bool {
    let Ok(cfg) = Cfg::new(function) else { return false };
    let address = |value: Value| value.is_a(LLVMPtrToInt).then(|| object(value.operand(0)));
    let is_sign = |value: Value| match value.opcode() {
        Some(LLVMTrunc) => {
            let from = value.operand(0);
            value.ty().int_bits() == Some(1)
                && value.no_unsigned_wrap()
                && (from.is_a(LLVMSelect) || from.is_a(LLVMPHI))
        }
        Some(LLVMSub) => {
            address(value.operand(0)).is_some_and(|end| Some(end) == address(value.operand(1)))
        }
        _ => false,
    };
    let nests = (0..cfg.loops.len()).filter(|&id| cfg.height(id) > 1);
    let mut blocks = nests.flat_map(|id| &cfg.blocks[cfg.loops[id].blocks.clone()]);
    blocks.any(|block| block.instructions().into_iter().any(is_sign))
}

/// A loop that is tested in its header.
struct Head {
    id: usize,
    before: Block,
    header: Block,
    latch: Block,
    test: Value,
    /// The outcome of the test with which the loop goes on, and the block that it goes to.
    stays: bool,
    body: usize,
}

/// `visit` may add instructions, but no blocks.
fn for_each_loop(function: Function, visit: impl Fn(&Cfg, &Head)) {
    run(function, "loop-simplify");
    let Ok(cfg) = Cfg::new(function) else { return };
    (0..cfg.loops.len()).filter_map(|id| Head::of(&cfg, id)).for_each(|head| visit(&cfg, &head));
}

impl Head {
    fn of(cfg: &Cfg, id: usize) -> Option<Head> {
        let (blocks, (before, latch)) = (&cfg.loops[id].blocks, cfg.preheader_and_latch(id)?);
        let [before, header, latch] = [before, blocks.start, latch].map(|block| cfg.blocks[block]);
        let branch = Some(header.terminator()).filter(|last| last.is_a(LLVMBr))?;
        let [yes, no] = cfg.successors[blocks.start][..] else { return None };
        let stays = blocks.contains(&yes);
        let body = if stays { yes } else { no };
        let leaves = stays != blocks.contains(&no) && cfg.predecessors[body] == [blocks.start];
        let test = branch.branch_condition()?;
        leaves.then_some(Head { id, before, header, latch, test, stays, body })
    }

    /// An exhausted iterator stays where it is, so it advances by `test ? 1 : 0`. In the body the
    /// outcome of the test is known.
    fn advance_plainly(&self, module: &Module, cfg: &Cfg) {
        let body = cfg.blocks[self.body];
        let builder = Builder::before(module, body.instructions()[body.phis().len()]);
        let known = module.int(1).constant(self.stays.into());
        let mut copies = HashMap::from([(self.test, (known, 0))]);
        for value in self.header.instructions().into_iter().skip(self.header.phis().len()) {
            let operands = value.operands();
            let depths = operands.iter().filter_map(|operand| Some(copies.get(operand)?.1));
            let is_pure = value.is_speculatable() && !value.is_a(LLVMLoad) && !value.is_a(LLVMCall);
            let Some(depth) = depths.max().filter(|&depth| is_pure && depth < DEEPEST) else {
                continue;
            };
            let copied = |operand: &Value| copies.get(operand).map_or(*operand, |copy| copy.0);
            let copy = builder.copy(value, &operands.iter().map(copied).collect::<Vec<_>>());
            self.replace_in_body(cfg, value, copy);
            copies.insert(value, (copy, depth + 1));
        }
    }

    /// Replaces the uses that come after the test has passed.
    fn replace_in_body(&self, cfg: &Cfg, old: Value, new: Value) {
        let is_later = |block| cfg.index(block).is_some_and(|at| cfg.dominates(self.body, at));
        for user in old.users() {
            for (at, operand) in user.operands().into_iter().enumerate() {
                let from = user.incoming().get(at).map(|&(_, from)| from);
                let is_body_phi = from.is_some() && user.block() == Some(cfg.blocks[self.body]);
                if operand == old && !is_body_phi && from.or(user.block()).is_some_and(is_later) {
                    user.set_operand(at, new);
                }
            }
        }
    }

    /// `while size <= left { left -= size }` runs `left / size` times.
    fn count_chunks(&self, module: &Module, cfg: &Cfg) -> Option<()> {
        let (size, LLVMIntULE, left) = ordered(self.test, self.stays)? else { return None };
        let (first, next) = self.recurrence(left)?;
        let takes_chunk = next.is_a(LLVMSub) && next.operands() == [left, size];
        (takes_chunk && !size.is_constant() && self.is_fixed(cfg, size)).then_some(())?;

        let (ty, before) = (size.ty(), Builder::before(module, self.before.terminator()));
        let divisor = before.intrinsic("llvm.umax", &[ty], &[size, ty.constant(1)]);
        let count = before.binary(LLVMUDiv, first, divisor);
        let done = self.counter(module, ty.zero());
        let builder = Builder::before(module, self.header.terminator());
        let endless = builder.compare(LLVMIntEQ, size, ty.zero());
        let more = builder.compare(LLVMIntULT, done, count);
        self.stay_while(&builder, builder.binary(LLVMOr, more, endless));
        Some(())
    }

    /// `a..=b` stops at `b` and sets a flag, since `b + 1` may overflow. A counter of 64 bits can
    /// go on: if it wraps it is below `a`, unless the range has 2^64 values.
    fn count_inclusive_range(&self, module: &Module, cfg: &Cfg) -> Option<()> {
        let (exhausted, beyond) = match self.test.operands()[..] {
            [flag, always, beyond] if self.test.is_a(LLVMSelect) && always.as_int() == Some(-1) => {
                (flag, beyond)
            }
            [flag, beyond] if self.test.is_a(LLVMOr) => (flag, beyond),
            _ => return None,
        };
        let (counter, within, last) = ordered(beyond, false).filter(|_| !self.stays)?;
        let signed = within == LLVMIntSLE;
        let below = if signed { LLVMIntSLT } else { LLVMIntULT };
        let is_early = |test: Value| ordered(test, true) == Some((counter, below, last));
        let flag = if exhausted.is_a(LLVMTrunc) { exhausted.operand(0) } else { exhausted };
        let ((unset, next_flag), (first, next)) =
            (self.recurrence(flag)?, self.recurrence(counter)?);
        let is_set_at_last = next_flag.is_a(LLVMSelect)
            && is_early(next_flag.operand(0))
            && (next_flag.operand(1) == flag || next_flag.operand(1) == unset)
            && next_flag.operand(2) == flag.ty().constant(1);
        let steps = next.is_a(LLVMAdd)
            && next.operand(0) == counter
            && next.operand(1).is_a(LLVMZExt)
            && is_early(next.operand(1).operand(0));
        let fits = matches!(within, LLVMIntSLE | LLVMIntULE) && counter.ty().int_bits()? <= 64;
        (fits && steps && is_set_at_last && unset.as_int() == Some(0)).then_some(())?;
        self.is_fixed(cfg, last).then_some(())?;

        let before = Builder::before(module, self.before.terminator());
        let [first, last] = [first, last].map(|end| before.resize(end, module.int(64), signed));
        let wide = self.counter(module, first);
        let builder = Builder::before(module, self.header.terminator());
        let ends = [builder.compare(within, first, wide), builder.compare(within, wide, last)];
        self.stay_while(&builder, builder.binary(LLVMAnd, ends[0], ends[1]));
        self.replace_in_body(cfg, counter, builder.resize(wide, counter.ty(), signed));
        Some(())
    }

    /// The first and the next value of one of the header's phis.
    fn recurrence(&self, phi: Value) -> Option<(Value, Value)> {
        (phi.block() == Some(self.header)).then_some(())?;
        phi.incoming_from(self.before).zip(phi.incoming_from(self.latch))
    }

    fn is_fixed(&self, cfg: &Cfg, value: Value) -> bool {
        cfg.block_of(value).is_none_or(|block| !cfg.loops[self.id].blocks.contains(&block))
    }

    /// Adds a counter that goes up by one.
    fn counter(&self, module: &Module, first: Value) -> Value {
        let phi = Builder::at_start(module, self.header).phi(first.ty(), &[(first, self.before)]);
        let latch = Builder::before(module, self.latch.terminator());
        phi.add_incoming(latch.binary(LLVMAdd, phi, first.ty().constant(1)), self.latch);
        phi
    }

    fn stay_while(&self, builder: &Builder, test: Value) {
        self.header.terminator().set_operand(0, if self.stays { test } else { builder.not(test) });
    }
}

/// What is so when a comparison has this outcome, as `a < b` or `a <= b`.
fn ordered(test: Value, outcome: bool) -> Option<(Value, IntPredicate, Value)> {
    let (signed, strict, less) = match test.int_predicate()? {
        LLVMIntEQ | LLVMIntNE => return None,
        LLVMIntULT => (false, true, true),
        LLVMIntULE => (false, false, true),
        LLVMIntUGT => (false, true, false),
        LLVMIntUGE => (false, false, false),
        LLVMIntSLT => (true, true, true),
        LLVMIntSLE => (true, false, true),
        LLVMIntSGT => (true, true, false),
        LLVMIntSGE => (true, false, false),
    };
    let predicate = match (signed, strict == outcome) {
        (false, true) => LLVMIntULT,
        (false, false) => LLVMIntULE,
        (true, true) => LLVMIntSLT,
        (true, false) => LLVMIntSLE,
    };
    let (a, b) = (test.operand(0), test.operand(1));
    Some(if less == outcome { (a, predicate, b) } else { (b, predicate, a) })
}
