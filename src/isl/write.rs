//! From the model's expressions to isl's objects.

use std::ffi::{c_char, c_int, c_uint};

use itertools::Itertools;

use super::budget::null_for;
use super::context::{Raw, context};
use super::error::Error;
use super::object::{IN, PARAM, c_text};
use super::{Map, Set, cache};
use crate::model::{Aff, Atom, Cond, Int, ParamId};

object!(LocalSpace, isl_local_space_free, isl_local_space_copy);

/// A new reference to the identifier with this name.
pub(super) fn id(name: &str) -> Raw {
    let name = c_text(name);
    isl!(isl_id_alloc(context() => Raw, name.as_ptr() => *const c_char, std::ptr::null_mut() => Raw) -> Raw)
}

fn number(value: Int) -> Raw {
    let size = value.unsigned_abs();
    let chunks = [size as u64, (size >> 64) as u64];
    let size = isl!(isl_val_int_from_chunks(
        context() => Raw, 1 + usize::from(chunks[1] != 0) => usize, 8 => usize, chunks.as_ptr() => *const u64
    ) -> Raw);
    if value < 0 { isl!(isl_val_neg(size => Raw) -> Raw) } else { size }
}

/// Builds objects in one space. Each method returns a new reference.
struct Builder {
    /// `Param(n)` is named `pn`.
    params: Vec<ParamId>,
    space: LocalSpace,
}

impl Builder {
    fn new(dims: usize, cond: &Cond) -> Builder {
        let params = cond.expressions().into_iter().flat_map(Aff::params).sorted().dedup();
        let params = params.collect_vec();
        let unnamed = isl!(isl_space_set_alloc(context() => Raw, params.len() as _ => c_uint, dims as _ => c_uint) -> Raw);
        let space = params.iter().zip(0..).fold(unnamed, |space, (param, at)| {
            let name = id(&format!("p{}", param.as_u32()));
            isl!(isl_space_set_dim_id(space => Raw, PARAM => c_int, at => c_uint, name => Raw) -> Raw)
        });
        Builder { params, space: LocalSpace(isl!(isl_local_space_from_space(space => Raw) -> Raw)) }
    }

    fn set(&self, cond: &Cond) -> Raw {
        let space = || isl!(isl_local_space_get_space(self.space.0 => Raw) -> Raw);
        match cond {
            Cond::NonNegative(aff) if !aff.is_linear() => {
                isl!(isl_pw_aff_nonneg_set(self.piecewise(aff) => Raw) -> Raw)
            }
            Cond::Zero(aff) if !aff.is_linear() => {
                isl!(isl_pw_aff_zero_set(self.piecewise(aff) => Raw) -> Raw)
            }
            Cond::Any(parts) => parts.iter().fold(
                isl!(isl_set_empty(space() => Raw) -> Raw),
                |set, part| isl!(isl_set_union(set => Raw, self.set(part) => Raw) -> Raw),
            ),
            _ => {
                let mut convex = isl!(isl_basic_set_universe(space() => Raw) -> Raw);
                let mut others = Vec::new();
                for part in cond.conjuncts() {
                    match self.constraint(part) {
                        Some(constraint) => {
                            convex = isl!(isl_basic_set_add_constraint(convex => Raw, constraint => Raw) -> Raw)
                        }
                        None => others.push(part),
                    }
                }
                others.iter().fold(
                    isl!(isl_set_from_basic_set(convex => Raw) -> Raw),
                    |set, part| isl!(isl_set_intersect(set => Raw, self.set(part) => Raw) -> Raw),
                )
            }
        }
    }

    /// Nothing, unless `cond` is one linear comparison.
    fn constraint(&self, cond: &Cond) -> Option<Raw> {
        match cond {
            Cond::NonNegative(aff) if aff.is_linear() => {
                Some(isl!(isl_inequality_from_aff(self.linear_part(aff) => Raw) -> Raw))
            }
            Cond::Zero(aff) if aff.is_linear() => {
                Some(isl!(isl_equality_from_aff(self.linear_part(aff) => Raw) -> Raw))
            }
            _ => None,
        }
    }

    fn linear_part(&self, aff: &Aff) -> Raw {
        let constant = isl!(isl_aff_val_on_domain(self.space.give() => Raw, number(aff.constant()) => Raw) -> Raw);
        aff.terms().fold(constant, |sum, (atom, factor)| {
            let (kind, at) = match atom {
                Atom::Var(dim) => (IN, *dim),
                Atom::Param(param) => (PARAM, self.params.partition_point(|known| known < param)),
                _ => return sum,
            };
            isl!(isl_aff_set_coefficient_val(sum => Raw, kind => c_int, at as _ => c_int, number(factor) => Raw) -> Raw)
        })
    }

    fn piecewise(&self, aff: &Aff) -> Raw {
        let linear = isl!(isl_pw_aff_from_aff(self.linear_part(aff) => Raw) -> Raw);
        aff.terms().fold(linear, |sum, (atom, factor)| {
            let term = match atom {
                Atom::Var(_) | Atom::Param(_) => return sum,
                Atom::Floor(inner, divisor) => {
                    let quotient = isl!(isl_pw_aff_scale_down_val(self.piecewise(inner) => Raw, number(*divisor) => Raw) -> Raw);
                    isl!(isl_pw_aff_floor(quotient => Raw) -> Raw)
                }
                Atom::Min(pair) => {
                    let [a, b] = pair.each_ref().map(|side| self.piecewise(side));
                    isl!(isl_pw_aff_min(a => Raw, b => Raw) -> Raw)
                }
                Atom::If(..) => null_for(Error::TooManyCases),
            };
            let term = isl!(isl_pw_aff_scale_val(term => Raw, number(factor) => Raw) -> Raw);
            isl!(isl_pw_aff_add(sum => Raw, term => Raw) -> Raw)
        })
    }
}

impl Set {
    /// The points of `dims` dimensions that satisfy `cond`.
    pub fn new(dims: usize, cond: &Cond) -> Set {
        cache::set(dims, cond, || match cond.in_cases() {
            Some(cond) => Builder::new(dims, &cond).set(&cond),
            None => null_for(Error::TooManyCases),
        })
    }
}

impl Map {
    /// The pairs that satisfy `cond`, in which the output's dimensions follow the input's.
    pub fn new(inputs: usize, outputs: usize, cond: &Cond) -> Map {
        Set::new(inputs + outputs, cond).split(inputs)
    }

    /// The function from `inputs` dimensions to these expressions.
    pub fn function(inputs: usize, outputs: &[Aff]) -> Map {
        let equations =
            outputs.iter().zip(inputs..).map(|(output, at)| Aff::var(at).equals(output.clone()));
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
