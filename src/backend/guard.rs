//! The tests before the new loops.
//!
//! Each test is a branch of its own, so that a bound in memory is only loaded once the tests that
//! make the original load it have passed.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::index::Arithmetic;
use super::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::{LLVMIntSGE, LLVMIntSLE, LLVMIntSLT, LLVMIntUGT, LLVMIntULE};
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::{Aff, Assumption, Extent, Memory, Poly};

impl Emitter<'_> {
    pub(super) fn guard(&mut self) -> Written<()> {
        let program = self.program;
        let known_at = self.known_at();
        let in_memory = known_at.iter().any(Option::is_some);
        if !in_memory {
            self.cutoffs()?;
        }
        // Tests go in the order in which the original comes to know what they need.
        let turn = |it: &&Assumption| {
            let (mut bases, mut params) = (Vec::new(), it.params());
            for extent in it.extents() {
                match extent {
                    Extent::Cells { array, .. } => {
                        let memory = program.region.arrays[*array].memory();
                        bases.extend(memory.map(|it| it.base));
                        params.extend(memory.iter().flat_map(|it| &it.sizes).flat_map(Aff::params));
                    }
                    Extent::Bytes { base, .. } => bases.push(*base),
                    Extent::Errno => {}
                }
            }
            let blocks = params.iter().map(|id| known_at[id.index()]);
            let block = blocks.chain(bases.into_iter().map(|id| self.block_of(id))).max().flatten();
            (block, matches!(it, Assumption::Disjoint(..)), params.into_iter().max())
        };
        let ordered = program.region.assumptions.iter().sorted_by_cached_key(turn);
        for assumption in ordered {
            self.test(|this| this.assumption(assumption))?;
        }
        if in_memory {
            self.cutoffs()?;
        }
        // This takes more than constant time, so it comes after all that may fail sooner.
        for assumption in &program.region.assumptions {
            if let Assumption::RowsApart { tables, others } = assumption {
                self.rows_apart(tables, others)?;
            }
        }
        self.prepare()?;
        self.reserve()
    }

    /// Goes on if `condition` holds and did not overflow.
    pub(super) fn test(
        &mut self,
        condition: impl FnOnce(&mut Self) -> Written<Value>,
    ) -> Written<()> {
        // Within another test, this one may use values whose overflow that has yet to branch on.
        let so_far = match self.arithmetic {
            Arithmetic::Checked(overflow) => overflow,
            _ => self.module.int(1).zero(),
        };
        let holds = self.with(Arithmetic::Checked(so_far), |this| {
            let holds = condition(this)?;
            let Arithmetic::Checked(overflow) = this.arithmetic else { return Ok(holds) };
            Ok(if overflow.as_int() == Some(0) {
                holds
            } else {
                this.builder.binary(LLVMAnd, holds, this.builder.not(overflow))
            })
        })?;
        let next = self.block("lxform.guard");
        self.builder.branch(holds, next, self.original);
        self.builder.move_to(next);
        Ok(())
    }

    /// These only choose between two right answers, so they may wrap.
    fn cutoffs(&mut self) -> Written<()> {
        for (extents, least) in &self.program.cutoffs {
            self.test(|this| {
                this.with(Arithmetic::Wrapping, |this| {
                    let product = this.product(extents)?;
                    Ok(this.builder.compare(LLVMIntSGE, product, this.index.constant(*least)))
                })
            })?;
        }
        Ok(())
    }

    pub(super) fn product(&mut self, factors: &[Aff]) -> Written<Value> {
        factors.iter().try_fold(self.index.constant(1), |product, factor| {
            let factor = self.aff(factor)?;
            Ok(self.multiply(product, factor))
        })
    }

    fn assumption(&mut self, assumption: &Assumption) -> Written<Value> {
        let [a, b] = match assumption {
            Assumption::Holds(_, cond) => return self.cond(cond),
            Assumption::Bounded { terms, low, high, .. } => {
                let [least, greatest] = self.interval(terms)?;
                let [low, high] = [low, high]
                    .map(|it| self.index.constant((*it).clamp(i64::MIN.into(), i64::MAX.into())));
                let within = [(LLVMIntSGE, least, low), (LLVMIntSLE, greatest, high)]
                    .map(|(how, a, b)| self.builder.compare(how, a, b));
                return Ok(self.builder.binary(LLVMAnd, within[0], within[1]));
            }
            Assumption::RowsApart { .. } => return Ok(self.module.int(1).constant(1)),
            Assumption::Disjoint(a, b) => [self.extent(a)?, self.extent(b)?],
        };
        let (below, above) = (
            self.builder.compare(LLVMIntULE, a[1], b[0]),
            self.builder.compare(LLVMIntULE, b[1], a[0]),
        );
        Ok(self.builder.binary(LLVMOr, below, above))
    }

    fn interval(&mut self, terms: &[(Poly, [Aff; 2])]) -> Written<[Value; 2]> {
        terms.iter().try_fold([self.index.zero(); 2], |[least, greatest], (factor, [low, high])| {
            let (factor, low, high) = (self.poly(factor)?, self.aff(low)?, self.aff(high)?);
            let (a, b) = (self.multiply(factor, low), self.multiply(factor, high));
            let ordered = self.builder.compare(LLVMIntSLT, a, b);
            let (smaller, larger) =
                (self.builder.select(ordered, a, b), self.builder.select(ordered, b, a));
            Ok([self.add(least, smaller), self.add(greatest, larger)])
        })
    }

    /// The address of the first byte, and of the one after the last.
    pub(super) fn extent(&mut self, extent: &Extent) -> Written<[Value; 2]> {
        let (base, offsets) = match extent {
            Extent::Cells { array, first, last } => {
                let memory = self.program.region.arrays[*array]
                    .memory()
                    .ok_or(Unwritten("an extent of no array"))?;
                (
                    self.invariant(self.binding.values[memory.base])?,
                    self.byte_range(memory, first, last)?,
                )
            }
            Extent::Bytes { base, offset, length, .. } => {
                let end = offset.clone() + Poly::from(*length);
                (
                    self.invariant(self.binding.values[*base])?,
                    [self.poly(offset)?, self.poly(&end)?],
                )
            }
            Extent::Errno => (self.errno(), [self.index.zero(), self.index.constant(4)]),
        };
        let base = self.address_bits(base);
        let [start, end] = offsets.map(|offset| self.add(base, offset));
        // Accesses that data skips may lie beyond the ends of memory. Then any byte may be meant.
        let is_ordered = self.builder.compare(LLVMIntSLE, offsets[0], offsets[1]);
        let wraps =
            self.builder.binary(LLVMAnd, is_ordered, self.builder.compare(LLVMIntUGT, start, end));
        Ok([(0, start), (-1, end)]
            .map(|(far, own)| self.builder.select(wraps, self.index.constant(far), own)))
    }

    pub(super) fn errno(&self) -> Value {
        let ty = self.module.pointer().function(&[], false);
        self.builder.call_as(ty, self.module.declare("__errno_location", ty).value(), &[])
    }

    /// The offsets of the first byte of one cell, and of the byte after another.
    pub(super) fn byte_range(
        &mut self,
        memory: &Memory,
        first: &[Aff],
        last: &[Aff],
    ) -> Written<[Value; 2]> {
        let (first, last) =
            (self.row_major(first, &memory.sizes)?, self.row_major(last, &memory.sizes)?);
        let (unit, end) = (self.constant(memory.unit), self.add(last, self.index.constant(1)));
        Ok([self.multiply(first, unit), self.multiply(end, unit)])
    }

    pub(super) fn address_bits(&self, pointer: Value) -> Value {
        self.builder.freeze(self.builder.cast(LLVMPtrToInt, pointer, self.index))
    }
}
