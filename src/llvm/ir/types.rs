//! Types, their sizes and their constants.

use llvm_sys::LLVMTypeKind::{self, *};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMABISizeOfType, LLVMStoreSizeOfType};

use crate::llvm::{Module, Value};

/// A type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(in crate::llvm) LLVMTypeRef);

impl Module {
    /// The integer type of this width.
    pub fn int(&self, bits: u32) -> Type {
        Type(unsafe { LLVMIntTypeInContext(self.context(), bits) })
    }

    /// The pointer type of the default address space.
    pub fn pointer(&self) -> Type {
        Type(unsafe { LLVMPointerTypeInContext(self.context(), 0) })
    }

    /// The type `double`.
    pub fn double(&self) -> Type {
        Type(unsafe { LLVMDoubleTypeInContext(self.context()) })
    }

    /// The type of no value.
    pub fn void(&self) -> Type {
        Type(unsafe { LLVMVoidTypeInContext(self.context()) })
    }

    /// The bytes that a load or store of `ty` touches, if that is a fixed number.
    pub fn store_size(&self, ty: Type) -> Option<u64> {
        ty.has_fixed_size().then(|| unsafe { LLVMStoreSizeOfType(self.layout(), ty.0) })
    }

    /// The distance between neighbours in an array of `ty`, if that is a fixed number.
    pub fn alloc_size(&self, ty: Type) -> Option<u64> {
        ty.has_fixed_size().then(|| unsafe { LLVMABISizeOfType(self.layout(), ty.0) })
    }
}

unsafe extern "C" {
    fn lxform_has_fixed_size(ty: LLVMTypeRef) -> bool;
}

impl Type {
    pub(in crate::llvm) fn kind(self) -> LLVMTypeKind {
        unsafe { LLVMGetTypeKind(self.0) }
    }

    fn has_fixed_size(self) -> bool {
        unsafe { lxform_has_fixed_size(self.0) }
    }

    /// The fields, if this is a struct with no name.
    pub fn literal_fields(self) -> Option<Vec<Type>> {
        let is_struct = self.kind() == LLVMTypeKind::LLVMStructTypeKind;
        (is_struct && unsafe { LLVMIsLiteralStruct(self.0) } != 0).then(|| {
            let count = unsafe { LLVMCountStructElementTypes(self.0) };
            (0..count).map(|at| Type(unsafe { LLVMStructGetTypeAtIndex(self.0, at) })).collect()
        })
    }

    /// The width, if this is an integer type.
    pub fn int_bits(self) -> Option<u32> {
        (self.kind() == LLVMIntegerTypeKind).then(|| unsafe { LLVMGetIntTypeWidth(self.0) })
    }

    /// Whether this is a pointer into the default address space.
    pub fn is_pointer(self) -> bool {
        self.kind() == LLVMPointerTypeKind && unsafe { LLVMGetPointerAddressSpace(self.0) } == 0
    }

    /// Whether this is `float` or `double`.
    pub fn is_float(self) -> bool {
        matches!(self.kind(), LLVMFloatTypeKind | LLVMDoubleTypeKind)
    }

    /// The size, if this is `float` or `double`.
    pub fn float_bytes(self) -> Option<u32> {
        self.is_float().then(|| if self.kind() == LLVMFloatTypeKind { 4 } else { 8 })
    }

    /// Whether this is `void`.
    pub fn is_void(self) -> bool {
        self.kind() == LLVMVoidTypeKind
    }

    /// Whether this is a vector type.
    pub fn is_vector(self) -> bool {
        matches!(self.kind(), LLVMVectorTypeKind | LLVMScalableVectorTypeKind)
    }

    /// A vector of `lanes` of this type.
    pub fn vector(self, lanes: u32) -> Type {
        Type(unsafe { LLVMVectorType(self.0, lanes) })
    }

    /// An array of `length` of this type.
    pub fn array(self, length: u64) -> Type {
        Type(unsafe { LLVMArrayType2(self.0, length) })
    }

    /// The type of functions that return this one.
    pub fn function(self, parameters: &[Type], variadic: bool) -> Type {
        let mut raw: Vec<_> = parameters.iter().map(|ty| ty.0).collect();
        Type(unsafe { LLVMFunctionType(self.0, raw.as_mut_ptr(), raw.len() as _, variadic.into()) })
    }

    /// The constant of this integer type that equals `value`, modulo its width.
    pub fn constant(self, value: i128) -> Value {
        let words = [value as u64, (value >> 64) as u64];
        Value(unsafe { LLVMConstIntOfArbitraryPrecision(self.0, 2, words.as_ptr()) })
    }

    /// The constant of all zero bits.
    pub fn zero(self) -> Value {
        Value(unsafe { LLVMConstNull(self.0) })
    }

    /// The poison value.
    pub fn poison(self) -> Value {
        Value(unsafe { LLVMGetPoison(self.0) })
    }

    /// The vector of these constants of this integer type.
    pub fn constants(self, values: impl IntoIterator<Item = i128>) -> Value {
        let mut raw: Vec<_> = values.into_iter().map(|value| self.constant(value).0).collect();
        Value(unsafe { LLVMConstVector(raw.as_mut_ptr(), raw.len() as _) })
    }
}
