//! Maps that users write, with named statements and parameters.

use std::ffi::{CStr, c_char, c_int, c_uint};

use super::budget::forget_error;
use super::context::{Raw, context};
use super::error::Result;
use super::object::{IN, OUT, PARAM, c_text, size};
use super::read::{Each, collect, push};
use super::{Map, Set};
use crate::model::ParamId;

/// One statement's part of a map.
pub struct Named {
    pub name: String,
    pub inputs: usize,
    pub map: Map,
}

#[derive(Debug, PartialEq, Eq)]
pub enum NamedError {
    Syntax,
    UnknownParameter(String),
}

fn owned(name: *const c_char) -> String {
    if name.is_null() {
        String::new()
    } else {
        unsafe { CStr::from_ptr(name) }.to_string_lossy().into_owned()
    }
}

/// Reads isl's notation for a union of maps. `param` looks up the parameters that it declares.
pub fn parse_named(
    text: &str,
    param: impl Fn(&str) -> Option<ParamId>,
) -> Result<std::result::Result<Vec<Named>, NamedError>> {
    let text = c_text(text);
    let all =
        isl!(isl_union_map_read_from_str(context() => Raw, text.as_ptr() => *const c_char) -> Raw);
    let maps = collect(
        |list| isl!(isl_union_map_foreach_map(all => Raw, push => Each, list => Raw) -> c_int),
    );
    isl!(isl_union_map_free(all => Raw) -> Raw);
    forget_error();
    let Ok(maps) = maps else { return Ok(Err(NamedError::Syntax)) };
    let mut parts = Vec::new();
    for mut map in maps.into_iter().map(Map).collect::<Vec<_>>() {
        let name = owned(isl!(isl_map_get_tuple_name(map.0 => Raw, IN => c_int) -> *const c_char));
        let count = |map: &Map, kind| size(isl!(isl_map_dim(map.0 => Raw, kind => c_int) -> c_int));
        for at in 0..count(&map, PARAM)? as c_uint {
            let written = owned(
                isl!(isl_map_get_dim_name(map.0 => Raw, PARAM => c_int, at => c_uint) -> *const c_char),
            );
            let Some(id) = param(&written) else {
                return Ok(Err(NamedError::UnknownParameter(written)));
            };
            let ours = c_text(&format!("p{}", id.as_u32()));
            map = Map(
                isl!(isl_map_set_dim_name(map.give() => Raw, PARAM => c_int, at => c_uint, ours.as_ptr() => *const c_char) -> Raw),
            );
        }
        let inputs = count(&map, IN)?;
        let flat = isl!(isl_map_flatten(map.give() => Raw) -> Raw);
        let plain = [IN, OUT]
            .into_iter()
            .fold(flat, |map, kind| isl!(isl_map_reset_tuple_id(map => Raw, kind => c_int) -> Raw));
        parts.push(Named { name, inputs, map: Map(plain) });
    }
    Ok(Ok(parts))
}

impl Set {
    /// Reads isl's notation for a set of `dims` dimensions that has no parameters.
    pub fn parse(text: &str, dims: usize) -> Option<Set> {
        let text = c_text(text);
        let set =
            isl!(isl_set_read_from_str(context() => Raw, text.as_ptr() => *const c_char) -> Raw);
        let set = Set(isl!(isl_set_reset_tuple_id(set => Raw) -> Raw));
        let params = size(isl!(isl_set_dim(set.0 => Raw, PARAM => c_int) -> c_int));
        forget_error();
        (params == Ok(0) && set.dims() == Ok(dims)).then_some(set)
    }
}
