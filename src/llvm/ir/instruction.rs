//! Questions about instructions. Asked of any other value, they answer "no" or "nothing".

use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::LLVMOffsetOfElement;
use llvm_sys::{LLVMAtomicOrdering, LLVMGEPFlagInBounds, LLVMTypeKind};

use crate::llvm::{Block, Function, IntPredicate, Module, Opcode, Type, Value, text};
use crate::model::Location;

/// What a call does besides returning a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallEffect {
    /// Nothing.
    None,
    /// It may set `errno`.
    Errno,
    /// It may touch any memory, throw, or not return.
    Unknown,
}

/// One step of an address computation.
#[derive(Clone, Copy, Debug)]
pub enum GepIndex {
    /// A fixed number of bytes, to a struct's field.
    Bytes(u64),
    /// An integer times a number of bytes.
    Scaled(Value, u64),
}

unsafe extern "C" {
    fn lxform_is_speculatable(instruction: LLVMValueRef) -> bool;
    fn lxform_has_side_effects(instruction: LLVMValueRef) -> bool;
    fn lxform_is_allocation(value: LLVMValueRef) -> bool;
    fn lxform_may_be_captured(pointer: LLVMValueRef) -> bool;
    fn lxform_types_differ(first: LLVMValueRef, second: LLVMValueRef) -> bool;
    fn lxform_same_operation(first: LLVMValueRef, second: LLVMValueRef) -> bool;
    fn lxform_call_effect(call: LLVMValueRef) -> i32;
    fn lxform_inline_call(call: LLVMValueRef) -> bool;
    fn lxform_drop_poison_flags(instruction: LLVMValueRef);
    fn lxform_copy_flags(to: LLVMValueRef, from: LLVMValueRef);
    fn lxform_branch_instead(switch: LLVMValueRef);
    fn lxform_range(value: LLVMValueRef, module: LLVMModuleRef, bounds: *mut i64);
    fn lxform_wrap_flags(value: LLVMValueRef) -> u32;
    fn lxform_intrinsic_name(id: u32, length: *mut usize) -> *const std::ffi::c_char;
}

