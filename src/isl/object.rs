//! Ownership of isl's objects, its context, and the budget.

use std::ffi::{CString, c_int, c_long, c_ulong, c_void};

use crate::model::Int;

pub(super) type Raw = *mut c_void;

/// isl gave up: the budget is spent, or a number grew too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the analysis takes more steps than lxform allows for one region")]
pub struct OverBudget;

pub type Result<T> = std::result::Result<T, OverBudget>;

/// isl's kinds of dimension. A set's own are `OUT`.
pub(super) const PARAM: c_int = 1;
pub(super) const IN: c_int = 2;
pub(super) const OUT: c_int = 3;
pub(super) const DIV: c_int = 4;

/// Calls an isl function, whose C signature is given by the arguments' types.
macro_rules! isl {
    ($name:ident($($argument:expr => $ty:ty),*) -> $result:ty) => {{
        unsafe extern "C" {
            fn $name($(_: $ty),*) -> $result;
        }
        unsafe { $name($($argument),*) }
    }};
}

/// Defines an owning handle, which may be null.
macro_rules! object {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $free:ident $(, $copy:ident)?) => {
        $(#[$doc])*
        $visibility struct $name(pub(super) $crate::isl::object::Raw);

        impl Drop for $name {
            fn drop(&mut self) {
                isl!($free(self.0 => $crate::isl::object::Raw) -> $crate::isl::object::Raw);
            }
        }

        $(impl $name {
            /// A new reference, for a function that consumes its argument.
            pub(super) fn give(&self) -> $crate::isl::object::Raw {
                isl!($copy(self.0 => $crate::isl::object::Raw) -> $crate::isl::object::Raw)
            }
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                Self(self.give())
            }
        })?
    };
}

object!(pub(super) Val, isl_val_free);

thread_local! {
    /// Never freed, since objects may outlive any scope that could own it.
    static CONTEXT: Raw = {
        const CONTINUE_ON_ERROR: c_int = 1;
        let context = isl!(isl_ctx_alloc() -> Raw);
        isl!(isl_options_set_on_error(context => Raw, CONTINUE_ON_ERROR => c_int) -> c_int);
        context
    };
}

pub(super) fn context() -> Raw {
    CONTEXT.with(|&context| context)
}

/// Allows this many more operations on this thread. It counts steps, so results do not depend on
/// the machine.
pub fn budget(operations: u32) {
    super::write::PARSED.take();
    isl!(isl_ctx_reset_error(context() => Raw) -> ());
    isl!(isl_ctx_reset_operations(context() => Raw) -> ());
    isl!(isl_ctx_set_max_operations(context() => Raw, operations.into() => c_ulong) -> ());
}

pub(super) fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// An `isl_bool`.
pub(super) fn truth(answer: c_int) -> Result<bool> {
    size(answer).map(|answer| answer != 0)
}

/// An `isl_size`.
pub(super) fn size(answer: c_int) -> Result<usize> {
    answer.try_into().map_err(|_| OverBudget)
}

impl Val {
    /// The value, or `None` if it is infinite or not a number.
    pub(super) fn finite(&self) -> Result<Option<Int>> {
        if !truth(isl!(isl_val_is_int(self.0 => Raw) -> c_int))? {
            return Ok(None);
        }
        let compare = |bound| isl!(isl_val_cmp_si(self.0 => Raw, bound => c_long) -> c_int);
        if compare(c_long::MAX) > 0 || compare(c_long::MIN) < 0 {
            return Err(OverBudget);
        }
        Ok(Some(isl!(isl_val_get_num_si(self.0 => Raw) -> c_long).into()))
    }

    pub(super) fn int(&self) -> Result<Int> {
        self.finite()?.ok_or(OverBudget)
    }
}
