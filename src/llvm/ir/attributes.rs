//! Attributes, kinds of metadata and annotations, by name.

use std::ffi::{c_char, c_void};

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex as WHOLE, LLVMCallConv};

use super::function::attribute_kind;
use crate::llvm::{Function, Module, Value, c_string, text};
use crate::model::Location;

type Visit<T> = unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> T;

unsafe extern "C" {
    fn lxform_each_attribute(value: LLVMValueRef, visit: Visit<()>, context: *mut c_void);
    fn lxform_each_metadata_kind(value: LLVMValueRef, visit: Visit<()>, context: *mut c_void);
    fn lxform_take_attributes(
        to: LLVMValueRef,
        from: LLVMValueRef,
        keeps: Visit<bool>,
        context: *mut c_void,
    );
    fn lxform_place_with(part: LLVMValueRef, whole: LLVMValueRef, suffix: *const c_char);
    fn lxform_save_declarations(module: LLVMModuleRef) -> *mut c_void;
    fn lxform_restore_declarations(module: LLVMModuleRef, saved: *mut c_void);
    fn lxform_constant_text(pointer: LLVMValueRef, length: *mut usize) -> *const c_char;
}

/// Calls the closure that `context` points to.
unsafe extern "C" fn visit<T>(context: *mut c_void, name: *const c_char, length: usize) -> T {
    let name = unsafe {
        text(|size| {
            *size = length;
            name
        })
    };
    unsafe { (*context.cast::<&mut dyn FnMut(String) -> T>())(name) }
}

impl Value {
    fn names(
        self,
        each: unsafe extern "C" fn(LLVMValueRef, Visit<()>, *mut c_void),
    ) -> Vec<String> {
        let mut names = Vec::new();
        let mut push: &mut dyn FnMut(String) = &mut |name| names.push(name);
        unsafe { each(self.0, visit::<()>, (&raw mut push).cast()) };
        names
    }

    /// The attributes of a function or call as a whole, built-in and string alike.
    pub fn attribute_names(self) -> Vec<String> {
        self.names(lxform_each_attribute)
    }

    /// The kinds of metadata on a function or instruction, but for an instruction's position.
    pub fn metadata_kinds(self) -> Vec<String> {
        self.names(lxform_each_metadata_kind)
    }

    /// Adds a built-in attribute that has no value to a call, or removes it.
    pub fn set_call_attribute(self, name: &str, is_present: bool) {
        if !self.is(LLVMIsACallInst) {
            return;
        }
        let kind = attribute_kind(name);
        unsafe {
            if is_present {
                let attribute = LLVMCreateEnumAttribute(LLVMGetTypeContext(self.ty().0), kind, 0);
                LLVMAddCallSiteAttribute(self.0, WHOLE, attribute)
            } else {
                LLVMRemoveCallSiteEnumAttribute(self.0, WHOLE, kind)
            }
        }
    }

    fn constant_text(self) -> String {
        unsafe { text(|length| lxform_constant_text(self.0, length)) }
    }
}

impl Function {
    /// Replaces the function's attributes by those of `from` whose names `keeps` accepts.
    pub fn take_attributes(self, from: Function, keeps: impl Fn(&str) -> bool) {
        let mut keeps: &mut dyn FnMut(String) -> bool = &mut |name| keeps(&name);
        unsafe {
            lxform_take_attributes(self.0.0, from.0.0, visit::<bool>, (&raw mut keeps).cast())
        }
    }

    /// Adds a built-in attribute that has no value to an argument.
    pub fn add_to_argument(self, argument: usize, name: &str) {
        unsafe {
            let context = LLVMGetTypeContext(self.0.ty().0);
            let attribute = LLVMCreateEnumAttribute(context, attribute_kind(name), 0);
            LLVMAddAttributeAtIndex(self.0.0, argument as u32 + 1, attribute)
        }
    }

    /// Removes a built-in attribute from every argument.
    pub fn remove_from_arguments(self, name: &str) {
        for index in 1..=self.arguments().len() as u32 {
            unsafe { LLVMRemoveEnumAttributeAtIndex(self.0.0, index, attribute_kind(name)) }
        }
    }

    /// Names this function `whole` plus `suffix`, and puts it next to `whole`, in its section.
    pub fn place_with(self, whole: Function, suffix: &str) {
        unsafe { lxform_place_with(self.0.0, whole.0.0, c_string(suffix).as_ptr()) }
    }

    /// Whether the calling convention is that of an interrupt handler.
    pub fn has_interrupt_convention(self) -> bool {
        use LLVMCallConv::*;
        /// LLVM's `CallingConv::M68k_INTR`, which the C API does not name.
        const M68K: u32 = 101;
        let named = [
            LLVMX86INTRCallConv,
            LLVMMSP430INTRCallConv,
            LLVMAVRINTRCallConv,
            LLVMAVRSIGNALCallConv,
        ];
        let convention = unsafe { LLVMGetFunctionCallConv(self.0.0) };
        convention == M68K || named.map(|known| known as u32).contains(&convention)
    }

    /// Whether a garbage collector may move what the function points to.
    pub fn has_collector(self) -> bool {
        !unsafe { LLVMGetGC(self.0.0) }.is_null()
    }
}

/// A module's declarations, which become again what they were when this is dropped.
pub struct SavedDeclarations<'m> {
    module: &'m Module,
    saved: *mut c_void,
}

impl Drop for SavedDeclarations<'_> {
    fn drop(&mut self) {
        unsafe { lxform_restore_declarations(self.module.raw(), self.saved) }
    }
}

impl Module {
    /// Once the result is dropped, handles to newer declarations that nothing uses are spent.
    pub fn save_declarations(&self) -> SavedDeclarations<'_> {
        SavedDeclarations { module: self, saved: unsafe { lxform_save_declarations(self.raw()) } }
    }

    /// Whether the module has metadata of this name, such as `llvm.gcov`.
    pub fn has_named_metadata(&self, name: &str) -> bool {
        !unsafe { LLVMGetNamedMetadata(self.raw(), name.as_ptr().cast(), name.len()) }.is_null()
    }

    /// Whether flang made the module.
    pub fn is_fortran(&self) -> bool {
        let name = c"llvm.ident".as_ptr();
        let count = unsafe { LLVMGetNamedMetadataNumOperands(self.raw(), name) };
        let mut nodes = vec![std::ptr::null_mut(); count as usize];
        unsafe { LLVMGetNamedMetadataOperands(self.raw(), name, nodes.as_mut_ptr()) };
        let producers =
            nodes.into_iter().flat_map(|node| crate::llvm::Metadata(Value(node)).operands());
        producers
            .filter_map(crate::llvm::Metadata::as_text)
            .any(|name| name.contains("flang version"))
    }

    /// Each `__attribute__((annotate(TEXT)))` on a function, with its place.
    pub fn annotations(&self) -> Vec<(Function, String, Location)> {
        let list = unsafe { LLVMGetNamedGlobal(self.raw(), c"llvm.global.annotations".as_ptr()) };
        let entries = Value::new(list).and_then(Value::initial_value).map(Value::operands);
        let read = |entry: Value| {
            let [subject, text, file, line, ..] = entry.operands()[..] else { return None };
            let line = line.as_int().and_then(|line| line.try_into().ok()).unwrap_or(0);
            let location = Location { file: file.constant_text(), line, column: 0 };
            Some((subject.as_function()?, text.constant_text(), location))
        };
        entries.into_iter().flatten().filter_map(read).collect()
    }
}
