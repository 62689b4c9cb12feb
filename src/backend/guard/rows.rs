//! Arrays whose rows are reached through tables of pointers: their guard, and their addresses.

use itertools::Itertools;

use super::inspection::Watch;
use crate::backend::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::LLVMIntULT;
use crate::llvm::Opcode::LLVMSub;
use crate::llvm::{Builder, Value};
use crate::model::{Aff, ArrayId, Extent, Int, Memory, RowsUsed, Slots, Table};

/// The 64-bit fields of a list, as `rows.ll` lays them out.
const FIELDS: u64 = 12;
/// The field that is 0 in a plain stretch, and so can serve as its null pointer.
const STEP: Int = 2;

/// Rows of one length, or a plain stretch of memory.
struct List {
    /// Where the first pointer is kept, and the bytes to the next.
    table: Option<(Value, Int)>,
    /// If those lead to inner tables: the rows in each, and the bytes to its first pointer and from
    /// one to the next.
    inner: Option<[Value; 3]>,
    count: Value,
    /// The bytes from a row's pointer to its start; for a stretch, its address.
    offset: Value,
    length: Value,
    is_written: bool,
}

/// The rows of one array that the guard has looked at.
#[derive(Clone)]
pub struct Checked {
    /// For each box and each level of tables, the first number and how many there are.
    boxes: Vec<Vec<[Value; 2]>>,
    /// Memory that can be read in place of any other row's pointer.
    spare: Value,
}

impl<'a> Emitter<'a> {
    /// Goes on if rows have the expected lengths, and no row, table or other extent overlaps one that
    /// is written.
    pub fn inspect_tables(
        &mut self,
        (tables, others): (&[RowsUsed], &[(Extent, bool)]),
    ) -> Written<()> {
        let (mut lists, mut watch, mut written) = (Vec::new(), Watch::default(), Vec::new());
        self.compute(|this| {
            for used in tables {
                lists.extend(this.lists(used, &mut watch)?);
            }
            for (extent, is_written) in others {
                let ends = this.extent(extent)?;
                match extent {
                    _ if *is_written => written.push(ends),
                    Extent::Bytes { .. } => watch.stretches.push(ends),
                    _ => {}
                }
                lists.push(this.plain(ends, *is_written));
            }
            Ok(())
        })?;
        if let Some(inspection) = &self.binding.inspection {
            // Plain arrays that are written come before any table is read, since they may hold one.
            self.test(|this| {
                Ok(this.both(written.iter().map(|&ends| this.spares(ends, &watch.stretches))))
            })?;
            self.inspect(inspection, &watch)?;
        }
        let Some(inspector) = self.inspector else { return Ok(()) };

        // These blocks get a function of their own, so that only large sizes pay for its frame.
        let first_block = self.blocks.len();
        self.continue_in("lxform.rows");
        let (first, count) = (self.lay_out(&lists), self.index.constant(lists.len() as Int));
        let end = self.builder.offset(self.index.array(FIELDS), first, count, true);
        self.test(|this| Ok(this.builder.call(inspector, &[first, end])))?;
        self.inspection = self.blocks[first_block..self.blocks.len() - 1].to_vec();
        Ok(())
    }

