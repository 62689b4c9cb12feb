//! Quasi-affine expressions over counters and parameters.

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};

use num_integer::Integer;

use super::{Cond, ParamId};

/// Arithmetic saturates. The emitter refuses anything near the limits.
pub type Int = i128;

/// A term of an [`Aff`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// A dimension: in a statement, the counter of the loop at this depth.
    Var(usize),
    Param(ParamId),
    /// Division by a positive constant, rounded down.
    Floor(Box<Aff>, Int),
    Min(Box<[Aff; 2]>),
    /// The first expression if the condition holds, else the second.
    If(Box<Cond>, Box<[Aff; 2]>),
}

/// A sum of multiples of atoms, plus a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Aff {
    terms: BTreeMap<Atom, Int>,
    constant: Int,
}

/// What to put in place of a `Var` or `Param`; `None` leaves it.
pub type Substitution<'a> = &'a dyn Fn(&Atom) -> Option<Aff>;

impl From<Int> for Aff {
    fn from(constant: Int) -> Self {
        Self { terms: BTreeMap::new(), constant }
    }
}

impl From<Atom> for Aff {
    fn from(atom: Atom) -> Self {
        Self { terms: [(atom, 1)].into(), constant: 0 }
    }
}

impl Aff {
    pub fn var(index: usize) -> Self {
        Atom::Var(index).into()
    }

    pub fn param(param: ParamId) -> Self {
        Atom::Param(param).into()
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Atom, Int)> {
        self.terms.iter().map(|(atom, &factor)| (atom, factor))
    }

    pub fn constant(&self) -> Int {
        self.constant
    }

    pub fn as_constant(&self) -> Option<Int> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The factor of a variable outside any division or minimum.
    pub fn coefficient(&self, var: usize) -> Int {
        self.terms.get(&Atom::Var(var)).copied().unwrap_or(0)
    }

    /// How much the value grows when `var` grows by one, if that is always the same.
    pub fn slope(&self, var: usize) -> Option<Int> {
        let slope = self.coefficient(var);
        (!(self.clone() - Aff::var(var) * slope).uses(var)).then_some(slope)
    }

    /// Whether there is no division, minimum or choice.
    pub fn is_linear(&self) -> bool {
        self.terms.keys().all(|atom| matches!(atom, Atom::Var(_) | Atom::Param(_)))
    }

    /// Whether `test` holds for some `Var` or `Param`, at any depth.
    pub fn mentions(&self, test: &mut dyn FnMut(&Atom) -> bool) -> bool {
        self.terms.keys().any(|atom| match atom {
            Atom::Var(_) | Atom::Param(_) => test(atom),
            Atom::Floor(inner, _) => inner.mentions(test),
            Atom::Min(pair) => pair.iter().any(|side| side.mentions(test)),
            Atom::If(cond, pair) => {
                cond.mentions(test) || pair.iter().any(|side| side.mentions(test))
            }
        })
    }

    pub fn uses(&self, var: usize) -> bool {
        self.mentions(&mut |atom| *atom == Atom::Var(var))
    }

    pub fn has_vars(&self) -> bool {
        self.mentions(&mut |atom| matches!(atom, Atom::Var(_)))
    }

    /// The parameters, at any depth.
    pub fn params(&self) -> Vec<ParamId> {
        let mut found = Vec::new();
        self.mentions(&mut |atom| {
            found.extend(if let Atom::Param(id) = atom { Some(*id) } else { None });
            false
        });
        found
    }

    /// The number of atoms for which `counts` holds, at any depth.
    pub fn count(&self, counts: fn(&Atom) -> bool) -> usize {
        let inside = |atom: &Atom| match atom {
            Atom::Var(_) | Atom::Param(_) => 0,
            Atom::Floor(inner, _) => inner.count(counts),
            Atom::Min(pair) => pair.iter().map(|side| side.count(counts)).sum(),
            Atom::If(cond, pair) => {
                cond.expressions().into_iter().chain(&**pair).map(|inner| inner.count(counts)).sum()
            }
        };
        self.terms.keys().map(|atom| usize::from(counts(atom)) + inside(atom)).sum()
    }

    /// The largest magnitude among the factors and the constant.
    pub fn magnitude(&self) -> Int {
        self.terms
            .values()
            .chain([&self.constant])
            .map(|factor| factor.saturating_abs())
            .max()
            .unwrap_or(0)
    }

    /// The greatest common divisor of the factors and the constant.
    pub fn content(&self) -> Int {
        self.terms.values().fold(self.constant.saturating_abs(), |gcd, factor| gcd.gcd(factor))
    }

    /// `self / divisor` rounded down, for a positive divisor.
    pub fn floor_div(&self, divisor: Int) -> Aff {
        let (mut whole, mut rest) = (Aff::default(), Aff::from(self.constant));
        for (atom, factor) in self.terms() {
            match factor.div_rem(&divisor) {
                (quotient, 0) => whole.add_term(atom.clone(), quotient),
                _ => rest.add_term(atom.clone(), factor),
            }
        }
        match rest.as_constant() {
            Some(constant) => whole + constant.div_euclid(divisor),
            None => whole + Aff::from(Atom::Floor(Box::new(rest), divisor)),
        }
    }

    /// The remainder of [`floor_div`](Self::floor_div).
    pub fn modulo(&self, divisor: Int) -> Aff {
        self.clone() - self.floor_div(divisor) * divisor
    }

    /// The divisor, if this is what [`modulo`](Self::modulo) gives.
    pub fn as_remainder(&self) -> Option<Int> {
        self.terms.keys().find_map(|atom| match atom {
            Atom::Floor(inner, divisor) if inner.modulo(*divisor) == *self => Some(*divisor),
            _ => None,
        })
    }

