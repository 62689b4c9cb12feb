//! The test that two extents share no byte.
//!
//! Most lie one above the other. If they do not, they may still be blocks of one matrix, or the input
//! and the output of a call in place.

use itertools::Itertools;

use crate::backend::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::*;
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::{Aff, ArrayId, Extent, Memory, Poly, Reached};

/// The addresses of the first byte, and of the one after the last.
type Stretch = [Value; 2];

/// The box around an array's accesses.
struct Cells<'a> {
    array: ArrayId,
    memory: &'a Memory,
    first: &'a [Aff],
    last: &'a [Aff],
}

impl Cells<'_> {
    /// Whether rows of the last `level` dimensions are used whole, which leaves no columns to others.
    fn fills_rows(&self, level: usize) -> bool {
        let bounds = self.first.iter().zip(self.last).rev();
        let mut dimensions = bounds.zip(self.memory.sizes.iter().rev()).take(level);
        level <= self.memory.sizes.len()
            && dimensions.all(|((first, last), size)| last.clone() - first.clone() + 1 == *size)
    }
}

impl<'a> Emitter<'a> {
    /// Goes on if the loops may treat two extents as disjoint.
    pub fn disjoint(&mut self, a: &'a Extent, b: &'a Extent) -> Written<()> {
        let ends = [self.measure(a)?, self.measure(b)?];
        let is_plain = |[a, b]: &[Cells; 2]| {
            a.first.len() == 1 && b.first.len() == 1 && !self.program.may_coincide(a.array, b.array)
        };
        let cells = self.cells(a).zip(self.cells(b)).map(|(a, b)| [a, b]);
        let Some(cells) = cells.filter(|cells| !is_plain(cells)) else {
            return self.test(|this| Ok(this.are_apart(ends[0], ends[1])));
        };
        self.when(self.builder.not(self.are_apart(ends[0], ends[1])), |this| {
            this.test(|this| {
                let mut ways = vec![this.coincide(&cells)?];
                for level in 1..cells[0].first.len().max(cells[1].first.len()) {
                    if !cells.iter().any(|cells| cells.fills_rows(level)) {
                        ways.push(this.interleave(&cells, ends, level)?);
                    }
                }
                Ok(this.either(ways))
            })
        })
    }

    /// Goes on if the ends of an extent can be computed. That is done once, for all of its pairs.
    fn measure(&mut self, extent: &'a Extent) -> Written<Stretch> {
        if let Some(&(_, known)) = self.extents.iter().find(|(other, _)| *other == extent) {
            return Ok(known);
        }
        extent.indices().try_for_each(|(_, indices)| self.range(indices).map(drop))?;
        let ends = self.compute(|this| this.extent(extent))?;
        self.extents.push((extent, ends));
        Ok(ends)
    }

