//! Functions and their blocks.

use std::ffi::c_char;
use std::ptr::null_mut;

use llvm_sys::LLVMAttributeFunctionIndex as WHOLE;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyFunction};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::transforms::pass_builder::LLVMRunPassesOnFunction;

use super::module::with_pass_options;
use crate::llvm::{Opcode, Type, Value, c_string, chain, text};

/// A function, defined or only declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(in crate::llvm) Value);

/// A basic block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(in crate::llvm) LLVMBasicBlockRef);

unsafe extern "C" {
    fn lxform_copy_function(function: LLVMValueRef) -> LLVMValueRef;
    fn lxform_adopt_body(function: LLVMValueRef, copy: LLVMValueRef);
    fn lxform_can_forward_arguments(function: LLVMValueRef) -> bool;
    fn lxform_restart_from(
        function: LLVMValueRef,
        blocks: *mut LLVMBasicBlockRef,
        count: usize,
    ) -> LLVMValueRef;
    fn lxform_copy_blocks(blocks: *mut LLVMBasicBlockRef, count: usize);
    fn lxform_split_before(instruction: LLVMValueRef) -> LLVMBasicBlockRef;
    fn lxform_outline(
        blocks: *const LLVMBasicBlockRef,
        count: usize,
        bundle: bool,
        suffix: *const c_char,
    ) -> LLVMValueRef;
}

pub(in crate::llvm) fn attribute_kind(name: &str) -> u32 {
    unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len()) }
}

impl Function {
    fn raw(self) -> LLVMValueRef {
        self.0.0
    }

    fn context(self) -> LLVMContextRef {
        unsafe { LLVMGetTypeContext(self.0.ty().0) }
    }

    /// The function's address.
    pub fn value(self) -> Value {
        self.0
    }

    /// The symbol.
    pub fn name(self) -> String {
        self.0.name()
    }

    /// The signature.
    pub fn ty(self) -> Type {
        Type(unsafe { LLVMGlobalGetValueType(self.raw()) })
    }

    /// Whether the body is in this module.
    pub fn is_defined(self) -> bool {
        unsafe { LLVMIsDeclaration(self.raw()) == 0 }
    }

    /// Whether the body is in this module, and is more than a copy of another's for inlining.
    pub fn is_emitted(self) -> bool {
        let linkage = unsafe { LLVMGetLinkage(self.raw()) };
        self.is_defined() && linkage != llvm_sys::LLVMLinkage::LLVMAvailableExternallyLinkage
    }

    /// The arguments, in order.
    pub fn arguments(self) -> Vec<Value> {
        chain(unsafe { LLVMGetFirstParam(self.raw()) }, LLVMGetNextParam).map(Value).collect()
    }

    /// The blocks, the entry first.
    pub fn blocks(self) -> Vec<Block> {
        let first = unsafe { LLVMGetFirstBasicBlock(self.raw()) };
        chain(first, LLVMGetNextBasicBlock).map(Block).collect()
    }

    /// The instructions of all blocks.
    pub fn instructions(self) -> Vec<Value> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// Adds an empty block at the end.
    pub fn append_block(self, name: &str) -> Block {
        let name = c_string(name);
        Block(unsafe { LLVMAppendBasicBlockInContext(self.context(), self.raw(), name.as_ptr()) })
    }

    /// Whether the function has a built-in attribute, such as `optnone`.
    pub fn has_attribute(self, name: &str) -> bool {
        !unsafe { LLVMGetEnumAttributeAtIndex(self.raw(), WHOLE, attribute_kind(name)) }.is_null()
    }

    /// Whether an argument has a built-in attribute, such as `noalias`.
    pub fn argument_has(self, argument: usize, name: &str) -> bool {
        let (index, kind) = (argument as u32 + 1, attribute_kind(name));
        !unsafe { LLVMGetEnumAttributeAtIndex(self.raw(), index, kind) }.is_null()
    }

