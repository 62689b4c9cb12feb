//! The objects that pointers lead into, as far as the IR shows them.

use crate::llvm::{Function, GepIndex, Module, Opcode, Type, Value};
use crate::model::Int;

/// What the function around a parallel region knows of a value that the region loads from it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Captured {
    /// It is a `restrict` argument of that function.
    Restricted,
    /// It is another argument.
    Argument,
    /// It was there before the region's own variables.
    Value,
}

impl Captured {
    const KIND: &str = "lxform.captured";

    /// Records this on a `load`. No two loads may be marked as one argument.
    pub fn mark(self, module: &Module, load: Value) -> Value {
        load.set_metadata(Self::KIND, Some(module.md_node(&[module.md_int(self as i32)])));
        load
    }

    pub fn of(value: Value) -> Option<Self> {
        let is_candidate = value.is_a(Opcode::LLVMLoad) && value.operand(0).as_argument().is_some();
        let number =
            is_candidate.then(|| value.metadata(Self::KIND))??.operands().pop()?.as_int()?;
        [Self::Restricted, Self::Argument, Self::Value]
            .into_iter()
            .find(|&kind| kind as i64 == number)
    }

    /// The marks would not stay true if LLVM inlined the function.
    pub fn unmark(function: Function) {
        let marked = function.instructions().into_iter().filter(|&load| Self::of(load).is_some());
        marked.for_each(|load| load.set_metadata(Self::KIND, None));
    }
}

/// The pointer that `pointer` is derived from by address arithmetic.
pub fn object(pointer: Value) -> Value {
    let step =
        |address: &Value| address.is_a(Opcode::LLVMGetElementPtr).then(|| address.operand(0));
    std::iter::successors(Some(pointer), step).take(64).last().unwrap_or(pointer)
}

pub fn object_size(pointer: Value, module: &Module) -> Option<Int> {
    let local = pointer.allocated_type().filter(|_| pointer.operand(0).as_int() == Some(1));
    Some(module.alloc_size(local.or(pointer.defined_type())?)?.into())
}

fn is_local(pointer: Value) -> bool {
    let restricted =
        pointer.as_argument().is_some_and(|(function, at)| function.argument_has(at, "noalias"));
    restricted || is_fresh(pointer)
}

/// Whether this is a local variable, or memory that the function has allocated.
fn is_fresh(pointer: Value) -> bool {
    pointer.allocated_type().is_some() || pointer.is_allocation()
}

pub fn is_identified(pointer: Value) -> bool {
    is_local(pointer) || pointer.is_global()
}

/// Whether two pointers cannot reach the same bytes, if one of them is written through.
pub fn are_distinct(a: Value, b: Value) -> bool {
    let (a, b) = (object(a), object(b));
    let against_unknown = |a, b: Value| match (Captured::of(a), Captured::of(b)) {
        (Some(Captured::Restricted), Some(other)) => other != Captured::Value,
        (Some(Captured::Restricted), None) => b.is_global(),
        (None, Some(_)) => is_fresh(a),
        _ if b.is_a(Opcode::LLVMLoad) => is_fresh(a) && !a.may_be_captured(),
        _ => is_local(a) && b.as_argument().is_some(),
    };
    a != b
        && ((is_identified(a) && is_identified(b))
            || against_unknown(a, b)
            || against_unknown(b, a))
}

/// What a load or store touches, as a constant number of bytes from some pointer.
#[derive(Clone, PartialEq, Eq)]
pub struct Cell {
    pub object: Value,
    pub ty: Type,
    bytes: std::ops::Range<Int>,
}

impl Cell {
    pub fn of(access: Value, module: &Module) -> Option<Cell> {
        let (data, address) = match access.opcode()? {
            Opcode::LLVMLoad => (access, access.operand(0)),
            Opcode::LLVMStore => (access.operand(0), access.operand(1)),
            _ => return None,
        };
        Cell::at(address, data.ty(), module)
    }

    pub fn at(address: Value, ty: Type, module: &Module) -> Option<Cell> {
        let (mut object, mut start) = (address, 0);
        while let Some(steps) = object.gep_indices(module) {
            for step in steps {
                start += match step {
                    GepIndex::Bytes(bytes) => Int::from(bytes),
                    GepIndex::Scaled(index, bytes) => {
                        Int::from(i32::try_from(index.as_int()?).ok()?) * Int::from(bytes)
                    }
                };
            }
            object = object.operand(0);
        }
        let end = start + Int::from(module.store_size(ty)?);
        Some(Cell { object, ty, bytes: start..end })
    }

    /// Whether it lies within a variable of known size.
    pub fn exists(&self, module: &Module) -> bool {
        let size = object_size(self.object, module);
        self.bytes.start >= 0 && size.is_some_and(|size| self.bytes.end <= size)
    }

    /// Its first byte within the object.
    pub fn start(&self) -> Int {
        self.bytes.start
    }

    /// Whether both are in one object, and share no byte.
    pub fn is_beside(&self, other: &Cell) -> bool {
        self.object == other.object
            && (self.bytes.end <= other.bytes.start || other.bytes.end <= self.bytes.start)
    }
}
