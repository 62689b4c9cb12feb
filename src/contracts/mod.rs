//! What a function has promised, and been promised, beyond the values that it computes: its
//! attributes, its metadata, its annotations and its target's rounding.

mod annotations;
pub mod hints;
mod objection;
mod system;
mod table;

pub use annotations::{Annotation, annotations};
use itertools::Itertools;
pub use objection::Objection;
pub use system::needs_runtime;

use self::table::{ATTRIBUTES, Attribute, METADATA, Metadata, row};
use crate::llvm::{Function, Module, Opcode, Value};
use crate::model::{Cause, Limits};

/// The bytes of a frame that are left for the registers that new loops spill.
const SPILLS: u64 = 4096;
/// With less room than this in a frame, the planner packs nothing.
const ROOM_TO_PACK: u64 = 512 << 10;
const WATCHERS: [&str; 3] = ["sanitize_address", "sanitize_hwaddress", "sanitize_thread"];
const IDIOMS: [&str; 3] = ["memset", "memcpy", "memmove"];

/// Whether a function may get new loops. If the user `insists`, its size, its sanitizers and its
/// system do not count against that.
pub fn admit(module: &Module, function: Function, insists: bool) -> Result<(), Objection> {
    if module.has_named_metadata("llvm.gcov") {
        return Err(Objection::Coverage);
    } else if function.has_interrupt_convention() {
        return Err(Objection::Handler);
    } else if function.has_collector() {
        return Err(Objection::Collected);
    } else if function.instructions().into_iter().any(starts_funclet) {
        return Err(Objection::Funclets);
    } else if module.triple().split('-').next() == Some("ve") {
        return Err(Objection::LongVectors);
    } else if !insists && system::is_bare(module, function) {
        return Err(Objection::Bare);
    }
    for name in function.value().attribute_names() {
        match row(ATTRIBUTES, &name) {
            None => return Err(Objection::Unknown { kind: "attribute", name }),
            Some(Attribute::Declines(why)) => return Err(Objection::Declared { name, why }),
            Some(Attribute::Spares(why)) if !insists => {
                return Err(Objection::Spared { name, why });
            }
            Some(_) => {}
        }
    }
    admit_metadata(function.value())?;
    match frame_limit(function) {
        Some(limit) if limit < own_frame(module, function) + SPILLS => Err(Objection::Frame(limit)),
        _ => Ok(()),
    }
}

/// A call in a funclet needs a bundle that names it, or the code generator drops the call.
fn starts_funclet(instruction: Value) -> bool {
    instruction.is_a(Opcode::LLVMCatchPad) || instruction.is_a(Opcode::LLVMCleanupPad)
}

/// Whether an instruction may be copied into new loops.
pub fn admit_instruction(instruction: Value) -> Result<(), Objection> {
    let inherited = instruction.callee().map(|callee| callee.value().attribute_names());
    for name in instruction.attribute_names().into_iter().chain(inherited.into_iter().flatten()) {
        match row(ATTRIBUTES, &name) {
            None => return Err(Objection::Unknown { kind: "call attribute", name }),
            Some(Attribute::Pins | Attribute::Declines(_)) => {
                return Err(Objection::PinnedCall(name));
            }
            Some(_) => {}
        }
    }
    admit_metadata(instruction)?;
    hints::admit(instruction)
}

fn admit_metadata(value: Value) -> Result<(), Objection> {
    value.metadata_kinds().into_iter().try_for_each(|name| match row(METADATA, &name) {
        None => Err(Objection::Unknown { kind: "metadata", name }),
        Some(Metadata::Declines(why)) => Err(Objection::Declared { name, why }),
        Some(_) => Ok(()),
    })
}

/// Whether the function's floating-point values are the same wherever they are kept.
pub fn admit_rounding(function: Function) -> Result<(), Objection> {
    let types =
        function.instructions().into_iter().filter_map(|value| value.ty().floating_element());
    types.unique().try_for_each(|ty| match function.rounding(ty) {
        None => Err(Objection::UnknownRounding),
        Some(rounding) if rounding.has_excess_precision => Err(Objection::ExcessPrecision),
        Some(_) => Ok(()),
    })
}

