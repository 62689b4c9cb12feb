//! Offsets such as `i*m + j`: affine in the counters, with products of parameters as factors.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Sub};

use num_integer::Integer;

use super::{Aff, Atom, Cond, Int, ParamId, Substitution};

/// A product of parameters, sorted.
pub type Monomial = Vec<ParamId>;

/// A sum of monomials times affine expressions. The latter have no bare parameters, which makes
/// the form canonical.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly(BTreeMap<Monomial, Aff>);

impl From<Aff> for Poly {
    fn from(aff: Aff) -> Self {
        Poly::term(&[], &aff)
    }
}

impl From<Int> for Poly {
    fn from(constant: Int) -> Self {
        Aff::from(constant).into()
    }
}

impl Poly {
    /// `monomial * aff`.
    pub fn term(monomial: &[ParamId], aff: &Aff) -> Poly {
        let mut sum = Poly::default();
        sum.insert(monomial.to_vec(), aff.constant().into());
        for (atom, factor) in aff.terms() {
            match atom {
                Atom::Param(param) => sum.insert([monomial, &[*param]].concat(), factor.into()),
                _ => sum.insert(monomial.to_vec(), Aff::from(atom.clone()) * factor),
            }
        }
        sum
    }

    /// `cond ? yes : no`, as one choice for each product of parameters.
    pub fn choose(cond: &Cond, yes: &Poly, no: &Poly) -> Poly {
        if let Some((yes, no)) = yes.as_affine().zip(no.as_affine()) {
            return Aff::choose(cond.clone(), yes, no).into();
        }
        let monomials: BTreeSet<_> = yes.0.keys().chain(no.0.keys()).collect();
        monomials.into_iter().fold(Poly::default(), |sum, monomial| {
            let [yes, no] = [yes, no].map(|side| side.0.get(monomial).cloned().unwrap_or_default());
            sum + Poly::term(monomial, &Aff::choose(cond.clone(), yes, no))
        })
    }

    /// The quotient by a product of parameters, if that is affine.
    pub fn over(&self, divisor: &[ParamId]) -> Option<Aff> {
        let term = |(monomial, aff): (&Monomial, &Aff)| {
            let mut rest = monomial.clone();
            for param in divisor {
                rest.remove(rest.iter().position(|factor| factor == param)?);
            }
            Some(Poly::term(&rest, aff))
        };
        self.terms().try_fold(Poly::default(), |sum, each| Some(sum + term(each)?))?.as_affine()
    }

    /// The parameters that are a factor of every term.
    pub fn common_factors(&self) -> Monomial {
        let mut common = self.0.keys().next().cloned().unwrap_or_default();
        common.dedup();
        common.retain(|param| self.0.keys().all(|monomial| monomial.contains(param)));
        common
    }

    fn insert(&mut self, mut monomial: Monomial, aff: Aff) {
        monomial.sort();
        let sum = self.0.remove(&monomial).unwrap_or_default() + aff;
        if sum.as_constant() != Some(0) {
            self.0.insert(monomial, sum);
        }
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, &Aff)> {
        self.0.iter()
    }

    /// Whether the value is the same in every iteration.
    pub fn is_invariant(&self) -> bool {
        self.0.values().all(|aff| aff.as_constant().is_some())
    }

    pub fn as_affine(&self) -> Option<Aff> {
        self.terms().try_fold(Aff::default(), |sum, (monomial, aff)| match monomial[..] {
            [] => Some(sum + aff.clone()),
            [param] => Some(sum + Aff::param(param) * aff.as_constant()?),
            _ => None,
        })
    }

    pub fn as_constant(&self) -> Option<Int> {
        self.as_affine()?.as_constant()
    }

    pub fn uses(&self, var: usize) -> bool {
        self.0.values().any(|aff| aff.uses(var))
    }

    pub fn params(&self) -> Vec<ParamId> {
        self.terms().flat_map(|(monomial, aff)| [monomial.clone(), aff.params()].concat()).collect()
    }

    /// The greatest common divisor of all factors.
    pub fn content(&self) -> Int {
        self.0.values().fold(0, |gcd, aff| gcd.gcd(&aff.content()))
    }

    /// The quotient by a positive divisor of the [`content`](Self::content).
    pub fn divided(&self, divisor: Int) -> Poly {
        Poly(self.terms().map(|(key, aff)| (key.clone(), aff.floor_div(divisor))).collect())
    }

    /// The product, if one side is invariant.
    pub fn times(&self, other: &Poly) -> Option<Poly> {
        let (fixed, moving) = if self.is_invariant() { (self, other) } else { (other, self) };
        let mut product = Poly::default();
        for (left, factor) in fixed.terms() {
            for (right, aff) in moving.terms() {
                product.insert([&left[..], right].concat(), aff.clone() * factor.as_constant()?);
            }
        }
        Some(product)
    }

    /// Replaces variables; parameters stay.
    pub fn substitute(&self, with: Substitution) -> Poly {
        let term = |(monomial, aff): (&Monomial, &Aff)| Poly::term(monomial, &aff.substitute(with));
        self.terms().map(term).fold(Poly::default(), Poly::add)
    }

    /// Replaces one variable by a polynomial, if the result keeps this form.
    pub fn compose(&self, var: usize, value: &Poly) -> Option<Poly> {
        if let Some(aff) = value.as_affine() {
            return Some(self.substitute(&super::one_var(var, aff)));
        }
        self.terms().try_fold(Poly::default(), |sum, (monomial, aff)| {
            let slope = aff.slope(var)?;
            let rest = Poly::term(monomial, &(aff.clone() - Aff::var(var) * slope));
            Some(sum + rest + Poly::term(monomial, &slope.into()).times(value)?)
        })
    }
}

impl Add for Poly {
    type Output = Poly;
    fn add(mut self, other: Poly) -> Poly {
        other.0.into_iter().for_each(|(monomial, aff)| self.insert(monomial, aff));
        self
    }
}

impl Sub for Poly {
    type Output = Poly;
    fn sub(self, other: Poly) -> Poly {
        self.add(other.mul(-1))
    }
}

impl Mul<Int> for Poly {
    type Output = Poly;
    fn mul(self, factor: Int) -> Poly {
        let scaled = self.0.into_iter().map(|(monomial, aff)| (monomial, aff * factor));
        Poly(scaled.filter(|_| factor != 0).collect())
    }
}
