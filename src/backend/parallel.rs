//! Parallel loops, on LLVM's OpenMP runtime.
//!
//! A parallel loop is first written in place, with its private buffers. Once the function is whole
//! it moves into a function of its own, which runs any range of iterations:
//!
//! ```text
//! if (worth it) __kmpc_fork_call(thread, &arguments); else body(first, last, …);
//!
//! thread(arguments): while (__kmpc_dispatch_next_8(&from, &to)) body(from, to, …);
//! ```

use itertools::Itertools;

use super::index::Arithmetic;
use super::libc::{self, Signals};
use super::{Emitter, Unwritten, Written};
use crate::contracts;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntNE, LLVMIntSGE, LLVMIntSLT, LLVMIntUGT};
use crate::llvm::Opcode::{LLVMAShr, LLVMAnd, LLVMSDiv, LLVMSub};
use crate::llvm::{Block, Builder, CallEffect, Function, Module, Type, Value};
use crate::lower::{Code, For};
use crate::model::Int;

/// libomp's `kmp_sch_static`: one block of iterations for each thread, the same in every fork.
const STATIC: Int = 34;
/// libomp's `kmp_sch_guided_chunked`: a thread that is free takes half of its share of what is
/// left. So even the heaviest end of a triangle is no more than one thread's share of the work.
const GUIDED: Int = 36;
/// libomp's `KMP_IDENT_KMPC`.
const KMPC: Int = 2;

/// A parallel loop that is written, and has yet to be handed to threads.
pub struct Fork {
    blocks: Vec<Block>,
    /// Instructions outside the blocks, which thus become arguments.
    bounds: [Value; 2],
    step: Int,
    schedule: Int,
    /// Whether to fork.
    wanted: Value,
}

