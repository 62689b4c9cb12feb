//! Values as the source spells them. The other side is spelling.cpp.

use std::ffi::c_void;

use llvm_sys::prelude::LLVMValueRef;

use crate::llvm::Value;
use crate::llvm::host::remarks::{TextSink, collect};

unsafe extern "C" {
    fn lxform_spell(value: LLVMValueRef, sink: TextSink, to: *mut c_void);
    fn lxform_is_inlined(value: LLVMValueRef) -> bool;
}

impl Value {
    /// The variable or field that holds this value, such as `mesh->nodes`, as far as the IR tells.
    pub fn spelling(self) -> Option<String> {
        let text = collect(|sink, to| unsafe { lxform_spell(self.0, sink, to) });
        (!text.is_empty()).then(|| String::from_utf8_lossy(&text).into_owned())
    }

    /// Whether this instruction's position is in a function that was inlined.
    pub fn is_inlined(self) -> bool {
        unsafe { lxform_is_inlined(self.0) }
    }
}
