//! Loops and branches.

use super::{Emitter, Written};
use crate::llvm::IntPredicate::LLVMIntSLE;
use crate::llvm::Opcode::{LLVMAnd, LLVMUDiv};
use crate::llvm::{Metadata, Value};
use crate::lower::{Code, For};
use crate::model::{Aff, Cond};

impl Emitter<'_> {
    pub(super) fn code(&mut self, code: &[Code]) -> Written<()> {
        code.iter().try_for_each(|code| match code {
            Code::For(it) if it.parallel => self.parallel_loop(it),
            Code::For(it) => {
                let (first, last) = (self.aff(&it.first)?, self.aff(&it.last)?);
                self.loop_between(it, first, last)
            }
            Code::Run(run) => self.run(run),
            Code::Block { statement, target, source, count } => {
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
        })
    }

    pub(super) fn loop_between(&mut self, it: &For, first: Value, last: Value) -> Written<()> {
        let [first, step] = self.start_and_step(it, first)?;
        let (before, body) = (self.builder.block(), self.block(&it.name));
        let after = self.block(&format!("{}.end", it.name));
        let mut runs_at_all = self.builder.compare(LLVMIntSLE, first, last);
        if it.needed != Cond::TRUE {
            let needed = self.cond(&it.needed)?;
            runs_at_all = self.builder.binary(LLVMAnd, runs_at_all, needed);
        }
        self.builder.branch(runs_at_all, body, after);
        self.builder.move_to(body);
        let counter = self.builder.phi(self.index, &[(first, before)]);
        self.vars.insert(it.var, counter);

        // LLVM has been known to take the promise of independence as leave to speculate loads.
        let statements = runs(it).map(|run| &self.program.region.statements[run.statement]);
        let promises =
            it.independent && statements.flat_map(|it| it.reads()).all(|read| read.certain);
        let group = promises.then(|| self.module.md_group());
        let outer = std::mem::replace(&mut self.group, group);
        self.code(&it.body)?;
        self.group = outer;

        let next = self.builder.add_nsw(counter, step);
        counter.add_incoming(next, self.builder.block());
        let latch = self.builder.branch(self.builder.compare(LLVMIntSLE, next, last), body, after);
        latch.set_metadata("llvm.loop", Some(self.hints(it, group)));
        self.builder.move_to(after);
        self.vars.remove(&it.var);
        Ok(())
    }

    fn start_and_step(&mut self, it: &For, first: Value) -> Written<[Value; 2]> {
        let Some(size) = it.multiples_of else {
            return Ok([first, self.index.constant(it.step)]);
        };
        let above = self.aff(&(it.first.clone().maximum(0.into()) + Aff::param(size) - 1))?;
        let size = self.param(size)?;
        Ok([self.builder.mul_nsw(self.builder.binary(LLVMUDiv, above, size), size), size])
    }

    /// The source loop's place and hints, with what is known of the new one.
    fn hints(&self, it: &For, group: Option<Metadata>) -> Metadata {
        let module = self.module;
        let latch = it.source.map(|id| self.binding.values[self.program.region.loops[id].latch]);
        let original = latch.and_then(|latch| latch.metadata("llvm.loop")).map(Metadata::operands);
        let name = |hint: &Metadata| {
            hint.operands().first().and_then(|it| it.as_text()).unwrap_or_default()
        };
        let number = |hint: &Metadata| hint.operands().get(1).and_then(|it| it.as_int());
        // A new order may falsify `parallel_accesses`, and a full unroll needs the old trip count.
        // A call for vectors lets LLVM reorder floating-point sums, which must be the ones it was meant for.
        let statements = &self.program.region.statements;
        let is_own =
            runs(it).all(|run| statements[run.statement].loops.last() == it.source.as_ref());
        let survives = |hint: &Metadata| match &*name(hint) {
            "llvm.loop.parallel_accesses" | "llvm.loop.unroll.full" => false,
            _ if is_own || it.independent => true,
            "llvm.loop.vectorize.enable" => number(hint) == Some(0),
            "llvm.loop.vectorize.width" => number(hint) == Some(1),
            _ => true,
        };
        let mut hints: Vec<_> = original.into_iter().flatten().skip(1).filter(survives).collect();
        hints.extend(group.map(|group| {
            module.md_node(&[module.md_string("llvm.loop.parallel_accesses"), group])
        }));
        let has_unroll_hint = hints.iter().any(|hint| name(hint).starts_with("llvm.loop.unroll."));
        if runs(it).any(|run| run.mask != Cond::TRUE) && !has_unroll_hint {
            hints.push(module.md_node(&[module.md_string("llvm.loop.unroll.disable")]));
            hints
                .push(module.md_node(&[module.md_string("llvm.loop.unswitch.nontrivial.disable")]));
        }
        module.md_identity(&hints)
    }
}

fn runs(it: &For) -> impl Iterator<Item = &crate::lower::Run> {
    it.body.iter().flat_map(Code::walk).filter_map(Code::as_run)
}