impl Emitter<'_> {
    pub(super) fn parallel_loop(&mut self, for_loop: &For) -> Written<()> {
        let (first, last) = (self.aff(&for_loop.first)?, self.aff(&for_loop.last)?);
        let wanted = self.builder.compare(LLVMIntSLT, first, last);
        let wanted = self.builder.binary(LLVMAnd, wanted, self.may_fork);
        let least = self.program.least_work(for_loop);
        if least <= 0 {
            return self.fork(for_loop, [first, last], wanted);
        }
        // The estimate only chooses between two right answers, so it may wrap.
        let work = self.with(Arithmetic::Wrapping, |this| this.loop_work(for_loop))?;
        let suffices = self.builder.compare(LLVMIntSGE, work, self.index.constant(least));
        let wanted = self.builder.binary(LLVMAnd, wanted, suffices);
        if !for_loop.is_innermost() {
            return self.fork(for_loop, [first, last], wanted);
        }
        // A short innermost loop would feel even a call.
        let [forked, alone, after] = ["fork", "alone", "joined"].map(|name| self.block(name));
        self.builder.branch(wanted, forked, alone);
        self.builder.move_to(forked);
        self.fork(for_loop, [first, last], self.module.int(1).constant(1))?;
        self.builder.jump(after);
        self.builder.move_to(alone);
        self.loop_between(for_loop, first, last)?;
        self.builder.jump(after);
        self.builder.move_to(after);
        Ok(())
    }

    /// The runtime's system calls set the caller's `errno` while other threads work, so no array
    /// may be that variable. A pointer that leads there points into it, or just past it.
    pub(super) fn keep_threads_off_errno(&mut self) -> Written<()> {
        let mut code = self.program.walk();
        if !code.any(|code| matches!(code, Code::For(For { parallel: true, .. }))) {
            return Ok(());
        }
        let arrays = self.program.region.arrays.values().filter_map(|array| array.memory());
        let bases = arrays.map(|memory| self.binding.values[memory.base]);
        let unknown = bases.filter(|base| !base.is_global() && base.allocated_type().is_none());
        let mut errno = None;
        for base in unknown.filter(|&base| self.is_at_hand(base)).unique().collect_vec() {
            let errno = *errno
                .get_or_insert_with(|| self.address_bits(libc::errno(self.module, &self.builder)));
            let base = self.invariant(base)?;
            let distance = self.builder.binary(LLVMSub, self.address_bits(base), errno);
            let is_apart = self.builder.compare(LLVMIntUGT, distance, self.index.constant(4));
            self.may_fork = self.builder.binary(LLVMAnd, is_apart, self.may_fork);
        }
        Ok(())
    }

    fn fork(&mut self, for_loop: &For, bounds: [Value; 2], wanted: Value) -> Written<()> {
        let bounds = bounds.map(|bound| self.builder.freeze(bound));
        let (before, start, shared) =
            (self.builder.block(), self.blocks.len(), self.buffers.clone());
        self.continue_in("thread");
        let private = self.stack_buffers(&self.builder, self.program.private_buffers(for_loop));
        self.buffers.extend(private);
        self.loop_between(for_loop, bounds[0], bounds[1])?;
        let blocks = self.blocks[start..].to_vec();
        self.continue_in("joined");
        self.buffers = shared;
        pin_thread_locals(&Builder::before(self.module, before.terminator()), &blocks);
        let schedule = if for_loop.is_even() { STATIC } else { GUIDED };
        self.forks.push(Fork { blocks, bounds, step: for_loop.step, schedule, wanted });
        Ok(())
    }

    /// Estimates a loop's statement instances, taking its middle iteration to be typical.
    fn loop_work(&mut self, for_loop: &For) -> Written<Value> {
        let (first, last) = (self.aff(&for_loop.first)?, self.aff(&for_loop.last)?);
        let (builder, step) = (&self.builder, self.index.constant(for_loop.step));
        let steps = builder.binary(LLVMSDiv, builder.binary(LLVMSub, last, first), step);
        let (is_empty, one) = (builder.compare(LLVMIntSLT, last, first), self.index.constant(1));
        let half = builder.binary(LLVMAShr, steps, one);
        let (trips, offset) = (self.add(steps, one), self.multiply(half, step));
        let middle = self.add(first, offset);
        self.vars.insert(for_loop.var, middle);
        let each = self.work(&for_loop.body)?;
        self.vars.remove(&for_loop.var);
        let all = self.multiply(trips, each);
        Ok(self.builder.select(is_empty, self.index.zero(), all))
    }

    fn work(&mut self, code: &[Code]) -> Written<Value> {
        code.iter().try_fold(self.index.zero(), |sum, code| {
            let part = match code {
                Code::For(for_loop) => self.loop_work(for_loop)?,
                Code::If { cond, yes, no } => {
                    let (cond, yes, no) = (self.cond(cond)?, self.work(yes)?, self.work(no)?);
                    self.builder.select(cond, yes, no)
                }
                Code::Run(run) => self.index.constant(run.lanes.unwrap_or(1).into()),
                Code::Block { count, .. } => self.aff(count)?,
            };
            Ok(self.add(sum, part))
        })
    }

    /// Moves each parallel loop into a function of its own, and has threads call that.
    pub(super) fn start_threads(&mut self, created: &mut Vec<Function>) -> Written<()> {
        for fork in std::mem::take(&mut self.forks) {
            let failed = Unwritten("outlining a parallel loop failed");
            let body = Function::outline(&fork.blocks, false, "lxform").ok_or(failed.clone())?;
            let caller = body.value().users().first().and_then(|call| call.block());
            let caller = caller.ok_or(failed.clone())?.function();
            contracts::split_off(self.module, body, caller, self.whole, ".lxform.range");
            self.allow_vectors(body);
            created.push(body);

            let call =
                body.value().users().into_iter().exactly_one().map_err(|_| failed.clone())?;
            let arguments = call.operands()[..body.arguments().len()].to_vec();
            let team = Team::new(self.module, &fork, arguments).ok_or(failed)?;
            let thread = team.define_thread(body);
            contracts::split_off(self.module, thread, body, self.whole, ".lxform.thread");
            created.push(thread);
            team.fork_instead_of(call, thread);
        }
        Ok(())
    }
}

/// Takes the addresses of thread-local variables before the fork, so that all threads work on the
/// caller's variables. Likewise calls without arguments, such as `pthread_self()`.
fn pin_thread_locals(before: &Builder, blocks: &[Block]) {
    for instruction in blocks.iter().flat_map(|block| block.instructions()) {
        let is_local = instruction.is_intrinsic("llvm.threadlocal.address");
        let is_query = instruction.callee().is_some()
            && instruction.operands().len() == 1
            && instruction.call_effect() == CallEffect::None;
        if is_local || is_query {
            instruction.replace_with(before.copy(instruction, &[]));
            instruction.erase();
            continue;
        }
        for (at, operand) in instruction.operands().into_iter().enumerate() {
            if operand.is_thread_dependent() {
                instruction.set_operand(at, before.freeze(operand));
            }
        }
    }
}

/// The calls of the runtime for one fork.
struct Team<'a> {
    module: &'a Module,
    fork: &'a Fork,
    /// What the loop's function is called with. Threads find each in a slot on the caller's stack.
    arguments: Vec<Value>,
    slot: Type,
    /// The runtime's `ident_t`.
    place: Value,
}

