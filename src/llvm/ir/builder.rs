//! Writing instructions.

use std::ffi::c_char;

use llvm_sys::core::*;
use llvm_sys::debuginfo::LLVMInstructionGetDebugLoc;
use llvm_sys::prelude::*;

use crate::llvm::{Block, FloatPredicate, Function, IntPredicate, Module, Opcode, Type, Value};

const UNNAMED: *const c_char = c"".as_ptr();

/// A place where instructions are added. Operations on constants fold to constants.
pub struct Builder<'m> {
    raw: LLVMBuilderRef,
    module: &'m Module,
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        unsafe { LLVMDisposeBuilder(self.raw) }
    }
}

impl<'m> Builder<'m> {
    /// A builder that adds to the end of `block`.
    pub fn at_end(module: &'m Module, block: Block) -> Self {
        let builder = Self { raw: unsafe { LLVMCreateBuilderInContext(module.context()) }, module };
        builder.move_to(block);
        builder
    }

    /// A builder that adds before `instruction`, at its source position.
    pub fn before(module: &'m Module, instruction: Value) -> Self {
        let builder = Self::at_end(module, instruction.block().expect("not an instruction"));
        unsafe { LLVMPositionBuilderBefore(builder.raw, instruction.0) };
        builder
    }

    /// A builder that adds after `instruction`, which does not end its block.
    pub fn after(module: &'m Module, instruction: Value) -> Self {
        assert!(instruction.block().is_some());
        let next = Value::new(unsafe { LLVMGetNextInstruction(instruction.0) });
        Self::before(module, next.expect("not a terminator"))
    }

    /// A builder for phis, which must come before even the debug records of a block.
    pub fn at_start(module: &'m Module, block: Block) -> Self {
        let this = Self::at_end(module, block);
        unsafe { LLVMPositionBuilderBeforeInstrAndDbgRecords(this.raw, block.instructions()[0].0) };
        this
    }

    /// Continues at the end of `block`.
    pub fn move_to(&self, block: Block) {
        unsafe { LLVMPositionBuilderAtEnd(self.raw, block.0) }
    }

    /// The block being written.
    pub fn block(&self) -> Block {
        Block(unsafe { LLVMGetInsertBlock(self.raw) })
    }

    /// Gives what follows the source position of `instruction`, if it has one.
    pub fn locate_like(&self, instruction: Value) {
        if instruction.block().is_some() {
            let location = unsafe { LLVMInstructionGetDebugLoc(instruction.0) };
            if !location.is_null() {
                unsafe { LLVMSetCurrentDebugLocation2(self.raw, location) }
            }
        }
    }

    /// A copy of `instruction` whose first operands are `operands`.
    pub fn copy(&self, instruction: Value, operands: &[Value]) -> Value {
        assert!(instruction.block().is_some());
        let copy = Value(unsafe { LLVMInstructionClone(instruction.0) });
        unsafe { LLVMInsertIntoBuilder(self.raw, copy.0) };
        operands.iter().enumerate().for_each(|(at, &operand)| copy.set_operand(at, operand));
        copy
    }

