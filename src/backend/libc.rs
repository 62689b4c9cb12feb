//! Calls of the target's C library, which only what the user asks for by name may make.

use itertools::Itertools;

use crate::llvm::{Builder, Module, Type, Value};
use crate::model::Int;

/// A call of the function of this name, which is declared if it is missing.
pub fn call(module: &Module, at: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    let ty = result.function(&arguments.iter().map(|argument| argument.ty()).collect_vec(), false);
    at.call_as(ty, module.declare(name, ty).value(), arguments)
}

fn is_any(module: &Module, words: &[&str]) -> bool {
    let triple = module.triple();
    words.iter().any(|word| triple.contains(word))
}

/// The function that returns the address of `errno`.
pub fn errno_function(module: &Module) -> &'static str {
    match () {
        _ if is_any(module, &["apple", "freebsd"]) => "__error",
        _ if is_any(module, &["android", "netbsd", "openbsd"]) => "__errno",
        _ if is_any(module, &["windows"]) => "_errno",
        _ => "__errno_location",
    }
}

/// The address of this thread's `errno`.
pub fn errno(module: &Module, at: &Builder) -> Value {
    call(module, at, errno_function(module), module.pointer(), &[])
}

/// Adds a library in IR to the module. In its text `SIZE` stands for `size_t`, `WORD` for the bytes
/// in a pointer, and `ERRNO` for the function that finds `errno`.
pub fn link(module: &Module, library: &str) {
    let bytes = module.pointer_bytes();
    let text = library.replace("SIZE", &format!("i{}", 8 * bytes));
    let text = text.replace("WORD", &bytes.to_string());
    module.link_privately(&text.replace("ERRNO", errno_function(module)));
}

/// A system's numbers for signal masks.
pub struct Signals<'m> {
    module: &'m Module,
    block: Int,
    set_mask: Int,
    /// The signals that an instruction raises in its own thread, and that kill if they are blocked.
    faults: [Int; 5],
}

impl<'m> Signals<'m> {
    /// No `sigset_t` is larger than glibc's.
    const SET_BYTES: u64 = 128;

    /// Nothing, for a system without signal masks.
    pub fn of(module: &'m Module) -> Option<Self> {
        let (block, set_mask, bus_error) = match () {
            _ if is_any(module, &["windows", "wasm"]) => return None,
            _ if is_any(module, &["apple", "bsd", "dragonfly", "solaris", "mips"]) => (1, 3, 10),
            _ if is_any(module, &["aix"]) => (0, 2, 10),
            _ if is_any(module, &["sparc"]) => (1, 4, 10),
            _ => (0, 2, 7),
        };
        let [illegal, trap, arithmetic, segment] = [4, 5, 8, 11];
        let faults = [illegal, trap, arithmetic, segment, bus_error];
        Some(Self { module, block, set_mask, faults })
    }

    /// Blocks all but faults in this thread. Returns the old mask, for which `entry` makes room.
    pub fn block(&self, entry: &Builder, at: &Builder) -> Value {
        let (module, int) = (self.module, self.module.int(32));
        let [all, old] =
            [(); 2].map(|()| entry.alloca(module.int(8).array(Self::SET_BYTES)).aligned(16));
        call(module, at, "sigfillset", int, &[all]);
        for fault in self.faults {
            call(module, at, "sigdelset", int, &[all, int.constant(fault)]);
        }
        call(module, at, "pthread_sigmask", int, &[int.constant(self.block), all, old]);
        old
    }

    /// Gives this thread the mask that [`block`](Self::block) returned.
    pub fn restore(&self, at: &Builder, mask: Value) {
        let (int, null) = (self.module.int(32), self.module.pointer().zero());
        call(self.module, at, "pthread_sigmask", int, &[int.constant(self.set_mask), mask, null]);
    }
}
