//! Buffers, addresses, and what loads and stores may tell later passes.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Emitter, Unwritten, Written};
use crate::contracts;
use crate::llvm::Opcode::LLVMTrunc;
use crate::llvm::{Builder, Value};
use crate::lower::{BufferId, Place, Store};
use crate::model::{Access, Aff, ArrayKind, Int, StmtId};

/// The bytes to spare on each side of a stack buffer, where lanes that are switched off may reach.
const MARGIN: Int = 64;

impl Emitter<'_> {
    /// Makes the stack buffers: `here` if this block is to start a function, else in the entry.
    pub(super) fn allocate(&mut self, here: bool) {
        let entry = Builder::before(self.module, self.function.blocks()[0].instructions()[0]);
        let builder = if here { &self.builder } else { &entry };
        let on_stack = self.program.buffers.iter().filter(|(_, buffer)| !buffer.on_heap);
        let buffers = self.stack_buffers(builder, on_stack.map(|(id, _)| id));
        self.buffers.extend(buffers);
    }

    /// Makes room for these buffers. Those of one slot get the same room.
    pub(super) fn stack_buffers(
        &self,
        builder: &Builder,
        buffers: impl IntoIterator<Item = BufferId>,
    ) -> Vec<(BufferId, Value)> {
        let (byte, mut rooms) = (self.module.int(8), BTreeMap::new());
        let place = |id: BufferId| {
            let (buffer, slot) = (&self.program.buffers[id], self.program.slots.get(&id));
            let make = || {
                let margin = if buffer.lengths.is_empty() { 0 } else { MARGIN };
                let bytes = self.program.stack_bytes(id) + 2 * margin;
                let space = builder.alloca(byte.array(bytes as u64)).aligned(margin.max(16) as u32);
                space.set_name(&buffer.name);
                builder.offset(byte, space, self.index.constant(margin), true)
            };
            (
                id,
                if let Some(slot) = slot {
                    *rooms.entry(slot).or_insert_with(make)
                } else {
                    make()
                },
            )
        };
        buffers.into_iter().map(place).collect()
    }

    /// The guard has shown that no array overlaps one that is written.
    pub(super) fn declare_scopes(&mut self) {
        let module = self.module;
        let arrays = self
            .program
            .region
            .arrays
            .iter()
            .filter(|(_, array)| array.memory().is_some())
            .map(|(id, _)| Store::Array(id));
        let heap = self
            .program
            .buffers
            .iter()
            .filter(|(_, buffer)| buffer.on_heap)
            .map(|(id, _)| Store::Buffer(id));
        let domain = module.md_identity(&[module.md_string("lxform")]);
        let scopes =
            arrays.chain(heap).map(|store| (store, module.md_identity(&[domain]))).collect_vec();
        for &(store, own) in scopes.iter().filter(|_| scopes.len() + self.tables.len() > 1) {
            let is_apart = |other: Store| match (store, other) {
                (Store::Array(a), Store::Array(b)) if self.program.may_coincide(a, b) => false,
                _ => other != store,
            };
            let others =
                scopes.iter().filter(|scope| is_apart(scope.0)).map(|scope| scope.1).collect_vec();
            let own = module.md_node(&[own]);
            self.builder.intrinsic("llvm.experimental.noalias.scope.decl", &[], &[own.value()]);
            self.scopes.insert(store, [own, module.md_node(&others)]);
        }
    }

    /// The values of the scalars that are used after the region.
    pub(super) fn results(&mut self) -> Vec<Value> {
        let load = |&(value, scalar): &(Value, _)| {
            let cell =
                if value.ty().int_bits() == Some(1) { self.module.int(8) } else { value.ty() };
            let Store::Buffer(id) = self.program.result_of(scalar) else {
                return value.ty().poison();
            };
            self.builder.cast(LLVMTrunc, self.builder.load(cell, self.buffers[&id]), value.ty())
        };
        self.binding.outputs.iter().map(load).collect()
    }

    /// The address of a place. Unless it is sure to be `accessed`, it may lie outside the array.
    pub(super) fn address(&mut self, place: &Place, accessed: bool) -> Written<Value> {
        let mut subscripts = &place.subscripts[..];
        let (base, cells, inbounds) = match place.store {
            Store::Buffer(id) => {
                let lengths = self.program.buffers[id].lengths.get(1..).unwrap_or_default();
                (self.buffers[&id], self.row_major(subscripts, lengths)?, true)
            }
            Store::Array(id) => {
                let ArrayKind::Memory(memory) = &self.program.region.arrays[id].kind else {
                    return Err(Unwritten("a scalar has no buffer"));
                };
                let row = memory.table.and_then(|table| subscripts.split_off(..table.depth()));
                let base = match row {
                    Some(row) => self.row(id, row, accessed)?,
                    None => self.invariant(self.binding.values[memory.base])?,
                };
                (base, self.cells_before(memory, subscripts)?, memory.inbounds)
            }
        };
        let cell = self.module.int(8).array(self.program.unit(place.store) as u64);
        Ok(if cells.as_int() == Some(0) {
            base
        } else {
            self.builder.offset(cell, base, cells, inbounds && accessed)
        })
    }

    /// The alignment of one element.
    pub(super) fn alignment(&self, access: &Access, place: &Place) -> u32 {
        match place.store {
            Store::Array(_) => access.origin.map_or(1, |id| self.binding.values[id].alignment()),
            Store::Buffer(id) => 1 << self.program.buffers[id].unit.trailing_zeros().min(3),
        }
    }

    /// Adds the alias scopes, access group and type information to a load or store.
    pub(super) fn annotate(&self, instruction: Value, access: &Access, place: &Place) -> Value {
        if let Some(&[own, others]) = self.scopes.get(&place.store) {
            instruction.set_metadata("alias.scope", Some(own));
            instruction.set_metadata("noalias", Some(others));
        }
        // Even independent iterations share a scalar's one cell.
        let is_own =
            |&(var, _): &(usize, _)| matches!(place.store, Store::Array(_)) || place.uses(var);
        instruction
            .set_metadata("llvm.access.group", self.group.filter(is_own).map(|(_, group)| group));
        // One access may stand for several, of any statements, so it says only what all do.
        if let Store::Array(id) = place.store
            && let Some(originals) = self.binding.accessors.get(&id)
        {
            contracts::share(instruction, originals);
        }
        instruction.aligned(self.alignment(access, place))
    }

    /// `memset`, or `memcpy` between arrays and `memmove` within one.
    pub(super) fn transfer(
        &mut self,
        target: Value,
        source: Value,
        bytes: Value,
        may_overlap: bool,
    ) {
        let (pointer, volatile) = (self.module.pointer(), self.module.int(1).zero());
        let (name, overloads) = match (source.ty().is_pointer(), may_overlap) {
            (false, _) => ("llvm.memset", vec![pointer, bytes.ty()]),
            (true, false) => ("llvm.memcpy", vec![pointer, pointer, bytes.ty()]),
            (true, true) => ("llvm.memmove", vec![pointer, pointer, bytes.ty()]),
        };
        self.builder.intrinsic(name, &overloads, &[target, source, bytes, volatile]);
    }

    pub(super) fn memory_block(
        &mut self,
        statement: StmtId,
        target: &Place,
        source: Option<&Place>,
        count: &Aff,
    ) -> Written<()> {
        let statement = &self.program.region.statements[statement];
        self.builder.locate_like(self.binding.values[statement.origin]);
        let from = match (source, statement.fill) {
            (Some(source), _) => self.address(source, true)?,
            (None, byte) => {
                self.module.int(8).constant(byte.ok_or(Unwritten("a fill has no byte"))?.into())
            }
        };
        let (to, bytes) = (
            self.address(target, true)?,
            self.aff(&(count.clone() * self.program.unit(target.store)))?,
        );
        self.transfer(to, from, bytes, source.is_some_and(|from| from.store == target.store));
        Ok(())
    }
}
