//! isl's two schedulers.

use std::ffi::{c_char, c_int};

use super::context::{Raw, context};
use super::error::{Fault, Result};
use super::object::{IN, OUT, c_text};
use super::read::{Each, collect, numbered, push};
use super::{Map, Set};

object!(UnionSet, isl_union_set_free, isl_union_set_copy);
object!(UnionMap, isl_union_map_free, isl_union_map_copy);
object!(Tree, isl_schedule_free);

/// How to find a schedule. The numbers are isl's `ISL_SCHEDULE_ALGORITHM_*`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// Permutable bands along which dependences are short.
    Pluto = 0,
    /// Each dimension carries as many dependences as it can.
    Feautrier = 1,
}

/// Pairs of instances of two statements, given by their positions, that must keep their order.
pub struct Edge {
    pub source: usize,
    pub sink: usize,
    pub pairs: Map,
}

/// The time of each statement's instances; `None` for a statement that has none.
pub fn schedule(domains: &[Set], edges: &[Edge], algorithm: Algorithm) -> Result<Vec<Option<Map>>> {
    let name = |statement: usize| c_text(&format!("S{statement}"));
    let mut instances = UnionSet(isl!(isl_union_set_empty_ctx(context() => Raw) -> Raw));
    for (at, domain) in domains.iter().enumerate() {
        let name = name(at);
        let set = isl!(isl_set_set_tuple_name(domain.give() => Raw, name.as_ptr() => *const c_char) -> Raw);
        instances =
            UnionSet(isl!(isl_union_set_add_set(instances.give() => Raw, set => Raw) -> Raw));
    }
    let mut order = UnionMap(isl!(isl_union_map_empty_ctx(context() => Raw) -> Raw));
    for edge in edges {
        let ends = [(IN, name(edge.source)), (OUT, name(edge.sink))];
        let map = ends.iter().fold(edge.pairs.give(), |map, (tuple, name)| {
            isl!(isl_map_set_tuple_name(map => Raw, *tuple => c_int, name.as_ptr() => *const c_char) -> Raw)
        });
        order = UnionMap(isl!(isl_union_map_add_map(order.give() => Raw, map => Raw) -> Raw));
    }

    isl!(isl_options_set_schedule_algorithm(context() => Raw, algorithm as _ => c_int) -> c_int);
    isl!(isl_options_set_schedule_maximize_band_depth(context() => Raw, 1 => c_int) -> c_int);
    let wanted = isl!(isl_schedule_constraints_on_domain(instances.give() => Raw) -> Raw);
    let wanted =
        isl!(isl_schedule_constraints_set_validity(wanted => Raw, order.give() => Raw) -> Raw);
    let wanted =
        isl!(isl_schedule_constraints_set_proximity(wanted => Raw, order.give() => Raw) -> Raw);
    let tree = Tree(isl!(isl_schedule_constraints_compute_schedule(wanted => Raw) -> Raw));

    let flat = UnionMap(isl!(isl_schedule_get_map(tree.0 => Raw) -> Raw));
    let maps = collect(
        |list| isl!(isl_union_map_foreach_map(flat.0 => Raw, push => Each, list => Raw) -> c_int),
    )?;
    let mut times = vec![None; domains.len()];
    for map in maps.into_iter().map(Map).collect::<Vec<_>>() {
        let (_, at) =
            numbered(isl!(isl_map_get_tuple_name(map.0 => Raw, IN => c_int) -> *const c_char))?;
        let plain = Map(isl!(isl_map_reset_tuple_id(map.give() => Raw, IN => c_int) -> Raw));
        *times.get_mut(at as usize).ok_or(Fault::UnknownName)? = Some(plain);
    }
    Ok(times)
}
