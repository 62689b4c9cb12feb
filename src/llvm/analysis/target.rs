//! What a function's target offers for vectors, by the costs that LLVM's own vectoriser goes by.

use llvm_sys::prelude::LLVMValueRef;

use crate::llvm::Function;

/// The answers of `TargetTransformInfo` for one function.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct VectorUnit {
    /// The bytes in a vector that LLVM's vectoriser makes; 0 if there are no vector registers.
    pub preferred_bytes: u32,
    pub registers: u32,
    /// For lanes of 1, 2, 4 and 8 bytes.
    lanes: [LaneCosts; 4],
}

/// The reciprocal throughput of operations on one vector register, where an addition costs 1.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LaneCosts {
    pub integer_product: f64,
    pub integer_minimum: f64,
    pub choice: f64,
    pub masked_store: f64,
    /// Whether one instruction loads or stores such lanes under a mask.
    pub has_masks: bool,
}

unsafe extern "C" {
    fn lxform_vector_unit(function: LLVMValueRef, answer: *mut VectorUnit);
}

impl VectorUnit {
    /// Wider lanes count as those of 8 bytes.
    pub fn lanes_of(&self, bytes: u32) -> LaneCosts {
        self.lanes[bytes.clamp(1, 8).next_power_of_two().ilog2() as usize]
    }
}

impl Function {
    /// A target that this LLVM does not know is taken to have plain vectors of 16 bytes.
    pub fn vector_unit(self) -> VectorUnit {
        let lanes = LaneCosts {
            integer_product: 4.0,
            integer_minimum: 2.0,
            choice: 2.0,
            masked_store: 16.0,
            has_masks: false,
        };
        let mut answer = VectorUnit { preferred_bytes: 16, registers: 16, lanes: [lanes; 4] };
        unsafe { lxform_vector_unit(self.value().0, &mut answer) };
        answer
    }
}
