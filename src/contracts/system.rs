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
    !triple.starts_with("wasm")
        && (has_no_system || module.pointer_bytes() < if is_freestanding { 8 } else { 4 })
}

/// The bytes that buffers may take, if the system's stacks are small by default.
pub fn stack_room(module: &Module) -> Option<u64> {
    let triple = module.triple();
    (triple.starts_with("wasm") || triple.contains("musl")).then_some(SMALL_ROOM)
}
