//! Recovers an array's dimensions from the byte offsets of its accesses.
//!
//! Subscripts can be compared one by one if each inner subscript spans less than a row, taken over
//! all accesses. That is proved, or assumed.

use itertools::Itertools;
use num_integer::Integer;

use super::strided;
use crate::frontend::guard::assumptions::Assumptions;
use crate::frontend::symbolic::Evaluator;
use crate::isl::{self, Set};
use crate::model::{Aff, Cond, Int, Monomial, ParamId, Poly};

/// A constant factor only starts a dimension if it is this many times a smaller one.
const SHORTEST_ROW: Int = 8;

/// One access, in bytes.
pub struct Touch<'a> {
    pub domain: &'a Set,
    pub offset: Poly,
    pub length: Aff,
}

pub struct Shape {
    pub unit: Int,
    pub sizes: Vec<Aff>,
    /// See [`Memory::has_strides`](crate::model::Memory::has_strides).
    pub has_strides: bool,
    /// For each access.
    pub subscripts: Vec<Vec<Aff>>,
    pub within_rows: Cond,
    /// What is left of each stride that was divided by another. The shape holds if all are zero.
    pub remainders: Vec<Poly>,
}

/// The cells from one row to the next.
type Stride = (Monomial, Int);

/// `hints` are the sizes in bytes of the types that were indexed.
pub fn find(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    touches: &[Touch],
    hints: &[Int],
) -> isl::Result<Option<Shape>> {
    if let Some(shape) = strided::find(evaluator, touches) {
        return Ok(Some(shape));
    }
    if let Some(shape) = fit(evaluator, assumptions, touches, hints)? {
        return Ok(Some(shape));
    }
    let mut strides = separate_strides(evaluator, touches);
    let mut offsets = touches.iter().map(|touch| touch.offset.clone()).collect_vec();
    let mut replace = |stride: ParamId, value: &Poly| {
        let replaced = offsets.iter().map(|offset| with_stride(offset, stride, value));
        replaced.collect::<Option<_>>().map(|replaced| offsets = replaced).is_some()
    };
    let mut is_unit = Cond::TRUE;
    if let Some(&(stride, bytes)) = strides.first()
        && let Some(value) = adjacent(touches, bytes)
        && replace(stride, &value.into())
    {
        is_unit = Aff::param(stride).equals(value);
        strides.remove(0);
    }
    // Each further stride is taken to be a multiple of the one before.
    let mut remainders = Vec::new();
    for ((outer, _), (inner, _)) in strides.into_iter().rev().tuple_windows() {
        let multiple =
            Poly::from(evaluator.quotient(outer, inner)).times(&Aff::param(inner).into());
        let Some(multiple) = multiple.filter(|multiple| replace(outer, multiple)) else {
            return Ok(None);
        };
        remainders.push(Poly::from(Aff::param(outer)) - multiple);
    }
    let touches = touches.iter().zip(offsets).map(|(touch, offset)| Touch {
        offset,
        length: touch.length.clone(),
        ..*touch
    });
    let Some(shape) = fit(evaluator, assumptions, &touches.collect_vec(), &[])? else {
        return Ok(None);
    };
    Ok(Some(Shape { within_rows: is_unit.and(shape.within_rows), remainders, ..shape }))
}

/// The `s` and `t` of `a[i*s + j*t]`, each with the bytes that it counts. The likely innermost
/// comes first: in Fortran the one that is declared first, and elsewhere the last.
fn separate_strides(evaluator: &mut Evaluator, touches: &[Touch]) -> Vec<(ParamId, Int)> {
    let terms = touches.iter().flat_map(|touch| touch.offset.terms());
    let strides = terms.filter_map(|(monomial, aff)| match monomial[..] {
        [param] if aff.has_vars() => Some((param, (aff.clone() - aff.constant()).content())),
        _ => None,
    });
    let mut strides = strides.unique_by(|stride| stride.0).collect_vec();
    strides.sort_by_cached_key(|stride| evaluator.declared_at(stride.0));
    let counts_bytes = |&(_, bytes): &(ParamId, Int)| adjacent(touches, bytes) > Some(1);
    if !evaluator.module.is_fortran() && !strides.first().is_some_and(counts_bytes) {
        strides.reverse();
    }
    strides
}

