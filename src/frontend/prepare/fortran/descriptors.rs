//! Specialises a Fortran procedure for the strides of its assumed-shape arguments.
//!
//! flang writes a loop over such an array twice, behind a test of the descriptor's first stride, so
//! a nest holds a version of each level for each outcome. Here the strides are tested once, on entry.
//! If a test fails the procedure runs as it was; past them one nest is left.

use itertools::Itertools;

use crate::frontend::ir::names::{give_name, identifier};
use crate::frontend::ir::objects::object_size;
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntNE, LLVMIntSGE};
use crate::llvm::Opcode::*;
use crate::llvm::{Block, Builder, Function, Module, Type, Value};
use crate::model::Int;

/// The offsets of fields in a `CFI_cdesc_t`, and the size of a dimension.
pub(super) const ELEMENT_BYTES: i64 = 8;
pub(super) const FIRST_BOUND: i64 = 24;
pub(super) const FIRST_EXTENT: i64 = 32;
pub(super) const FIRST_STRIDE: i64 = 40;
pub(super) const DIMENSION: i64 = 24;
/// Each of the two bodies has its own local arrays, so only this many bytes of them are tolerated.
const LOCAL_BYTES: Int = 4096;

/// The metadata on a stride that may have any value.
const STRIDE: &str = "lxform.stride";

/// The calls that a copy of a procedure serves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strides {
    /// The columns of all arguments are contiguous.
    Unit,
    /// Any whole numbers of elements, as in `a(k, :, :)`, `a(1:n:3, :)` and `a(n:1:-1, :)`.
    Any,
}

/// An assumed-shape argument. Its descriptor never changes: that of a
/// pointer or an allocatable array is not read in place, but from a copy.
struct Descriptor {
    argument: Value,
    /// The bytes in an element.
    element: i64,
    /// Each load from the descriptor, with its offset.
    loads: Vec<(i64, Value)>,
}

/// Returns whether there was anything to specialise. `shared` are loads that stand for arguments.
pub fn specialise(module: &Module, function: Function, shared: &[Value], strides: Strides) -> bool {
    let described = |argument| Descriptor::of(module, argument);
    let arguments = function.arguments().into_iter().chain(shared.iter().copied());
    let descriptors = arguments.filter_map(described).collect_vec();
    let entry = function.blocks()[0];
    let is_local =
        |value: &Value| value.allocated_type().is_some() && value.operand(0).is_constant();
    let (locals, rest): (Vec<_>, Vec<_>) = entry.instructions().into_iter().partition(is_local);
    let bytes = || locals.iter().map(|&local| object_size(local, module)).sum::<Option<Int>>();
    if descriptors.is_empty() || bytes().is_none_or(|bytes| bytes > LOCAL_BYTES) {
        return false;
    }
    let is_early =
        |value: &Value| shared.iter().any(|load| [*load, load.operand(0)].contains(value));
    let (early, rest): (Vec<_>, Vec<_>) = rest.into_iter().partition(is_early);
    locals.iter().chain(&early).for_each(|value| value.move_before(rest[0]));
    let body = Block::split_before(rest[0]);
    let (tests, original) = (function.append_block("strides"), function.way_back(module));
    tests.move_after(entry);
    entry.terminator().erase();

    let builder = Builder::at_end(module, entry);
    let all = |tests: Vec<Value>| {
        let always = module.int(1).constant(1);
        tests.into_iter().fold(always, |all, test| builder.binary(LLVMAnd, test, all))
    };
    // An optional argument that is absent has no descriptor.
    let is_present = |descriptor: &Descriptor| {
        builder.compare(LLVMIntNE, descriptor.argument, module.pointer().zero())
    };
    builder.branch(all(descriptors.iter().map(is_present).collect()), tests, original);
    builder.move_to(tests);
    let premises =
        descriptors.iter().flat_map(|descriptor| descriptor.fix(module, &builder, strides));
    builder.branch(all(premises.collect()), body, original);
    true
}

/// The bytes in an element, if this is the number of elements from one subscript of an argument to the
/// next. Whatever the strides are, the language has it that different subscripts give different elements.
pub fn stride_unit(value: Value) -> Option<Int> {
    value.metadata(STRIDE).and_then(|_| value.operand(1).as_int()).map(Int::from)
}

impl Descriptor {
    fn of(module: &Module, argument: Value) -> Option<Descriptor> {
        let mut loads = Vec::new();
        for user in argument.users() {
            if user.is_a(LLVMLoad) {
                loads.push((0, user));
            } else if user.is_a(LLVMGetElementPtr) && is_descriptor(module, user.indexed_type()?) {
                let offset = user.constant_offset(module)?;
                loads.extend(user.users().into_iter().map(|load| (offset, load)));
            }
        }
        let size = |test: Value| test.operand(1).as_int();
        let tested = contiguity_tests(&loads).filter_map(size).all_equal_value().ok();
        let is_optional = argument
            .users()
            .iter()
            .any(|user| user.is_a(LLVMPtrToInt) || user.int_predicate().is_some());
        let has_stride = loads.iter().any(|(offset, _)| *offset == FIRST_STRIDE);
        let data = loads.iter().filter(|(offset, _)| *offset == 0).map(|&(_, load)| load);
        let element = tested.or_else(|| {
            (has_stride && !is_optional).then(|| element_size(module, data.collect()))?
        })?;
        let only_read = loads.iter().all(|(_, load)| load.is_a(LLVMLoad) && !load.is_ordered());
        (only_read && element > 0).then_some(Descriptor { argument, element, loads })
    }

