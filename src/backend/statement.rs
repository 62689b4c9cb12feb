//! One instance of a statement.

use std::collections::HashMap;

use itertools::Itertools;

use super::index::Arithmetic;
use super::{Emitter, Written};
use crate::contracts;
use crate::llvm::{Block, Value};
use crate::lower::{self, Code, Place, Run, Store};
use crate::model::{Action, Cond, Guard, NodeId, OpKind, Operation, Poly, Statement, vars_from};

/// A statement being written, and the values of its nodes so far.
#[derive(Clone)]
pub struct Instance<'a> {
    pub run: &'a Run,
    pub statement: &'a Statement,
    pub values: HashMap<NodeId, Value>,
}

impl Instance<'_> {
    /// Gives `result` the flags of the operation that it stands for, as far as they still hold.
    pub fn finish(&self, node: NodeId, result: Value) -> Value {
        // A maximum has no partial result that could overflow.
        if self.run.reordered
            && result.intrinsic().as_deref() != Some("llvm.maxnum")
            && self
                .statement
                .reduction
                .as_ref()
                .is_some_and(|reduction| reduction.chain.contains(&node))
        {
            result.drop_poison_flags();
        }
        result
    }
}

fn is_truth_in_buffer(value: Value, place: &Place) -> bool {
    value.ty().int_bits() == Some(1) && matches!(place.store, Store::Buffer(_))
}

impl Emitter<'_> {
    pub(super) fn run(&mut self, run: &Run, siblings: &[Code]) -> Written<()> {
        let statement = self.program.statement(run);
        self.builder.locate_like(self.binding.values[statement.origin]);
        let speculated = lower::speculated(run, siblings, self.program);
        let run = speculated.as_ref().unwrap_or(run);
        let mut instance = Instance { run, statement, values: HashMap::new() };
        let stored = self.stored.take();
        if let Some(lanes) = run.lanes {
            return self.vector_run(instance, lanes, stored);
        }
        if run.mask == Cond::TRUE && statement.guard.is_always() {
            return self.act(&mut instance);
        }
        let (inside, after) = (self.block("exists"), self.block("after"));
        let exists = self.cond(&run.mask)?;
        self.builder.branch(exists, inside, after);
        self.builder.move_to(inside);
        self.load_early(&mut instance, siblings)?;
        self.pass(&mut instance, &statement.guard, after)?;
        self.act(&mut instance)?;
        self.builder.jump(after);
        self.builder.move_to(after);
        Ok(())
    }

    /// Goes on if the guard holds, and else to `failed`.
    pub(super) fn pass(
        &mut self,
        instance: &mut Instance,
        guard: &Guard,
        failed: Block,
    ) -> Written<()> {
        let (holds, expected) = match guard {
            Guard::All(parts) => {
                return parts.iter().try_for_each(|part| self.pass(instance, part, failed));
            }
            Guard::Test(node, expected) => (self.node(instance, *node)?, *expected),
            Guard::Within(cond) => (self.cond(&cond.at(&instance.run.counters))?, true),
            Guard::Any(parts) => {
                let passed = self.block("passed");
                for part in parts {
                    let next = self.block("or");
                    self.pass(&mut instance.clone(), part, next)?;
                    self.builder.jump(passed);
                    self.builder.move_to(next);
                }
                self.builder.jump(failed);
                self.builder.move_to(passed);
                return Ok(());
            }
        };
        let passed = self.block("passed");
        let (yes, no) = if expected { (passed, failed) } else { (failed, passed) };
        self.builder.branch(holds, yes, no);
        self.builder.move_to(passed);
        Ok(())
    }

    pub(super) fn act(&mut self, instance: &mut Instance) -> Written<()> {
        match instance.statement.action {
            Action::Assign { target, value } => {
                let (mut value, address) =
                    (self.node(instance, value)?, self.accessed(instance, target)?);
                let place = &instance.run.places[target];
                if is_truth_in_buffer(value, place) {
                    value = self.to_cells(value, place, self.truth_cell(place));
                }
                self.annotate(
                    self.builder.store(value, address),
                    &instance.statement.accesses[target],
                    &instance.run.places[target],
                );
            }
            Action::Fill { target, byte, length } => {
                let (byte, length) = (self.node(instance, byte)?, self.node(instance, length)?);
                let address = self.accessed(instance, target)?;
                self.transfer(address, byte, length, false);
            }
            Action::Copy { target, source, length } => {
                let (length, from) =
                    (self.node(instance, length)?, self.accessed(instance, source)?);
                let (to, places) = (self.accessed(instance, target)?, &instance.run.places);
                self.transfer(to, from, length, places[target].store == places[source].store);
            }
        }
        Ok(())
    }

    fn accessed(&mut self, instance: &mut Instance, access: usize) -> Written<Value> {
        match instance.statement.accesses[access].address {
            Some(computed) => self.node(instance, computed),
            None => self.address(&instance.run.places[access], true),
        }
    }

    pub(super) fn node(&mut self, instance: &mut Instance, id: NodeId) -> Written<Value> {
        if let Some(&known) = instance.values.get(&id) {
            return Ok(known);
        }
        let node = &instance.statement.nodes[id];
        let original = self.binding.values[node.value];
        let value = match &node.operation {
            Operation::Invariant(_) => self.invariant(original)?,
            Operation::Read(access) => {
                let address = self.accessed(instance, *access)?;
                let place = &instance.run.places[*access];
                let is_truth = is_truth_in_buffer(original, place);
                let ty = if is_truth { self.truth_cell(place) } else { original.ty() };
                let load = self.builder.load(ty, address);
                self.annotate(load, &instance.statement.accesses[*access], place);
                if is_truth { self.to_truth(load, place) } else { load }
            }
            Operation::Index(poly) => {
                let wide = self.counted(instance.run, poly)?;
                self.builder.resize(wide, original.ty(), true)
            }
            Operation::Pointer(base, bytes) => {
                let (base, bytes) =
                    (self.node(instance, *base)?, self.counted(instance.run, bytes)?);
                self.builder.offset(self.module.int(8), base, bytes, false)
            }
            Operation::Apply(OpKind::Repeat, operands) => {
                let flag = self.node(instance, operands[0])?;
                self.repeat(instance.statement, flag);
                flag
            }
            Operation::Apply(_, operands) => {
                let operands: Vec<_> =
                    operands.iter().map(|&operand| self.node(instance, operand)).try_collect()?;
                let copy = self.builder.copy(original, &operands);
                contracts::strip_moved(copy);
                instance.finish(id, copy)
            }
        };
        instance.values.insert(id, value);
        Ok(value)
    }

    pub(super) fn counted(&mut self, run: &Run, poly: &Poly) -> Written<Value> {
        self.with(Arithmetic::Wrapping, |this| {
            this.poly(&poly.substitute(&vars_from(&run.counters)))
        })
    }
}