/// The value that a stride which counts so many `bytes` has if elements are adjacent, as those of one
/// dimension nearly always are. In `a[t*width + h*size + i]` that dimension has no such stride.
fn adjacent(touches: &[Touch], bytes: Int) -> Option<Int> {
    let touch = touches.iter().find(|touch| !touch.offset.is_invariant())?;
    let length = touch.length.as_constant()?;
    let is_plain =
        touch.offset.terms().any(|(monomial, aff)| monomial.is_empty() && aff.has_vars());
    (!is_plain && length.checked_rem(bytes)? == 0).then(|| length / bytes)
}

fn with_stride(offset: &Poly, stride: ParamId, value: &Poly) -> Option<Poly> {
    offset.terms().try_fold(Poly::default(), |sum, (monomial, aff)| {
        let (same, rest): (Monomial, Monomial) =
            monomial.iter().partition(|&&param| param == stride);
        Some(sum + same.iter().try_fold(Poly::term(&rest, aff), |term, _| term.times(value))?)
    })
}

fn fit(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    touches: &[Touch],
    hints: &[Int],
) -> isl::Result<Option<Shape>> {
    let unit = touches
        .iter()
        .fold(0, |gcd: Int, touch| gcd.gcd(&touch.offset.content()).gcd(&touch.length.content()))
        .max(1);
    let offsets: Vec<_> = touches.iter().map(|touch| touch.offset.divided(unit)).collect();
    let hints = hints.iter().filter(|&bytes| bytes % unit == 0).map(|bytes| bytes / unit);
    let Some(mut strides) = strides(&offsets, hints) else { return Ok(None) };
    let everywhere = Set::union_of(0, touches.iter().map(|touch| touch.domain.params())).coalesce();
    'retry: loop {
        let sizes: Vec<_> = strides
            .iter()
            .tuple_windows()
            .map(|(outer, inner)| size(evaluator, outer, inner))
            .collect();
        let mut subscripts = Vec::new();
        for (touch, offset) in touches.iter().zip(&offsets) {
            let Some(mut parts) = divide(evaluator, offset, &strides) else { return Ok(None) };
            for dim in (1..parts.len()).rev() {
                let rows =
                    borrow(evaluator, assumptions, touch.domain, &parts[dim], &sizes[dim - 1])?;
                parts[dim] = parts[dim].clone() + sizes[dim - 1].clone() * rows;
                parts[dim - 1] = parts[dim - 1].clone() - rows;
            }
            subscripts.push(parts);
        }
        let mut within_rows = Cond::TRUE;
        for dim in 1..strides.len() {
            let stretches = touches.iter().zip(&subscripts).map(|(touch, parts)| {
                let width =
                    if dim + 1 == strides.len() { touch.length.floor_div(unit) } else { 1.into() };
                (touch.domain.clone(), &parts[dim], width)
            });
            let values = spanned(stretches)?;
            let too_wide = (Aff::var(0) - Aff::var(1)).at_least(sizes[dim - 1].clone());
            match assumptions.avoiding(
                evaluator,
                &values.product(&values).such_that(&too_wide),
                &everywhere,
            )? {
                Some(cond) => within_rows = within_rows.and(cond),
                None if strides[dim - 1].0.is_empty() => {
                    strides.remove(dim - 1);
                    continue 'retry;
                }
                None => return Ok(None),
            }
        }
        let (has_strides, remainders) = (false, Vec::new());
        return Ok(Some(Shape { unit, sizes, has_strides, subscripts, within_rows, remainders }));
    }
}

/// The cells from `first` on, `width` of them along the last dimension, over a domain.
pub fn cells(domain: &Set, first: &[Aff], width: &Aff) -> isl::Result<Set> {
    Ok(domain.apply(&isl::Map::cells(domain.dims()?, first, width)))
}

/// A set with the same least and greatest cell as these stretches, each of which is a domain, a first
/// cell and a width. Those that differ by constants count as one, with the cells between them.
pub fn spanned<'a>(stretches: impl Iterator<Item = (Set, &'a Aff, Aff)>) -> isl::Result<Set> {
    let mut groups: Vec<(Set, [Aff; 2], [Int; 2])> = Vec::new();
    for (domain, first, width) in stretches {
        let offset = if width.as_constant() > Some(0) { first.constant() } else { 0 };
        let form = [first.clone() - offset, width];
        match groups.iter_mut().find(|group| group.0.is_same(&domain) && group.1 == form) {
            Some((_, _, [least, most])) => {
                (*least, *most) = (offset.min(*least), offset.max(*most))
            }
            None => groups.push((domain, form, [offset; 2])),
        }
    }
    groups.into_iter().try_fold(Set::empty(1), |all, (domain, [first, width], [least, most])| {
        Ok(all.union(&cells(&domain, &[first + least], &(width + (most - least)))?).coalesce())
    })
}