    /// The rows in a box, and the part of the outer table that leads to them.
    fn lists(&mut self, used: &RowsUsed, watch: &mut Watch) -> Written<[List; 2]> {
        let (memory, table) = self.table(used.array)?;
        let (depth, touched, mut levels) = (table.depth(), self.cond(&used.when)?, Vec::new());
        for (first, last) in used.first.iter().zip(&used.last).take(depth) {
            let count = self.aff(&(last.clone() - first.clone() + 1))?;
            levels.push([self.aff(first)?, self.builder.select(touched, count, self.index.zero())]);
        }
        let [first, mut count] = levels[0];
        let slot = self.invariant(self.binding.values[memory.base])?;
        let slot = self.slot(slot, table.outer, first);

        let (start, step) = (self.address_bits(slot), self.constant(table.outer.step));
        let last = self.constant(Int::from(self.module.pointer_bytes()) - table.outer.step);
        let length = self.multiply(count, step);
        let length = self.add(length, last);
        let ends = [start, self.add(start, length)];
        let ends = ends.map(|end| self.builder.select(touched, end, self.index.zero()));
        watch.stretches.push(ends);

        let inner = table.inner.zip(levels.get(1)).map(|(slots, &[first, each])| {
            count = self.multiply(count, each);
            let [offset, step] = [slots.offset, slots.step].map(|bytes| self.constant(bytes));
            let skipped = self.multiply(first, step);
            [each, self.add(offset, skipped), step]
        });
        let [offset, end] = self.byte_range(memory, &used.first[depth..], &used.last[depth..])?;
        watch.rows.push((used.array, [offset, end]));
        let length = self.builder.binary(LLVMSub, end, offset);

        let entry = Builder::before(self.module, self.function.blocks()[0].instructions()[0]);
        let fresh = || Checked { boxes: Vec::new(), spare: entry.alloca(self.module.pointer()) };
        self.tables.entry(used.array).or_insert_with(fresh).boxes.push(levels);
        let (table, is_written) = (Some((slot, table.outer.step)), used.is_written);
        Ok([List { table, inner, count, offset, length, is_written }, self.plain(ends, false)])
    }

    fn plain(&self, [start, end]: [Value; 2], is_written: bool) -> List {
        let exists = self.builder.compare(LLVMIntULT, start, end);
        let length = self.builder.binary(LLVMSub, end, start);
        let length = self.builder.select(exists, length, self.index.zero());
        let count = self.builder.resize(exists, self.index, false);
        List { table: None, inner: None, count, offset: start, length, is_written }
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
            let inner = list.inner.map_or(vec![index.zero()], Vec::from);
            for (value, at) in values.into_iter().chain(inner).zip(0..) {
                builder.store(value, field(at)).aligned(8);
            }
        }
        memory
    }

    /// The pointer to a row. Unless that is sure to be `accessed`, the row need not exist.
    pub fn row(&mut self, array: ArrayId, row: &[Aff], accessed: bool) -> Written<Value> {
        let (memory, table) = self.table(array)?;
        let numbers: Vec<_> = row.iter().map(|number| self.aff(number)).try_collect()?;
        let mut pointer = self.invariant(self.binding.values[memory.base])?;
        let Checked { boxes, spare } =
            self.tables.get(&array).ok_or(Unwritten("rows have no guard"))?;
        let is_within = |(&number, &[first, count]): (&Value, &[Value; 2])| {
            self.builder.compare(LLVMIntULT, self.builder.binary(LLVMSub, number, first), count)
        };
        let is_in_box = |levels: &Vec<_>| self.both(numbers.iter().zip(levels).map(is_within));
        let exists = (!accessed).then(|| self.either(boxes.iter().map(is_in_box)));
        // The guard has shown that no store changes a table.
        let scopes: Vec<_> = self.scopes.values().flat_map(|[own, _]| own.operands()).collect();
        for (slots, &number) in table.levels().zip(&numbers) {
            let slot = self.slot(pointer, slots, number);
            let slot = exists.map_or(slot, |exists| self.builder.select(exists, slot, *spare));
            pointer = self.builder.load(self.module.pointer(), slot).aligned(slots.alignment);
            pointer.set_metadata("noalias", Some(self.module.md_node(&scopes)));
        }
        Ok(pointer)
    }

    fn table(&self, array: ArrayId) -> Written<(&'a Memory, Table)> {
        let memory = self.program.region.arrays[array].memory();
        memory
            .and_then(|memory| Some((memory, memory.table?)))
            .ok_or(Unwritten("rows have no table"))
    }

    /// Where a table keeps the pointer with this number.
    fn slot(&self, table: Value, slots: Slots, number: Value) -> Value {
        let byte = self.module.int(8);
        let first = self.builder.offset(byte, table, self.index.constant(slots.offset), false);
        self.builder.offset(byte.array(slots.step as u64), first, number, false)
    }
}