    /// The number in an argument's attribute, such as `align`.
    pub fn argument_number(self, argument: usize, name: &str) -> Option<u64> {
        let (index, kind) = (argument as u32 + 1, attribute_kind(name));
        let attribute = unsafe { LLVMGetEnumAttributeAtIndex(self.raw(), index, kind) };
        (!attribute.is_null()).then(|| unsafe { LLVMGetEnumAttributeValue(attribute) })
    }

    /// Adds a built-in attribute that has no value.
    pub fn add_attribute(self, name: &str) {
        unsafe {
            let attribute = LLVMCreateEnumAttribute(self.context(), attribute_kind(name), 0);
            LLVMAddAttributeAtIndex(self.raw(), WHOLE, attribute);
        }
    }

    /// Removes a built-in attribute.
    pub fn remove_attribute(self, name: &str) {
        unsafe { LLVMRemoveEnumAttributeAtIndex(self.raw(), WHOLE, attribute_kind(name)) }
    }

    /// The value of a string attribute, such as `target-features`.
    pub fn setting(self, key: &str) -> Option<String> {
        let (start, length) = (key.as_ptr().cast(), key.len() as _);
        let found = unsafe { LLVMGetStringAttributeAtIndex(self.raw(), WHOLE, start, length) };
        (!found.is_null())
            .then(|| unsafe { text(|length| LLVMGetStringAttributeValue(found, length)) })
    }

    /// Sets a string attribute.
    pub fn set(self, key: &str, value: &str) {
        let (k, v) = (key.as_ptr().cast(), value.as_ptr().cast());
        unsafe {
            let attribute =
                LLVMCreateStringAttribute(self.context(), k, key.len() as _, v, value.len() as _);
            LLVMAddAttributeAtIndex(self.raw(), WHOLE, attribute);
        }
    }

    /// Removes a string attribute.
    pub fn unset(self, key: &str) {
        let (start, length) = (key.as_ptr().cast(), key.len() as _);
        unsafe { LLVMRemoveStringAttributeAtIndex(self.raw(), WHOLE, start, length) }
    }

    /// Runs a pipeline of function passes. Handles to instructions and blocks are then spent.
    pub fn run_passes(self, passes: &str) -> Result<(), String> {
        let passes = c_string(passes);
        with_pass_options(|options| unsafe {
            LLVMRunPassesOnFunction(self.raw(), passes.as_ptr(), null_mut(), options)
        })
    }

    /// Whether LLVM's verifier accepts the function.
    pub fn is_valid(self) -> bool {
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        unsafe { LLVMVerifyFunction(self.raw(), action) == 0 }
    }

    /// Adds a copy of this function to the module. They share their debug information, so the module
    /// is not valid until the copy is adopted or erased.
    pub fn copy(self) -> Function {
        Function(Value(unsafe { lxform_copy_function(self.raw()) }))
    }

    /// Takes the body and attributes of a [`copy`](Self::copy), which is deleted.
    pub fn adopt(self, copy: Function) {
        self.keep_behind_way_back(copy);
        unsafe { lxform_adopt_body(self.raw(), copy.raw()) }
    }

    /// Whether one more call can hand on all its arguments as they are, and copy none.
    pub fn can_forward_arguments(self) -> bool {
        unsafe { lxform_can_forward_arguments(self.raw()) }
    }

    /// Makes these blocks, of this function or of a [`copy`](Self::copy), return what a new clone of it gives
    /// for the same arguments. What only followed the blocks is deleted.
    pub fn restart_from(self, blocks: &[Block]) -> Function {
        let mut raw: Vec<_> = blocks.iter().map(|block| block.0).collect();
        Function(Value(unsafe { lxform_restart_from(self.raw(), raw.as_mut_ptr(), raw.len()) }))
    }

    /// Deletes a function that nothing uses.
    pub fn erase(self) {
        assert!(self.0.users().is_empty());
        unsafe { LLVMDeleteFunction(self.raw()) }
    }