    /// A two-operand operation without flags.
    pub fn binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildBinOp(self.raw, opcode, a.0, b.0, UNNAMED) })
    }

    /// `a + b`, which is known not to overflow.
    pub fn add_nsw(&self, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildNSWAdd(self.raw, a.0, b.0, UNNAMED) })
    }

    /// `a * b`, which is known not to overflow.
    pub fn mul_nsw(&self, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildNSWMul(self.raw, a.0, b.0, UNNAMED) })
    }

    /// Floating-point negation.
    /// A sum or product that does not wrap, as signed or as unsigned.
    pub fn exact(&self, opcode: Opcode, a: Value, b: Value, signed: bool) -> Value {
        let build = match (opcode, signed) {
            (Opcode::LLVMAdd, true) => LLVMBuildNSWAdd,
            (Opcode::LLVMAdd, false) => LLVMBuildNUWAdd,
            (Opcode::LLVMMul, true) => LLVMBuildNSWMul,
            (Opcode::LLVMMul, false) => LLVMBuildNUWMul,
            _ => return self.binary(opcode, a, b),
        };
        Value(unsafe { build(self.raw, a.0, b.0, c"".as_ptr()) })
    }

    pub fn negate(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFNeg(self.raw, value.0, UNNAMED) })
    }

    /// Bitwise complement.
    pub fn not(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildNot(self.raw, value.0, UNNAMED) })
    }

    /// An integer or pointer comparison.
    pub fn compare(&self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildICmp(self.raw, predicate, a.0, b.0, UNNAMED) })
    }

    /// A floating-point comparison.
    pub fn compare_floats(&self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildFCmp(self.raw, predicate, a.0, b.0, UNNAMED) })
    }

    /// The comparison that `like` makes, of other operands.
    pub fn compare_like(&self, like: Value, a: Value, b: Value) -> Value {
        like.int_predicate().map(|predicate| self.compare(predicate, a, b)).unwrap_or_else(|| {
            assert!(like.is(LLVMIsAFCmpInst));
            Value(unsafe {
                LLVMBuildFCmp(self.raw, LLVMGetFCmpPredicate(like.0), a.0, b.0, UNNAMED)
            })
        })
    }

    /// Whether a floating-point value is below zero, which neither -0 nor a NaN is.
    pub fn is_negative(&self, value: Value) -> Value {
        self.compare_floats(FloatPredicate::LLVMRealOLT, value, value.ty().zero())
    }

    /// `condition ? a : b`.
    pub fn select(&self, condition: Value, a: Value, b: Value) -> Value {
        Value(unsafe { LLVMBuildSelect(self.raw, condition.0, a.0, b.0, UNNAMED) })
    }

    /// The conversion `opcode`.
    pub fn cast(&self, opcode: Opcode, value: Value, to: Type) -> Value {
        Value(unsafe { LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED) })
    }

    /// An integer, truncated or extended to another width.
    pub fn resize(&self, value: Value, to: Type, signed: bool) -> Value {
        Value(unsafe { LLVMBuildIntCast2(self.raw, value.0, to.0, signed.into(), UNNAMED) })
    }

    /// `value`, or some fixed value if it is poison.
    pub fn freeze(&self, value: Value) -> Value {
        Value(unsafe { LLVMBuildFreeze(self.raw, value.0, UNNAMED) })
    }

    /// A field of an aggregate.
    pub fn field(&self, aggregate: Value, index: u32) -> Value {
        Value(unsafe { LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED) })
    }

    /// `aggregate` with one field replaced.
    pub fn with_field(&self, aggregate: Value, index: u32, value: Value) -> Value {
        Value(unsafe { LLVMBuildInsertValue(self.raw, aggregate.0, value.0, index, UNNAMED) })
    }

    /// One lane of a vector.
    pub fn lane(&self, vector: Value, lane: u32) -> Value {
        self.lane_at(vector, self.module.int(32).constant(lane.into()))
    }

    /// The lane whose number is computed.
    pub fn lane_at(&self, vector: Value, lane: Value) -> Value {
        Value(unsafe { LLVMBuildExtractElement(self.raw, vector.0, lane.0, UNNAMED) })
    }

    /// `vector` with one lane replaced.
    pub fn with_lane(&self, vector: Value, lane: u32, value: Value) -> Value {
        self.with_lane_at(vector, self.module.int(32).constant(lane.into()), value)
    }

    /// `vector` with the lane replaced whose number is computed.
    pub fn with_lane_at(&self, vector: Value, lane: Value, value: Value) -> Value {
        Value(unsafe { LLVMBuildInsertElement(self.raw, vector.0, value.0, lane.0, UNNAMED) })
    }

    /// The given lanes of `vector`, in that order.
    pub fn shuffle(&self, vector: Value, lanes: impl IntoIterator<Item = u32>) -> Value {
        self.shuffle_pair([vector, vector.ty().poison()], lanes)
    }

    /// The given lanes of two vectors, which are numbered through.
    pub fn shuffle_pair(&self, [a, b]: [Value; 2], lanes: impl IntoIterator<Item = u32>) -> Value {
        let lanes = self.module.int(32).constants(lanes.into_iter().map(i128::from));
        Value(unsafe { LLVMBuildShuffleVector(self.raw, a.0, b.0, lanes.0, UNNAMED) })
    }

    /// A vector with `value` in every lane.
    pub fn splat(&self, value: Value, lanes: u32) -> Value {
        let first = self.with_lane(value.ty().vector(lanes).poison(), 0, value);
        self.shuffle(first, (0..lanes).map(|_| 0))
    }

    /// Stack space for one `ty`.
    pub fn alloca(&self, ty: Type) -> Value {
        Value(unsafe { LLVMBuildAlloca(self.raw, ty.0, UNNAMED) })
    }

    /// The address `index` elements of type `element` past `base`.
    pub fn offset(&self, element: Type, base: Value, mut index: Value, inbounds: bool) -> Value {
        let build = if inbounds { LLVMBuildInBoundsGEP2 } else { LLVMBuildGEP2 };
        Value(unsafe { build(self.raw, element.0, base.0, &mut index.0, 1, UNNAMED) })
    }

    /// A load.
    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(unsafe { LLVMBuildLoad2(self.raw, ty.0, address.0, UNNAMED) })
    }

    /// A store.
    pub fn store(&self, value: Value, address: Value) -> Value {
        Value(unsafe { LLVMBuildStore(self.raw, value.0, address.0) })
    }

    /// A call of `function`, taken to have the signature `ty`.
    pub fn call_as(&self, ty: Type, function: Value, arguments: &[Value]) -> Value {
        let mut raw: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
        let (start, count) = (raw.as_mut_ptr(), raw.len() as _);
        Value(unsafe { LLVMBuildCall2(self.raw, ty.0, function.0, start, count, UNNAMED) })
    }

    /// A call.
    pub fn call(&self, function: Function, arguments: &[Value]) -> Value {
        self.call_as(function.ty(), function.value(), arguments)
    }

    /// A call of an intrinsic, for the types it is overloaded on.
    pub fn intrinsic(&self, name: &str, overloads: &[Type], arguments: &[Value]) -> Value {
        self.call(self.module.intrinsic(name, overloads), arguments)
    }

    /// Declares the alignment of a pointer argument of `call`.
    pub fn align_argument(&self, call: Value, argument: u32, bytes: u32) {
        assert!(call.is(LLVMIsACallInst));
        unsafe { LLVMSetInstrParamAlignment(call.0, argument + 1, bytes) }
    }

    /// A `phi` with these values so far.
    pub fn phi(&self, ty: Type, incoming: &[(Value, Block)]) -> Value {
        let phi = Value(unsafe { LLVMBuildPhi(self.raw, ty.0, UNNAMED) });
        incoming.iter().for_each(|&(value, from)| phi.add_incoming(value, from));
        phi
    }

    /// Ends the block with a jump.
    pub fn jump(&self, to: Block) -> Value {
        Value(unsafe { LLVMBuildBr(self.raw, to.0) })
    }

    /// Ends the block with a two-way branch.
    pub fn branch(&self, condition: Value, yes: Block, no: Block) -> Value {
        Value(unsafe { LLVMBuildCondBr(self.raw, condition.0, yes.0, no.0) })
    }

    /// Ends a block whose end is never reached.
    pub fn unreachable(&self) -> Value {
        Value(unsafe { LLVMBuildUnreachable(self.raw) })
    }

    /// Ends the block with a return.
    pub fn ret(&self, value: Option<Value>) -> Value {
        Value(match value {
            Some(value) => unsafe { LLVMBuildRet(self.raw, value.0) },
            None => unsafe { LLVMBuildRetVoid(self.raw) },
        })
    }
}
