//! Calls into isl, and each thread's context for them.

use std::ffi::{c_int, c_ulong, c_void};

pub(super) type Raw = *mut c_void;

/// The operations that a thread has until it sets a budget, so that nothing runs without one.
const FIRST_BUDGET: u32 = 3_000_000;
/// The arithmetic that a budget allows for each of its operations. Ordinary nests use a small part.
pub(super) const ARITHMETIC_PER_OPERATION: i64 = 32;

/// Calls an isl function, whose C signature is given by the arguments' types.
macro_rules! isl {
    ($name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {{
        unsafe extern "C" {
            fn $name($(_: $ty),*) -> $result;
        }
        unsafe { $name($($argument),*) }
    }};
}

thread_local! {
    /// Never freed, since objects may outlive any scope that could own it.
    static CONTEXT: Raw = {
        const CONTINUE_ON_ERROR: c_int = 1;
        let context = isl!(isl_ctx_alloc() -> Raw);
        isl!(isl_options_set_on_error(context => Raw, CONTINUE_ON_ERROR => c_int) -> c_int);
        isl!(isl_ctx_set_max_operations(context => Raw, FIRST_BUDGET.into() => c_ulong) -> ());
        let arithmetic = i64::from(FIRST_BUDGET) * ARITHMETIC_PER_OPERATION;
        isl!(lxform_allow_arithmetic(context => Raw, arithmetic => i64) -> ());
        context
    };
}

pub(super) fn context() -> Raw {
    CONTEXT.with(|&context| context)
}