    pub fn minimum(self, other: Aff) -> Aff {
        match (self.clone() - other.clone()).as_constant() {
            Some(..=0) => self,
            Some(_) => other,
            None => Atom::Min(Box::new([self, other])).into(),
        }
    }

    pub fn maximum(self, other: Aff) -> Aff {
        -(-self).minimum(-other)
    }

    pub fn choose(cond: Cond, yes: Aff, no: Aff) -> Aff {
        match cond.as_constant() {
            Some(false) => no,
            None if yes != no => Atom::If(Box::new(cond), Box::new([yes, no])).into(),
            _ => yes,
        }
    }

    pub fn substitute(&self, with: Substitution) -> Aff {
        self.terms().fold(self.constant.into(), |sum: Aff, (atom, factor)| {
            let value = match atom {
                Atom::Var(_) | Atom::Param(_) => with(atom).unwrap_or_else(|| atom.clone().into()),
                Atom::Floor(inner, divisor) => inner.substitute(with).floor_div(*divisor),
                Atom::Min(pair) => pair[0].substitute(with).minimum(pair[1].substitute(with)),
                Atom::If(cond, pair) => {
                    let [yes, no] = pair.each_ref().map(|side| side.substitute(with));
                    Aff::choose(cond.substitute(with), yes, no)
                }
            };
            sum + value * factor
        })
    }

    /// The expression with `values[n]` in place of `Var(n)`.
    pub fn at(&self, values: &[Aff]) -> Aff {
        self.substitute(&vars_from(values))
    }

    /// The value at a point. Dimensions and parameters without a value count as 0.
    pub fn evaluate(&self, vars: &[Int], params: &[Int]) -> Int {
        self.terms().fold(self.constant, |sum, (atom, factor)| {
            let of = |inner: &Aff| inner.evaluate(vars, params);
            let value = match atom {
                Atom::Var(index) => vars.get(*index).copied().unwrap_or(0),
                Atom::Param(param) => params.get(param.index()).copied().unwrap_or(0),
                Atom::Floor(inner, divisor) => of(inner).div_euclid(*divisor),
                Atom::Min(pair) => of(&pair[0]).min(of(&pair[1])),
                Atom::If(cond, pair) => of(&pair[usize::from(!cond.holds(vars, params))]),
            };
            sum.saturating_add(value.saturating_mul(factor))
        })
    }

    pub fn at_least(self, other: impl Into<Aff>) -> Cond {
        let difference = self - other.into();
        match difference.as_constant() {
            Some(value) => Cond::from(value >= 0),
            None => Cond::NonNegative(difference),
        }
    }

    pub fn at_most(self, other: impl Into<Aff>) -> Cond {
        other.into().at_least(self)
    }

    pub fn equals(self, other: impl Into<Aff>) -> Cond {
        let difference = self - other.into();
        match difference.as_constant() {
            Some(value) => Cond::from(value == 0),
            None => Cond::Zero(difference),
        }
    }

    fn add_term(&mut self, atom: Atom, factor: Int) {
        let sum = self.terms.remove(&atom).unwrap_or(0).saturating_add(factor);
        if sum != 0 {
            self.terms.insert(atom, sum.max(-Int::MAX));
        }
    }
}

/// The substitution of `values[n]` for `Var(n)`.
pub fn vars_from(values: &[Aff]) -> impl Fn(&Atom) -> Option<Aff> {
    move |atom| if let Atom::Var(index) = atom { values.get(*index).cloned() } else { None }
}

/// The substitution of `value` for `Var(var)` alone.
pub fn one_var(var: usize, value: Aff) -> impl Fn(&Atom) -> Option<Aff> {
    move |atom| (*atom == Atom::Var(var)).then(|| value.clone())
}

impl<T: Into<Aff>> Add<T> for Aff {
    type Output = Aff;
    fn add(mut self, other: T) -> Aff {
        let other = other.into();
        self.constant = self.constant.saturating_add(other.constant);
        other.terms.into_iter().for_each(|(atom, factor)| self.add_term(atom, factor));
        self
    }
}

impl<T: Into<Aff>> Sub<T> for Aff {
    type Output = Aff;
    fn sub(self, other: T) -> Aff {
        self.add(other.into().neg())
    }
}

impl Mul<Int> for Aff {
    type Output = Aff;
    fn mul(mut self, factor: Int) -> Aff {
        for value in self.terms.values_mut().chain([&mut self.constant]) {
            *value = value.saturating_mul(factor).max(-Int::MAX);
        }
        self.terms.retain(|_, value| *value != 0);
        self
    }
}

impl Neg for Aff {
    type Output = Aff;
    fn neg(self) -> Aff {
        self * -1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn simplifying_keeps_the_value(a in -9..9i128, b in -9..9i128, c in -99..99i128,
                                       d in 1..9i128, x in -50..50i128, y in -50..50i128) {
            let sum = Aff::var(0) * a + Aff::var(1) * b + c;
            let value = a * x + b * y + c;
            let nested = sum.floor_div(d).maximum(sum.modulo(d));
            let expected = value.div_euclid(d).max(value.rem_euclid(d));
            prop_assert_eq!(nested.evaluate(&[x, y], &[]), expected);
            prop_assert_eq!(nested.at(&[x.into(), y.into()]).as_constant(), Some(expected));
            prop_assert_eq!(sum.equals(0).negated().holds(&[x, y], &[]), value != 0);
        }
    }
}
