//! What all values have in common, and constants, arguments and globals.

use std::ffi::c_char;
use std::fmt;

use llvm_sys::core::*;
use llvm_sys::prelude::*;

use crate::llvm::{Function, Type, c_string, chain, take_message, text};

/// Any value: an instruction, argument, constant or global.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(pub(in crate::llvm) LLVMValueRef);

unsafe extern "C" {
    fn lxform_variable_name(value: LLVMValueRef, length: *mut usize) -> *const c_char;
    fn lxform_constant_byte(value: LLVMValueRef, module: LLVMModuleRef) -> i32;
}

impl Value {
    pub(in crate::llvm) fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    pub(in crate::llvm) fn is(
        self,
        test: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
    ) -> bool {
        !unsafe { test(self.0) }.is_null()
    }

    /// The value's type.
    pub fn ty(self) -> Type {
        Type(unsafe { LLVMTypeOf(self.0) })
    }

    /// The name in the IR, which may be empty.
    pub fn name(self) -> String {
        unsafe { text(|length| LLVMGetValueName2(self.0, length)) }
    }

    /// Names the value in the IR.
    pub fn set_name(self, name: &str) {
        let name = c_string(name);
        unsafe { LLVMSetValueName2(self.0, name.as_ptr(), name.count_bytes()) }
    }

    /// The source variable that holds this value, or that this global is, by debug information.
    pub fn variable_name(self) -> Option<String> {
        Some(unsafe { text(|length| lxform_variable_name(self.0, length)) })
            .filter(|name| !name.is_empty())
    }

    /// Whether this is a constant; addresses of globals are.
    pub fn is_constant(self) -> bool {
        self.is(LLVMIsAConstant)
    }

    /// Whether this is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        self.is(LLVMIsAUndefValue)
    }

    /// Whether this is a global variable.
    pub fn is_global(self) -> bool {
        self.is(LLVMIsAGlobalVariable)
    }

    /// Whether this is a global variable that may turn out to be missing when linked.
    pub fn is_weak_global(self) -> bool {
        self.is_global()
            && unsafe { LLVMGetLinkage(self.0) } == llvm_sys::LLVMLinkage::LLVMExternalWeakLinkage
    }

    /// The type that a global variable holds.
    pub fn global_type(self) -> Option<Type> {
        self.is_global().then(|| Type(unsafe { LLVMGlobalGetValueType(self.0) }))
    }

    /// The type of a global variable that is defined here. A declaration may understate its size,
    /// and so may a definition that the linker can replace.
    pub fn defined_type(self) -> Option<Type> {
        use llvm_sys::LLVMLinkage::*;
        self.global_type().filter(|_| unsafe {
            let is_replaceable = matches!(
                LLVMGetLinkage(self.0),
                LLVMCommonLinkage | LLVMWeakAnyLinkage | LLVMLinkOnceAnyLinkage
            );
            LLVMIsDeclaration(self.0) == 0 && !is_replaceable
        })
    }

    /// The function and position of an argument.
    pub fn as_argument(self) -> Option<(Function, usize)> {
        let function = self
            .is(LLVMIsAArgument)
            .then(|| Function(Value(unsafe { LLVMGetParamParent(self.0) })))?;
        Some((function, function.arguments().iter().position(|&argument| argument == self)?))
    }

    /// This value as a function.
    pub fn as_function(self) -> Option<Function> {
        self.is(LLVMIsAFunction).then_some(Function(self))
    }

    /// The signed value of an integer constant of at most 64 bits.
    pub fn as_int(self) -> Option<i64> {
        let fits = self.is(LLVMIsAConstantInt) && self.ty().int_bits()? <= 64;
        fits.then(|| unsafe { LLVMConstIntGetSExtValue(self.0) })
    }

    /// The value of a `float` or `double` constant.
    pub fn as_float(self) -> Option<f64> {
        let is_float = self.is(LLVMIsAConstantFP) && self.ty().is_float();
        is_float.then(|| unsafe { LLVMConstRealGetDouble(self.0, &mut 0) })
    }

    /// The byte that this constant repeats, if storing it is a `memset`.
    pub fn repeated_byte(self, module: &crate::llvm::Module) -> Option<u8> {
        u8::try_from(unsafe { lxform_constant_byte(self.0, module.raw()) }).ok()
    }

    /// The operands of an instruction or constant expression; a call's last one is its callee.
    pub fn operands(self) -> Vec<Value> {
        let count = if self.is(LLVMIsAUser) { unsafe { LLVMGetNumOperands(self.0) } } else { 0 };
        (0..count as u32)
            .filter_map(|at| Value::new(unsafe { LLVMGetOperand(self.0, at) }))
            .collect()
    }

    /// One operand.
    pub fn operand(self, index: usize) -> Value {
        assert!(self.is(LLVMIsAUser) && index < unsafe { LLVMGetNumOperands(self.0) } as usize);
        Value(unsafe { LLVMGetOperand(self.0, index as _) })
    }

    /// Replaces one operand of an instruction.
    pub fn set_operand(self, index: usize, value: Value) {
        assert!(index < self.operands().len());
        unsafe { LLVMSetOperand(self.0, index as _, value.0) }
    }

    /// Makes an instruction use `new` wherever it uses `old`.
    pub fn replace_operand(self, old: Value, new: Value) {
        let uses = self.operands().into_iter().enumerate().filter(|&(_, operand)| operand == old);
        uses.for_each(|(at, _)| self.set_operand(at, new));
    }

    /// The values that use this one, once for each use.
    pub fn users(self) -> Vec<Value> {
        let uses = chain(unsafe { LLVMGetFirstUse(self.0) }, LLVMGetNextUse);
        uses.map(|usage| Value(unsafe { LLVMGetUser(usage) })).collect()
    }

    /// Makes every user use `other` instead.
    pub fn replace_with(self, other: Value) {
        unsafe { LLVMReplaceAllUsesWith(self.0, other.0) }
    }
}

/// Prints as text IR.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(unsafe { take_message(LLVMPrintValueToString(self.0)) }.trim())
    }
}
