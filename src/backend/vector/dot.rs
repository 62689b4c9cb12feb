//! Sums of narrow products, on instructions that multiply neighbouring pairs and add them.
//!
//! Each sum has a vector of partial sums, whose lanes are added up after the loop. The last vector of
//! factors ends with the loop, and counts as zero where it overlaps the one before.

use itertools::Itertools;

use super::Lanes;
use crate::backend::statement::Instance;
use crate::backend::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::LLVMIntSGE;
use crate::llvm::Opcode::{LLVMAdd, LLVMAnd, LLVMSub, LLVMTrunc};
use crate::llvm::Value;
use crate::lower::{Code, DotUnit, For, LANE, Run};
use crate::model::{Aff, DotProduct, Factors, Int, one_var};

/// One copy of a statement.
type Sum<'r> = (&'r Run, DotProduct);

/// How one loop's products are taken.
#[derive(Clone, Copy)]
struct Form {
    unit: DotUnit,
    factor_bytes: u32,
    /// The loop's variable.
    var: usize,
}

impl Form {
    /// The iterations in one vector.
    fn count(self) -> u32 {
        self.unit.bytes / self.factor_bytes
    }
}

impl Emitter<'_> {
    /// The loop stays plain if the target has no such instructions, or it would not fill a vector.
    pub fn dot_loop(&mut self, new: &For, first: Value, last: Value) -> Written<()> {
        let features = self.function.setting("target-features").unwrap_or_default();
        let unit = DotUnit::of(&self.module.triple(), &features).zip(new.dot_bytes);
        let (Some((unit, bytes)), Some(sums)) = (unit, self.sums(new)) else {
            return self.loop_between(new, first, last);
        };
        let factor_bytes = unit.factor_bytes(sums.iter().map(|(_, term)| term.factors));
        let form = Form { unit: unit.narrowed(bytes), factor_bytes, var: new.var };
        let span = self.index.constant(Int::from(form.count()) - 1);
        let last_start = self.builder.binary(LLVMSub, last, span);
        let needed = self.cond(&new.needed)?;
        let is_long = self.both([self.builder.compare(LLVMIntSGE, last_start, first), needed]);
        self.when(is_long, |this| {
            // In a partial tile, each sum that exists has a loop of its own.
            sums.chunk_by(|a, b| a.0.mask == b.0.mask).try_for_each(|alike| {
                let exists = this.cond(&alike[0].0.mask)?;
                this.when(exists, |this| this.accumulate(form, alike, [first, last_start]))
            })
        })?;
        self.when(self.builder.not(is_long), |this| this.loop_between(new, first, last))
    }

    /// The body of a loop, if each of its sums is the same throughout.
    fn sums<'r>(&self, new: &'r For) -> Option<Vec<Sum<'r>>> {
        let sum = |code: &'r Code| {
            let run = code.as_run().filter(|run| run.lanes.is_none() && !run.mask.uses(new.var))?;
            let statement = self.program.statement(run);
            let stays = !run.places[statement.target_index()].uses(new.var);
            Some((run, statement.dot_product().filter(|_| stays)?))
        };
        let is_counted = new.step == 1 && new.multiples_of.is_none();
        new.body.iter().map(sum).collect::<Option<_>>().filter(|_| is_counted)
    }

    /// `starts` are those of the first vector and of the last.
    fn accumulate(&mut self, form: Form, sums: &[Sum], starts: [Value; 2]) -> Written<()> {
        let ([first, last], count) = (starts, Int::from(form.count()));
        let zeros = vec![self.module.int(32).vector(form.unit.bytes / 4).zero(); sums.len()];
        let add_all = |this: &mut Self, start, so_far: &[Value], fresh| {
            this.vars.insert(form.var, start);
            let each = sums.iter().zip(so_far);
            each.map(|(&sum, &so_far)| this.add_products(form, sum, so_far, fresh)).try_collect()
        };
        let before_last = self.builder.binary(LLVMSub, last, self.index.constant(1));
        let partial =
            self.counted_loop([first, before_last], count, &zeros, |this, start, so_far| {
                add_all(this, start, so_far, None)
            })?;
        let (builder, byte) = (&self.builder, self.module.int(8));
        let behind = builder.cast(LLVMTrunc, builder.binary(LLVMSub, first, last), byte);
        let done = builder.binary(LLVMAnd, behind, byte.constant(count - 1));
        let fresh = builder.compare(
            LLVMIntSGE,
            byte.constants(0..count),
            builder.splat(done, form.count()),
        );
        let partial: Vec<Value> = add_all(self, last, &partial, Some(fresh))?;
        for (&(run, term), lanes) in sums.iter().zip(partial) {
            let total = self.builder.intrinsic("llvm.vector.reduce.add", &[lanes.ty()], &[lanes]);
            let (run, values) =
                (&Run { reordered: true, ..run.clone() }, [(term.product, total)].into());
            let statement = self.program.statement(run);
            self.act(&mut Instance { run, statement, values })?;
        }
        self.vars.remove(&form.var);
        Ok(())
    }

    /// Adds the products of one vector of iterations, or of those of them that are `fresh`.
    fn add_products(
        &mut self,
        form: Form,
        (run, term): Sum,
        so_far: Value,
        fresh: Option<Value>,
    ) -> Written<Value> {
        let run = &run.substitute(&one_var(form.var, Aff::var(form.var) + Aff::var(LANE)));
        let statement = self.program.statement(run);
        self.builder.locate_like(self.binding.values[statement.origin]);
        let instance = Instance { run, statement, values: Default::default() };
        let mut lanes = Lanes::all_on(instance, form.count());
        let narrow = self.module.int(8 * form.factor_bytes).vector(form.count());
        let [a, b] = term.operands;
        let wide = [self.vector(&mut lanes, a)?, self.vector(&mut lanes, b)?];
        let mut pair = wide.map(|factor| self.builder.cast(LLVMTrunc, factor, narrow));
        pair[0] = fresh.map_or(pair[0], |fresh| self.builder.select(fresh, pair[0], narrow.zero()));
        if let (Factors::Bytes { unsigned }, 1) = (term.factors, form.factor_bytes) {
            let name = format!("llvm.x86.avx512.vpdpbusd.{}", 8 * form.unit.bytes);
            return Ok(self.builder.intrinsic(
                &name,
                &[],
                &[so_far, pair[unsigned], pair[1 - unsigned]],
            ));
        }
        let name = match form.unit.bytes {
            16 => "llvm.x86.sse2.pmadd.wd",
            32 => "llvm.x86.avx2.pmadd.wd",
            64 => "llvm.x86.avx512.pmaddw.d.512",
            _ => return Err(Unwritten("a dot product of no known width")),
        };
        Ok(self.builder.binary(LLVMAdd, so_far, self.builder.intrinsic(name, &[], &pair)))
    }
}
