//! What it takes to hand code to other threads: private definitions, and thread-local operands.

use llvm_sys::LLVMLinkage::{LLVMInternalLinkage, LLVMPrivateLinkage};
use llvm_sys::core::*;

use crate::llvm::{Function, Module, Type, Value, c_string};

impl Module {
    /// A new function, local to the module and so far without a name or a body.
    pub fn define_private(&self, ty: Type) -> Function {
        unsafe {
            let raw = LLVMAddFunction(self.raw(), c"".as_ptr(), ty.0);
            LLVMSetLinkage(raw, LLVMInternalLinkage);
            Function(Value(raw))
        }
    }

    /// The address of a read-only structure with these constant fields.
    pub fn constant_record(&self, name: &str, fields: &[Value]) -> Value {
        let mut raw: Vec<_> = fields.iter().map(|field| field.0).collect();
        let (start, count) = (raw.as_mut_ptr(), raw.len() as _);
        self.constant(
            name,
            Value(unsafe { LLVMConstStructInContext(self.context(), start, count, 0) }),
        )
    }

    /// The address of a read-only C string.
    pub fn constant_text(&self, name: &str, text: &str) -> Value {
        let (start, length) = (text.as_ptr().cast(), text.len());
        self.constant(
            name,
            Value(unsafe { LLVMConstStringInContext2(self.context(), start, length, 0) }),
        )
    }

    /// The address of a new variable that starts as zeros.
    pub fn zeroed(&self, name: &str, ty: Type, alignment: u32) -> Value {
        unsafe {
            let global = LLVMAddGlobal(self.raw(), ty.0, c_string(name).as_ptr());
            LLVMSetInitializer(global, ty.zero().0);
            LLVMSetLinkage(global, LLVMInternalLinkage);
            LLVMSetAlignment(global, alignment);
            Value(global)
        }
    }

    /// Constants are unique, so equal ones share a global.
    fn constant(&self, name: &str, value: Value) -> Value {
        let is_same = |global: &Value| {
            global.name().starts_with(name) && global.initial_value() == Some(value)
        };
        self.globals().into_iter().find(is_same).unwrap_or_else(|| unsafe {
            let global = LLVMAddGlobal(self.raw(), value.ty().0, c_string(name).as_ptr());
            LLVMSetInitializer(global, value.0);
            LLVMSetGlobalConstant(global, 1);
            LLVMSetLinkage(global, LLVMPrivateLinkage);
            Value(global)
        })
    }
}

impl Value {
    /// Gives each thread its own copy of this global variable.
    pub fn per_thread(self) -> Self {
        unsafe { LLVMSetThreadLocal(self.0, 1) };
        self
    }

    /// Whether this is a constant that each thread sees differently: a thread-local's address.
    pub fn is_thread_dependent(self) -> bool {
        if self.is(LLVMIsAGlobalValue) {
            return unsafe { LLVMIsThreadLocal(self.0) } != 0;
        }
        self.is_constant() && self.operands().into_iter().any(Value::is_thread_dependent)
    }
}
