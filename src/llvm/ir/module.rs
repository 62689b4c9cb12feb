//! Reading, checking, optimising and writing whole modules.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use inkwell::context::Context;
use inkwell::memory_buffer::MemoryBuffer;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::error::LLVMErrorRef;
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMGetModuleDataLayout, LLVMPointerSize, LLVMTargetDataRef};
use llvm_sys::transforms::pass_builder::*;

use crate::llvm::{Function, Type, Value, c_string, chain, checked, take_message};

/// A translation unit.
pub struct Module {
    raw: LLVMModuleRef,
    /// The context that owns the module; `None` if the module is the host compiler's.
    _context: Option<Context>,
}

impl Module {
    /// Reads text or bitcode; `name` appears in messages. Damaged input can crash LLVM's readers.
    pub fn parse(bytes: &[u8], name: &str) -> Result<Self, String> {
        let context = Context::create();
        let buffer = MemoryBuffer::create_from_memory_range_copy(bytes, name);
        let module = context.create_module_from_ir(buffer).map_err(|error| lossy(&error))?;
        let raw = ManuallyDrop::new(module).as_mut_ptr();
        Ok(Self { raw, _context: Some(context) })
    }

    /// A copy in a context of its own.
    pub fn copy(&self, name: &str) -> Result<Self, String> {
        Self::parse(&self.to_bitcode(), name)
    }

    /// Wraps a module that its owner keeps.
    ///
    /// # Safety
    /// `raw` is a live module, and outlives the result.
    pub(in crate::llvm) unsafe fn borrowed(raw: LLVMModuleRef) -> Self {
        Self { raw, _context: None }
    }

    pub(in crate::llvm) fn raw(&self) -> LLVMModuleRef {
        self.raw
    }

    pub(in crate::llvm) fn context(&self) -> LLVMContextRef {
        unsafe { LLVMGetModuleContext(self.raw) }
    }

    pub(in crate::llvm) fn layout(&self) -> LLVMTargetDataRef {
        unsafe { LLVMGetModuleDataLayout(self.raw) }
    }

    /// The module as text IR.
    pub fn to_text(&self) -> String {
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    /// The module as bitcode.
    pub fn to_bitcode(&self) -> Vec<u8> {
        let raw = unsafe { llvm_sys::bit_writer::LLVMWriteBitcodeToMemoryBuffer(self.raw) };
        unsafe { MemoryBuffer::new(raw) }.as_slice().to_vec()
    }

    /// Runs LLVM's verifier, and returns its complaint.
    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        let broken = unsafe { LLVMVerifyModule(self.raw, action, &mut message) } != 0;
        let message = unsafe { take_message(message) };
        if broken { Err(message) } else { Ok(()) }
    }

    /// Runs a pipeline, written as for `opt -passes=`.
    pub fn run_passes(&self, passes: &str) -> Result<(), String> {
        let passes = c_string(passes);
        with_pass_options(|options| unsafe {
            LLVMRunPasses(self.raw, passes.as_ptr(), null_mut(), options)
        })
    }

    /// Whether the target's C library has `__errno_location`.
    pub fn has_errno_location(&self) -> bool {
        self.triple().contains("linux") && !self.triple().contains("android")
    }

    /// The target triple, which may be empty.
    pub fn triple(&self) -> String {
        lossy(unsafe { CStr::from_ptr(LLVMGetTarget(self.raw)) })
    }

    /// Whether clang will leave the module to be optimised again, with others, by the linker.
    pub fn is_for_link_time(&self) -> bool {
        const FLAG: &str = "EnableSplitLTOUnit";
        !unsafe { LLVMGetModuleFlag(self.raw, FLAG.as_ptr().cast(), FLAG.len()) }.is_null()
    }

    /// The size of a pointer on the target.
    pub fn pointer_bytes(&self) -> u32 {
        unsafe { LLVMPointerSize(self.layout()) }
    }

    /// Definitions and declarations, in order.
    pub fn functions(&self) -> Vec<Function> {
        let first = unsafe { LLVMGetFirstFunction(self.raw) };
        chain(first, LLVMGetNextFunction).map(|raw| Function(Value(raw))).collect()
    }

    /// Global variables, in order.
    pub fn globals(&self) -> Vec<Value> {
        chain(unsafe { LLVMGetFirstGlobal(self.raw) }, LLVMGetNextGlobal).map(Value).collect()
    }

    /// The function of this name.
    pub fn function(&self, name: &str) -> Option<Function> {
        Value::new(unsafe { LLVMGetNamedFunction(self.raw, c_string(name).as_ptr()) }).map(Function)
    }

    /// The function of this name, declared with type `ty` if it is missing.
    pub fn declare(&self, name: &str, ty: Type) -> Function {
        self.function(name).unwrap_or_else(|| {
            Function(Value(unsafe { LLVMAddFunction(self.raw, c_string(name).as_ptr(), ty.0) }))
        })
    }

    /// Declares an intrinsic, such as `llvm.smin`, for the types it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Type]) -> Function {
        let mut types: Vec<_> = overloads.iter().map(|ty| ty.0).collect();
        let id = unsafe { LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()) };
        assert_ne!(id, 0, "LLVM has no intrinsic {name}");
        let raw =
            unsafe { LLVMGetIntrinsicDeclaration(self.raw, id, types.as_mut_ptr(), types.len()) };
        Function(Value(raw))
    }
}

fn lossy(text: &CStr) -> String {
    text.to_string_lossy().into_owned()
}

pub(in crate::llvm) fn with_pass_options(
    run: impl FnOnce(LLVMPassBuilderOptionsRef) -> LLVMErrorRef,
) -> Result<(), String> {
    let options = unsafe { LLVMCreatePassBuilderOptions() };
    let error = run(options);
    unsafe { LLVMDisposePassBuilderOptions(options) };
    checked(error)
}