impl Value {
    /// The operation of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        if self.is(LLVMIsAConstantExpr) {
            return Some(unsafe { LLVMGetConstOpcode(self.0) });
        }
        self.is(LLVMIsAInstruction).then(|| unsafe { LLVMGetInstructionOpcode(self.0) })
    }

    /// Whether this is the given operation.
    pub fn is_a(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// Whether this is a quotient or remainder of integers.
    pub fn divides(self) -> bool {
        use Opcode::*;
        matches!(self.opcode(), Some(LLVMSDiv | LLVMUDiv | LLVMSRem | LLVMURem))
    }

    /// The block of an instruction.
    pub fn block(self) -> Option<Block> {
        self.is(LLVMIsAInstruction).then(|| Block(unsafe { LLVMGetInstructionParent(self.0) }))
    }

    /// The source position.
    pub fn location(self) -> Option<Location> {
        self.block()?;
        let location = unsafe { llvm_sys::debuginfo::LLVMInstructionGetDebugLoc(self.0) };
        unsafe { super::metadata::position(location) }.filter(|place| place.line > 0)
    }

    /// The predicate of an `icmp`.
    pub fn int_predicate(self) -> Option<IntPredicate> {
        self.is(LLVMIsAICmpInst).then(|| unsafe { LLVMGetICmpPredicate(self.0) })
    }

    /// The predicate of an `fcmp`.
    pub fn float_predicate(self) -> Option<crate::llvm::FloatPredicate> {
        self.is(LLVMIsAFCmpInst).then(|| unsafe { LLVMGetFCmpPredicate(self.0) })
    }

    /// The C operator nearest to a comparison of either kind.
    pub fn comparison_symbol(self) -> Option<&'static str> {
        use llvm_sys::LLVMIntPredicate::*;
        use llvm_sys::LLVMRealPredicate::*;
        if let Some(predicate) = self.int_predicate() {
            return Some(match predicate {
                LLVMIntEQ => "==",
                LLVMIntNE => "!=",
                LLVMIntUGT | LLVMIntSGT => ">",
                LLVMIntUGE | LLVMIntSGE => ">=",
                LLVMIntULT | LLVMIntSLT => "<",
                LLVMIntULE | LLVMIntSLE => "<=",
            });
        }
        match self.float_predicate()? {
            LLVMRealOEQ | LLVMRealUEQ => Some("=="),
            LLVMRealONE | LLVMRealUNE => Some("!="),
            LLVMRealOGT | LLVMRealUGT => Some(">"),
            LLVMRealOGE | LLVMRealUGE => Some(">="),
            LLVMRealOLT | LLVMRealULT => Some("<"),
            LLVMRealOLE | LLVMRealULE => Some("<="),
            _ => None,
        }
    }

    /// Whether the operation is `nsw`; a disjoint `or` is.
    pub fn no_signed_wrap(self) -> bool {
        let flags = unsafe { lxform_wrap_flags(self.0) };
        flags & 1 != 0
    }

    /// Whether the operation is `nuw`, or a `zext` is `nneg`; a disjoint `or` is.
    pub fn no_unsigned_wrap(self) -> bool {
        let flags = unsafe { lxform_wrap_flags(self.0) };
        flags & 2 != 0
    }

    /// Whether this is an `inbounds` address computation.
    pub fn is_inbounds(self) -> bool {
        self.is_a(Opcode::LLVMGetElementPtr)
            && unsafe { LLVMGEPGetNoWrapFlags(self.0) } & LLVMGEPFlagInBounds != 0
    }

    /// The type whose array the first index of a `getelementptr` steps through.
    pub fn indexed_type(self) -> Option<Type> {
        (self.is_a(Opcode::LLVMGetElementPtr))
            .then(|| Type(unsafe { LLVMGetGEPSourceElementType(self.0) }))
    }

    /// The offsets that a `getelementptr` adds to its first operand.
    pub fn gep_indices(self, module: &Module) -> Option<Vec<GepIndex>> {
        let mut ty = self.indexed_type()?;
        let mut steps = Vec::new();
        for index in self.operands().into_iter().skip(1) {
            if !steps.is_empty() && ty.kind() == LLVMTypeKind::LLVMStructTypeKind {
                let field = index.as_int()? as u32;
                let offset = unsafe { LLVMOffsetOfElement(module.layout(), ty.0, field) };
                steps.push(GepIndex::Bytes(offset));
                ty = Type(unsafe { LLVMStructGetTypeAtIndex(ty.0, field) });
                continue;
            }
            if !steps.is_empty() {
                ty = Type(unsafe { LLVMGetElementType(ty.0) });
            }
            steps.push(GepIndex::Scaled(index, module.alloc_size(ty)?));
        }
        Some(steps)
    }

    /// The bytes that a `getelementptr` adds, if all of its indices are constants.
    pub fn constant_offset(self, module: &Module) -> Option<i64> {
        self.gep_indices(module)?.into_iter().try_fold(0, |sum: i64, step| {
            sum.checked_add(match step {
                GepIndex::Bytes(bytes) => bytes.try_into().ok()?,
                GepIndex::Scaled(index, bytes) => {
                    index.as_int()?.checked_mul(bytes.try_into().ok()?)?
                }
            })
        })
    }

    /// Whether a load or store is volatile or atomic.
    pub fn is_ordered(self) -> bool {
        (self.is(LLVMIsALoadInst) || self.is(LLVMIsAStoreInst))
            && unsafe {
                LLVMGetVolatile(self.0) != 0
                    || LLVMGetOrdering(self.0) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
            }
    }

    /// Makes a load or store volatile.
    pub fn volatile(self) -> Self {
        assert!(self.is(LLVMIsALoadInst) || self.is(LLVMIsAStoreInst));
        unsafe { LLVMSetVolatile(self.0, 1) };
        self
    }

    fn has_alignment(self) -> bool {
        self.is(LLVMIsALoadInst) || self.is(LLVMIsAStoreInst) || self.is(LLVMIsAAllocaInst)
    }

    /// The alignment of a load, store or `alloca`; otherwise 1.
    pub fn alignment(self) -> u32 {
        if self.has_alignment() { unsafe { LLVMGetAlignment(self.0) } } else { 1 }
    }

    /// Sets the alignment of a load, store or `alloca`.
    pub fn aligned(self, bytes: u32) -> Self {
        if self.has_alignment() {
            unsafe { LLVMSetAlignment(self.0, bytes) }
        }
        self
    }

    /// The element type of an `alloca`, whose only operand is the count.
    pub fn allocated_type(self) -> Option<Type> {
        self.is(LLVMIsAAllocaInst).then(|| Type(unsafe { LLVMGetAllocatedType(self.0) }))
    }

    /// The values of a `phi`, each with the block it comes from.
    pub fn incoming(self) -> Vec<(Value, Block)> {
        let count = if self.is(LLVMIsAPHINode) { unsafe { LLVMCountIncoming(self.0) } } else { 0 };
        let pair = |at| unsafe {
            (Value(LLVMGetIncomingValue(self.0, at)), Block(LLVMGetIncomingBlock(self.0, at)))
        };
        (0..count).map(pair).collect()
    }

    /// Adds a value to a `phi`.
    pub fn add_incoming(self, mut value: Value, mut from: Block) {
        assert!(self.is(LLVMIsAPHINode));
        unsafe { LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1) }
    }

    /// The condition of a two-way branch, or the value that a `switch` tests.
    pub fn branch_condition(self) -> Option<Value> {
        let two_way = self.is(LLVMIsABranchInst) && unsafe { LLVMIsConditional(self.0) } != 0;
        (two_way || self.is(LLVMIsASwitchInst)).then(|| self.operand(0))
    }

    /// Replaces a `switch` by two-way branches. The handle is then spent.
    pub fn branch_instead(self) {
        assert!(self.is(LLVMIsASwitchInst));
        unsafe { lxform_branch_instead(self.0) }
    }

    /// Bounds on an integer, read as signed, from the operations that give it.
    pub fn range(self, module: &Module) -> Option<[i64; 2]> {
        self.ty().int_bits().filter(|&bits| bits <= 64)?;
        let mut bounds = [0; 2];
        unsafe { lxform_range(self.0, module.raw(), bounds.as_mut_ptr()) };
        Some(bounds)
    }

    /// The value that a `phi` takes from a block.
    pub fn incoming_from(self, from: Block) -> Option<Value> {
        self.incoming().into_iter().find(|edge| edge.1 == from).map(|edge| edge.0)
    }

    /// The function that a call or `invoke` names.
    pub fn callee(self) -> Option<Function> {
        let is_call = self.is(LLVMIsACallInst) || self.is(LLVMIsAInvokeInst);
        is_call.then(|| Value(unsafe { LLVMGetCalledValue(self.0) }))?.as_function()
    }

    /// Whether this is the text of inline assembly, which a call runs.
    pub fn is_assembly(self) -> bool {
        self.is(LLVMIsAInlineAsm)
    }

    /// The values of a `switch` that have a case.
    pub fn cases(self) -> Vec<Value> {
        let ways =
            if self.is(LLVMIsASwitchInst) { unsafe { LLVMGetNumSuccessors(self.0) } } else { 0 };
        (1..ways).map(|way| Value(unsafe { LLVMGetSwitchCaseValue(self.0, way) })).collect()
    }

    /// The name of the intrinsic that is called, without its type suffixes.
    pub fn intrinsic(self) -> Option<String> {
        let id = Some(unsafe { LLVMGetIntrinsicID(self.callee()?.0.0) }).filter(|&id| id != 0)?;
        let name = unsafe { text(|length| lxform_intrinsic_name(id, length)) };
        Some(name)
    }

    /// Whether this is a call of the intrinsic with this name.
    pub fn is_intrinsic(self, name: &str) -> bool {
        self.intrinsic().as_deref() == Some(name)
    }

    /// The name of the function that is called, if the module only declares it.
    pub fn declared_callee(self) -> Option<String> {
        self.callee().filter(|callee| !callee.is_defined()).map(Function::name)
    }

    /// Whether this starts or ends the life of a local variable.
    pub fn is_lifetime_marker(self) -> bool {
        self.intrinsic().is_some_and(|name| name.starts_with("llvm.lifetime."))
    }

    /// What a call does besides returning a value.
    pub fn call_effect(self) -> CallEffect {
        match self.is(LLVMIsACallInst).then(|| unsafe { lxform_call_effect(self.0) }) {
            Some(0) => CallEffect::None,
            Some(1) => CallEffect::Errno,
            _ => CallEffect::Unknown,
        }
    }

    /// Whether running the instruction where the program would not is harmless.
    pub fn is_speculatable(self) -> bool {
        self.is(LLVMIsAInstruction) && unsafe { lxform_is_speculatable(self.0) }
    }

    /// Whether the instruction may write memory, throw, or not return.
    pub fn has_side_effects(self) -> bool {
        self.is(LLVMIsAInstruction) && unsafe { lxform_has_side_effects(self.0) }
    }

    /// Whether this is a call that returns new memory, as `malloc` does.
    pub fn is_allocation(self) -> bool {
        unsafe { lxform_is_allocation(self.0) }
    }

    /// Whether a copy of this pointer may get into memory while its function runs.
    pub fn may_be_captured(self) -> bool {
        self.is_constant() || !self.ty().is_pointer() || unsafe { lxform_may_be_captured(self.0) }
    }

    /// Whether both are instructions that give the same result for the same operands.
    pub fn is_same_operation(self, other: Value) -> bool {
        let are_instructions = self.block().is_some() && other.block().is_some();
        are_instructions && unsafe { lxform_same_operation(self.0, other.0) }
    }

    /// Whether both are loads or stores whose type tags show that they share no byte.
    pub fn has_other_type_than(self, other: Value) -> bool {
        let are_instructions = self.block().is_some() && other.block().is_some();
        are_instructions && unsafe { lxform_types_differ(self.0, other.0) }
    }

    /// Replaces a call by its callee's body, if that is possible. The handle is then spent.
    pub fn inline(self) -> bool {
        self.callee().is_some() && unsafe { lxform_inline_call(self.0) }
    }

    /// Removes `nsw`, `nuw`, `noundef` and similar flags.
    pub fn drop_poison_flags(self) {
        if self.is(LLVMIsAInstruction) {
            unsafe { lxform_drop_poison_flags(self.0) }
        }
    }

    /// Takes over the wrap and fast-math flags of `other`.
    pub fn with_flags_of(self, other: Value) -> Self {
        unsafe { lxform_copy_flags(self.0, other.0) };
        self
    }

    /// Moves an instruction to just before another.
    pub fn move_before(self, next: Value) {
        assert!(self.block().is_some() && next.block().is_some());
        let name = crate::llvm::c_string(&self.name());
        unsafe {
            let builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(self.ty().0));
            LLVMPositionBuilderBeforeInstrAndDbgRecords(builder, next.0);
            LLVMSetCurrentDebugLocation2(builder, std::ptr::null_mut());
            LLVMInstructionRemoveFromParent(self.0);
            LLVMInsertIntoBuilderWithName(builder, self.0, name.as_ptr());
            LLVMDisposeBuilder(builder);
        }
    }

    /// Deletes an instruction that has no users. The handle is then spent.
    pub fn erase(self) {
        assert!(self.is(LLVMIsAInstruction) && self.users().is_empty());
        unsafe { LLVMInstructionEraseFromParent(self.0) }
    }
}
