//! Arrays whose rows are reached through a table of pointers: their guard, and their addresses.

use super::heap::HEAP_BYTES;
use super::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::{LLVMIntNE, LLVMIntULT};
use crate::llvm::Opcode::{LLVMAnd, LLVMSub};
use crate::llvm::{Builder, Value};
use crate::model::{Aff, ArrayId, Extent, Int, Memory, RowsUsed, Table};

/// Lists stretches of memory, sorts them, and looks for an overlap.
const LIBRARY: &str = include_str!("rows.ll");
/// Each stretch takes three words, and three more while they are sorted.
const STRETCH_BYTES: Int = 48;

/// The rows of one table that the guard has looked at.
#[derive(Clone, Copy)]
pub struct Checked {
    first: Value,
    count: Value,
    /// Memory that can be read in place of any other row's pointer.
    spare: Value,
}

impl<'a> Emitter<'a> {
    /// Goes on if no row, table or other extent overlaps one that is written.
    pub(super) fn rows_apart(
        &mut self,
        tables: &[RowsUsed],
        others: &[(Extent, bool)],
    ) -> Written<()> {
        let entry = Builder::before(self.module, self.function.blocks()[0].instructions()[0]);
        let spare = entry.alloca(self.module.pointer());
        let (mut lists, mut stretches, mut bytes) = (Vec::new(), Vec::new(), self.index.zero());
        // Bases may need tests of their own, which must not come between `malloc` and `free`.
        self.test(|this| {
            let mut total = this.constant((tables.len() + others.len()) as Int);
            for used in tables {
                let (memory, table) = this.table(used.array)?;
                let (first, touched) = (this.aff(&used.first[0])?, this.cond(&used.when)?);
                let count = this.aff(&(used.last[0].clone() - used.first[0].clone() + 1))?;
                let count = this.builder.select(touched, count, this.index.zero());
                this.tables.insert(used.array, Checked { first, count, spare });
                total = this.add(total, count);

                let (slot, step) = (this.slot(memory, table, first)?, this.constant(table.step));
                let [low, high] = this.byte_range(memory, &used.first[1..], &used.last[1..])?;
                let written = this.index.constant(used.is_written.into());
                lists.push([slot, count, step, low, high, written]);

                let (start, length) = (this.address_bits(slot), this.multiply(count, step));
                let last = this.constant(Int::from(this.module.pointer_bytes()) - table.step);
                let length = this.add(length, last);
                let ends = [start, this.add(start, length)];
                let [start, end] =
                    ends.map(|it| this.builder.select(touched, it, this.index.zero()));
                stretches.push([start, end, this.index.zero()]);
            }
            for (extent, is_written) in others {
                let [start, end] = this.extent(extent)?;
                stretches.push([start, end, this.index.constant((*is_written).into())]);
            }
            bytes = this.multiply(total, this.index.constant(STRETCH_BYTES));
            let fits = this.builder.compare(LLVMIntULT, bytes, this.index.constant(HEAP_BYTES));
            let some = this.builder.compare(LLVMIntNE, bytes, this.index.zero());
            Ok(this.builder.binary(LLVMAnd, fits, some))
        })?;

        let list = self.obtain(bytes)?;
        let mut end = list;
        for arguments in &lists {
            end = self.library("lxform.rows.list", end, arguments)?;
        }
        for arguments in &stretches {
            end = self.library("lxform.rows.add", end, arguments)?;
        }
        let apart = self.library("lxform.rows.apart", list, &[end])?;
        self.free(list);
        self.test(|_| Ok(apart))
    }

    /// The pointer to a row. Unless that is sure to be `accessed`, the row need not exist.
    pub(super) fn row(&mut self, array: ArrayId, row: &Aff, accessed: bool) -> Written<Value> {
        let ((memory, table), row) = (self.table(array)?, self.aff(row)?);
        let mut slot = self.slot(memory, table, row)?;
        if !accessed {
            let Checked { first, count, spare } =
                *self.tables.get(&array).ok_or(Unwritten("rows have no guard"))?;
            let position = self.builder.binary(LLVMSub, row, first);
            let exists = self.builder.compare(LLVMIntULT, position, count);
            slot = self.builder.select(exists, slot, spare);
        }
        let pointer = self.builder.load(self.module.pointer(), slot).aligned(table.alignment);
        // The guard has shown that no store changes the table.
        let scopes: Vec<_> = self.scopes.values().flat_map(|[own, _]| own.operands()).collect();
        pointer.set_metadata("noalias", Some(self.module.md_node(&scopes)));
        Ok(pointer)
    }

    fn table(&self, array: ArrayId) -> Written<(&'a Memory, Table)> {
        let memory = self.program.region.arrays[array].memory();
        memory.and_then(|it| Some((it, it.table?))).ok_or(Unwritten("rows have no table"))
    }

    /// Where the pointer to a row is kept.
    fn slot(&mut self, memory: &Memory, table: Table, row: Value) -> Written<Value> {
        let (base, byte) = (self.invariant(self.binding.values[memory.base])?, self.module.int(8));
        let first = self.builder.offset(byte, base, self.index.constant(table.offset), false);
        Ok(self.builder.offset(byte.array(table.step as u64), first, row, false))
    }

    fn library(&mut self, name: &str, list: Value, arguments: &[Value]) -> Written<Value> {
        if self.module.function(name).is_none() {
            self.module.link_privately(LIBRARY);
        }
        let function = self.module.function(name).ok_or(Unwritten("linking failed"))?;
        Ok(self.builder.call(function, &[&[list], arguments].concat()))
    }
}
