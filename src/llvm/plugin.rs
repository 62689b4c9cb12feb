//! The entry point that opt and clang look for in a pass plugin. The other side is plugin.cpp.
//!
//! It is defined here because a Rust `cdylib` exports only the symbols that Rust defines.

use std::ffi::{CStr, c_char, c_void};
use std::panic::catch_unwind;

use llvm_sys::prelude::LLVMModuleRef;

use super::Module;

/// `llvm::PassPluginLibraryInfo`.
#[repr(C)]
struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

type RunPass = unsafe extern "C" fn(LLVMModuleRef, *const c_char);

unsafe extern "C" {
    fn lxform_register_pass(builder: *mut c_void, run: RunPass);
    fn lxform_raise_error(module: LLVMModuleRef, message: *const u8, size: usize);
}

#[unsafe(export_name = "llvmGetPassPluginInfo")]
extern "C" fn plugin_info() -> PluginInfo {
    PluginInfo {
        api_version: 2,
        name: c"lxform".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register,
        before_code_generation: std::ptr::null(),
    }
}

unsafe extern "C" fn register(builder: *mut c_void) {
    unsafe { lxform_register_pass(builder, run) }
}

unsafe extern "C" fn run(raw: LLVMModuleRef, parameters: *const c_char) {
    // SAFETY: the host keeps the module and the parameters alive while its pass runs.
    let parameters = (!parameters.is_null()).then(|| unsafe { CStr::from_ptr(parameters) });
    let result = catch_unwind(|| {
        let parameters = parameters.map(CStr::to_string_lossy);
        crate::plugin::run(&unsafe { Module::borrowed(raw) }, parameters.as_deref())
    });
    // A rewrite may have stopped half way, so the compilation must fail.
    let message = match result {
        Ok(Ok(())) => return,
        Ok(Err(error)) => format!("lxform: {error:#}"),
        Err(_) => "lxform: internal error; please report it, with the input".to_owned(),
    };
    unsafe { lxform_raise_error(raw, message.as_ptr(), message.len()) };
}