/// What the function's attributes forbid in all of its loops.
pub fn limits(module: &Module, function: Function) -> Limits {
    let is_set = |key: &str| function.setting(key).is_some();
    let lacks_idioms =
        is_set("no-builtins") || IDIOMS.iter().any(|name| is_set(&format!("no-builtin-{name}")));
    let is_cramped = declared_room(module, function).is_some_and(|room| room < ROOM_TO_PACK);
    Limits {
        vectors: (function.has_attribute("noimplicitfloat"))
            .then_some(Cause::Attribute("noimplicitfloat (-mno-implicit-float)")),
        idioms: (lacks_idioms.then_some(Cause::Attribute("no-builtins (-fno-builtin)")))
            .or(defines_idioms(module).then_some(Cause::OwnLibrary)),
        packing: (is_cramped.then_some(Cause::Attribute("warn-stack-size (-Wframe-larger-than)")))
            .or(system::stack_room(module).map(|_| Cause::SmallStack)),
        extra_loads: (!may_load_extra(function)).then_some(Cause::Option("a sanitizer")),
        ..Limits::default()
    }
}

/// Whether new loops may load cells that the source does not. A sanitizer would report that, or take
/// it for a race.
pub fn may_load_extra(function: Function) -> bool {
    !function.value().attribute_names().iter().any(|name| WATCHERS.contains(&name.as_str()))
}

/// What the target forbids in a statement that computes these values.
pub fn rounding_limits(function: Function, values: impl Iterator<Item = Value>) -> Limits {
    let mut roundings = values.map(Value::ty).unique().filter_map(|ty| function.rounding(ty));
    let cause = roundings.any(|unit| unit.differs_in_vectors).then_some(Cause::VectorRounding);
    // LLVM makes vectors of unrolled statements without asking how they round.
    Limits { vectors: cause, unrolling: cause, ..Limits::default() }
}

/// C libraries also define these as inline wrappers, and those come to no harm.
fn defines_idioms(module: &Module) -> bool {
    IDIOMS.iter().any(|name| {
        !module.can_import(name) && module.function(name).is_none_or(Function::is_emitted)
    })
}

/// The bytes that buffers may add to the function's frame, if there is a limit.
pub fn frame_room(module: &Module, function: Function) -> Option<u64> {
    declared_room(module, function).into_iter().chain(system::stack_room(module)).min()
}

fn declared_room(module: &Module, function: Function) -> Option<u64> {
    Some(frame_limit(function)?.saturating_sub(own_frame(module, function) + SPILLS))
}

fn frame_limit(function: Function) -> Option<u64> {
    function.setting("warn-stack-size")?.parse().ok()
}

fn own_frame(module: &Module, function: Function) -> u64 {
    let bytes = |local: Value| {
        let each = module.alloc_size(local.allocated_type()?)?;
        Some(each.saturating_mul(local.operand(0).as_int()?.try_into().ok()?))
    };
    let total = function.instructions().into_iter().filter_map(bytes).fold(0, u64::saturating_add);
    total.min(u64::MAX / 2)
}

/// Makes `part`, which holds code of `whole`, count as that function's wherever that can be seen.
/// It has the attributes of `like`, which is the copy of `whole` or another part.
pub fn split_off(module: &Module, part: Function, like: Function, whole: Function, suffix: &str) {
    use Attribute::*;
    let is_copied = |name: &str| matches!(row(ATTRIBUTES, name), Some(Copied | Obeyed | Spares(_)));
    part.take_attributes(like, is_copied);
    part.add_attribute("noinline");
    part.add_attribute("skipprofile");
    // LLVM makes no call of `memcpy` in a function of that name, but the part has another.
    if defines_idioms(module) {
        IDIOMS.iter().for_each(|name| part.set(&format!("no-builtin-{name}"), ""));
    }
    part.place_with(whole, suffix);
}

/// Removes what a function that now calls a run-time library can no longer promise.
pub fn withdraw_promises(function: Function) {
    function.take_attributes(function, |name| row(ATTRIBUTES, name) != Some(Attribute::Promise));
    ["captures", "writeonly"].iter().for_each(|name| function.remove_from_arguments(name));
}

/// Removes from a copy of an operation what held only in the original's place.
pub fn strip_moved(copy: Value) {
    for kind in copy.metadata_kinds() {
        if row(METADATA, &kind) != Some(Metadata::Kept) {
            copy.set_metadata(&kind, None);
        }
    }
}

/// Gives a new access the metadata that is true of all these `originals`.
pub fn share(access: Value, originals: &[Value]) {
    let Some((first, others)) = originals.split_first() else { return };
    for kind in first.metadata_kinds() {
        let node = first.metadata(&kind);
        if row(METADATA, &kind) == Some(Metadata::Shared)
            && others.iter().all(|other| other.metadata(&kind) == node)
        {
            access.set_metadata(&kind, node);
        }
    }
}
