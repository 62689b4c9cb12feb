//! Turns what is left of inlined iterators into counted loops.
//!
//! A Rust iterator's `next` tests its counter and returns an `Option`, which the loop tests again;
//! lengths are differences of addresses, in C++ too. LLVM's own passes undo most of that. The rest
//! are four kinds of counter that they leave in a form with no closed formula.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::first_turn;
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::object;
use crate::llvm::IntPredicate::{self, *};
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Value};

/// Jumps are not threaded into a loop's header, so each loop first gets exits of its own.
const UNWRAP: &str = "instcombine<no-verify-fixpoint>,loop-simplify,jump-threading,correlated-propagation,simplifycfg";
/// Each round unwraps at least one level of adapters or loops.
const ROUNDS: usize = 6;
/// The most loops that are rotated in one function.
const ROTATIONS: usize = 8;
/// The most operations between a test and a counter's next value.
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
    unwrap(module, function);
    for _ in (0..ROTATIONS).take_while(|_| first_turn::rotate(module, function)) {
        unwrap(module, function);
    }
    if !was_set {
        function.unset(NO_BUILTINS);
    }
    for_each_loop(module, function, |cfg, head| {
        head.count_exact_chunks(module, cfg)
            .or_else(|| head.count_chunks(module, cfg))
            .or_else(|| head.count_inclusive_range(module, cfg));
    });
    run(function, "early-cse,instsimplify");
}

/// Leaves the loops in canonical form.
fn unwrap(module: &Module, function: Function) {
    let mut size = usize::MAX;
    for _ in 0..ROUNDS {
        test_origins_for_null(function);
        run(function, UNWRAP);
        let now = function.instructions().len();
        if now >= size {
            break;
        }
        size = now;
        run(function, "break-crit-edges");
        let Ok(cfg) = Cfg::new(function) else { return };
        for block in (0..cfg.blocks.len()).filter(|&block| cfg.loop_of[block].is_some()) {
            advance_plainly(module, &cfg, block);
        }
    }
    run(function, "instsimplify,adce,simplifycfg,loop-simplify");
}

/// An exhausted iterator stays where it is, so it advances by `test ? 1 : 0`. On each side of the
/// branch that ends `block`, the outcome of that test is known.
fn advance_plainly(module: &Module, cfg: &Cfg, block: usize) {
    let branch = Some(cfg.blocks[block].terminator()).filter(|last| last.is_a(LLVMBr));
    let Some(test) = branch.and_then(Value::branch_condition) else { return };
    for (&side, outcome) in cfg.successors[block].iter().zip([1, 0]) {
        if cfg.predecessors[side] != [block] || cfg.successors[block].iter().all_equal() {
            continue;
        }
        let builder =
            Builder::before(module, cfg.blocks[side].instructions()[cfg.blocks[side].phis().len()]);
        let mut copies = HashMap::from([(test, (module.int(1).constant(outcome), 0))]);
        for value in
            cfg.blocks[block].instructions().into_iter().filter(|value| !value.is_a(LLVMPHI))
        {
            let operands = value.operands();
            let depths = operands.iter().filter_map(|operand| Some(copies.get(operand)?.1));
            let is_pure = value.is_speculatable() && !value.is_a(LLVMLoad) && !value.is_a(LLVMCall);
            let Some(depth) = depths.max().filter(|&depth| is_pure && depth < DEEPEST) else {
                continue;
            };
            let copied = |operand: &Value| copies.get(operand).map_or(*operand, |copy| copy.0);
            let copy = builder.copy(value, &operands.iter().map(copied).collect_vec());
            replace_from(cfg, side, value, copy);
            copies.insert(value, (copy, depth + 1));
        }
    }
}

/// Replaces the uses that come after the phis of `start`.
fn replace_from(cfg: &Cfg, start: usize, old: Value, new: Value) {
    let is_later = |block| cfg.index(block).is_some_and(|at| cfg.dominates(start, at));
    for user in old.users() {
        for (at, operand) in user.operands().into_iter().enumerate() {
            let from = user.incoming().get(at).map(|&(_, from)| from);
            if operand == old && from.or(user.block()).is_some_and(is_later) {
                user.set_operand(at, new);
            }
        }
    }
}

