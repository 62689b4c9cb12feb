//! Ownership of isl's objects, and its answers.

use std::ffi::{CString, c_int, c_long};

use super::budget::last_error;
use super::context::Raw;
use super::error::{Error, Fault, Result};
use crate::model::Int;

/// isl's kinds of dimension. A set's own are `OUT`.
pub(super) const PARAM: c_int = 1;
pub(super) const IN: c_int = 2;
pub(super) const OUT: c_int = 3;
pub(super) const DIV: c_int = 4;

/// Defines an owning handle, which may be null.
macro_rules! object {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $free:ident $(, $copy:ident)?) => {
        $(#[$doc])*
        $visibility struct $name(pub(super) $crate::isl::context::Raw);

        impl Drop for $name {
            fn drop(&mut self) {
                isl!($free(self.0 => $crate::isl::context::Raw) -> $crate::isl::context::Raw);
            }
        }

        $(impl $name {
            /// A new reference, for a function that consumes its argument.
            pub(super) fn give(&self) -> $crate::isl::context::Raw {
                isl!($copy(self.0 => $crate::isl::context::Raw) -> $crate::isl::context::Raw)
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

pub(super) fn c_text(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// An `isl_bool`.
pub(super) fn truth(answer: c_int) -> Result<bool> {
    size(answer).map(|answer| answer != 0)
}

/// An `isl_size`.
pub(super) fn size(answer: c_int) -> Result<usize> {
    answer.try_into().map_err(|_| last_error())
}

impl Val {
    /// The value, or `None` if it is infinite or not a number.
    pub(super) fn finite(&self) -> Result<Option<Int>> {
        if !truth(isl!(isl_val_is_int(self.0 => Raw) -> c_int))? {
            return Ok(None);
        }
        let compare = |bound| isl!(isl_val_cmp_si(self.0 => Raw, bound => c_long) -> c_int);
        if compare(c_long::MAX) > 0 || compare(c_long::MIN) < 0 {
            return Err(Error::NumberTooLarge);
        }
        Ok(Some(isl!(isl_val_get_num_si(self.0 => Raw) -> c_long).into()))
    }

    pub(super) fn int(&self) -> Result<Int> {
        self.finite()?.ok_or(Fault::NotAnInteger.into())
    }
}