    fn cells(&self, extent: &'a Extent) -> Option<Cells<'a>> {
        let Extent::Cells { array, first, last } = extent else { return None };
        let memory =
            self.program.region.arrays[*array].memory().filter(|own| own.is_rectangle())?;
        Some(Cells { array: *array, memory, first, last })
    }

    /// Whether two arrays are the same, where the new loops allow that.
    fn coincide(&mut self, [a, b]: &[Cells; 2]) -> Written<Value> {
        if !self.program.may_coincide(a.array, b.array) {
            return Ok(self.module.int(1).zero());
        }
        let [ours, theirs] = [a, b].map(|cells| self.binding.values[cells.memory.base]);
        let [ours, theirs] = [self.invariant(ours)?, self.invariant(theirs)?];
        let mut same = vec![[ours, theirs].map(|base| self.address_bits(base))];
        for (ours, theirs) in a.memory.sizes.iter().zip(&b.memory.sizes) {
            same.push([self.aff(ours)?, self.aff(theirs)?]);
        }
        Ok(self.both(same.into_iter().map(|[a, b]| self.builder.compare(LLVMIntEQ, a, b))))
    }

    /// Whether the two keep to different columns, if memory is seen as rows that each hold the last
    /// `level` dimensions of one of them.
    fn interleave(
        &mut self,
        cells: &[Cells; 2],
        ends: [Stretch; 2],
        level: usize,
    ) -> Written<Value> {
        let rows = [self.rows_of(&cells[0], level)?, self.rows_of(&cells[1], level)?];
        let [pitch, _] = rows[0].or(rows[1]).ok_or(Unwritten("no extent has rows"))?;
        let builder = &self.builder;
        // An array with rows of another length counts as one row.
        let [ours, theirs] = [0, 1].map(|at| {
            let whole = builder.binary(LLVMSub, ends[at][1], ends[at][0]);
            let own = |[own, width]: [Value; 2]| {
                builder.select(builder.compare(LLVMIntEQ, own, pitch), width, whole)
            };
            rows[at].map_or(whole, own)
        });
        let is_positive = builder.compare(LLVMIntSGT, pitch, self.index.zero());
        let pitch = builder.freeze(builder.select(is_positive, pitch, self.index.constant(1)));
        let [from, to] = ends.map(|[start, _]| builder.binary(LLVMURem, start, pitch));
        let ahead = builder.binary(LLVMSub, to, from);
        let round = builder.binary(LLVMAdd, ahead, pitch);
        let ahead = builder.select(builder.compare(LLVMIntULT, to, from), round, ahead);
        // An extent that wraps round the end of memory was taken to start at 0.
        let are_exact = ends.map(|[start, _]| builder.compare(LLVMIntNE, start, self.index.zero()));
        let fit = [
            builder.compare(LLVMIntULE, ours, ahead),
            builder.compare(LLVMIntULE, theirs, builder.binary(LLVMSub, pitch, ahead)),
        ];
        Ok(self.both([is_positive].into_iter().chain(are_exact).chain(fit)))
    }

    /// The bytes from one row of the last `level` dimensions to the next, and those in use in each.
    fn rows_of(&mut self, cells: &Cells, level: usize) -> Written<Option<[Value; 2]>> {
        let Some(from) = cells.memory.sizes.len().checked_sub(level) else { return Ok(None) };
        let (unit, sizes) = (cells.memory.unit, &cells.memory.sizes[from..]);
        let pitch = self.product(&[sizes, &[unit.into()]].concat())?;
        let spans = cells.first.iter().zip(cells.last).skip(from + 1);
        let spans = spans.map(|(first, last)| last.clone() - first.clone()).collect_vec();
        let span = self.row_major(&spans, &sizes[1..])?;
        let count = self.add(span, self.index.constant(1));
        Ok(Some([pitch, self.multiply(count, self.index.constant(unit))]))
    }

    pub fn both(&self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let all = conditions.into_iter().reduce(|a, b| self.builder.binary(LLVMAnd, a, b));
        all.unwrap_or(self.module.int(1).constant(1))
    }

    pub fn either(&self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let any = conditions.into_iter().reduce(|a, b| self.builder.binary(LLVMOr, a, b));
        any.unwrap_or(self.module.int(1).zero())
    }

    pub fn are_apart(&self, a: Stretch, b: Stretch) -> Value {
        let is_below = |(a, b): (Stretch, Stretch)| self.builder.compare(LLVMIntULE, a[1], b[0]);
        self.either([(a, b), (b, a)].map(is_below))
    }

    pub fn spares(&self, written: Stretch, others: &[Stretch]) -> Value {
        self.both(others.iter().map(|&other| self.are_apart(written, other)))
    }

    pub fn extent(&mut self, extent: &Extent) -> Written<Stretch> {
        let values = &self.binding.values;
        let (base, offsets) = match extent {
            Extent::Cells { array, first, last } => {
                let memory = self.program.region.arrays[*array].memory();
                let memory = memory.ok_or(Unwritten("an extent of no array"))?;
                (self.invariant(values[memory.base])?, self.byte_range(memory, first, last)?)
            }
            Extent::Bytes { base, offset, length, .. } => {
                let end = offset.clone() + Poly::from(length.clone());
                (self.invariant(values[*base])?, [self.poly(offset)?, self.poly(&end)?])
            }
            Extent::Indexed { base, parts, .. } => {
                let each: Vec<_> = parts.iter().map(|part| self.reached(part)).try_collect()?;
                let hull = each.into_iter().reduce(|[low, high], [first, end]| {
                    [self.in_order(low, first)[0], self.in_order(high, end)[1]]
                });
                (self.invariant(values[*base])?, hull.ok_or(Unwritten("an extent of no access"))?)
            }
            Extent::Errno => (self.errno(), [self.index.zero(), self.index.constant(4)]),
        };
        Ok(self.stretch(base, offsets))
    }

    fn reached(&mut self, part: &Reached) -> Written<[Value; 2]> {
        let mut sum = self.interval(&part.terms)?;
        for (factor, indices) in &part.indices {
            let (factor, range) = (self.poly(factor)?, self.range(indices)?);
            sum = self.add_multiple(sum, factor, range);
        }
        Ok(sum)
    }

    /// The least and the greatest sum of these factors, each times a number within its bounds.
    pub fn interval(&mut self, terms: &[(Poly, [Aff; 2])]) -> Written<[Value; 2]> {
        terms.iter().try_fold([self.index.zero(); 2], |sum, (factor, [low, high])| {
            let (factor, bounds) = (self.poly(factor)?, [self.aff(low)?, self.aff(high)?]);
            Ok(self.add_multiple(sum, factor, bounds))
        })
    }

    fn add_multiple(&mut self, sum: [Value; 2], factor: Value, bounds: [Value; 2]) -> [Value; 2] {
        let [a, b] = bounds.map(|bound| self.multiply(factor, bound));
        let [smaller, larger] = self.in_order(a, b);
        [self.add(sum[0], smaller), self.add(sum[1], larger)]
    }

    fn in_order(&self, a: Value, b: Value) -> [Value; 2] {
        let is_less = self.builder.compare(LLVMIntSLT, a, b);
        [self.builder.select(is_less, a, b), self.builder.select(is_less, b, a)]
    }

    pub fn stretch(&mut self, base: Value, offsets: [Value; 2]) -> Stretch {
        let base = self.address_bits(base);
        let [start, end] = offsets.map(|offset| self.add(base, offset));
        // Accesses that data skips may lie beyond the ends of memory. Then any byte may be meant.
        let is_ordered = self.builder.compare(LLVMIntSLE, offsets[0], offsets[1]);
        let wraps = self.both([is_ordered, self.builder.compare(LLVMIntUGT, start, end)]);
        [(0, start), (-1, end)]
            .map(|(far, own)| self.builder.select(wraps, self.index.constant(far), own))
    }

    /// The offsets of the first byte of one cell, and of the byte after another.
    pub fn byte_range(
        &mut self,
        memory: &Memory,
        first: &[Aff],
        last: &[Aff],
    ) -> Written<[Value; 2]> {
        let [first, last] = if memory.has_strides {
            let strides = memory.sizes.iter().cloned().chain([1.into()]).map(Poly::from);
            let bounds = first.iter().zip(last).map(|(low, high)| [low.clone(), high.clone()]);
            self.interval(&strides.zip(bounds).collect_vec())?
        } else {
            [self.row_major(first, &memory.sizes)?, self.row_major(last, &memory.sizes)?]
        };
        let (unit, end) = (self.constant(memory.unit), self.add(last, self.index.constant(1)));
        Ok([self.multiply(first, unit), self.multiply(end, unit)])
    }

    pub fn address_bits(&self, pointer: Value) -> Value {
        self.builder.freeze(self.builder.cast(LLVMPtrToInt, pointer, self.index))
    }
}
