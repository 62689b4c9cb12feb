//! How a function's target computes with floating-point numbers, by its code generator's own word.

use llvm_sys::LLVMTypeKind::*;
use llvm_sys::core::LLVMSetFastMathFlags;
use llvm_sys::prelude::{LLVMTypeRef, LLVMValueRef};
use llvm_sys::{LLVMFastMathFlags, LLVMFastMathNoNaNs, LLVMFastMathNoSignedZeros};

use crate::llvm::{Function, Type, Value};

const PLAIN_NUMBERS: LLVMFastMathFlags = LLVMFastMathNoNaNs | LLVMFastMathNoSignedZeros;

/// What a target does with one floating-point type.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Rounding {
    /// Whether `llvm.fmuladd` rounds once.
    pub fuses: bool,
    /// Whether registers hold more bits than memory, so that a value rounds when it is stored.
    pub has_excess_precision: bool,
    /// Whether the vector unit may give other bits than the scalar one.
    pub differs_in_vectors: bool,
}

unsafe extern "C" {
    fn lxform_rounding(function: LLVMValueRef, ty: LLVMTypeRef, answer: *mut Rounding) -> bool;
    fn lxform_clear_fast_math_flags(instruction: LLVMValueRef);
}

impl Function {
    /// For a floating-point type or a vector of one, unless LLVM does not know the target.
    pub fn rounding(self, ty: Type) -> Option<Rounding> {
        let (ty, mut answer) = (ty.floating_element()?, Rounding::default());
        unsafe { lxform_rounding(self.value().0, ty.0, &mut answer) }.then_some(answer)
    }
}

impl Type {
    /// This type or its lanes', if that is a floating-point type of any size.
    pub fn floating_element(self) -> Option<Type> {
        let element = self.vector_parts().map_or(self, |(element, _)| element);
        let is_rare = matches!(
            element.kind(),
            LLVMHalfTypeKind
                | LLVMBFloatTypeKind
                | LLVMX86_FP80TypeKind
                | LLVMFP128TypeKind
                | LLVMPPC_FP128TypeKind
        );
        (element.is_float() || is_rare).then_some(element)
    }
}

impl Value {
    /// Whether this is an instruction whose fast-math flags let it be regrouped.
    pub fn may_reassociate(self) -> bool {
        self.fast_math_flags() & llvm_sys::LLVMFastMathAllowReassoc != 0
    }

    /// Says of a floating-point instruction that it meets no NaN, and no zero whose sign matters.
    pub fn of_plain_numbers(self) -> Self {
        assert!(self.callee().is_some() && self.ty().is_float());
        unsafe { LLVMSetFastMathFlags(self.0, PLAIN_NUMBERS) };
        self
    }

    /// Whether it is marked as [`of_plain_numbers`](Self::of_plain_numbers) marks it.
    pub fn has_plain_numbers(self) -> bool {
        self.fast_math_flags() & PLAIN_NUMBERS == PLAIN_NUMBERS
    }

    /// Whether an instruction has any freedom in how it rounds, or in what it may assume.
    pub fn has_fast_math_flags(self) -> bool {
        self.fast_math_flags() != 0
    }

    /// Removes an instruction's fast-math flags, and tells whether it had any.
    pub fn take_fast_math_flags(self) -> bool {
        let has_any = self.has_fast_math_flags();
        if has_any {
            unsafe { lxform_clear_fast_math_flags(self.0) }
        }
        has_any
    }
}
