//! Vectors of square roots that may set `errno`.
//!
//! A call for each negative lane would spoil the loop. Nothing in the loops reads `errno`, so they
//! only note that there was such a lane, and one failing call follows them.

use crate::backend::{Emitter, Written};
use crate::llvm::Opcode::{LLVMOr, LLVMSIToFP};
use crate::llvm::Value;

/// Where the loops note a negative operand, and a call like the one that would have met it.
#[derive(Clone, Copy)]
pub struct DomainError {
    flag: Value,
    call: Value,
}

impl Emitter<'_> {
    pub fn watch_domain_errors(&mut self) {
        let vectors = self.program.runs().filter(|run| run.lanes.is_some());
        let mut calls = vectors.filter_map(|run| self.program.statement(run).sqrt());
        self.domain_error = calls.next().map(|call| {
            let flag = self.builder.alloca(self.module.int(1));
            self.builder.store(self.module.int(1).zero(), flag);
            DomainError { flag, call: self.binding.values[call] }
        });
    }

    pub fn vector_sqrt(&self, operand: Value, mask: Option<Value>) -> Value {
        if let Some(DomainError { flag, .. }) = self.domain_error {
            let negative = self.builder.is_negative(self.builder.freeze(operand));
            let fails =
                mask.map_or(negative, |on| self.builder.select(on, negative, on.ty().zero()));
            let before = self.builder.load(self.module.int(1), flag);
            self.builder.store(self.builder.binary(LLVMOr, before, self.any(fails)), flag);
        }
        self.builder.intrinsic("llvm.sqrt", &[operand.ty()], &[operand])
    }

    pub fn report_domain_errors(&mut self) -> Written<()> {
        let Some(DomainError { flag, call }) = self.domain_error else { return Ok(()) };
        self.when(self.builder.load(self.module.int(1), flag), |this| {
            let minus_one = this.builder.cast(LLVMSIToFP, this.index.constant(-1), call.ty());
            this.builder.copy(call, &[minus_one]).drop_poison_flags();
            Ok(())
        })
    }
}
