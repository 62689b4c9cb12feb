//! Remainders by a constant that only wrap an index round at an array's borders.

use crate::isl::{self, Set};
use crate::model::{Aff, Atom, Int, Poly};

/// A shorter period is that of a pattern, such as planes that take turns.
const SHORTEST_PERIOD: Int = 16;

/// The offset with each such remainder written as a choice, as one by a run-time size is.
pub fn unwrap(offset: &Poly, domain: &Set) -> isl::Result<Poly> {
    offset.terms().try_fold(Poly::default(), |sum, (monomial, aff)| {
        let mut plain = Aff::from(aff.constant());
        for (atom, factor) in aff.terms() {
            plain = plain + term(atom, factor, domain)?.unwrap_or(Aff::from(atom.clone()) * factor);
        }
        Ok(sum + Poly::term(monomial, &plain))
    })
}

fn term(atom: &Atom, factor: Int, domain: &Set) -> isl::Result<Option<Aff>> {
    let &Atom::Floor(ref index, period @ SHORTEST_PERIOD..) = atom else { return Ok(None) };
    if factor % period != 0 {
        return Ok(None);
    }
    let Some((low, high)) = domain.least(index)?.zip(domain.greatest(index)?) else {
        return Ok(None);
    };
    let start = low.midpoint(high).div_euclid(period) * period;
    let is_near = start - period / 4 <= low && high < start + period + period / 4;
    let remainder = (Aff::clone(index) - start).wrapped_once(period.into());
    Ok(is_near.then(|| (Aff::clone(index) - remainder) * (factor / period)))
}
