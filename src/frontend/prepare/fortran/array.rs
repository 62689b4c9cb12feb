//! The arrays that flang describes to its runtime, and nests that copy them.

use std::collections::HashMap;

use itertools::Itertools;

use super::ahead::Copies;
use super::comes_first;
use super::descriptors::{DIMENSION, ELEMENT_BYTES, FIRST_BOUND, FIRST_EXTENT, FIRST_STRIDE};
use crate::frontend::ir::cfg::Cfg;
use crate::frontend::ir::objects::{Cell, object};
use crate::llvm::IntPredicate::LLVMIntSLT;
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Type, Value};

/// The fields of a descriptor.
pub struct Array {
    pub base: Value,
    pub element_bytes: Value,
    /// The lower bound, the extent and the stride in bytes, for each dimension from the first.
    pub dimensions: Vec<[Value; 3]>,
}

/// Where each side's subscript starts along one dimension. Two whole variables go by their own bounds,
/// so that the nest lines up with those that the source has written over them.
pub fn firsts(module: &Module, ours: &[Value; 3], theirs: &[Value; 3]) -> [Value; 2] {
    let bounds = [ours[0], theirs[0]];
    if bounds.iter().any(|bound| bound.is_constant()) {
        [module.int(64).constant(1); 2]
    } else {
        bounds
    }
}

/// Starts a loop that leads on to `after`, and leaves the builder in its body. Returns its counter, and
/// the block that the body must go to.
fn open_loop(builder: &Builder, first: Value, count: Value, after: Block) -> (Value, Block) {
    let (before, end) = (builder.block(), builder.add_nsw(first, count));
    let [header, body, latch] = ["assign"; 3].map(|name| after.function().append_block(name));
    [latch, body, header].into_iter().for_each(|block| block.move_after(before));
    builder.jump(header);
    builder.move_to(header);
    let counter = builder.phi(first.ty(), &[(first, before)]);
    builder.branch(builder.compare(LLVMIntSLT, counter, end), body, after);
    builder.move_to(latch);
    counter.add_incoming(builder.add_nsw(counter, first.ty().constant(1)), latch);
    builder.jump(header);
    builder.move_to(body);
    (counter, latch)
}

/// Puts in the constant fields of descriptors. One that is not stored is then dead, and no longer holds
/// its array's address.
pub fn fold_fields(function: Function) {
    for field in function.instructions().into_iter().filter(|field| field.ty().int_bits().is_some())
    {
        if let Some(constant) = constant_field(field) {
            field.replace_with(constant);
        }
    }
}

/// flang builds a descriptor by inserting fields into a constant. `instsimplify` finds those that were
/// inserted, and this those that the constant had.
fn constant_field(field: Value) -> Option<Value> {
    let path = field.is_a(LLVMExtractValue).then(|| field.field_path())?;
    let mut whole = field.operand(0);
    while whole.is_a(LLVMInsertValue) && !path.starts_with(&whole.field_path()) {
        whole = whole.operand(0);
    }
    let part = |whole: Value, at| whole.operands().get(at as usize).copied();
    whole.is_constant().then(|| path.into_iter().try_fold(whole, part))?
}

impl Array {
    /// The array of a descriptor that is made for `call` alone, with the stores that make it.
    pub fn made_for(
        module: &Module,
        cfg: &Cfg,
        call: Value,
        descriptor: Value,
    ) -> Option<(Self, Vec<Value>)> {
        // A derived type has two more fields.
        let layout = descriptor.allocated_type().filter(|_| module.pointer_bytes() == 8)?;
        layout.literal_fields().filter(|fields| fields.len() == 8)?;
        let field_users =
            |user: Value| if user.is_a(LLVMGetElementPtr) { user.users() } else { vec![user] };
        let fills = descriptor
            .users()
            .into_iter()
            .filter(|&user| user != call)
            .flat_map(field_users)
            .collect_vec();
        let is_fill = |&store: &Value| {
            store.is_a(LLVMStore)
                && object(store.operand(0)) != descriptor
                && comes_first(cfg, store, call)
                && [store, call]
                    .map(|each| Some(cfg.loop_of[cfg.block_of(each)?]))
                    .iter()
                    .all_equal()
        };
        fills.iter().all(is_fill).then_some(())?;
        let stored = |&store: &Value| Some((Cell::of(store, module)?.start(), store.operand(0)));
        let fields: HashMap<_, _> = fills.iter().map(stored).collect::<Option<_>>()?;
        (fields.len() == fills.len()).then_some(())?;
        let field = |offset: i64, ty| {
            let field = *fields.get(&offset.into()).filter(|field| field.ty() == ty)?;
            Some(constant_field(field).unwrap_or(field))
        };
        let rank = (module.alloc_size(layout)? as i64 - FIRST_BOUND) / DIMENSION;
        Some((Self::read(module, rank, field)?, fills))
    }

    /// `field` gives what is at an offset.
    pub fn read(
        module: &Module,
        rank: i64,
        field: impl Fn(i64, Type) -> Option<Value>,
    ) -> Option<Self> {
        let dimension = |at: i64| {
            let [bound, extent, stride] = [FIRST_BOUND, FIRST_EXTENT, FIRST_STRIDE]
                .map(|first| field(first + at * DIMENSION, module.int(64)));
            // flang passes 1 for the bound of an empty array, where any other serves as well.
            let own = |bound: Value| if bound.is_a(LLVMSelect) { bound.operand(2) } else { bound };
            Some([own(bound?), extent?, stride?])
        };
        Some(Self {
            base: field(0, module.pointer())?,
            element_bytes: field(ELEMENT_BYTES, module.int(64))?,
            dimensions: (0..rank).map(dimension).collect::<Option<_>>()?,
        })
    }

    /// Writes a nest before `place` that copies an array of the same shape. Returns its load and its store.
    pub fn copy_from(
        &self,
        module: &Module,
        source: &Array,
        element: Type,
        alignment: u32,
        place: Value,
    ) -> (Value, Value) {
        let builder = Builder::before(module, place);
        let (start, mut after) = (builder.block(), Block::split_before(place));
        start.terminator().erase();
        builder.move_to(start);
        let mut addresses = [self.base, source.base];
        for (ours, theirs) in self.dimensions.iter().zip(&source.dimensions).rev() {
            let (firsts, strides) = (firsts(module, ours, theirs), [ours[2], theirs[2]]);
            let counter;
            (counter, after) = open_loop(&builder, firsts[0], ours[1], after);
            addresses = [0, 1].map(|at| {
                let steps = builder.binary(LLVMSub, counter, firsts[at]);
                let bytes = builder.mul_nsw(steps, strides[at]);
                builder.offset(module.int(8), addresses[at], bytes, true)
            });
        }
        let load = builder.load(element, addresses[1]).aligned(alignment);
        let store = builder.store(load, addresses[0]).aligned(alignment);
        builder.jump(after);
        (load, store)
    }

    pub fn copied(&self, copies: &Copies) -> Self {
        let dimensions = self.dimensions.iter().map(|fields| fields.map(|field| copies.of(field)));
        Self { base: copies.of(self.base), dimensions: dimensions.collect(), ..*self }
    }
}