    /// Reads each field once, and puts in what is assumed of the strides. Returns the tests of that.
    fn fix(&self, module: &Module, builder: &Builder, strides: Strides) -> Vec<Value> {
        let mut premises = Vec::new();
        let (byte, index) = (module.int(8), module.int(64));
        let element = index.constant(self.element.into());
        let key = |&(offset, load): &(i64, Value)| (offset, load.ty());
        let fields = self.loads.iter().map(key).unique().sorted_by_key(|(offset, _)| *offset);
        let array = identifier(self.argument, module).unwrap_or_default();
        let mut replacements = Vec::new();
        for (offset, ty) in fields {
            let address = builder.offset(byte, self.argument, index.constant(offset.into()), false);
            let mut field = builder.load(ty, if offset == 0 { self.argument } else { address });
            give_name(field, &field_name(&array, offset));
            let is_stride =
                ty == index && offset >= FIRST_STRIDE && (offset - FIRST_STRIDE) % DIMENSION == 0;
            if is_stride && offset == FIRST_STRIDE && strides == Strides::Unit {
                premises.push(builder.compare(LLVMIntEQ, field, element));
                field = element;
            } else if is_stride {
                let excess = builder.binary(LLVMSRem, field, element);
                premises.push(builder.compare(LLVMIntEQ, excess, index.zero()));
                let steps = builder.binary(LLVMSDiv, field, element);
                give_name(steps, &field_name(&array, offset).replace("_bytes", "_stride"));
                match strides {
                    Strides::Unit => {
                        premises.push(builder.compare(LLVMIntSGE, field, index.zero()))
                    }
                    Strides::Any => steps.set_metadata(STRIDE, Some(module.md_node(&[]))),
                }
                field = builder.mul_nsw(steps, element);
            }
            let loads = self.loads.iter().filter(|load| key(load) == (offset, ty));
            replacements.extend(loads.map(|&(_, load)| (load, field)));
        }
        if strides == Strides::Any {
            // The loops that flang keeps for other strides serve contiguous columns too.
            for test in contiguity_tests(&self.loads).collect_vec() {
                test.replace_with(test.ty().zero());
            }
        }
        for (load, field) in replacements {
            load.replace_with(field);
            load.erase();
        }
        premises
    }
}

/// The comparisons of the first stride with a constant, by which flang chooses the version of a loop.
/// `is_contiguous` makes none: it calls the runtime.
fn contiguity_tests(loads: &[(i64, Value)]) -> impl Iterator<Item = Value> {
    let strides = loads.iter().filter(|(offset, _)| *offset == FIRST_STRIDE);
    let tests = strides.flat_map(|(_, load)| load.users());
    tests.filter(|test| test.int_predicate() == Some(LLVMIntEQ) && test.operand(1).is_constant())
}

/// The size of all that is loaded or stored through these pointers, unless that is only a component.
fn element_size(module: &Module, mut pointers: Vec<Value>) -> Option<i64> {
    let mut sizes = Vec::new();
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users() {
            match user.opcode()? {
                LLVMGetElementPtr if user.operands().len() == 2 => pointers.push(user),
                LLVMGetElementPtr => return None,
                LLVMLoad => sizes.push(module.alloc_size(user.ty())?),
                LLVMStore if user.operand(1) == pointer => {
                    sizes.push(module.alloc_size(user.operand(0).ty())?)
                }
                _ => {}
            }
        }
    }
    sizes.into_iter().all_equal_value().ok()?.try_into().ok()
}

/// What the source would call a field of the descriptor of `array`.
fn field_name(array: &str, offset: i64) -> String {
    let dimension = (offset - FIRST_EXTENT) / DIMENSION + 1;
    match (offset - FIRST_EXTENT) % DIMENSION {
        _ if offset == 0 => array.into(),
        0 if offset > 8 => format!("{array}_size{dimension}"),
        8 => format!("{array}_bytes{dimension}"),
        _ => format!("{array}_{offset}"),
    }
}

/// flang's `{ ptr, i64, i32, i8, i8, i8, i8, [rank x [3 x i64]], … }`, which has no name.
fn is_descriptor(module: &Module, ty: Type) -> bool {
    let integers = [64, 32, 8, 8, 8, 8].map(|bits| module.int(bits));
    let dimensions = |ty: Type| (1..=15).any(|rank| ty == module.int(64).array(3).array(rank));
    ty.literal_fields().is_some_and(|fields| {
        fields.len() >= 8
            && fields[0] == module.pointer()
            && fields[1..7] == integers
            && dimensions(fields[7])
    })
}

/// Removes copies into locals that nothing reads. flang copies a whole descriptor wherever it uses
/// an allocatable array, and SROA leaves the unused fields' share of that.
pub fn drop_unread_copies(function: Function) {
    let instructions = function.blocks()[0].instructions();
    for local in
        instructions.into_iter().filter(|value| value.allocated_type().is_some()).collect_vec()
    {
        let only_fills = |user: &Value| {
            user.is_intrinsic("llvm.memcpy")
                && user.operand(1) != local
                && user.operand(3).as_int() == Some(0)
        };
        if local.users().iter().all(only_fills) {
            local.users().into_iter().for_each(Value::erase);
            local.erase();
        }
    }
}