    /// Deletes functions that only use one another.
    pub fn erase_all(functions: Vec<Function>) {
        functions.iter().for_each(|function| function.0.replace_with(function.0.ty().poison()));
        functions.into_iter().for_each(Function::erase);
    }

    /// Moves `blocks`, which are entered at the first, into a new function, and calls that.
    /// With `bundle`, the function takes one pointer to all the values it needs.
    pub fn outline(blocks: &[Block], bundle: bool, suffix: &str) -> Option<Function> {
        blocks.first()?;
        let raw: Vec<_> = blocks.iter().map(|block| block.0).collect();
        let suffix = c_string(suffix);
        Value::new(unsafe { lxform_outline(raw.as_ptr(), raw.len(), bundle, suffix.as_ptr()) })
            .map(Function)
    }
}

impl Block {
    /// The function that holds the block.
    pub fn function(self) -> Function {
        Function(Value(unsafe { LLVMGetBasicBlockParent(self.0) }))
    }

    /// The instructions, in order.
    pub fn instructions(self) -> Vec<Value> {
        chain(unsafe { LLVMGetFirstInstruction(self.0) }, LLVMGetNextInstruction)
            .map(Value)
            .collect()
    }

    /// The `phi` instructions.
    pub fn phis(self) -> Vec<Value> {
        let all = chain(unsafe { LLVMGetFirstInstruction(self.0) }, LLVMGetNextInstruction);
        all.map(Value).take_while(|instruction| instruction.is_a(Opcode::LLVMPHI)).collect()
    }

    /// The last instruction of a finished block.
    pub fn terminator(self) -> Value {
        Value::new(unsafe { LLVMGetBasicBlockTerminator(self.0) }).expect("an unfinished block")
    }

    /// Where control goes next; of two ways, the first is for a true condition.
    pub fn successors(self) -> Vec<Block> {
        let last = self.terminator().0;
        let count = unsafe { LLVMGetNumSuccessors(last) };
        (0..count).map(|at| Block(unsafe { LLVMGetSuccessor(last, at) })).collect()
    }

    /// The blocks that branch here, once for each edge.
    pub fn predecessors(self) -> Vec<Block> {
        let users = Value(unsafe { LLVMBasicBlockAsValue(self.0) }).users();
        users.into_iter().filter_map(Value::block).collect()
    }

    /// Puts the block next after another in the function's list.
    pub fn move_after(self, other: Block) {
        unsafe { LLVMMoveBasicBlockAfter(self.0, other.0) }
    }

    /// Names the block in the IR.
    pub fn set_name(self, name: &str) {
        Value(unsafe { LLVMBasicBlockAsValue(self.0) }).set_name(name);
    }

    /// Whether the program takes the block's address.
    pub fn is_address_taken(self) -> bool {
        let users = Value(unsafe { LLVMBasicBlockAsValue(self.0) }).users();
        users.into_iter().any(|user| user.is(LLVMIsABlockAddress))
    }

    /// Copies of `blocks`, in their function, that use one another where the originals do. Phis
    /// outside them know nothing of the copies.
    pub fn copy_all(blocks: &[Block]) -> Vec<Block> {
        let mut raw: Vec<_> = blocks.iter().map(|block| block.0).collect();
        unsafe { lxform_copy_blocks(raw.as_mut_ptr(), raw.len()) };
        raw.into_iter().map(Block).collect()
    }

    /// Changes where the block branches to, and no phi.
    pub fn redirect(self, mut change: impl FnMut(Block) -> Block) {
        for (at, to) in (0..).zip(self.successors()) {
            unsafe { LLVMSetSuccessor(self.terminator().0, at, change(to).0) }
        }
    }

    /// Moves `instruction` and all after it to a new block, to which the old one then branches.
    pub fn split_before(instruction: Value) -> Block {
        assert!(instruction.block().is_some());
        Block(unsafe { lxform_split_before(instruction.0) })
    }
}
