//! The parameters and bases that the guard and the new loops need, computed ahead of them.

use itertools::Itertools;

use crate::backend::index::Arithmetic;
use crate::backend::{Emitter, Unwritten, Written};
use crate::contracts;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntSLT, LLVMIntUGT};
use crate::llvm::Opcode::*;
use crate::llvm::{CallEffect, Value};
use crate::lower::Code;
use crate::model::{Aff, Array, Operation, PARAM_LIMIT, ParamId, ParamSource};

impl Emitter<'_> {
    pub fn param(&mut self, id: ParamId) -> Written<Value> {
        if let Some(&known) = self.params.get(&id) {
            return Ok(known);
        }
        let value = match &self.program.region.params[id].source {
            ParamSource::Value(value) => {
                let value = self.invariant(self.binding.values[*value])?;
                self.builder.resize(self.builder.freeze(value), self.index, true)
            }
            ParamSource::Unbounded => self.index.constant(PARAM_LIMIT),
            ParamSource::Distance(to, from) => {
                let (to, from) = (
                    self.invariant(self.binding.values[*to])?,
                    self.invariant(self.binding.values[*from])?,
                );
                // A difference that does not fit becomes one that the guard refuses.
                let [to, from] = [to, from].map(|address| self.address_bits(address));
                let bytes = self.builder.binary(LLVMSub, to, from);
                let is_below = self.builder.compare(LLVMIntUGT, from, to);
                let is_negative = self.builder.compare(LLVMIntSLT, bytes, self.index.zero());
                let wraps = self.builder.binary(LLVMXor, is_below, is_negative);
                self.builder.select(wraps, self.index.constant(2 * PARAM_LIMIT), bytes)
            }
            &ParamSource::Quotient(dividend, divisor) => {
                let (dividend, divisor) = (self.param(dividend)?, self.param(divisor)?);
                let ends = [divisor, self.index.constant(1)];
                let positive = self.builder.intrinsic("llvm.smax", &[self.index], &ends);
                self.builder.binary(LLVMSDiv, dividend, positive)
            }
            ParamSource::Derived(poly) if matches!(self.arithmetic, Arithmetic::Checked(_)) => {
                self.poly(poly)?
            }
            // Not kept: a later test must compute it again, and see any overflow.
            ParamSource::Derived(poly) => {
                return self.with(Arithmetic::Wrapping, |this| this.poly(poly));
            }
        };
        self.params.insert(id, value);
        Ok(value)
    }

    /// Whether [`invariant`](Self::invariant) has the value without computing it.
    pub fn is_at_hand(&self, value: Value) -> bool {
        let value = self.binding.first_equal(value);
        self.hoisted.contains_key(&value) || !self.binding.is_inside(value)
    }

    /// An invariant value, computed here if the original computes it within its loops.
    pub fn invariant(&mut self, value: Value) -> Written<Value> {
        let value = self.binding.first_equal(value);
        if let Some(&known) = self.hoisted.get(&value) {
            return Ok(known);
        } else if !self.binding.is_inside(value) {
            return Ok(value);
        }
        if self.binding.may_trap(value) {
            return Err(Unwritten("an operation that may trap has no stage"));
        }
        self.hoist(value)
    }

    /// Copies an invariant instruction here, to stand for all that equal it.
    pub fn hoist(&mut self, value: Value) -> Written<Value> {
        let operands: Vec<_> =
            value.operands().into_iter().map(|input| self.invariant(input)).try_collect()?;
        let copy = match value.opcode() {
            Some(LLVMLoad) => self.builder.load(value.ty(), operands[0]).aligned(value.alignment()),
            _ if value.call_effect() == CallEffect::Errno => self.quietly(value, &operands)?,
            _ => self.builder.copy(value, &operands),
        };
        copy.drop_poison_flags();
        contracts::strip_moved(copy);
        self.hoisted.insert(self.binding.first_equal(value), copy);
        Ok(copy)
    }

    /// Makes a call, and goes on if it left `errno` alone. Either way `errno` is then as before.
    fn quietly(&mut self, call: Value, operands: &[Value]) -> Written<Value> {
        let (errno, int) = (self.errno(), self.module.int(32));
        let saved = self.builder.load(int, errno);
        self.builder.store(int.zero(), errno);
        let copy = self.builder.copy(call, operands);
        let set = self.builder.load(int, errno);
        self.builder.store(saved, errno);
        self.test(|this| Ok(this.builder.compare(LLVMIntEQ, set, int.zero())))?;
        Ok(copy)
    }

    /// Computes every parameter and base that the loops use.
    pub fn prepare(&mut self) -> Written<()> {
        let (program, mut params, mut bases) = (self.program, Vec::new(), Vec::new());
        let mut affs: Vec<&Aff> =
            program.buffers.values().flat_map(|buffer| &buffer.lengths).collect();
        affs.extend(program.walk().flat_map(Code::expressions));
        for statement in program.region.statements.values() {
            affs.extend(statement.guard.bounds());
            let arrays =
                statement.accesses.iter().map(|access| &program.region.arrays[access.array]);
            for memory in arrays.filter_map(Array::memory) {
                affs.extend(&memory.sizes);
                bases.push(memory.base);
            }
            for node in statement.nodes.values() {
                match &node.operation {
                    Operation::Invariant(_) => bases.push(node.value),
                    Operation::Index(poly) | Operation::Pointer(_, poly) => {
                        params.extend(poly.terms().flat_map(|(monomial, _)| monomial));
                        affs.extend(poly.terms().map(|(_, aff)| aff));
                    }
                    _ => {}
                }
            }
        }
        params.extend(affs.into_iter().flat_map(Aff::params));
        for id in params.into_iter().sorted().dedup() {
            let value = self.with(Arithmetic::Wrapping, |this| this.param(id))?;
            self.params.insert(id, value);
        }
        self.binding.quiet.iter().try_for_each(|&call| self.invariant(call).map(drop))?;
        bases.into_iter().try_for_each(|id| self.invariant(self.binding.values[id]).map(drop))
    }
}
