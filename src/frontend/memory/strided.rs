//! The shape of a Fortran argument whose descriptor has a stride for each dimension.
//!
//! Its subscripts are the factors of those strides, and need no test that they stay within rows. One
//! more, the last, is a constant: the part of the element that is meant.

use itertools::Itertools;
use num_integer::Integer;

use super::shape::{Shape, Touch};
use crate::frontend::prepare::fortran::descriptors::stride_unit;
use crate::frontend::symbolic::Evaluator;
use crate::model::{Aff, Cond, Int, Monomial, ParamId, ParamSource, Poly};

pub fn find(evaluator: &mut Evaluator, touches: &[Touch]) -> Option<Shape> {
    let element_bytes = |id: ParamId| match evaluator.params[id].source {
        ParamSource::Value(value) => stride_unit(evaluator.binding.values[value]),
        _ => None,
    };
    let terms = || touches.iter().flat_map(|touch| touch.offset.terms());
    let params = terms().flat_map(|(monomial, _)| monomial.iter().copied());
    let mut strides = params.unique().filter(|&id| element_bytes(id).is_some()).collect_vec();
    let element = strides.iter().filter_map(|&stride| element_bytes(stride)).min()?;
    strides.sort_by_cached_key(|&stride| std::cmp::Reverse(evaluator.declared_at(stride)));

    let parts: Vec<_> =
        touches.iter().map(|touch| factors(&touch.offset, &strides)).collect::<Option<_>>()?;
    let mut unit = 0;
    for (touch, (_, rest)) in touches.iter().zip(&parts) {
        unit = rest.gcd(&touch.length.as_constant()?).gcd(&unit);
    }
    // The bytes that each stride counts.
    let bytes = |at: usize| parts.iter().fold(0, |gcd: Int, (own, _)| gcd.gcd(&own[at].content()));
    let bytes = (0..strides.len()).map(bytes).collect_vec();
    let unit = bytes.iter().fold(unit, |gcd, bytes| gcd.gcd(bytes));
    // What is left must stay within one element, or two sets of subscripts might meet.
    for (touch, &(_, rest)) in touches.iter().zip(&parts) {
        (rest >= 0 && rest + touch.length.as_constant()? <= element).then_some(())?;
    }

    let mut subscripts = Vec::new();
    for (factors, rest) in parts {
        let each =
            factors.iter().zip(&bytes).map(|(own, &bytes)| evaluator.affine(&own.divided(bytes)));
        subscripts.push(each.chain([Some((rest / unit).into())]).collect::<Option<_>>()?);
    }
    let sizes =
        strides.iter().zip(bytes).map(|(&id, bytes)| Aff::param(id) * (bytes / unit)).collect();
    let (within_rows, remainders) = (Cond::TRUE, Vec::new());
    Some(Shape { unit, sizes, has_strides: true, subscripts, within_rows, remainders })
}

/// What each stride is multiplied by in an offset, and the constant that is left.
fn factors(offset: &Poly, strides: &[ParamId]) -> Option<(Vec<Poly>, Int)> {
    let (mut factors, mut rest) = (vec![Poly::default(); strides.len()], 0);
    for (monomial, aff) in offset.terms() {
        let (own, others): (Monomial, Monomial) =
            monomial.iter().partition(|id| strides.contains(id));
        match own[..] {
            [] if others.is_empty() => rest = aff.as_constant()?,
            [stride] => {
                let at = strides.iter().position(|&id| id == stride)?;
                factors[at] = factors[at].clone() + Poly::term(&others, aff);
            }
            _ => return None,
        }
    }
    Some((factors, rest))
}
