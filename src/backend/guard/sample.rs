//! The inspector that finds, in each row and column of a test of data, an instance that passes.

use std::collections::HashMap;

use crate::backend::index::Arithmetic;
use crate::backend::statement::Instance;
use crate::backend::{Emitter, Written};
use crate::llvm::IntPredicate::{LLVMIntSLE, LLVMIntSLT};
use crate::llvm::Opcode::{LLVMAdd, LLVMMul, LLVMURem};
use crate::lower::Run;
use crate::model::{Int, Passes};

impl Emitter<'_> {
    /// Each failure moves on within the line, and each pass to the next line.
    pub fn sample(&mut self, passes: &Passes) -> Written<()> {
        for along in [0, 1] {
            let ([lines, length], allowed) = (passes.lengths(along), passes.failures(along));
            let [lines, length, allowed] = self
                .compute(|this| Ok([this.aff(&lines)?, this.aff(&length)?, this.aff(&allowed)?]))?;
            let ([zero, one, spread], before) = (
                [0, 1, Passes::SPREAD].map(|value: Int| self.index.constant(value)),
                self.builder.block(),
            );
            let [probe, failed, done] =
                ["lxform.sample", "failed", "sampled"].map(|name| self.block(name));
            self.builder.jump(probe);
            self.builder.move_to(probe);
            let [line, failures] =
                [(); 2].map(|()| self.builder.phi(self.index, &[(zero, before)]));
            let start = self.builder.binary(LLVMMul, line, spread);
            let place = self.builder.binary(
                LLVMURem,
                self.builder.binary(LLVMAdd, start, failures),
                length,
            );
            self.vars.extend([(0, line), (1, place)]);
            let run = Run::probe(passes, along);
            let mut instance =
                Instance { run: &run, statement: &passes.statement, values: HashMap::new() };
            self.with(Arithmetic::Wrapping, |this| {
                this.pass(&mut instance, &passes.statement.guard, failed)
            })?;
            self.vars.clear();

            let next = self.builder.add_nsw(line, one);
            line.add_incoming(next, self.builder.block());
            failures.add_incoming(failures, self.builder.block());
            self.builder.branch(self.builder.compare(LLVMIntSLT, next, lines), probe, done);
            self.builder.move_to(failed);
            let more = self.builder.add_nsw(failures, one);
            line.add_incoming(line, failed);
            failures.add_incoming(more, failed);
            self.builder.branch(
                self.builder.compare(LLVMIntSLE, more, allowed),
                probe,
                self.original,
            );
            self.builder.move_to(done);
        }
        Ok(())
    }
}
