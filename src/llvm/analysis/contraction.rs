//! What LLVM makes of arithmetic that has the `contract` flag.

use std::ffi::c_int;

use llvm_sys::core::{LLVMCanValueUseFastMathFlags, LLVMGetFastMathFlags};
use llvm_sys::prelude::LLVMValueRef;
use llvm_sys::{LLVMFastMathAllowContract, LLVMFastMathAllowReassoc};

use crate::llvm::{Function, Value};

unsafe extern "C" {
    fn lxform_forbid_contraction(instruction: LLVMValueRef);
    fn lxform_fused_terms(
        function: LLVMValueRef,
        sums: *const LLVMValueRef,
        count: usize,
        unswitches: bool,
        answers: *mut c_int,
    ) -> bool;
}

impl Function {
    /// For each of these `fadd`s and `fsub`s, the operand that would be fused into it on a target
    /// that fuses, if the function were optimised as it stands: at `-O3` if it `unswitches`. There
    /// is no answer if that depends on how an iteration is vectorised.
    pub fn fused_terms(self, sums: &[Value], unswitches: bool) -> Option<Vec<Option<usize>>> {
        assert!(sums.iter().all(|sum| sum.block().is_some_and(|block| block.function() == self)));
        let raw: Vec<_> = sums.iter().map(|sum| sum.0).collect();
        let mut answers = vec![-1; sums.len()];
        let is_uniform = unsafe {
            lxform_fused_terms(
                self.value().0,
                raw.as_ptr(),
                raw.len(),
                unswitches,
                answers.as_mut_ptr(),
            )
        };
        is_uniform.then(|| answers.into_iter().map(|at| usize::try_from(at).ok()).collect())
    }
}

impl Value {
    /// Whether this operation may be fused with another, but not reassociated.
    pub fn may_only_contract(self) -> bool {
        let both = LLVMFastMathAllowContract | LLVMFastMathAllowReassoc;
        self.fast_math_flags() & both == LLVMFastMathAllowContract
    }

    /// Removes the `contract` flag.
    pub fn forbid_contraction(self) {
        if self.fast_math_flags() != 0 {
            unsafe { lxform_forbid_contraction(self.0) }
        }
    }

    pub(in crate::llvm) fn fast_math_flags(self) -> u32 {
        let has_any =
            self.block().is_some() && unsafe { LLVMCanValueUseFastMathFlags(self.0) } != 0;
        if has_any { unsafe { LLVMGetFastMathFlags(self.0) } } else { 0 }
    }
}
