//! The tests before the new loops, and the invariant values that they and the loops need.
//!
//! Each test is a branch of its own, so that a bound in memory is only loaded once the tests that
//! make the original load it have passed.

use cranelift_entity::EntityRef;
use itertools::Itertools;

use super::index::Arithmetic;
use super::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::{
    LLVMIntNE, LLVMIntSGE, LLVMIntSLE, LLVMIntSLT, LLVMIntUGT, LLVMIntULE,
};
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::lower::Code;
use crate::model::{
    Aff, Assumption, Extent, Int, Memory, Operation, PARAM_LIMIT, ParamId, ParamSource, Poly,
    ValueId,
};

/// A buffer on the heap holds at most this many bytes; past that, the original loops run.
pub const HEAP_BYTES: Int = 256 << 20;

impl Emitter<'_> {
    pub(super) fn guard(&mut self) -> Written<()> {
        let program = self.program;
        let known_at = self.known_at();
        let in_memory = known_at.iter().any(Option::is_some);
        if !in_memory {
            self.cutoffs()?;
        }
        // Tests go in the order in which the original comes to know their parameters; overlap goes last.
        let turn = |it: &&Assumption| {
            let last = it.params().into_iter().map(|id| (known_at[id.index()], id)).max();
            (matches!(it, Assumption::Disjoint(..) | Assumption::RowsApart { .. }), last)
        };
        for assumption in program.region.assumptions.iter().sorted_by_cached_key(turn) {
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

    /// For each parameter that the region itself computes, the last block that it needs.
    fn known_at(&self) -> Vec<Option<usize>> {
        let block = |id: ValueId| {
            self.binding.blocks.iter().position(|&it| Some(it) == self.binding.values[id].block())
        };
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

    fn product(&mut self, factors: &[Aff]) -> Written<Value> {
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

    fn errno(&self) -> Value {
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
        let copy = match value.opcode() {
            Some(LLVMLoad) => self.builder.load(value.ty(), operands[0]).aligned(value.alignment()),
            _ => self.builder.copy(value, &operands),
        };
        copy.drop_poison_flags();
        self.hoisted.insert(value, copy);
        Ok(copy)
    }

    /// Computes, while a test can still fail, every parameter and base that the loops use.
    fn prepare(&mut self) -> Written<()> {
        let (program, mut params, mut bases) = (self.program, Vec::new(), Vec::new());
        let mut affs: Vec<&Aff> = program.buffers.values().flat_map(|it| &it.lengths).collect();
        for code in program.code.iter().flat_map(Code::walk) {
            match code {
                Code::For(it) => affs.extend([&it.first, &it.last]),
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

    /// Gets the heap buffers, in one piece. Without the memory, the original loops run.
    fn reserve(&mut self) -> Written<()> {
        let heap = self.program.buffers.iter().filter(|(_, it)| it.on_heap).collect_vec();
        if heap.is_empty() {
            return Ok(());
        }
        let (mut offsets, mut total) = (Vec::new(), self.index.zero());
        self.test(|this| {
            for (_, buffer) in &heap {
                offsets.push(total);
                let bytes = this.product(&[&buffer.lengths[..], &[buffer.unit.into()]].concat())?;
                let padded = this.add(bytes, this.index.constant(63));
                let padded = this.builder.binary(LLVMAnd, padded, this.index.constant(-64));
                total = this.add(total, padded);
            }
            Ok(this.builder.compare(LLVMIntULE, total, this.index.constant(HEAP_BYTES)))
        })?;
        let memory = self.obtain(total)?;
        for ((id, _), offset) in heap.into_iter().zip(offsets) {
            let start = if offset.as_int() == Some(0) {
                memory
            } else {
                self.builder.offset(self.module.int(8), memory, offset, true)
            };
            self.buffers.insert(id, start);
        }
        Ok(())
    }

    pub(super) fn release(&mut self) {
        if let Some((first, _)) = self.program.buffers.iter().find(|(_, it)| it.on_heap) {
            self.free(self.buffers[&first]);
        }
    }

    /// Goes on if `malloc` gives this many bytes.
    pub(super) fn obtain(&mut self, total: Value) -> Written<Value> {
        let size = self.module.int(8 * self.module.pointer_bytes());
        let ty = self.module.pointer().function(&[size], false);
        // `malloc` may set `errno`. Volatile, as LLVM need not believe that.
        let errno = self.module.has_errno_location().then(|| self.errno());
        let saved = errno.map(|at| self.builder.load(self.module.int(32), at).volatile());
        let memory = self.builder.call_as(
            ty,
            self.module.declare("malloc", ty).value(),
            &[self.builder.resize(total, size, false)],
        );
        if let Some((saved, at)) = saved.zip(errno) {
            self.builder.store(saved, at).volatile();
        }
        self.test(|this| Ok(this.builder.compare(LLVMIntNE, memory, memory.ty().zero())))?;
        Ok(memory)
    }

    pub(super) fn free(&self, memory: Value) {
        let ty = self.module.void().function(&[self.module.pointer()], false);
        self.builder.call_as(ty, self.module.declare("free", ty).value(), &[memory]);
    }
}