/// `None` is a null pointer, so each element's address is tested. Steps within an array lead to null
/// only from null, and LLVM knows that a slice does not start there.
fn test_origins_for_null(function: Function) {
    if function.has_attribute("null_pointer_is_valid") {
        return;
    }
    for test in function.instructions() {
        if matches!(test.int_predicate(), Some(LLVMIntEQ | LLVMIntNE))
            && let [pointer, null] = test.operands()[..]
            && pointer.ty().is_pointer()
            && null == pointer.ty().zero()
            && let Some(origin) = origin(pointer)
        {
            test.set_operand(0, origin);
        }
    }
}

/// The one pointer that this is reached from, by `inbounds` steps alone.
fn origin(pointer: Value) -> Option<Value> {
    let (mut work, mut seen, mut origins) = (vec![pointer], HashSet::new(), Vec::new());
    while let Some(pointer) = work.pop() {
        match pointer.opcode() {
            _ if !seen.insert(pointer) => {}
            Some(LLVMPHI) => work.extend(pointer.operands()),
            Some(LLVMGetElementPtr) if pointer.is_inbounds() => work.push(pointer.operand(0)),
            _ => origins.push(pointer),
        }
    }
    origins.into_iter().exactly_one().ok()
}

fn run(function: Function, passes: &str) {
    function.run_passes(passes).expect("the pipeline is a constant");
}

/// Whether a nest tests an `Option`, orders two iterators by `<=>`, measures a part of one array, or
/// takes chunks.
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
        Some(LLVMSelect) => {
            let test = value.operand(0);
            test.int_predicate() == Some(LLVMIntULT)
                && test.operand(0).ty().is_pointer()
                && value.operand(1).as_int() == Some(-1)
        }
        Some(LLVMSub) => {
            address(value.operand(0)).is_some_and(|end| Some(end) == address(value.operand(1)))
                || value
                    .users()
                    .into_iter()
                    .any(|test| chunk_taken(test, true).or(chunk_taken(test, false)).is_some())
        }
        _ => false,
    };
    let nests = (0..cfg.loops.len()).filter(|&id| cfg.height(id) > 1);
    let mut blocks = nests.flat_map(|id| &cfg.blocks[cfg.loops[id].blocks.clone()]);
    blocks.any(|block| block.instructions().into_iter().any(is_sign))
}

/// The phi and the size, if this outcome says that another chunk is left once one is taken.
fn chunk_taken(test: Value, outcome: bool) -> Option<(Value, Value)> {
    let (size, LLVMIntULE, next) = ordered(test, outcome)? else { return None };
    let takes_chunk = next.is_a(LLVMSub) && next.no_unsigned_wrap() && next.operand(1) == size;
    (takes_chunk && next.operand(0).is_a(LLVMPHI)).then(|| (next.operand(0), size))
}

/// A loop that is tested in its header or, once LLVM has rotated it, in its latch.
struct Head {
    id: usize,
    before: Block,
    header: Block,
    latch: Block,
    branch: Value,
    test: Value,
    /// The outcome of the test with which the loop goes on, and the block that it goes to.
    stays: bool,
    body: usize,
}

/// `visit` may add instructions, but no blocks.
fn for_each_loop(module: &Module, function: Function, visit: impl Fn(&Cfg, &Head)) {
    run(function, "loop-simplify");
    let Ok(cfg) = Cfg::new(function) else { return };
    for id in 0..cfg.loops.len() {
        Head::of(&cfg, id, cfg.loops[id].blocks.start).inspect(|head| visit(&cfg, head));
        let tail = cfg.preheader_and_latch(id).and_then(|(_, latch)| Head::of(&cfg, id, latch));
        tail.and_then(|tail| tail.count_rotated_chunks(module, &cfg));
    }
}

impl Head {
    /// `tested` is the header or the latch.
    fn of(cfg: &Cfg, id: usize, tested: usize) -> Option<Head> {
        let (blocks, (before, latch)) = (&cfg.loops[id].blocks, cfg.preheader_and_latch(id)?);
        let [before, header, latch] = [before, blocks.start, latch].map(|block| cfg.blocks[block]);
        let branch = Some(cfg.blocks[tested].terminator()).filter(|last| last.is_a(LLVMBr))?;
        let [yes, no] = cfg.successors[tested][..] else { return None };
        let stays = blocks.contains(&yes);
        let body = if stays { yes } else { no };
        let leaves = stays != blocks.contains(&no)
            && (tested != blocks.start || cfg.predecessors[body] == [tested]);
        let test = branch.branch_condition()?;
        leaves.then_some(Head { id, before, header, latch, branch, test, stays, body })
    }

