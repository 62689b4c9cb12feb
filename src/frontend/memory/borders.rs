//! Piecewise affine offsets at an array's borders, written so that each choice is in one subscript.

use itertools::Itertools;
use num_integer::Integer;

use crate::isl::{self, Set};
use crate::model::{Aff, Atom, Cond, Int, Poly};

/// A shorter period is that of a pattern, such as planes that take turns.
const SHORTEST_PERIOD: Int = 16;

/// The offset with each remainder that only wraps an index round written as a choice, as one by a
/// run-time size is, and with each choice in the dimension whose counter makes it.
pub fn unwrap(offset: &Poly, domain: &Set) -> isl::Result<Poly> {
    let atoms = offset.terms().flat_map(|(_, aff)| aff.terms());
    let conds = atoms.filter_map(|(atom, _)| choice(atom)).map(|(cond, _)| cond).unique();
    let offset =
        conds.fold(offset.clone(), |offset, cond| gathered(&offset, cond).unwrap_or(offset));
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

fn choice(atom: &Atom) -> Option<(&Cond, &[Aff; 2])> {
    if let Atom::If(cond, pair) = atom { Some((cond, pair)) } else { None }
}

/// In `a[y*n + x + (y > 0 ? -n : 0)]` the choice is one of rows: `a[y > 0 ? y - 1 : y][x]`.
fn gathered(offset: &Poly, cond: &Cond) -> Option<Poly> {
    let [yes, no] = [0, 1].map(|side| {
        let terms = offset.terms().flat_map(|(monomial, aff)| {
            let settled = aff.terms().map(move |(atom, factor)| match choice(atom) {
                Some((tested, pair)) if tested == cond => pair[side].clone() * factor,
                _ => Aff::from(atom.clone()) * factor,
            });
            settled.chain([aff.constant().into()]).map(|term| Poly::term(monomial, &term))
        });
        terms.fold(Poly::default(), |sum, term| sum + term)
    });
    let is_tested = |atom: &Atom| matches!(atom, Atom::Var(var) if cond.uses(*var));
    let moving = yes.terms().chain(no.terms());
    let moving = moving.filter(|(_, aff)| aff.terms().any(|(atom, _)| is_tested(atom)));
    let home = moving.map(|(monomial, _)| monomial).all_equal_value().ok()?;
    let is_astray = |(monomial, aff): (_, &Aff)| {
        monomial != home
            && aff.terms().filter_map(|(atom, _)| choice(atom)).any(|found| found.0 == cond)
    };
    offset.terms().any(is_astray).then_some(())?;
    let jump = (yes.clone() - no.clone()).over(home)?;
    let index =
        no.terms().find(|term| term.0 == home).map(|term| term.1.clone()).unwrap_or_default();
    let rest = no.clone() - Poly::term(home, &index);
    // The size of an element stays outside the choice, where the array's shape can see it.
    let unit = index.content().gcd(&jump.content()).max(1);
    let [yes, no] = [index.clone() + jump, index].map(|side| side.floor_div(unit));
    Some(rest + Poly::term(home, &(Aff::choose(cond.clone(), yes, no) * unit)))
}
