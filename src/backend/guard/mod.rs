//! The tests before the new loops.
//!
//! The guard is a short program, in which each of the [`checks`] is a branch of its own.

pub mod checks;
pub mod inspection;
pub mod inspector;
pub mod invariants;
pub mod overlap;
pub mod rows;
pub mod sample;

use itertools::Itertools;

use self::checks::{Check, checks};
use self::inspection::Watch;
use super::index::Arithmetic;
use super::{Emitter, Unwritten, Written};
use crate::frontend::{EarlyStore, Stage};
use crate::llvm::IntPredicate::{LLVMIntSGE, LLVMIntSLE};
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::{Aff, Assumption, Int};

impl<'a> Emitter<'a> {
    pub(super) fn guard(&mut self) -> Written<()> {
        for check in checks(self.program, self.binding) {
            match &check {
                Check::Cutoff(extents, least) => self.cutoff(extents, *least)?,
                Check::Assumption(claim) | Check::Premise(claim) => self.assume(claim)?,
                Check::Spares(store, cells) => self.test(|this| {
                    let written = this.early_store(store)?;
                    let cells: Vec<_> = cells.iter().map(|cell| this.extent(cell)).try_collect()?;
                    Ok(this.spares(written, &cells))
                })?,
                Check::Inspect(inspection) => self.inspect(inspection, &Watch::default())?,
                Check::Perform(stage) => self.perform(stage)?,
                Check::Tables(tables, others) => self.inspect_tables((tables, others))?,
            }
            let region = &self.program.region;
            self.blame(|| check.claim(region));
        }
        self.prepare()?;
        self.reserve()
    }

    fn perform(&mut self, stage: &Stage) -> Written<()> {
        let Some(field) = &stage.field else { return self.hoist(stage.operation).map(drop) };
        let field = self.with(Arithmetic::Wrapping, |this| this.slot_address(field, &[]))?;
        let length = self.length_at(field, stage.operation);
        self.hoisted.insert(self.binding.first_equal(stage.operation), length);
        Ok(())
    }

    /// The addresses between which a store writes.
    fn early_store(&mut self, store: &EarlyStore) -> Written<[Value; 2]> {
        let mut base = self.invariant(store.base)?;
        if let Some(slot) = &store.slot {
            let offset = self.compute(|this| this.aff(slot))?;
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

    /// Goes on if `values` did not overflow.
    pub(super) fn compute<T>(
        &mut self,
        values: impl FnOnce(&mut Self) -> Written<T>,
    ) -> Written<T> {
        let mut computed = None;
        self.test(|this| {
            computed = Some(values(this)?);
            Ok(this.module.int(1).constant(1))
        })?;
        computed.ok_or(Unwritten("a test was left out"))
    }

    /// This only chooses between two right answers, so it may wrap.
    fn cutoff(&mut self, extents: &[Aff], least: Int) -> Written<()> {
        self.test(|this| {
            let product = this.with(Arithmetic::Wrapping, |this| this.product(extents))?;
            if this.original.predecessors().is_empty() {
                this.first_size = Some(product);
            }
            Ok(this.builder.compare(LLVMIntSGE, product, this.index.constant(least)))
        })?;
        self.large = Some(self.builder.block());
        self.continue_in("lxform.guard");
        Ok(())
    }

    pub(super) fn product(&mut self, factors: &[Aff]) -> Written<Value> {
        factors.iter().try_fold(self.index.constant(1), |product, factor| {
            let factor = self.aff(factor)?;
            Ok(self.multiply(product, factor))
        })
    }

    /// Goes on if an assumption holds. Tables are inspected apart from this.
    fn assume(&mut self, assumption: &'a Assumption) -> Written<()> {
        match assumption {
            Assumption::Holds(_, cond) => self.test(|this| this.cond(cond)),
            Assumption::Bounded { terms, low, high, .. } => self.test(|this| {
                let [least, greatest] = this.interval(terms)?;
                let [low, high] = [low, high]
                    .map(|end| this.index.constant((*end).clamp(i64::MIN.into(), i64::MAX.into())));
                let within = [(LLVMIntSGE, least, low), (LLVMIntSLE, greatest, high)];
                Ok(this.both(within.map(|(how, a, b)| this.builder.compare(how, a, b))))
            }),
            Assumption::Disjoint(a, b) => self.disjoint(a, b),
            Assumption::Passes(passes) => self.sample(passes),
            Assumption::RowsApart { .. } | Assumption::SameLength(_) => Ok(()),
        }
    }

    pub(super) fn errno(&self) -> Value {
        let ty = self.module.pointer().function(&[], false);
        self.builder.call_as(ty, self.module.declare("__errno_location", ty).value(), &[])
    }
}
