//! The sets that were made under this budget, since the same few are asked for again and again.

use std::cell::RefCell;
use std::collections::HashMap;

use super::context::Raw;
use crate::model::Cond;

/// A counted reference to one of isl's sets.
pub(super) struct Shared(Raw);

impl Drop for Shared {
    fn drop(&mut self) {
        isl!(isl_set_free(self.0 => Raw) -> Raw);
    }
}

type Sets = HashMap<(usize, Cond), Shared>;

thread_local! {
    static SETS: RefCell<Sets> = RefCell::default();
}

pub(super) fn replace(sets: Sets) -> Sets {
    SETS.replace(sets)
}

/// A new reference to the set of `dims` dimensions for `cond`, which `make` makes if there is none.
pub(super) fn set(dims: usize, cond: &Cond, make: impl FnOnce() -> Raw) -> Raw {
    SETS.with_borrow_mut(|sets| {
        let shared = sets.entry((dims, cond.clone())).or_insert_with(|| Shared(make()));
        isl!(isl_set_copy(shared.0 => Raw) -> Raw)
    })
}
