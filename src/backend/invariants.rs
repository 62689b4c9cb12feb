//! The parameters and bases that the guard and the new loops need, computed ahead of them.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::index::Arithmetic;
use super::{Emitter, Unwritten, Written};
use crate::contracts;
use crate::llvm::IntPredicate::{LLVMIntNE, LLVMIntSLT, LLVMIntUGT, LLVMIntULE};
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::lower::Code;
use crate::model::{Aff, Int, Operation, PARAM_LIMIT, ParamId, ParamSource, ValueId};

impl Emitter<'_> {
    /// Which of the region's blocks computes a value.
    pub(super) fn block_of(&self, id: ValueId) -> Option<usize> {
        self.binding.blocks.iter().position(|&it| Some(it) == self.binding.values[id].block())
    }

    /// For each parameter that the region itself computes, the last block that it needs.
    pub(super) fn known_at(&self) -> Vec<Option<usize>> {
        let block = |id| self.block_of(id);
        let mut known: Vec<Option<usize>> = Vec::new();
        for param in self.program.region.params.values() {
            known.push(match &param.source {
                ParamSource::Value(id) => block(*id),
                ParamSource::Distance(a, b) => block(*a).max(block(*b)),
                ParamSource::Derived(poly) => {
                    poly.params().iter().filter_map(|it| known[it.index()]).max()
                }
            });
        }
        known
    }

    pub(super) fn param(&mut self, id: ParamId) -> Written<Value> {
        if let Some(&known) = self.params.get(&id) {
            return Ok(known);
        }
        let value = match &self.program.region.params[id].source {
            ParamSource::Value(value) => {
                let value = self.invariant(self.binding.values[*value])?;
                self.builder.resize(self.builder.freeze(value), self.index, true)
            }
            ParamSource::Distance(to, from) => {
                let (to, from) = (
                    self.invariant(self.binding.values[*to])?,
                    self.invariant(self.binding.values[*from])?,
                );
                // A difference that does not fit becomes one that the guard refuses.
                let [to, from] = [to, from].map(|it| self.address_bits(it));
                let bytes = self.builder.binary(LLVMSub, to, from);
                let is_below = self.builder.compare(LLVMIntUGT, from, to);
                let is_negative = self.builder.compare(LLVMIntSLT, bytes, self.index.zero());
                let wraps = self.builder.binary(LLVMXor, is_below, is_negative);
                self.builder.select(wraps, self.index.constant(2 * PARAM_LIMIT), bytes)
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

    fn is_inside(&self, value: Value) -> bool {
        value.block().is_some_and(|block| self.binding.blocks.contains(&block))
    }

    /// Whether [`invariant`](Self::invariant) has the value without computing it.
    pub(super) fn is_at_hand(&self, value: Value) -> bool {
        let value = self.binding.first_equal(value);
        self.hoisted.contains_key(&value) || !self.is_inside(value)
    }

    /// An invariant value, computed here if the original computes it within its loops.
    pub(super) fn invariant(&mut self, value: Value) -> Written<Value> {
        let value = self.binding.first_equal(value);
        if let Some(&known) = self.hoisted.get(&value) {
            return Ok(known);
        } else if !self.is_inside(value) {
            return Ok(value);
        }
        if !value.is_speculatable() {
            let reached =
                self.binding.reached.get(&value).ok_or(Unwritten("an operation that may trap"))?;
            self.test(|this| this.cond(reached))?;
        }
        let operands: Vec<_> =
            value.operands().into_iter().map(|it| self.invariant(it)).try_collect()?;
        if !value.is_speculatable() {
            self.harmless(value, &operands)?;
        }
        let copy = match value.opcode() {
            Some(LLVMLoad) => self.builder.load(value.ty(), operands[0]).aligned(value.alignment()),
            _ => self.builder.copy(value, &operands),
        };
        copy.drop_poison_flags();
        contracts::strip_moved(copy);
        self.hoisted.insert(value, copy);
        Ok(copy)
    }

    /// Goes on if a divisor is positive, or an address is past the page of null pointers.
    fn harmless(&mut self, instruction: Value, operands: &[Value]) -> Written<()> {
        const PAGE: Int = 4096;
        self.test(|this| {
            Ok(if instruction.divides() {
                let is_signed = matches!(instruction.opcode(), Some(LLVMSDiv | LLVMSRem));
                let (divisor, zero) = (this.builder.freeze(operands[1]), instruction.ty().zero());
                this.builder.compare(if is_signed { LLVMIntSLT } else { LLVMIntNE }, zero, divisor)
            } else if instruction.is_a(LLVMLoad) {
                this.builder.compare(
                    LLVMIntULE,
                    this.index.constant(PAGE),
                    this.address_bits(operands[0]),
                )
            } else {
                this.module.int(1).constant(1)
            })
        })
    }

    /// Computes, while a test can still fail, every parameter and base that the loops use.
    pub(super) fn prepare(&mut self) -> Written<()> {
        let (program, mut params, mut bases) = (self.program, Vec::new(), Vec::new());
        let mut affs: Vec<&Aff> = program.buffers.values().flat_map(|it| &it.lengths).collect();
        for code in program.code.iter().flat_map(Code::walk) {
            match code {
                Code::For(it) => {
                    affs.extend(it.needed.expressions().into_iter().chain([&it.first, &it.last]))
                }
                Code::If { cond, .. } => affs.extend(cond.expressions()),
                Code::Run(run) => affs.extend(
                    run.places
                        .iter()
                        .flat_map(|it| &it.subscripts)
                        .chain(&run.counters)
                        .chain(run.mask.expressions()),
                ),
                Code::Block { target, source, count, .. } => affs.extend(
                    source.iter().chain([target]).flat_map(|it| &it.subscripts).chain([count]),
                ),
            }
        }
        for statement in program.region.statements.values() {
            affs.extend(statement.guard.bounds());
            for memory in
                statement.accesses.iter().filter_map(|it| program.region.arrays[it.array].memory())
            {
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
        bases.into_iter().try_for_each(|id| self.invariant(self.binding.values[id]).map(drop))
    }
}
