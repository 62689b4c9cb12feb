//! The code that names a difference on stderr, and aborts.

use itertools::Itertools;

use super::journal::{Journal, NEW_STORE};
use crate::backend::{Emitter, Written, libc};
use crate::llvm::IntPredicate::LLVMIntEQ;
use crate::llvm::Opcode::*;
use crate::llvm::{FloatPredicate, Type, Value};
use crate::model::{ArrayId, Int, Location, Memory};

/// What some stores of the original have in common.
#[derive(PartialEq)]
pub struct Culprit {
    /// Nothing stands for `errno`.
    pub array: Option<ArrayId>,
    pub location: Option<Location>,
    /// What is stored, unless it is a block of memory.
    pub ty: Option<Type>,
}

/// A part of a `printf` format, and its arguments.
type Phrase = (String, Vec<Value>);

impl Emitter<'_> {
    pub(super) fn culprit(&self, store: Value, ty: Option<Type>) -> Culprit {
        let region = &self.program.region;
        let own = region.statements.values().filter(|own| self.binding.values[own.origin] == store);
        let mut targets = own.map(|statement| statement.target().array);
        let array = targets.find(|&array| region.arrays[array].memory().is_some());
        let array = array.or_else(|| {
            let holders = self.binding.accessors.iter().filter(|(_, all)| all.contains(&store));
            holders.map(|(&array, _)| array).min()
        });
        Culprit { array, location: store.location().or_else(|| self.place()), ty }
    }

    /// Goes on if memory is as the original left it.
    pub(super) fn report_memory(
        &mut self,
        journal: &Journal,
        culprits: &[Culprit],
        any_zero: bool,
    ) -> Written<()> {
        let [store, address] = journal.compare(&self.builder, any_zero);
        for (number, culprit) in
            (NEW_STORE..).zip([None].into_iter().chain(culprits.iter().map(Some)))
        {
            let [differs, next] = ["lxform.differs", "lxform.check"].map(|name| self.block(name));
            let is_this_store = self.builder.compare(LLVMIntEQ, store, store.ty().constant(number));
            self.builder.branch(is_this_store, differs, next);
            self.builder.move_to(differs);
            if let Some(culprit) = culprit {
                let element = self.element(culprit.array, address)?;
                let values = culprit.ty.filter(|&ty| is_printable(ty)).map(|ty| {
                    let cell = self.builder.cast(LLVMIntToPtr, address, self.module.pointer());
                    let found = self.builder.load(ty, cell).aligned(1);
                    [found, journal.recall(&self.builder, address, ty)]
                });
                self.differs(culprit.location.clone(), element, values);
            } else {
                let text = "the new loops change the memory at %#llx, and the original ones do not";
                self.fail(self.place(), text, &[address]);
            }
            self.builder.move_to(next);
        }
        Ok(())
    }

    /// Goes on if the new loops leave in a variable what the original did.
    pub(super) fn report_result(&mut self, scalar: ArrayId, values: [Value; 2], any_zero: bool) {
        let (ty, builder) = (values[0].ty(), &self.builder);
        // A scalar that no statement sets has no value, and fields are compared once they are stored.
        if values[0].is_undefined() || ty.is_vector() {
            return;
        }
        let [found, expected] = values.map(|value| builder.freeze(value));
        let is_same = if ty.floating_element().is_some() {
            let bits = self.module.int(8 * self.module.store_size(ty).unwrap_or(1) as u32);
            let [a, b] = [found, expected].map(|value| builder.cast(LLVMBitCast, value, bits));
            let is_nan = |value| builder.compare_floats(FloatPredicate::LLVMRealUNO, value, value);
            let equal = match any_zero {
                true => builder.compare_floats(FloatPredicate::LLVMRealOEQ, found, expected),
                false => builder.compare(LLVMIntEQ, a, b),
            };
            builder.binary(LLVMOr, equal, builder.binary(LLVMAnd, is_nan(found), is_nan(expected)))
        } else if ty.is_pointer() || ty.int_bits().is_some() {
            builder.compare(LLVMIntEQ, found, expected)
        } else {
            return;
        };
        let [differs, next] = ["lxform.differs", "lxform.check"].map(|name| self.block(name));
        self.builder.branch(is_same, next, differs);
        self.builder.move_to(differs);
        let region = &self.program.region;
        let setters = region.statements.values().filter(|setter| setter.target().array == scalar);
        let deepest = setters.max_by_key(|setter| setter.depth());
        let location = deepest.and_then(|setter| setter.location.clone()).or_else(|| self.place());
        let name = ("%s".into(), vec![self.text(&region.arrays[scalar].name)]);
        self.differs(location, name, is_printable(ty).then_some([found, expected]));
        self.builder.move_to(next);
    }

    /// Names the element at an address.
    fn element(&mut self, array: Option<ArrayId>, address: Value) -> Written<Phrase> {
        let Some(array) = array.map(|id| &self.program.region.arrays[id]) else {
            return Ok(("errno".into(), Vec::new()));
        };
        let name = self.text(&array.name);
        let is_plain = |memory: &&Memory| {
            memory.table.is_none()
                && memory.is_rectangle()
                && self.is_at_hand(self.binding.values[memory.base])
        };
        let Some(memory) = array.memory().filter(is_plain) else {
            return Ok(("the element of %s at %#llx".into(), vec![name, address]));
        };
        let base = self.invariant(self.binding.values[memory.base])?;
        let bytes = self.builder.binary(LLVMSub, address, self.address_bits(base));
        let mut cells = self.builder.binary(LLVMSDiv, bytes, self.index.constant(memory.unit));
        let mut subscripts = Vec::new();
        for size in memory.sizes.iter().rev() {
            let size = self.aff(size)?;
            subscripts.push(self.builder.binary(LLVMSRem, cells, size));
            cells = self.builder.binary(LLVMSDiv, cells, size);
        }
        let arguments = subscripts.into_iter().chain([cells, name]).rev().collect_vec();
        Ok((format!("%s{}", "[%lld]".repeat(arguments.len() - 1)), arguments))
    }

    /// `values` are the new loops' and the original's.
    fn differs(&self, location: Option<Location>, element: Phrase, values: Option<[Value; 2]>) {
        let (name, mut arguments) = element;
        let Some(values) = values else {
            let text = format!("{name} is not what the original loops make it");
            return self.fail(location, &text, &arguments);
        };
        let [(format, found), (_, expected)] = values.map(|value| self.printable(value));
        arguments.extend([found, expected]);
        let text = format!("{name} is {format}, but the original loops make it {format}");
        self.fail(location, &text, &arguments)
    }

    /// A conversion that loses no bits, and its argument.
    fn printable(&self, value: Value) -> (&'static str, Value) {
        let (ty, builder) = (value.ty(), &self.builder);
        match ty.float_bytes() {
            Some(4) => ("%.9g", builder.cast(LLVMFPExt, value, self.module.double())),
            Some(_) => ("%.17g", value),
            None if ty.is_pointer() => ("%p", value),
            None => ("%lld", builder.resize(value, self.index, ty.int_bits() != Some(1))),
        }
    }

    fn text(&self, text: &str) -> Value {
        self.module.constant_text("lxform.check.text", text)
    }

    /// Ends the block by printing `format`, which holds none of the user's text, and aborting.
    pub(super) fn fail(&self, location: Option<Location>, format: &str, arguments: &[Value]) {
        const STDERR: Int = 2;
        let (module, int) = (self.module, self.module.int(32));
        let place = location.map(|at| format!("{}:{}: ", at.file, at.line)).unwrap_or_default();
        let start = format!("{place}lxform --check: in {}", self.whole.name());
        let fixed =
            [int.constant(STDERR), self.text(&format!("%s, {format}\n")), self.text(&start)];
        let ty = int.function(&[int, module.pointer()], true);
        let print = module.declare("dprintf", ty).value();
        self.builder.call_as(ty, print, &[&fixed, arguments].concat());
        libc::call(module, &self.builder, "abort", module.void(), &[]);
        self.builder.unreachable();
    }
}

fn is_printable(ty: Type) -> bool {
    ty.is_float() || ty.is_pointer() || ty.int_bits().is_some_and(|bits| bits <= 64)
}
