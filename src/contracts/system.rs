//! What the system that a program runs on leaves room for.

use crate::llvm::{Function, Module};

/// The bytes of buffers where a whole stack has 64 or 128 KiB.
const SMALL_ROOM: u64 = 24 << 10;

/// Whether the function may be firmware or part of a kernel. Its stack is then tiny, and the routines
/// that 64-bit indices need on a narrower processor may not be linked.
pub fn is_bare(module: &Module, function: Function) -> bool {
    let triple = module.triple();
    let has_no_system = match triple.split('-').collect::<Vec<_>>()[..] {
        [_, _, system, ..] => ["none", "unknown", "uefi"].contains(&system),
        _ => false,
    };
    let is_freestanding = function.setting("no-builtins").is_some();
    (has_no_system || module.pointer_bytes() < 4) && !triple.starts_with("wasm")
        || is_freestanding && needs_runtime(module)
}

/// Whether dividing a 64-bit index takes a routine such as `__udivdi3`.
pub fn needs_runtime(module: &Module) -> bool {
    module.pointer_bytes() < 8 && !module.triple().starts_with("wasm")
}

/// The bytes that buffers may take, if the system's stacks are small by default.
pub fn stack_room(module: &Module) -> Option<u64> {
    let triple = module.triple();
    (triple.starts_with("wasm") || triple.contains("musl")).then_some(SMALL_ROOM)
}
