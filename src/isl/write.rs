//! From the model's expressions to isl's objects, by way of isl's notation. That has no `?:`
//! within an expression, so choices are written as cases.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ffi::c_char;

use itertools::Itertools;

use super::budget::null_for;
use super::context::{Raw, context};
use super::error::Error;
use super::object::c_text;
use super::{Map, Set, cache};
use crate::model::{Aff, Atom, Cond, Notation};

/// The text of an object whose body `print` writes. `Var(n)` is `vn`, and `Param(n)` is `pn`.
pub(super) fn text(print: impl FnOnce(&Notation) -> String) -> String {
    let params = RefCell::new(BTreeSet::new());
    let name = |atom: &Atom| match atom {
        Atom::Param(param) => {
            params.borrow_mut().insert(param.as_u32());
            format!("p{}", param.as_u32())
        }
        Atom::Var(index) => format!("v{index}"),
        _ => String::new(),
    };
    let body = print(&Notation { name: &name, isl: true });
    format!("[{}] -> {{ {body} }}", params.borrow().iter().map(|it| format!("p{it}")).join(","))
}

pub(super) fn tuple(vars: std::ops::Range<usize>) -> String {
    format!("[{}]", vars.map(|index| format!("v{index}")).join(","))
}

impl Set {
    /// The points of `dims` dimensions that satisfy `cond`.
    pub fn new(dims: usize, cond: &Cond) -> Set {
        Set(cache::set(dims, cond, || {
            let Some(cond) = cond.in_cases() else { return null_for(Error::TooManyCases) };
            let text = c_text(&text(|it| format!("{} : {}", tuple(0..dims), it.cond(&cond))));
            isl!(isl_set_read_from_str(context() => Raw, text.as_ptr() => *const c_char) -> Raw)
        }))
    }
}

impl Map {
    /// The pairs that satisfy `cond`, in which the output's dimensions follow the input's.
    pub fn new(inputs: usize, outputs: usize, cond: &Cond) -> Map {
        let Some(cond) = cond.in_cases() else { return Map(null_for(Error::TooManyCases)) };
        let (from, to) = (tuple(0..inputs), tuple(inputs..inputs + outputs));
        let text = c_text(&text(|it| format!("{from} -> {to} : {}", it.cond(&cond))));
        Map(isl!(isl_map_read_from_str(context() => Raw, text.as_ptr() => *const c_char) -> Raw))
    }

    /// The function from `inputs` dimensions to these expressions.
    pub fn function(inputs: usize, outputs: &[Aff]) -> Map {
        let equations =
            outputs.iter().zip(inputs..).map(|(it, at)| Aff::var(at).equals(it.clone()));
        Map::new(inputs, outputs.len(), &Cond::all(equations))
    }

    /// From `inputs` dimensions to the cells from `first` on, `width` of them along the last dimension.
    pub fn cells(inputs: usize, first: &[Aff], width: &Aff) -> Map {
        let bounds = first.iter().enumerate().map(|(dim, start)| {
            let cell = Aff::var(inputs + dim);
            if dim + 1 < first.len() || width.as_constant() == Some(1) {
                return cell.equals(start.clone());
            }
            cell.clone()
                .at_least(start.clone())
                .and(cell.at_most(start.clone() + width.clone() - 1))
        });
        Map::new(inputs, first.len(), &Cond::all(bounds))
    }
}
