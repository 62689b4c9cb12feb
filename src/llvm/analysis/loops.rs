//! LLVM's analyses and utilities for loops in canonical form, each named by its header.

use std::collections::HashMap;

use itertools::Itertools;
use llvm_sys::prelude::*;

use crate::llvm::{Block, Opcode, Value};

unsafe extern "C" {
    fn lxform_trip_counts(headers: *const LLVMBasicBlockRef, count: usize, trips: *mut u32);
    fn lxform_unroll_fully(headers: *const LLVMBasicBlockRef, count: usize);
    fn lxform_may_change(header: LLVMBasicBlockRef, load: LLVMValueRef) -> bool;
    fn lxform_copy_loop(
        originals: *const LLVMBasicBlockRef,
        blocks: usize,
        ends: *const LLVMBasicBlockRef,
        values: *mut LLVMValueRef,
        count: usize,
    );
}

fn of_one_function(headers: &[Block]) -> Vec<LLVMBasicBlockRef> {
    assert!(headers.iter().map(|header| header.function()).all_equal());
    headers.iter().map(|header| header.0).collect()
}

impl Block {
    /// How often each header runs when its loop is entered, if that is a constant.
    pub fn trip_counts(headers: &[Block]) -> Vec<Option<usize>> {
        let (raw, mut trips) = (of_one_function(headers), vec![0; headers.len()]);
        if !raw.is_empty() {
            unsafe { lxform_trip_counts(raw.as_ptr(), raw.len(), trips.as_mut_ptr()) };
        }
        trips.into_iter().map(|count| (count > 0).then_some(count as usize)).collect()
    }

    /// Whether anything in the loop that this block heads may write what `load` reads.
    pub fn may_change(self, load: Value) -> bool {
        !load.is_a(Opcode::LLVMLoad) || unsafe { lxform_may_change(self.0, load.0) }
    }

    /// Copies the blocks of a loop, and gives the copy of each instruction. The pairs are its preheader
    /// and its one exit, each with the block that takes its place.
    pub fn copy_loop(blocks: &[Block], ends: [[Block; 2]; 2]) -> HashMap<Value, Value> {
        let (raw, ends) = (of_one_function(blocks), of_one_function(ends.as_flattened()));
        let originals = blocks.iter().flat_map(|block| block.instructions()).collect_vec();
        let mut values = originals.iter().map(|value| value.0).collect_vec();
        assert!(!raw.is_empty());
        unsafe {
            lxform_copy_loop(
                raw.as_ptr(),
                raw.len(),
                ends.as_ptr(),
                values.as_mut_ptr(),
                values.len(),
            )
        };
        originals.into_iter().zip(values.into_iter().map(Value)).collect()
    }

    /// Replaces loops that have constant trip counts by copies of their bodies. Each must come
    /// before the loops around it. Handles to the function's instructions and blocks are then spent.
    pub fn unroll_fully(headers: &[Block]) {
        let raw = of_one_function(headers);
        if !raw.is_empty() {
            unsafe { lxform_unroll_fully(raw.as_ptr(), raw.len()) }
        }
    }
}
