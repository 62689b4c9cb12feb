//! Expressions whose parameters are known, in a form that is quick to evaluate.

use num_integer::Integer;

use crate::model::{Aff, Atom, Cond, Int};

/// An [`Aff`] over counters alone. Arithmetic wraps; lowering refuses code in which it could.
pub struct Formula {
    constant: i64,
    linear: Vec<(usize, i64)>,
    others: Vec<(Term, i64)>,
}

enum Term {
    Floor(Formula, i64),
    Min([Formula; 2]),
    If(Test, [Formula; 2]),
}

/// A [`Cond`] over counters alone.
pub enum Test {
    NonNegative(Formula),
    Zero(Formula),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Formula {
    pub fn new(aff: &Aff, params: &[Int]) -> Formula {
        let (mut constant, mut linear, mut others) = (aff.constant(), Vec::new(), Vec::new());
        let both = |pair: &[Aff; 2]| pair.each_ref().map(|side| Formula::new(side, params));
        for (atom, factor) in aff.terms() {
            let mut other = |term| others.push((term, factor as i64));
            match atom {
                Atom::Var(var) => linear.push((*var, factor as i64)),
                Atom::Param(id) => {
                    let value = params[id.index()];
                    constant = constant.wrapping_add(factor.wrapping_mul(value));
                }
                Atom::Floor(inner, by) => {
                    other(Term::Floor(Formula::new(inner, params), (*by as i64).max(1)))
                }
                Atom::Min(pair) => other(Term::Min(both(pair))),
                Atom::If(cond, pair) => other(Term::If(Test::new(cond, params), both(pair))),
            }
        }
        Formula { constant: constant as i64, linear, others }
    }

    pub fn at(&self, vars: &[i64]) -> i64 {
        let mut sum = self.constant;
        for &(var, factor) in &self.linear {
            sum = sum.wrapping_add(vars[var].wrapping_mul(factor));
        }
        for (term, factor) in &self.others {
            let value = match term {
                Term::Floor(inner, by) => Integer::div_floor(&inner.at(vars), by),
                Term::Min([a, b]) => a.at(vars).min(b.at(vars)),
                Term::If(test, pair) => pair[usize::from(!test.holds(vars))].at(vars),
            };
            sum = sum.wrapping_add(value.wrapping_mul(*factor));
        }
        sum
    }

    /// The number of terms, as a measure of the work in evaluating it.
    pub fn size(&self) -> u64 {
        let size = |(term, _): &(Term, i64)| match term {
            Term::Floor(inner, _) => 2 + inner.size(),
            Term::Min([a, b]) => a.size() + b.size(),
            Term::If(test, [a, b]) => test.size() + a.size().max(b.size()),
        };
        1 + self.others.iter().map(size).sum::<u64>()
    }
}

impl Test {
    pub fn new(cond: &Cond, params: &[Int]) -> Test {
        let each = |parts: &[Cond]| parts.iter().map(|part| Test::new(part, params)).collect();
        match cond {
            Cond::NonNegative(aff) => Test::NonNegative(Formula::new(aff, params)),
            Cond::Zero(aff) => Test::Zero(Formula::new(aff, params)),
            Cond::All(parts) => Test::All(each(parts)),
            Cond::Any(parts) => Test::Any(each(parts)),
        }
    }

    pub fn holds(&self, vars: &[i64]) -> bool {
        match self {
            Test::NonNegative(formula) => formula.at(vars) >= 0,
            Test::Zero(formula) => formula.at(vars) == 0,
            Test::All(parts) => parts.iter().all(|part| part.holds(vars)),
            Test::Any(parts) => parts.iter().any(|part| part.holds(vars)),
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Test::NonNegative(formula) | Test::Zero(formula) => formula.size(),
            Test::All(parts) | Test::Any(parts) => parts.iter().map(Test::size).sum(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::ParamId;

    proptest! {
        #[test]
        fn a_formula_has_its_expressions_value(a in -9..9i128, d in 1..9i128, n in -20..20i128,
                                               x in -50..50i64, y in -50..50i64) {
            let sum = Aff::var(0) * a + Aff::var(1) - Aff::param(ParamId::from_u32(0)) * 3;
            let cond = Cond::any([sum.modulo(d).equals(0), Aff::var(0).at_least(Aff::var(1))]);
            let aff = Aff::choose(cond, sum.floor_div(d).maximum(Aff::var(1)), sum * 2 + 7);
            let expected = aff.evaluate(&[x.into(), y.into()], &[n]);
            prop_assert_eq!(Int::from(Formula::new(&aff, &[n]).at(&[x, y])), expected);
        }
    }
}
