//! What it takes to make a program of a module: the contents and linkage of its symbols.

use std::ffi::c_char;

use llvm_sys::LLVMLinkage::*;
use llvm_sys::LLVMTypeKind::{LLVMArrayTypeKind, LLVMVectorTypeKind};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use llvm_sys::target::LLVMPreferredAlignmentOfGlobal;

use crate::llvm::{Builder, Function, Module, Type, Value, c_string};

impl Value {
    fn linkage(self) -> Option<llvm_sys::LLVMLinkage> {
        self.is(LLVMIsAGlobalValue).then(|| unsafe { LLVMGetLinkage(self.0) })
    }

    /// Whether this is a function or global that something outside the module must provide.
    pub fn is_imported(self) -> bool {
        self.linkage() == Some(LLVMExternalLinkage) && unsafe { LLVMIsDeclaration(self.0) } != 0
    }

    /// Whether this is a function or global that the module provides to others, and must.
    pub fn is_exported(self) -> bool {
        matches!(
            self.linkage(),
            Some(LLVMExternalLinkage | LLVMWeakAnyLinkage | LLVMWeakODRLinkage)
        ) && !self.is_imported()
    }

    /// What a global variable holds at first.
    pub fn initial_value(self) -> Option<Value> {
        self.is_global().then(|| Value::new(unsafe { LLVMGetInitializer(self.0) }))?
    }

    /// Defines a global variable as holding `value` at first.
    pub fn set_initial_value(self, value: Value) {
        assert_eq!(self.global_type(), Some(value.ty()));
        unsafe { LLVMSetInitializer(self.0, value.0) }
    }

    /// Whether this is a global variable that is never written.
    pub fn is_read_only_global(self) -> bool {
        self.is_global() && unsafe { LLVMIsGlobalConstant(self.0) } != 0
    }

    /// The alignment that a global variable gets.
    pub fn global_alignment(self, module: &Module) -> u64 {
        assert!(self.is_global());
        unsafe { LLVMPreferredAlignmentOfGlobal(module.layout(), self.0) }.into()
    }
}

impl Function {
    /// Whether every use of the function is in this module.
    pub fn is_private(self) -> bool {
        matches!(self.0.linkage(), Some(LLVMInternalLinkage | LLVMPrivateLinkage))
    }
}

impl Type {
    /// The element type and length of a vector of fixed length.
    pub fn vector_parts(self) -> Option<(Type, u32)> {
        (self.kind() == LLVMVectorTypeKind)
            .then(|| unsafe { (Type(LLVMGetElementType(self.0)), LLVMGetVectorSize(self.0)) })
    }

    /// The element type and length of an array.
    pub fn array_parts(self) -> Option<(Type, u64)> {
        (self.kind() == LLVMArrayTypeKind)
            .then(|| unsafe { (Type(LLVMGetElementType(self.0)), LLVMGetArrayLength2(self.0)) })
    }

    /// The constant of this integer, `float` or `double` type that is nearest to `value`.
    pub fn number(self, value: i64) -> Option<Value> {
        if self.is_float() {
            return Some(Value(unsafe { LLVMConstReal(self.0, value as f64) }));
        }
        self.int_bits().map(|_| self.constant(value.into()))
    }
}

impl Module {
    /// Whether this name is free to mean a function from outside the module.
    pub fn can_import(&self, name: &str) -> bool {
        unsafe extern "C" {
            fn lxform_symbol(module: LLVMModuleRef, name: *const c_char) -> LLVMValueRef;
        }
        let symbol = Value::new(unsafe { lxform_symbol(self.raw(), c_string(name).as_ptr()) });
        symbol.is_none_or(|symbol| {
            symbol.as_function().is_some_and(|function| !function.is_defined())
        })
    }

    /// Adds the functions that `text` defines, for this module's use alone. They are missing
    /// afterwards if `text` is not valid IR.
    pub fn link_privately(&self, text: &str) {
        unsafe extern "C" {
            fn lxform_link_privately(module: LLVMModuleRef, text: *const c_char);
        }
        unsafe { lxform_link_privately(self.raw(), c_string(text).as_ptr()) }
    }
}

impl Builder<'_> {
    /// A call in whatever convention `function` has.
    pub fn call_by_convention(&self, function: Function, arguments: &[Value]) -> Value {
        let call = self.call(function, arguments);
        unsafe { LLVMSetInstructionCallConv(call.0, LLVMGetFunctionCallConv(function.0.0)) };
        call
    }
}
