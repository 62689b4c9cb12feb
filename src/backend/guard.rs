//! The tests before the new loops.
//!
//! The guard is a short program, in which each test is a branch of its own. The frontend's stages say
//! what it may read from memory, and when. Each assumption that a stage may rely on is tested as
//! soon as its parameters are known, and so is each cutoff. Overlap comes next, and rows last.

use itertools::Itertools;

use super::index::Arithmetic;
use super::inspection::Watch;
use super::{Emitter, Unwritten, Written};
use crate::frontend::{EarlyStore, Stage};
use crate::llvm::IntPredicate::{LLVMIntSGE, LLVMIntSLE};
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::{Aff, Assumption, Extent, Int, ParamId};

impl<'a> Emitter<'a> {
    pub(super) fn guard(&mut self) -> Written<()> {
        let (program, stages) = (self.program, &self.binding.stages);
        let assumptions = &program.region.assumptions;
        let tests = assumptions.iter().into_group_map_by(|assumption| self.turn(assumption));
        let cutoffs = program.cutoffs.iter().into_group_map_by(|(extents, _)| {
            self.stages_for(extents.iter().flat_map(Aff::params))
        });
        let mut spared = Vec::new();
        for turn in 0..=stages.len() + 2 {
            for (extents, least) in cutoffs.get(&turn).into_iter().flatten() {
                self.cutoff(extents, *least)?;
                self.blame(|| "the nest is large enough to gain".into());
            }
            for assumption in tests.get(&turn).into_iter().flatten() {
                self.assume(assumption)?;
                self.blame(|| program.region.claim(assumption));
            }
            if let Some(stage) = stages.get(turn) {
                self.stage(stage, &mut spared)?;
                self.blame(|| "sizes and pointers can be read in advance".into());
            }
        }
        // This takes more than constant time, so it comes after all that may fail sooner.
        let rows = assumptions.iter().find_map(|assumption| match assumption {
            Assumption::RowsApart { tables, others } => Some((&tables[..], &others[..])),
            _ => None,
        });
        self.inspect_tables(rows.unwrap_or_default())?;
        self.blame(|| "the rows of tables are alike and apart".into());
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

    /// The number of stages before an assumption is tested, or more than all.
    fn turn(&self, assumption: &Assumption) -> usize {
        let (for_params, all) = (self.stages_for(assumption.params()), self.binding.stages.len());
        match assumption {
            Assumption::Holds(..) | Assumption::Bounded { .. } => for_params,
            // Stages rely on this for the calls that come before them.
            Assumption::Disjoint(Extent::Bytes { base, .. }, Extent::Errno) => {
                for_params.max(self.binding.stages_for(self.binding.values[*base]).unwrap_or(all))
            }
            // Indices may be read once it is known that no store changes their number.
            Assumption::Disjoint(a, b) if a.indices().chain(b.indices()).next().is_some() => {
                all + 2
            }
            _ => all + 1,
        }
    }

    /// `spared` holds the pairs of a store and a cell that earlier stages have tested.
    fn stage(
        &mut self,
        stage: &'a Stage,
        spared: &mut Vec<(&'a EarlyStore, &'a Extent)>,
    ) -> Written<()> {
        for premise in &stage.premises {
            self.assume(premise)?;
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
                let cells: Vec<_> = cells.iter().map(|cell| this.extent(cell)).try_collect()?;
                Ok(this.spares(written, &cells))
            })?;
            spared.extend(cells.into_iter().map(|cell| (store, cell)));
        }
        if let Some(inspection) = &stage.inspection {
            self.inspect(inspection, &Watch::default())?;
        }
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
            Ok(this.builder.compare(LLVMIntSGE, product, this.index.constant(least)))
        })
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
            Assumption::RowsApart { .. } | Assumption::SameLength(_) => Ok(()),
        }
    }

    pub(super) fn errno(&self) -> Value {
        let ty = self.module.pointer().function(&[], false);
        self.builder.call_as(ty, self.module.declare("__errno_location", ty).value(), &[])
    }
}