impl<'a> Team<'a> {
    fn new(module: &'a Module, fork: &'a Fork, arguments: Vec<Value>) -> Option<Self> {
        let sizes = arguments.iter().map(|argument| module.alloc_size(argument.ty()));
        let slot = module.int(8).array(sizes.collect::<Option<Vec<_>>>()?.into_iter().max()?);
        let source = module.constant_text("lxform.omp.source", ";unknown;unknown;0;0;;");
        let numbers = [0, KMPC, 0, 0].map(|number| module.int(32).constant(number));
        let place = module.constant_record("lxform.omp.place", &[&numbers[..], &[source]].concat());
        let is_whole = fork.bounds.iter().all(|bound| arguments.contains(bound));
        is_whole.then_some(Team { module, fork, arguments, slot, place })
    }

    fn slot(&self, builder: &Builder, slots: Value, at: usize) -> Value {
        builder.offset(self.slot, slots, self.module.int(32).constant(at as Int), true)
    }

    /// What each thread runs: `void (int *thread, int *member, void *slots, sigset_t *mask)`.
    fn define_thread(&self, body: Function) -> Function {
        let (module, int, index) = (self.module, self.module.int(32), self.module.int(64));
        let ty = module.void().function(&[module.pointer(); 4], false);
        let thread = module.define_private(ty);
        let [entry, caller, begin, ask, work, done] =
            ["entry", "caller", "begin", "ask", "work", "done"]
                .map(|name| thread.append_block(name));
        let builder = Builder::at_end(module, entry);
        let [is_last, from, to, stride] = [int, index, index, index].map(|ty| builder.alloca(ty));
        let member = builder.load(int, thread.arguments()[1]);
        builder.branch(builder.compare(LLVMIntEQ, member, int.zero()), caller, begin);
        builder.move_to(caller);
        Signals::of(module).inspect(|signals| signals.restore(&builder, thread.arguments()[3]));
        builder.jump(begin);

        builder.move_to(begin);
        let (id, slots) = (builder.load(int, thread.arguments()[0]), thread.arguments()[2]);
        let load = |(at, argument): (usize, &Value)| {
            (*argument, builder.load(argument.ty(), self.slot(&builder, slots, at)).aligned(1))
        };
        let loaded = self.arguments.iter().enumerate().map(load).collect_vec();
        let bounds =
            self.fork.bounds.iter().flat_map(|bound| loaded.iter().find(|load| load.0 == *bound));
        let start = [self.place, id, int.constant(self.fork.schedule)]
            .into_iter()
            .chain(bounds.map(|loaded| loaded.1))
            .chain([index.constant(self.fork.step), index.constant(1)]);
        libc::call(module, &builder, "__kmpc_dispatch_init_8", module.void(), &start.collect_vec());
        builder.jump(ask);

        builder.move_to(ask);
        let question = [self.place, id, is_last, from, to, stride];
        let more = libc::call(module, &builder, "__kmpc_dispatch_next_8", int, &question);
        builder.branch(builder.compare(LLVMIntNE, more, int.zero()), work, done);

        builder.move_to(work);
        let argument = |&(callers, ours): &(Value, Value)| {
            let bound = self.fork.bounds.iter().position(|&shared| shared == callers);
            bound.map_or(ours, |at| builder.load(index, [from, to][at]))
        };
        builder.call_by_convention(body, &loaded.iter().map(argument).collect_vec());
        builder.jump(ask);
        builder.move_to(done);
        builder.ret(None);
        thread
    }

    /// Turns the one call of the loop's function into a choice between it and a fork.
    fn fork_instead_of(&self, call: Value, thread: Function) {
        let (module, int) = (self.module, self.module.int(32));
        let before = call.block().expect("a call is an instruction");
        let (function, alone) = (before.function(), Block::split_before(call));
        let after = Block::split_before(alone.instructions()[1]);
        let entry = Builder::before(module, function.blocks()[0].instructions()[0]);
        let slots = entry.alloca(self.slot.array(self.arguments.len() as u64)).aligned(16);

        let forked = function.append_block("fork");
        before.terminator().erase();
        let builder = Builder::at_end(module, before);
        builder.locate_like(call);
        builder.branch(self.fork.wanted, forked, alone);
        builder.move_to(forked);
        for (at, &argument) in self.arguments.iter().enumerate() {
            builder.store(argument, self.slot(&builder, slots, at)).aligned(1);
        }
        let ty = module.void().function(&[module.pointer(), int, module.pointer()], true);
        let start = module.declare("__kmpc_fork_call", ty).value();
        // The runtime's own system calls fail now and then, which the program must not see.
        let errno = libc::errno(module, &builder);
        let saved = builder.load(int, errno);
        // Threads that the runtime starts inherit this mask. The caller gets its own back in `thread`.
        let mask = Signals::of(module).map(|signals| signals.block(&entry, &builder));
        let mask = mask.unwrap_or(module.pointer().zero());
        builder.call_as(ty, start, &[self.place, int.constant(2), thread.value(), slots, mask]);
        builder.store(saved, errno);
        builder.jump(after);
    }
}