    /// `while size <= left { left -= size }` runs `left / size` times.
    fn count_exact_chunks(&self, module: &Module, cfg: &Cfg) -> Option<()> {
        let (size, LLVMIntULE, left) = ordered(self.test, self.stays)? else { return None };
        let (first, next) = self.recurrence(left)?;
        let takes_chunk = next.is_a(LLVMSub) && next.operands() == [left, size];
        (takes_chunk && !size.is_constant() && self.is_fixed(cfg, size)).then_some(())?;
        self.count_up_to(module, size, first, false);
        Some(())
    }

    /// `do { left -= size } while size <= left` goes back once for each chunk after the first. The first
    /// is there, since the difference does not wrap.
    fn count_rotated_chunks(&self, module: &Module, cfg: &Cfg) -> Option<()> {
        let (left, size) = chunk_taken(self.test, self.stays)?;
        let (first, next) = self.recurrence(left)?;
        (self.test.operands().contains(&next) && !size.is_constant() && self.is_fixed(cfg, size))
            .then_some(())?;
        let before = Builder::before(module, self.before.terminator());
        self.count_up_to(module, size, before.binary(LLVMSub, first, size), false);
        Some(())
    }

    /// `while left != 0 { left -= min(size, left) }` runs once more for what is left over.
    fn count_chunks(&self, module: &Module, cfg: &Cfg) -> Option<()> {
        let goes_on = if self.stays { LLVMIntNE } else { LLVMIntEQ };
        let [left, zero] = self.test.operands()[..] else { return None };
        (self.test.int_predicate() == Some(goes_on) && zero.as_int() == Some(0)).then_some(())?;
        let (first, next) = self.recurrence(left)?;
        let chunk = (next.is_a(LLVMSub) && next.operand(0) == left).then(|| next.operand(1))?;
        chunk.intrinsic().filter(|name| name == "llvm.umin")?;
        let size =
            chunk.operands()[..2].iter().copied().filter(|&end| end != left).exactly_one().ok()?;
        self.is_fixed(cfg, size).then_some(())?;

        let done = self.count_up_to(module, size, first, true);
        let builder = Builder::before(module, self.header.terminator());
        let taken = builder.binary(LLVMMul, done, size);
        replace_from(cfg, self.body, left, builder.binary(LLVMSub, first, taken));
        Some(())
    }

    /// Makes the loop run once for each whole `size` in `length`, and if `takes_rest` once for what is
    /// left over. Returns the new counter. A size of 0 takes nothing, for ever.
    fn count_up_to(&self, module: &Module, size: Value, length: Value, takes_rest: bool) -> Value {
        let (ty, before) = (size.ty(), Builder::before(module, self.before.terminator()));
        let divisor = before.intrinsic("llvm.umax", &[ty], &[size, ty.constant(1)]);
        let mut count = before.binary(LLVMUDiv, length, divisor);
        let mut endless = before.compare(LLVMIntEQ, size, ty.zero());
        if takes_rest {
            let is_some = |number| before.compare(LLVMIntNE, number, ty.zero());
            let has_rest = is_some(before.binary(LLVMURem, length, divisor));
            count = before.binary(LLVMAdd, count, before.resize(has_rest, ty, false));
            endless = before.binary(LLVMAnd, endless, is_some(length));
        }
        let done = self.counter(module, ty.zero());
        let builder = Builder::before(module, self.branch);
        let more = builder.compare(LLVMIntULT, done, count);
        self.stay_while(&builder, builder.binary(LLVMOr, more, endless));
        done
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
        let is_set_at_last = ordered(next_flag, false) == Some((counter, below, last))
            || next_flag.is_a(LLVMSelect)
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
        replace_from(cfg, self.body, counter, builder.resize(wide, counter.ty(), signed));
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
        self.branch.set_operand(0, if self.stays { test } else { builder.not(test) });
    }
}

/// What is so when a comparison has this outcome, as `a < b` or `a <= b`.
fn ordered(test: Value, outcome: bool) -> Option<(Value, IntPredicate, Value)> {
    if test.is_a(LLVMXor) && test.operand(1).as_int() == Some(-1) {
        return ordered(test.operand(0), !outcome);
    }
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
