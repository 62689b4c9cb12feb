//! Loops and branches.

use itertools::Itertools;

use super::vector::lone::LoneLane;
use super::{Emitter, Written};
use crate::contracts::hints;
use crate::llvm::IntPredicate::LLVMIntSLE;
use crate::llvm::Opcode::{LLVMAnd, LLVMOr, LLVMUDiv};
use crate::llvm::{Metadata, Value};
use crate::lower::{Code, For};
use crate::model::{Aff, Cond, Statement};

impl Emitter<'_> {
    pub(super) fn code(&mut self, code: &[Code]) -> Written<()> {
        for straight in code.chunk_by(|a, b| a.as_run().and(b.as_run()).is_some()) {
            self.straight(straight, code)?;
            self.stored = None;
        }
        Ok(())
    }

    pub(super) fn part(&mut self, part: &Code, siblings: &[Code]) -> Written<()> {
        match part {
            Code::For(for_loop) if for_loop.parallel => self.parallel_loop(for_loop),
            Code::For(for_loop) => {
                if let Some(copy) = self.transposition(for_loop) {
                    return self.transposing_copy(&copy);
                }
                let (first, last) = (self.aff(&for_loop.first)?, self.aff(&for_loop.last)?);
                match for_loop.dot_bytes {
                    Some(_) => self.dot_loop(for_loop, first, last),
                    None => self.loop_between(for_loop, first, last),
                }
            }
            Code::Run(run) => self.run(run, siblings),
            Code::Block { statement, target, source, count, .. } => {
                self.memory_block(*statement, target, source.as_ref(), count)
            }
            Code::If { cond, yes, no } => {
                let cond = self.cond(cond)?;
                let [then, otherwise, after] =
                    ["then", "else", "after"].map(|name| self.block(name));
                self.builder.branch(cond, then, otherwise);
                for (block, body) in [(then, yes), (otherwise, no)] {
                    self.builder.move_to(block);
                    self.code(body)?;
                    self.builder.jump(after);
                }
                self.builder.move_to(after);
                Ok(())
            }
        }
    }

    pub(super) fn loop_between(
        &mut self,
        for_loop: &For,
        first: Value,
        last: Value,
    ) -> Written<()> {
        let [first, step] = self.start_and_step(for_loop, first)?;
        let (before, body) = (self.builder.block(), self.block(&for_loop.name.to_string()));
        let after = self.block(&format!("{}.end", for_loop.name));
        let mut runs_at_all = self.builder.compare(LLVMIntSLE, first, last);
        if for_loop.needed != Cond::TRUE {
            let needed = self.cond(&for_loop.needed)?;
            runs_at_all = self.builder.binary(LLVMAnd, runs_at_all, needed);
        }
        self.builder.branch(runs_at_all, body, after);
        self.builder.move_to(body);
        let counter = self.builder.phi(self.index, &[(first, before)]);
        self.vars.insert(for_loop.var, counter);

        // LLVM has been known to take the promise of independence as leave to speculate loads.
        let statements = for_loop.runs().map(|run| self.program.statement(run));
        let promises = for_loop.independent
            && statements.flat_map(|statement| statement.reads()).all(|read| read.certain);
        let group = promises.then(|| self.module.md_group());
        let outer = std::mem::replace(&mut self.group, group.map(|group| (for_loop.var, group)));
        let (again, bit) = (self.program.ends_unless(for_loop), self.module.int(1));
        again.inspect(|byte| _ = self.builder.store(bit.zero(), self.buffers[byte]));
        self.prefetch_next_rows(for_loop)?;
        self.clear_privates(for_loop);
        self.code(&for_loop.body)?;
        self.group = outer;

        let next = self.builder.add_nsw(counter, step);
        let needed = again.map(|byte| self.builder.load(bit, self.buffers[&byte]));
        let within = || self.builder.compare(LLVMIntSLE, next, last);
        let goes_on = match needed {
            Some(needed) if self.program.is_unbounded(for_loop) => needed,
            Some(needed) => self.builder.binary(LLVMAnd, needed, within()),
            None => within(),
        };
        let latch = match LoneLane::of(self.program, for_loop) {
            None => self.builder.branch(goes_on, body, after),
            Some(lone) => {
                let more = self.block("more");
                self.builder.branch(goes_on, more, after);
                self.builder.move_to(more);
                self.finish_alone(&lone, [next, last], after)?;
                self.builder.jump(body)
            }
        };
        counter.add_incoming(next, self.builder.block());
        latch.set_metadata("llvm.loop", Some(self.hints(for_loop, group)));
        self.builder.move_to(after);
        self.vars.remove(&for_loop.var);
        Ok(())
    }

    /// Asks for another iteration of the loop that `statement` repeats, if `needed`.
    pub(super) fn repeat(&self, statement: &Statement, needed: Value) {
        if let Some(byte) = statement.repeats().and_then(|id| self.program.again.get(&id)) {
            let before = self.builder.load(needed.ty(), self.buffers[byte]);
            self.builder.store(self.builder.binary(LLVMOr, before, needed), self.buffers[byte]);
        }
    }

    fn start_and_step(&mut self, for_loop: &For, first: Value) -> Written<[Value; 2]> {
        let Some(size) = for_loop.multiples_of else {
            return Ok([first, self.index.constant(for_loop.step)]);
        };
        let above = self.aff(&(for_loop.first.clone().maximum(0.into()) + Aff::param(size) - 1))?;
        let size = self.param(size)?;
        Ok([self.builder.mul_nsw(self.builder.binary(LLVMUDiv, above, size), size), size])
    }

    /// The source loop's place and hints, with what is known of the new one.
    fn hints(&self, new: &For, group: Option<Metadata>) -> Metadata {
        let (module, region) = (self.module, &self.program.region);
        let latch = new.source.map(|id| self.binding.values[region.loops[id].latch]);
        let original = latch.and_then(|latch| latch.metadata("llvm.loop")).map(Metadata::operands);
        let places = original.into_iter().flatten().filter(|node| node.as_location().is_some());

        // LLVM can unroll any counted loop by a given factor, unless its body has grown.
        let is_plain = !self.program.has_register_tiles;
        let mut kept = latch.map(hints::entries).unwrap_or_default();
        kept.retain(|entry| entry.survives() || (is_plain && entry.name == "unroll.count"));
        let mut nodes = places.chain(kept.iter().map(|entry| entry.node)).collect_vec();
        let mut add = |name: &str, operands: &[Metadata]| {
            let name = [module.md_string(&format!("llvm.loop.{name}"))];
            let node = module.md_node(&[&name, operands].concat());
            if !nodes.contains(&node) {
                nodes.push(node);
            }
        };
        if let Some(group) = group {
            add("parallel_accesses", &[group]);
        }
        // What was forbidden of a statement's innermost loop holds for whichever is innermost now.
        let is_innermost = new.is_innermost();
        let sources = new.runs().filter_map(|run| region.statements[run.statement].loops.last());
        let pragmas =
            sources.filter(|_| is_innermost).map(|&id| region.loops[id].hints).collect_vec();
        if pragmas.iter().any(|hints| hints.no_vectorize) {
            add("vectorize.width", &[module.md_int(1)]);
        }
        let has_unroll_hint = kept.iter().any(|entry| entry.name.starts_with("unroll."));
        let is_masked = !has_unroll_hint && new.runs().any(|run| run.mask != Cond::TRUE);
        if is_masked || pragmas.iter().any(|hints| hints.no_unroll) {
            add("unroll.disable", &[]);
        }
        // A register tile is unrolled already. More copies would only add code, and a remainder.
        let copies = new.runs().counts_by(|run| run.statement).into_values().max();
        if !is_masked && !has_unroll_hint && is_innermost && copies >= Some(3) {
            add("unroll.runtime.disable", &[]);
        }
        if is_masked {
            add("unswitch.nontrivial.disable", &[]);
        }
        module.md_identity(&nodes)
    }
}
