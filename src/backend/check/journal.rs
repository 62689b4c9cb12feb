//! Calls of the journal that `journal.ll` defines, and the stores that it must hear of.

use crate::backend::{Unwritten, Written, libc};
use crate::llvm::Opcode::{LLVMPtrToInt, LLVMStore};
use crate::llvm::{Builder, Function, Module, Type, Value};
use crate::model::Int;

const LIBRARY: &str = include_str!("journal.ll");

/// The number that the journal has for any store of the new loops. The original's come after it.
pub const NEW_STORE: Int = 1;

/// Some bytes that an instruction writes.
pub struct Store {
    pub address: Value,
    bytes: Value,
    /// What is stored, unless it is a block of memory.
    pub element: Option<Type>,
}

/// A store of an `int`.
pub fn store_of_int(module: &Module, address: Value) -> Store {
    Store { address, bytes: module.int(64).constant(4), element: Some(module.int(32)) }
}

/// What an instruction writes. For lanes that may be off, this adds code before it.
pub fn stores(module: &Module, instruction: Value) -> Vec<Store> {
    let size = |ty| module.int(64).constant(module.store_size(ty).unwrap_or(0).into());
    if instruction.is_a(LLVMStore) {
        let ty = instruction.operand(0).ty();
        return vec![Store { address: instruction.operand(1), bytes: size(ty), element: Some(ty) }];
    }
    match instruction.intrinsic().as_deref() {
        Some("llvm.memset" | "llvm.memcpy" | "llvm.memmove") => {
            let (address, bytes) = (instruction.operand(0), instruction.operand(2));
            vec![Store { address, bytes, element: None }]
        }
        Some("llvm.masked.store" | "llvm.masked.scatter") => {
            let [data, target, mask] = [0, 1, 2].map(|at| instruction.operand(at));
            let Some((element, lanes)) = data.ty().vector_parts() else { return Vec::new() };
            let (at, index) = (Builder::before(module, instruction), module.int(64));
            let lane = |lane| Store {
                address: match target.ty().is_vector() {
                    true => at.lane(target, lane),
                    false => at.offset(element, target, index.constant(lane.into()), false),
                },
                bytes: at.select(at.lane(mask, lane), size(element), index.zero()),
                element: Some(element),
            };
            (0..lanes).map(lane).collect()
        }
        _ => Vec::new(),
    }
}

/// The journal of one run of a region.
pub struct Journal<'m> {
    module: &'m Module,
    state: Value,
    /// Eight bytes for the journal's answers.
    answer: Value,
    /// `note`, `exchange`, `compare`, `recall` and `close`.
    functions: [Function; 5],
}

impl<'m> Journal<'m> {
    /// Starts an empty journal.
    pub fn open(module: &'m Module, at: &Builder) -> Written<Self> {
        let find = |name| module.function(&format!("lxform.check.{name}"));
        let names = ["note", "exchange", "compare", "recall", "close"];
        if find(names[0]).is_none() {
            libc::link(module, LIBRARY);
        }
        let functions = names.into_iter().filter_map(find).collect::<Vec<_>>();
        let functions = functions.try_into().map_err(|_| Unwritten("linking failed"))?;
        let entry = Builder::before(module, at.block().function().blocks()[0].instructions()[0]);
        let ty = module.pointer().array(2);
        let (state, answer) = (entry.alloca(ty), entry.alloca(module.int(64)));
        at.store(ty.zero(), state);
        Ok(Self { module, state, answer, functions })
    }

    /// Comes before the store that has this `number` in the original, or before one of the new loops.
    pub fn note(&self, at: &Builder, store: &Store, number: Option<usize>) {
        let index = self.module.int(64);
        let number = NEW_STORE + number.map_or(0, |number| number as Int + 1);
        let float_bytes = store.element.and_then(Type::float_bytes).unwrap_or(0);
        let mark = self.module.int(32).constant(number << 5 | Int::from(float_bytes / 4) << 3);
        let start = at.cast(LLVMPtrToInt, store.address, index);
        at.call(
            self.functions[0],
            &[self.state, start, at.resize(store.bytes, index, false), mark],
        );
    }

    /// Puts the old values back in memory, and keeps the new.
    pub fn exchange(&self, at: &Builder) {
        at.call(self.functions[1], &[self.state]);
    }

    /// The number of the store of the lowest element that differs, or 0, and that element's address.
    pub fn compare(&self, at: &Builder, any_zero: bool) -> [Value; 2] {
        let any_zero = self.module.int(1).constant(any_zero.into());
        let store = at.call(self.functions[2], &[self.state, any_zero, self.answer]);
        [store, at.load(self.module.int(64), self.answer)]
    }

    /// The kept value of an element of at most eight bytes.
    pub fn recall(&self, at: &Builder, address: Value, ty: Type) -> Value {
        let bytes = self.module.int(64).constant(self.module.store_size(ty).unwrap_or(1).into());
        at.call(self.functions[3], &[self.state, address, bytes, self.answer]);
        at.load(ty, self.answer).aligned(1)
    }

    pub fn close(&self, at: &Builder) {
        at.call(self.functions[4], &[self.state]);
    }
}
