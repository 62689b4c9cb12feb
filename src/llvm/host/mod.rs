//! The entry point that opt and clang look for in `liblxform.so`. The other side is plugin.cpp.
//!
//! It is defined in Rust because a `cdylib` exports only the symbols that Rust defines.

pub mod relay;
pub mod remarks;

use std::ffi::{CStr, c_char, c_void};
use std::panic::catch_unwind;

use llvm_sys::prelude::LLVMModuleRef;

use super::Module;

/// What the host's own pipeline may do to loops: `lxform::Tuning` in pipeline.h.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub vectorises: bool,
    pub unrolls: bool,
    pub unswitches: bool,
}

/// A module pass that runs in the host's process.
pub trait Pass {
    /// `parameters` are the text inside `lxform<…>`, and are absent when the host's own pipeline
    /// runs the pass. An error fails the compilation.
    fn run(module: &Module, parameters: Option<&str>, tuning: Tuning) -> Result<(), String>;
}

/// Makes a [`Pass`] the one that this library offers to its host.
macro_rules! export_pass {
    ($pass:ty) => {
        #[allow(unsafe_code)]
        #[unsafe(export_name = "llvmGetPassPluginInfo")]
        extern "C" fn plugin_info() -> $crate::llvm::host::PluginInfo {
            $crate::llvm::host::PluginInfo::of::<$pass>()
        }
    };
}
pub(crate) use export_pass;

/// `llvm::PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

type RunPass = unsafe extern "C" fn(LLVMModuleRef, *const c_char, &Tuning);

unsafe extern "C" {
    fn lxform_register_pass(builder: *mut c_void, run: RunPass);
    fn lxform_raise_error(module: LLVMModuleRef, message: *const u8, size: usize);
}

impl PluginInfo {
    pub fn of<P: Pass>() -> Self {
        Self {
            api_version: 2,
            name: c"lxform".as_ptr(),
            version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
            register: register::<P>,
            before_code_generation: std::ptr::null(),
        }
    }
}

unsafe extern "C" fn register<P: Pass>(builder: *mut c_void) {
    unsafe { lxform_register_pass(builder, run::<P>) }
}

unsafe extern "C" fn run<P: Pass>(raw: LLVMModuleRef, parameters: *const c_char, tuning: &Tuning) {
    // SAFETY: the host keeps the module and the parameters alive while its pass runs.
    let parameters = (!parameters.is_null()).then(|| unsafe { CStr::from_ptr(parameters) });
    let result = catch_unwind(|| {
        let parameters = parameters.map(CStr::to_string_lossy);
        P::run(&unsafe { Module::borrowed(raw) }, parameters.as_deref(), *tuning)
    });
    // A rewrite may have stopped half way, so the compilation must fail.
    let message = match result {
        Ok(Ok(())) => return,
        Ok(Err(error)) => format!("lxform: {error}"),
        Err(_) => "lxform: internal error; please report it, with the input".to_owned(),
    };
    unsafe { lxform_raise_error(raw, message.as_ptr(), message.len()) };
}
