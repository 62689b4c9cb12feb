//! Arrays whose rows are reached through a table of pointers: their guard, and their addresses.

use std::ops::Range;

use itertools::Itertools;

use super::inspector::Inspector;
use super::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::LLVMIntULT;
use crate::llvm::Opcode::LLVMSub;
use crate::llvm::{Builder, Function, Value};
use crate::model::{Aff, ArrayId, Extent, Int, Memory, RowsUsed, Table};

/// The 64-bit fields of a list, as `rows.ll` lays them out.
const FIELDS: u64 = 9;
/// The field that is 0 in a plain stretch, and so can serve as its null pointer.
const STEP: Int = 2;

/// Rows of one length, or a plain stretch of memory.
struct List {
    /// Where the pointer to the first row is kept, and the bytes to the next.
    table: Option<(Value, Int)>,
    count: Value,
    /// The bytes from a row's pointer to its start; for a stretch, its address.
    offset: Value,
    length: Value,
    is_written: bool,
}

/// All that the test of rows compares.
#[derive(Default)]
struct Lists {
    /// The sizes, pointers and tables on which the course of the loops may depend.
    watched: Vec<List>,
    written: Vec<List>,
    read: Vec<List>,
    rows: Vec<(ArrayId, List)>,
}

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
        let mut lists = Lists::default();
        let walk = self.binding.row_walk.as_ref();
        self.test(|this| {
            lists = this.lists(tables, others)?;
            walk.map_or(Ok(this.module.int(1).constant(1)), |walk| this.cond(&walk.when))
        })?;

        // Plain arrays that are written come before any table is read, since they may hold one.
        let Lists { watched, written, read, mut rows } = lists;
        let plain = watched.len()..watched.len() + written.len();
        let mut groups = vec![plain];
        let mut all = watched.into_iter().chain(written).collect_vec();
        for group in walk.iter().flat_map(|walk| &walk.groups) {
            let start = all.len();
            for array in group {
                all.extend(rows.extract_if(.., |(id, _)| id == array).map(|(_, list)| list));
            }
            groups.push(start..all.len());
        }
        all.extend(rows.into_iter().map(|(_, list)| list).chain(read));

        // These blocks get a function of their own, so that only large sizes pay for its frame.
        let Inspector { spare, apart } = self.inspector.ok_or(Unwritten("rows have no test"))?;
        let first_block = self.blocks.len();
        self.continue_in("lxform.rows");
        let memory = self.lay_out(&all);
        let watched = 0..groups[0].start;
        for group in groups.into_iter().filter(|group| walk.is_some() && !group.is_empty()) {
            self.test(|this| Ok(this.inspect(spare, memory, &[group, watched.clone()])))?;
        }
        let whole = 0..all.len();
        self.test(|this| Ok(this.inspect(apart, memory, &[whole])))?;
        self.inspection = self.blocks[first_block..self.blocks.len() - 1].to_vec();
        Ok(())
    }

    fn lists(&mut self, tables: &[RowsUsed], others: &[(Extent, bool)]) -> Written<Lists> {
        let entry = Builder::before(self.module, self.function.blocks()[0].instructions()[0]);
        let (spare, mut lists) = (entry.alloca(self.module.pointer()), Lists::default());
        for used in tables {
            let (memory, table) = self.table(used.array)?;
            let (first, touched) = (self.aff(&used.first[0])?, self.cond(&used.when)?);
            let count = self.aff(&(used.last[0].clone() - used.first[0].clone() + 1))?;
            let count = self.builder.select(touched, count, self.index.zero());
            self.tables.insert(used.array, Checked { first, count, spare });

            let slot = self.slot(memory, table, first)?;
            let [offset, end] = self.byte_range(memory, &used.first[1..], &used.last[1..])?;
            let length = self.builder.binary(LLVMSub, end, offset);
            let (rows, is_written) = (Some((slot, table.step)), used.is_written);
            lists.rows.push((used.array, List { table: rows, count, offset, length, is_written }));

            let (start, step) = (self.address_bits(slot), self.constant(table.step));
            let last = self.constant(Int::from(self.module.pointer_bytes()) - table.step);
            let length = self.multiply(count, step);
            let length = self.add(length, last);
            let ends = [start, self.add(start, length)];
            let ends = ends.map(|end| self.builder.select(touched, end, self.index.zero()));
            lists.watched.push(self.plain(ends, false));
        }
        for (extent, is_written) in others {
            let ends = self.extent(extent)?;
            let kind = match extent {
                _ if *is_written => &mut lists.written,
                Extent::Bytes { .. } => &mut lists.watched,
                _ => &mut lists.read,
            };
            kind.push(self.plain(ends, *is_written));
        }
        Ok(lists)
    }

    fn plain(&self, [start, end]: [Value; 2], is_written: bool) -> List {
        let exists = self.builder.compare(LLVMIntULT, start, end);
        let length = self.builder.binary(LLVMSub, end, start);
        let length = self.builder.select(exists, length, self.index.zero());
        let count = self.builder.resize(exists, self.index, false);
        List { table: None, count, offset: start, length, is_written }
    }

    /// Puts the lists on the stack.
    fn lay_out(&self, lists: &[List]) -> Value {
        let (builder, index) = (&self.builder, self.index);
        let memory = builder.alloca(index.array(FIELDS * lists.len() as u64)).aligned(8);
        for (list, first) in lists.iter().zip((0..).step_by(FIELDS as usize)) {
            let field = |at: Int| builder.offset(index, memory, index.constant(first + at), true);
            let (table, step) = list.table.unwrap_or_else(|| (field(STEP), 0));
            let [step, is_written] = [step, list.is_written.into()].map(|n| index.constant(n));
            let values = [table, list.count, step, list.offset, list.length, is_written];
            for (value, at) in values.into_iter().zip(0..) {
                builder.store(value, field(at)).aligned(8);
            }
        }
        memory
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

    /// Calls a function of the inspector on ranges of the lists at `memory`.
    fn inspect(&self, function: Function, memory: Value, ranges: &[Range<usize>]) -> Value {
        let ends = ranges.iter().flat_map(|range| [range.start, range.end]).map(|at| {
            self.builder.offset(
                self.index.array(FIELDS),
                memory,
                self.index.constant(at as Int),
                true,
            )
        });
        self.builder.call(function, &ends.collect_vec())
    }
}
