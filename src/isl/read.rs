//! From isl's objects back to the model's expressions.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use super::budget::last_error;
use super::cache::answer;
use super::context::Raw;
use super::error::{Fault, Result};
use super::object::{DIV, IN, OUT, PARAM, Val, size, truth};
use super::{Map, Set};
use crate::model::{Aff, Cond, Int, ParamId};

object!(IslAff, isl_aff_free);
object!(PwAff, isl_pw_aff_free);
object!(MultiAff, isl_multi_aff_free);
object!(PwMultiAff, isl_pw_multi_aff_free);
object!(MultiVal, isl_multi_val_free);
object!(BasicSet, isl_basic_set_free);
object!(Constraint, isl_constraint_free);
object!(Point, isl_point_free);
object!(FixedBox, isl_fixed_box_free);

pub(super) type Each = unsafe extern "C" fn(Raw, *mut c_void) -> c_int;
type EachPiece = unsafe extern "C" fn(Raw, Raw, *mut c_void) -> c_int;

pub(super) unsafe extern "C" fn push(item: Raw, list: *mut c_void) -> c_int {
    unsafe { &mut *list.cast::<Vec<Raw>>() }.push(item);
    0
}

unsafe extern "C" fn push_piece(set: Raw, value: Raw, list: *mut c_void) -> c_int {
    unsafe { push(set, list) + push(value, list) }
}

/// The objects that one of isl's `foreach` functions hands to [`push`].
pub(super) fn collect(run: impl FnOnce(*mut c_void) -> c_int) -> Result<Vec<Raw>> {
    let mut list = Vec::new();
    size(run((&raw mut list).cast()))?;
    Ok(list)
}

/// The number in a name such as `p3`.
pub(super) fn numbered(name: *const c_char) -> Result<(u8, u32)> {
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }).ok_or_else(last_error)?;
    let (letter, number) =
        name.to_str().ok().and_then(|name| name.split_at_checked(1)).ok_or(Fault::UnknownName)?;
    Ok((letter.as_bytes()[0], number.parse().map_err(|_| Fault::UnknownName)?))
}

impl IslAff {
    /// The expression, rounded down if it has a denominator.
    fn read(&self) -> Result<Aff> {
        let denominator = || isl!(isl_aff_get_denominator_val(self.0 => Raw) -> Raw);
        let scaled =
            |value| Val(isl!(isl_val_mul(value => Raw, denominator() => Raw) -> Raw)).int();
        let mut sum = Aff::from(scaled(isl!(isl_aff_get_constant_val(self.0 => Raw) -> Raw))?);
        for kind in [PARAM, IN, DIV] {
            for at in 0..size(isl!(isl_aff_dim(self.0 => Raw, kind => c_int) -> c_int))? as c_int {
                let factor = scaled(isl!(
                    isl_aff_get_coefficient_val(self.0 => Raw, kind => c_int, at => c_int) -> Raw
                ))?;
                let term = match kind {
                    _ if factor == 0 => continue,
                    IN => Aff::var(at as usize),
                    DIV => IslAff(isl!(isl_aff_get_div(self.0 => Raw, at => c_int) -> Raw)).read()?,
                    _ => Aff::param(ParamId::from_u32(numbered(isl!(
                        isl_aff_get_dim_name(self.0 => Raw, PARAM => c_int, at as _ => c_uint) -> *const c_char
                    ))?.1)),
                };
                sum = sum + term * factor;
            }
        }
        Ok(sum.floor_div(Val(denominator()).int()?))
    }
}

impl MultiAff {
    fn read(&self) -> Result<Vec<Aff>> {
        let count = size(isl!(isl_multi_aff_size(self.0 => Raw) -> c_int))? as c_int;
        let get = |at| IslAff(isl!(isl_multi_aff_get_at(self.0 => Raw, at => c_int) -> Raw)).read();
        (0..count).map(get).collect()
    }
}

impl PwAff {
    fn pieces(&self) -> Result<Vec<(Set, Aff)>> {
        let list = collect(
            |list| isl!(isl_pw_aff_foreach_piece(self.0 => Raw, push_piece => EachPiece, list => Raw) -> c_int),
        )?;
        let owned: Vec<_> = list.chunks(2).map(|piece| (Set(piece[0]), IslAff(piece[1]))).collect();
        owned.into_iter().map(|(set, value)| Ok((set, value.read()?))).collect()
    }
}

impl Set {
    /// The set as a condition on its dimensions and parameters.
    pub fn to_cond(&self) -> Result<Cond> {
        answer(("to_cond", [self.0; 2], 0), || {
            let explicit = Set(isl!(isl_set_compute_divs(self.give() => Raw) -> Raw));
            let parts = collect(
                |list| isl!(isl_set_foreach_basic_set(explicit.0 => Raw, push => Each, list => Raw) -> c_int),
            )?;
            let parts: Vec<_> = parts.into_iter().map(BasicSet).collect();
            Ok(Cond::any(parts.iter().map(BasicSet::read).collect::<Result<Vec<_>>>()?))
        })
    }

    /// Convex sets that have no point in common, and make up this one.
    pub fn disjoint_parts(&self) -> Result<Vec<Set>> {
        let disjoint = Set(isl!(isl_set_make_disjoint(self.give() => Raw) -> Raw));
        let parts = collect(
            |list| isl!(isl_set_foreach_basic_set(disjoint.0 => Raw, push => Each, list => Raw) -> c_int),
        )?;
        let whole = |part| Set(isl!(isl_set_from_basic_set(part => Raw) -> Raw));
        Ok(parts.into_iter().map(whole).collect())
    }

