//! Wrappers around LLVM.
//!
//! A [`Module`] owns its IR. [`Value`], [`Block`] and [`Type`] are copyable handles into it, which
//! stay valid until the module is dropped, the thing is erased, or a pass runs on its function.
//! inkwell holds contexts and modules; arbitrary input is walked through llvm-sys, because inkwell
//! has no types for metadata operands and tokens.
#![allow(unsafe_code)]

mod analysis;
pub mod host;
mod ir;
pub mod jit;
pub mod process;
pub mod run;

use std::ffi::{CString, c_char};

pub use analysis::demangle::demangle;
pub use analysis::target::VectorUnit;
pub use host::relay;
pub use host::remarks::{bitcode_producer, read_remarks, write_remarks};
pub use ir::attributes::SavedDeclarations;
pub use ir::builder::Builder;
pub use ir::declarations::SourceType;
pub use ir::function::{Block, Function};
pub use ir::instruction::{CallEffect, GepIndex};
pub use ir::metadata::Metadata;
pub use ir::module::Module;
pub use ir::types::Type;
pub use ir::value::Value;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
pub use llvm_sys::{
    LLVMIntPredicate as IntPredicate, LLVMOpcode as Opcode, LLVMRealPredicate as FloatPredicate,
};

/// The one release of LLVM whose tools can read what lxform writes.
pub const MAJOR: u32 = 22;

/// The version of the LLVM library that is loaded, such as `22.1.8`.
pub fn version() -> String {
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    unsafe { llvm_sys::core::LLVMGetVersion(&mut major, &mut minor, &mut patch) };
    format!("{major}.{minor}.{patch}")
}

/// `text` up to its first NUL.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies the string that `get` returns, whose length it stores through its argument.
///
/// # Safety
/// `get` returns null or a pointer to as many bytes as it reports.
unsafe fn text<N: Default + Copy + TryInto<usize>>(
    get: impl FnOnce(&mut N) -> *const c_char,
) -> String {
    let mut length = N::default();
    let start = get(&mut length);
    if start.is_null() {
        return String::new();
    }
    let bytes = unsafe { std::slice::from_raw_parts(start.cast(), length.try_into().unwrap_or(0)) };
    String::from_utf8_lossy(bytes).into_owned()
}

/// Copies and frees a message that LLVM allocated.
///
/// # Safety
/// `message` is a C string to be freed by `LLVMDisposeMessage`.
unsafe fn take_message(message: *mut c_char) -> String {
    let copy = unsafe { std::ffi::CStr::from_ptr(message) }.to_string_lossy().into_owned();
    unsafe { llvm_sys::core::LLVMDisposeMessage(message) };
    copy
}

/// Takes over an error that LLVM returned, if it is one.
fn checked(error: LLVMErrorRef) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    let message = unsafe { LLVMGetErrorMessage(error) };
    let copy = unsafe { std::ffi::CStr::from_ptr(message) }.to_string_lossy().into_owned();
    unsafe { LLVMDisposeErrorMessage(message) };
    Err(copy)
}

/// Walks one of LLVM's linked lists. The list must not change meanwhile.
fn chain<T>(
    first: *mut T,
    next: unsafe extern "C" fn(*mut T) -> *mut T,
) -> impl Iterator<Item = *mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), move |&item| present(unsafe { next(item) }))
}
