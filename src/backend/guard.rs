//! The tests before the new loops.
//!
//! The guard is a short program, in which each test is a branch of its own. The frontend's stages say
//! what it may read from memory, and when. Each assumption that a stage may rely on is tested as
//! soon as its parameters are known, and so is each cutoff. Overlap comes next, and rows last.

use itertools::Itertools;

use super::index::Arithmetic;
use super::{Emitter, Unwritten, Written};
use crate::frontend::{EarlyStore, Stage};
use crate::llvm::IntPredicate::{LLVMIntSGE, LLVMIntSLE, LLVMIntSLT, LLVMIntUGT, LLVMIntULE};
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::{Aff, Assumption, Extent, Int, Memory, ParamId, Poly};

impl<'a> Emitter<'a> {
    pub(super) fn guard(&mut self) -> Written<()> {
        let (program, stages) = (self.program, &self.binding.stages);
        let assumptions = &program.region.assumptions;
        let tests = assumptions.iter().into_group_map_by(|assumption| self.turn(assumption));
        let cutoffs = program.cutoffs.iter().into_group_map_by(|(extents, _)| {
            self.stages_for(extents.iter().flat_map(Aff::params))
        });
        let mut spared = Vec::new();
        for turn in 0..=stages.len() + 1 {
            for (extents, least) in cutoffs.get(&turn).into_iter().flatten() {
                self.cutoff(extents, *least)?;
            }
            for assumption in tests.get(&turn).into_iter().flatten() {
                self.test(|this| this.assumption(assumption))?;
            }
            if let Some(stage) = stages.get(turn) {
                self.stage(stage, &mut spared)?;
            }
        }
        // This takes more than constant time, so it comes after all that may fail sooner.
        for assumption in assumptions {
            if let Assumption::RowsApart { tables, others } = assumption {
                self.rows_apart(tables, others)?;
            }
        }
        self.prepare()?;
        self.reserve()
    }

    /// The number of stages that these parameters need.
    fn stages_for(&self, params: impl IntoIterator<Item = ParamId>) -> usize {
        let each = params.into_iter().map(|id| {
            let stages = self.binding.stages_for_param(&self.program.region.params, id);
            stages.unwrap_or(self.binding.stages.len())
        });
        each.max().unwrap_or(0)
    }

    /// The number of stages before an assumption is tested, or one more than all.
    fn turn(&self, assumption: &Assumption) -> usize {
        let (for_params, all) = (self.stages_for(assumption.params()), self.binding.stages.len());
        match assumption {
            Assumption::Holds(..) | Assumption::Bounded { .. } => for_params,
            // Stages rely on this for the calls that come before them.
            Assumption::Disjoint(Extent::Bytes { base, .. }, Extent::Errno) => {
                for_params.max(self.binding.stages_for(self.binding.values[*base]).unwrap_or(all))
            }
            Assumption::Disjoint(..) | Assumption::RowsApart { .. } => all + 1,
        }
    }

    /// `spared` holds the pairs of a store and a cell that earlier stages have tested.
    fn stage(
        &mut self,
        stage: &'a Stage,
        spared: &mut Vec<(&'a EarlyStore, &'a Extent)>,
    ) -> Written<()> {
        for premise in &stage.premises {
            self.test(|this| this.assumption(premise))?;
        }
        for store in &stage.stores {
            let is_new = |cell: &&Extent| {
                !spared.iter().any(|(known, seen)| known.is_like(store) && seen == cell)
            };
            let cells = store.spares.iter().filter(is_new).collect_vec();
            if cells.is_empty() {
                continue;
            }
            self.test(|this| {
                let written = this.early_store(store)?;
                cells.iter().try_fold(this.module.int(1).constant(1), |so_far, cell| {
                    let cell = this.extent(cell)?;
                    Ok(this.builder.binary(LLVMAnd, so_far, this.are_apart(written, cell)))
                })
            })?;
            spared.extend(cells.into_iter().map(|cell| (store, cell)));
        }
        self.hoist(stage.operation).map(drop)
    }

    /// The addresses between which a store writes.
    fn early_store(&mut self, store: &EarlyStore) -> Written<[Value; 2]> {
        let mut base = self.invariant(store.base)?;
        if let Some(slot) = &store.slot {
            let mut offset = self.index.zero();
            self.test(|this| {
                offset = this.aff(slot)?;
                Ok(this.module.int(1).constant(1))
            })?;
            let slot = self.builder.offset(self.module.int(8), base, offset, false);
            base = self.builder.load(self.module.pointer(), slot).aligned(1);
        }
        let offsets = self.interval(&store.offsets)?;
        Ok(self.stretch(base, offsets))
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

    /// This only chooses between two right answers, so it may wrap.
    fn cutoff(&mut self, extents: &[Aff], least: Int) -> Written<()> {
        self.test(|this| {
            let product = this.with(Arithmetic::Wrapping, |this| this.product(extents))?;
            Ok(this.builder.compare(LLVMIntSGE, product, this.index.constant(least)))
        })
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
        Ok(self.are_apart(a, b))
    }

    fn are_apart(&self, a: [Value; 2], b: [Value; 2]) -> Value {
        let (below, above) = (
            self.builder.compare(LLVMIntULE, a[1], b[0]),
            self.builder.compare(LLVMIntULE, b[1], a[0]),
        );
        self.builder.binary(LLVMOr, below, above)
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
        Ok(self.stretch(base, offsets))
    }

    fn stretch(&mut self, base: Value, offsets: [Value; 2]) -> [Value; 2] {
        let base = self.address_bits(base);
        let [start, end] = offsets.map(|offset| self.add(base, offset));
        // Accesses that data skips may lie beyond the ends of memory. Then any byte may be meant.
        let is_ordered = self.builder.compare(LLVMIntSLE, offsets[0], offsets[1]);
        let wraps =
            self.builder.binary(LLVMAnd, is_ordered, self.builder.compare(LLVMIntUGT, start, end));
        [(0, start), (-1, end)]
            .map(|(far, own)| self.builder.select(wraps, self.index.constant(far), own))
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
