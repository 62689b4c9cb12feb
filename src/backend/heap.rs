//! Memory from `malloc`, for the long buffers that a schedule asks for.

use itertools::Itertools;

use super::{Emitter, Written};
use crate::llvm::IntPredicate::{LLVMIntNE, LLVMIntULE};
use crate::llvm::Opcode::LLVMAnd;
use crate::llvm::Value;
use crate::model::Int;

/// A buffer on the heap holds at most this many bytes; past that, the original loops run.
pub(super) const HEAP_BYTES: Int = 256 << 20;

impl Emitter<'_> {
    /// Gets the heap buffers, in one piece. Without the memory, the original loops run.
    pub(super) fn reserve(&mut self) -> Written<()> {
        let heap = self.program.buffers.iter().filter(|(_, buffer)| buffer.on_heap).collect_vec();
        if heap.is_empty() {
            return Ok(());
        }
        let (mut offsets, mut total) = (Vec::new(), self.index.zero());
        self.test(|this| {
            for (_, buffer) in &heap {
                offsets.push(total);
                let bytes = this.product(&[&buffer.lengths[..], &[buffer.unit.into()]].concat())?;
                let padded = this.add(bytes, this.index.constant(63));
                let padded = this.builder.binary(LLVMAnd, padded, this.index.constant(-64));
                total = this.add(total, padded);
            }
            Ok(this.builder.compare(LLVMIntULE, total, this.index.constant(HEAP_BYTES)))
        })?;
        let memory = self.obtain(total)?;
        for ((id, _), offset) in heap.into_iter().zip(offsets) {
            let start = if offset.as_int() == Some(0) {
                memory
            } else {
                self.builder.offset(self.module.int(8), memory, offset, true)
            };
            self.buffers.insert(id, start);
        }
        Ok(())
    }

    pub(super) fn release(&mut self) {
        if let Some((first, _)) = self.program.buffers.iter().find(|(_, buffer)| buffer.on_heap) {
            self.free(self.buffers[&first]);
        }
    }

    /// Goes on if `malloc` gives this many bytes.
    fn obtain(&mut self, total: Value) -> Written<Value> {
        let size = self.module.int(8 * self.module.pointer_bytes());
        let ty = self.module.pointer().function(&[size], false);
        // `malloc` may set `errno`. Volatile, as LLVM need not believe that.
        let errno = self.module.has_errno_location().then(|| self.errno());
        let saved = errno.map(|at| self.builder.load(self.module.int(32), at).volatile());
        let memory = self.builder.call_as(
            ty,
            self.module.declare("malloc", ty).value(),
            &[self.builder.resize(total, size, false)],
        );
        if let Some((saved, at)) = saved.zip(errno) {
            self.builder.store(saved, at).volatile();
        }
        self.test(|this| Ok(this.builder.compare(LLVMIntNE, memory, memory.ty().zero())))?;
        Ok(memory)
    }

    fn free(&self, memory: Value) {
        let ty = self.module.void().function(&[self.module.pointer()], false);
        self.builder.call_as(ty, self.module.declare("free", ty).value(), &[memory]);
    }
}
