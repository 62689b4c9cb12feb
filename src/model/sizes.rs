//! Numbers for a region's parameters.

use itertools::Itertools;

use super::{Cond, Int, Param, ParamSource, Poly, Region};

impl Region {
    /// The `wanted` value of each parameter, with those that are free changed where that passes more
    /// of the run-time checks.
    pub fn sizes_near(&self, mut wanted: Vec<Int>, is_free: impl Fn(&Param) -> bool) -> Vec<Int> {
        let context = self.context();
        let failures = |chosen: Vec<Int>| {
            let params = self.derived(chosen);
            context.conjuncts().iter().filter(|check| !check.holds(&[], &params)).count()
        };
        // Such as the 61 of `n == 61`.
        let equations = context.conjuncts().iter().filter_map(|check| match check {
            Cond::Zero(gap) => Some(gap.constant().abs()),
            _ => None,
        });
        let named = equations.filter(|&value| value <= 1 << 20).collect_vec();
        for at in self.params.values().positions(is_free) {
            if failures(wanted.clone()) == 0 {
                break;
            }
            let smaller = (1..wanted[at].min(8)).rev();
            let candidates = [wanted[at]].into_iter().chain(smaller);
            let candidates = candidates
                .chain((3..=20).map(|bits| 1 << bits))
                .chain([0])
                .chain(named.iter().copied());
            let with =
                |&value: &Int| failures([&wanted[..at], &[value], &wanted[at + 1..]].concat());
            wanted[at] = candidates.min_by_key(with).unwrap_or(wanted[at]);
        }
        self.derived(wanted)
    }

    /// Puts right the parameters that follow from others.
    fn derived(&self, mut params: Vec<Int>) -> Vec<Int> {
        for (at, param) in self.params.values().enumerate() {
            if let ParamSource::Derived(poly) = &param.source {
                params[at] = poly.evaluate(&[], &params);
            }
        }
        params
    }
}

impl Poly {
    pub fn evaluate(&self, point: &[Int], params: &[Int]) -> Int {
        self.terms().fold(0, |sum: Int, (monomial, aff)| {
            let factors = monomial.iter().map(|id| params[id.index()]);
            sum.saturating_add(factors.fold(aff.evaluate(point, params), Int::saturating_mul))
        })
    }
}
