//! A copy of a function that serves only some calls, and leaves the others to the original body.

use llvm_sys::core::*;

use crate::llvm::{Block, Builder, Function, Module, Value};

/// The metadata of the call that stands for the original body.
const MARK: &str = "lxform.original";

impl Function {
    /// Adds to a [`copy`](Self::copy) a block that becomes the original body when the copy is adopted.
    /// Until then it is a dead end. Nothing with an effect may run before it.
    pub fn way_back(self, module: &Module) -> Block {
        let block = self.append_block("original");
        let builder = Builder::at_end(module, block);
        builder.intrinsic("llvm.trap", &[], &[]).set_metadata(MARK, Some(module.md_node(&[])));
        builder.unreachable();
        block
    }

    /// Whether this copy serves only some calls.
    pub fn has_way_back(self) -> bool {
        self.instructions().into_iter().any(|value| value.metadata(MARK).is_some())
    }

    /// Moves this function's body into `copy`, if that has a way back.
    pub(in crate::llvm) fn keep_behind_way_back(self, copy: Function) {
        let is_mark = |value: &Value| value.metadata(MARK).is_some();
        let marks: Vec<_> = copy.instructions().into_iter().filter(is_mark).collect();
        if marks.is_empty() {
            return;
        }
        let blocks = self.blocks();
        let is_fixed =
            |value: &Value| value.allocated_type().is_some() && value.operand(0).is_constant();
        let locals: Vec<_> = blocks[0].instructions().into_iter().filter(is_fixed).collect();
        for block in &blocks {
            unsafe {
                LLVMRemoveBasicBlockFromParent(block.0);
                LLVMAppendExistingBasicBlock(copy.value().0, block.0);
            }
        }
        let first = copy.blocks()[0].instructions()[0];
        locals.into_iter().for_each(|local| local.move_before(first));
        for (mark, block) in marks.into_iter().filter_map(|mark| Some((mark, mark.block()?))) {
            block.terminator().erase();
            mark.erase();
            unsafe {
                let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(first.ty().0));
                LLVMPositionBuilderAtEnd(builder, block.0);
                LLVMBuildBr(builder, blocks[0].0);
                LLVMDisposeBuilder(builder);
            }
        }
    }
}