/// The strides of the dimensions, outermost first; each divides the one before.
fn strides(offsets: &[Poly], hints: impl Iterator<Item = Int>) -> Option<Vec<Stride>> {
    let terms = || offsets.iter().flat_map(Poly::terms);
    let moving = terms().filter(|(monomial, aff)| !monomial.is_empty() && aff.has_vars());
    let mut strides: Vec<Stride> = vec![(Vec::new(), 1)];
    for monomial in moving.map(|term| term.0).unique().sorted_by_key(|monomial| monomial.len()) {
        let factor = terms()
            .filter(|term| term.0 == monomial)
            .fold(0, |gcd: Int, term| gcd.gcd(&term.1.content()));
        let below = strides.last()?;
        quotient(monomial, &below.0)?;
        strides.push((monomial.clone(), factor));
    }
    for at in (1..strides.len() - 1).rev() {
        strides[at].1 = strides[at].1.gcd(&strides[at + 1].1);
    }
    let insert = |strides: &mut Vec<Stride>, stride: Int| {
        let at = strides.iter().take_while(|known| known.0.is_empty() && known.1 <= stride).count();
        let fits = at > 0 && stride > strides[at - 1].1 && stride % strides[at - 1].1 == 0;
        if fits && strides.get(at).is_none_or(|above| above.1 % stride == 0) {
            strides.insert(at, (Vec::new(), stride));
        }
    };
    hints.sorted().for_each(|hint| insert(&mut strides, hint));
    for (_, aff) in terms().filter(|(monomial, _)| monomial.is_empty()) {
        for (small, large) in aff.terms().map(|(_, factor)| factor.abs()).sorted().tuple_windows() {
            let apart = strides
                .iter()
                .any(|known| known.0.is_empty() && small < known.1 && known.1 <= large);
            if large >= SHORTEST_ROW * small && !apart {
                insert(&mut strides, large);
            }
        }
    }
    strides.reverse();
    Some(strides)
}

fn quotient(monomial: &Monomial, divisor: &Monomial) -> Option<Monomial> {
    let mut rest = monomial.clone();
    for param in divisor {
        rest.remove(rest.iter().position(|factor| factor == param)?);
    }
    Some(rest)
}

fn size(evaluator: &mut Evaluator, outer: &Stride, inner: &Stride) -> Aff {
    let monomial = quotient(&outer.0, &inner.0).unwrap_or_default();
    evaluator.derived(Poly::term(&monomial, &1.into())) * (outer.1 / inner.1)
}

/// Splits an offset into one subscript for each stride.
fn divide(evaluator: &mut Evaluator, offset: &Poly, strides: &[Stride]) -> Option<Vec<Aff>> {
    let (mut rest, mut subscripts) = (offset.clone(), Vec::new());
    for (divisor, factor) in &strides[..strides.len() - 1] {
        let nearest = |value: Int| (value.abs() + (factor - 1) / 2) / factor * value.signum();
        let mut rows = Poly::default();
        for (monomial, aff) in rest.terms() {
            let scaled = aff.terms().map(|(atom, by)| Aff::from(atom.clone()) * nearest(by));
            let scaled = scaled.fold(nearest(aff.constant()).into(), |sum: Aff, term| sum + term);
            rows = rows
                + quotient(monomial, divisor)
                    .map(|rest| Poly::term(&rest, &scaled))
                    .unwrap_or_default();
        }
        rest = rest - rows.times(&Poly::term(divisor, &(*factor).into()))?;
        subscripts.push(evaluator.affine(&rows)?);
    }
    subscripts.push(evaluator.affine(&rest)?);
    Some(subscripts)
}

/// How many rows to add to a subscript so that it can lie within its row: `a[i][m - 1]` first comes
/// out as `a[i + 1][-1]`.
fn borrow(
    evaluator: &Evaluator,
    assumptions: &mut Assumptions,
    domain: &Set,
    subscript: &Aff,
    size: &Aff,
) -> isl::Result<Int> {
    if subscript.constant() == 0
        && subscript.terms().all(|(atom, by)| by > 0 && Aff::from(atom.clone()).has_vars())
    {
        return Ok(0);
    }
    for rows in [0, 1, -1, 2, -2] {
        let moved = subscript.clone() + size.clone() * rows;
        let outside = Cond::any([moved.clone().at_most(-1), moved.at_least(size.clone())]);
        if assumptions.can_avoid(evaluator, &domain.such_that(&outside), domain)? {
            return Ok(rows);
        }
    }
    Ok(0)
}