    /// The least value of a dimension, for each set of parameter values on which it has one form.
    pub fn minimum_pieces(&self, dim: usize) -> Result<Vec<(Set, Aff)>> {
        answer(("minimum_pieces", [self.0; 2], dim), || {
            let least = isl!(isl_set_dim_min(self.give() => Raw, dim as _ => c_int) -> Raw);
            PwAff(isl!(isl_pw_aff_coalesce(least => Raw) -> Raw)).pieces()
        })
    }

    /// The least and greatest value of `aff`, in the parameters. They mean nothing where the set is
    /// empty.
    pub fn bounds(&self, aff: &Aff) -> Result<[Aff; 2]> {
        let least = |aff: Aff| -> Result<Aff> {
            let values = self.image(&[aff]).coalesce();
            let present = values.params();
            let mut pieces = values.minimum_pieces(0)?;
            let last = pieces.pop().map_or_else(Aff::default, |(_, value)| value);
            pieces.into_iter().try_fold(last, |rest, (set, value)| {
                Ok(Aff::choose(set.params().gist(&present).to_cond()?, value, rest))
            })
        };
        Ok([least(aff.clone())?, -least(-aff.clone())?])
    }

    /// Some point of the set, with the values of the first `params` parameters.
    pub fn sample(&self, params: usize) -> Result<Option<(Vec<Int>, Vec<Int>)>> {
        let point = Point(isl!(isl_set_sample_point(self.give() => Raw) -> Raw));
        if truth(isl!(isl_point_is_void(point.0 => Raw) -> c_int))? {
            return Ok(None);
        }
        let get = |kind, at: usize| {
            Val(isl!(isl_point_get_coordinate_val(point.0 => Raw, kind => c_int, at as _ => c_int) -> Raw)).int()
        };
        let mut values = vec![0; params];
        for (at, param) in self.parameters()?.into_iter().enumerate() {
            if let Some(value) = values.get_mut(param.index()) {
                *value = get(PARAM, at)?;
            }
        }
        Ok(Some(((0..self.dims()?).map(|at| get(OUT, at)).collect::<Result<_>>()?, values)))
    }

    /// The parameters in the set's space, in isl's order.
    pub fn parameters(&self) -> Result<Vec<ParamId>> {
        let count = size(isl!(isl_set_dim(self.0 => Raw, PARAM => c_int) -> c_int))? as c_uint;
        let name = |at| isl!(isl_set_get_dim_name(self.0 => Raw, PARAM => c_int, at => c_uint) -> *const c_char);
        (0..count).map(|at| Ok(ParamId::from_u32(numbered(name(at))?.1))).collect()
    }
}

impl BasicSet {
    fn read(&self) -> Result<Cond> {
        let list = collect(
            |list| isl!(isl_basic_set_foreach_constraint(self.0 => Raw, push => Each, list => Raw) -> c_int),
        )?;
        let constraints: Vec<_> = list.into_iter().map(Constraint).collect();
        let read = |constraint: &Constraint| {
            let aff = IslAff(isl!(isl_constraint_get_aff(constraint.0 => Raw) -> Raw)).read()?;
            let is_equality =
                truth(isl!(isl_constraint_is_equality(constraint.0 => Raw) -> c_int))?;
            Ok(if is_equality { aff.equals(0) } else { aff.at_least(0) })
        };
        Ok(Cond::all(constraints.iter().map(read).collect::<Result<Vec<_>>>()?))
    }
}

impl Map {
    /// A single-valued map as expressions, for each part of its domain on which it has one form.
    pub fn as_function(&self) -> Result<Vec<(Set, Vec<Aff>)>> {
        answer(("as_function", [self.0; 2], 0), || {
            let function = isl!(isl_pw_multi_aff_from_map(self.give() => Raw) -> Raw);
            let function = PwMultiAff(isl!(isl_pw_multi_aff_coalesce(function => Raw) -> Raw));
            let list = collect(
                |list| isl!(isl_pw_multi_aff_foreach_piece(function.0 => Raw, push_piece => EachPiece, list => Raw) -> c_int),
            )?;
            let owned: Vec<_> =
                list.chunks(2).map(|piece| (Set(piece[0]), MultiAff(piece[1]))).collect();
            owned.into_iter().map(|(set, values)| Ok((set, values.read()?))).collect()
        })
    }

    /// A box of constant size that holds the image of each input: for each dimension, its first
    /// value in terms of the input, and its length.
    pub fn fixed_box(&self) -> Result<Option<Vec<(Aff, Int)>>> {
        answer(("fixed_box", [self.0; 2], 0), || {
            let found =
                FixedBox(isl!(isl_map_get_range_simple_fixed_box_hull(self.0 => Raw) -> Raw));
            if !truth(isl!(isl_fixed_box_is_valid(found.0 => Raw) -> c_int))? {
                return Ok(None);
            }
            let starts = MultiAff(isl!(isl_fixed_box_get_offset(found.0 => Raw) -> Raw)).read()?;
            let sizes = MultiVal(isl!(isl_fixed_box_get_size(found.0 => Raw) -> Raw));
            let length =
                |at| Val(isl!(isl_multi_val_get_at(sizes.0 => Raw, at => c_int) -> Raw)).int();
            starts.into_iter().zip(0..).map(|(start, at)| Ok(Some((start, length(at)?)))).collect()
        })
    }
}
