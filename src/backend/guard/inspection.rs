//! The loops of the guard: over the slots of tables, and over arrays of indices.

use crate::backend::index::Arithmetic;
use crate::backend::{Emitter, Unwritten, Written};
use crate::frontend::{Claim, Inspection, Probe, Slot};
use crate::isl::Ast;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntSLE};
use crate::llvm::Opcode::LLVMPtrToInt;
use crate::llvm::Value;
use crate::model::{Aff, ArrayId, Indices, Int};

/// What the rows that are written must spare.
#[derive(Default)]
pub struct Watch {
    /// The addresses between which sizes, pointers and tables lie.
    pub stretches: Vec<[Value; 2]>,
    /// For each array, the bytes from a row's pointer to the first one in use, and past the last.
    pub rows: Vec<(ArrayId, [Value; 2])>,
}

impl Emitter<'_> {
    /// Goes on if each slot is as its probe claims.
    pub fn inspect(&mut self, inspection: &Inspection, watch: &Watch) -> Written<()> {
        // What is first computed within a loop would not be known after it.
        self.compute(|this| {
            for probe in &inspection.probes {
                this.invariant(probe.slot.table)?;
            }
            inspection.params().into_iter().try_for_each(|id| this.param(id).map(drop))
        })?;
        self.with(Arithmetic::Wrapping, |this| this.visit(&inspection.code, inspection, watch))
    }

    fn visit(&mut self, code: &[Ast], inspection: &Inspection, watch: &Watch) -> Written<()> {
        code.iter().try_for_each(|node| match node {
            Ast::For { var, first, last, step, body } => {
                let ends = [self.aff(first)?, self.aff(last)?];
                self.counted_loop(ends, *step, &[], |this, counter, _| {
                    this.vars.insert(*var, counter);
                    this.visit(body, inspection, watch)?;
                    this.vars.remove(var);
                    Ok(Vec::new())
                })
                .map(drop)
            }
            Ast::If { cond, yes, no } => {
                let holds = self.cond(cond)?;
                self.when(holds, |this| this.visit(yes, inspection, watch))?;
                self.when(self.builder.not(holds), |this| this.visit(no, inspection, watch))
            }
            Ast::Run { input, point } => self.probe(&inspection.probes[*input], point, watch),
        })
    }

    fn probe(&mut self, probe: &Probe, point: &[Aff], watch: &Watch) -> Written<()> {
        let slot = self.slot_address(&probe.slot, point)?;
        match probe.claim {
            Claim::Length(length) => {
                let (found, expected) = (self.length_at(slot, length), self.invariant(length)?);
                self.test(|this| Ok(this.builder.compare(LLVMIntEQ, found, expected)))
            }
            Claim::Spares(array) => {
                let own = watch.rows.iter().find(|(id, _)| *id == array);
                let &(_, offsets) = own.ok_or(Unwritten("rows have no extent"))?;
                let row = self.builder.load(self.module.pointer(), slot).aligned(1);
                self.test(|this| {
                    let row = this.stretch(row, offsets);
                    Ok(this.spares(row, &watch.stretches))
                })
            }
        }
    }

    /// The address of a slot, with `point` for the dimensions.
    pub fn slot_address(&mut self, slot: &Slot, point: &[Aff]) -> Written<Value> {
        let mut address = self.invariant(slot.table)?;
        for (level, offset) in slot.offsets.iter().enumerate() {
            if level > 0 {
                address = self.builder.load(self.module.pointer(), address).aligned(1);
            }
            let bytes = self.aff(&offset.at(point))?;
            address = self.builder.offset(self.module.int(8), address, bytes, false);
        }
        Ok(address)
    }

    /// What the instruction `length` gives for the field at this address.
    pub fn length_at(&self, field: Value, length: Value) -> Value {
        let (builder, ty) = (&self.builder, length.ty());
        let Some(&Some(to_end)) = self.binding.lengths.get(&length) else {
            return builder.freeze(builder.load(ty, field).aligned(1));
        };
        let [start, end] = [0, to_end].map(|bytes| {
            let at = builder.offset(self.module.int(8), field, self.index.constant(bytes), false);
            builder.cast(LLVMPtrToInt, builder.load(self.module.pointer(), at).aligned(1), ty)
        });
        let difference = builder.copy(length, &[end, start]);
        difference.drop_poison_flags();
        builder.freeze(difference)
    }

    /// The least and the greatest of some indices. Without any, they are in the wrong order.
    pub fn range(&mut self, indices: &Indices) -> Written<[Value; 2]> {
        if let Some(&(_, known)) = self.ranges.iter().find(|(other, _)| other == indices) {
            return Ok(known);
        }
        let memory = self.program.region.arrays[indices.array].memory();
        let base = memory.ok_or(Unwritten("indices are in no array"))?.base;
        let (base, ty) =
            (self.invariant(self.binding.values[base])?, self.module.int(indices.bits));
        let ends = self.compute(|this| {
            let (any, last) = (this.cond(&indices.when)?, this.poly(&indices.last)?);
            let [first, none] = [this.poly(&indices.first)?, this.index.constant(i64::MIN.into())];
            Ok([
                this.builder.select(any, first, this.index.zero()),
                this.builder.select(any, last, none),
            ])
        })?;
        let (names, half) = match indices.is_signed {
            true => (["llvm.smin", "llvm.smax"], Int::pow(2, indices.bits - 1)),
            false => (["llvm.umin", "llvm.umax"], 0),
        };
        let start = [ty.constant(half - 1), ty.constant(-half)];
        let found = self.counted_loop(ends, indices.step, &start, |this, bytes, so_far| {
            let builder = &this.builder;
            let at = builder.offset(this.module.int(8), base, bytes, true);
            let index = builder.freeze(builder.load(ty, at).aligned(1));
            let each = names.iter().zip(so_far);
            Ok(each.map(|(name, &known)| builder.intrinsic(name, &[ty], &[known, index])).collect())
        })?;
        let range = [0, 1].map(|at| self.builder.resize(found[at], self.index, indices.is_signed));
        self.ranges.push((indices.clone(), range));
        Ok(range)
    }

    /// A loop from the first of `ends` to the second. `body` gets the counter and the values that the
    /// loop carries, and gives those for the next iteration. Returns the last ones.
    pub fn counted_loop(
        &mut self,
        [first, last]: [Value; 2],
        step: Int,
        start: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Written<Vec<Value>>,
    ) -> Written<Vec<Value>> {
        let before = self.builder.block();
        self.continue_in("lxform.inspect");
        let header = self.builder.block();
        let phi = |&value: &Value| self.builder.phi(value.ty(), &[(value, before)]);
        let (counter, carried) = (phi(&first), start.iter().map(phi).collect::<Vec<_>>());
        let [inside, after] = ["lxform.inspect", "lxform.guard"].map(|name| self.block(name));
        self.builder.branch(self.builder.compare(LLVMIntSLE, counter, last), inside, after);
        self.builder.move_to(inside);
        let mut next = body(self, counter, &carried)?;
        next.push(self.builder.add_nsw(counter, self.index.constant(step)));
        for (phi, value) in carried.iter().chain([&counter]).zip(next) {
            phi.add_incoming(value, self.builder.block());
        }
        self.builder.jump(header);
        self.builder.move_to(after);
        Ok(carried)
    }
}
