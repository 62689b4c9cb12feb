//! Turns what recovery needs into proofs, or else into assumptions to test at run time.

use std::collections::BTreeSet;

use crate::frontend::control::domains::Domains;
use crate::frontend::refusal::Obstacle;
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, NeedKind};
use crate::isl::{self, Set};
use crate::model::{
    Aff, Assumption, Atom, Cond, Int, PARAM_LIMIT, ParamId, ParamSource, Poly, Premise, Region,
};

/// The magnitude that a counter may reach in a loop that data may skip.
const LONGEST_SKIPPED: Int = 1 << 24;

/// The assumptions made so far.
#[derive(Default)]
pub struct Assumptions {
    pub list: Vec<Assumption>,
    /// The parameters whose ranges were relied on.
    bounded: BTreeSet<ParamId>,
}

impl Assumptions {
    /// What is known of these parameters: their ranges, and the sums that they stand for.
    pub fn facts(&mut self, evaluator: &Evaluator, set: &Set) -> isl::Result<Set> {
        let mut facts = Vec::new();
        for id in set.parameters()? {
            let param = &evaluator.params[id];
            let (low, high) = param.range.unwrap_or((-PARAM_LIMIT, PARAM_LIMIT));
            facts.extend([Aff::param(id).at_least(low), Aff::param(id).at_most(high)]);
            if let ParamSource::Derived(poly) = &param.source {
                facts.extend(poly.as_affine().map(|sum| sum.equals(Aff::param(id))));
            }
            if param.source == ParamSource::Unbounded {
                facts.push(Aff::param(id).equals(PARAM_LIMIT));
            }
            self.bounded.insert(id);
        }
        Ok(Set::new(0, &Cond::all(facts)))
    }

    /// The condition under which `violations` is empty, or `None` if that leaves `domain` empty too.
    pub fn avoiding(
        &mut self,
        evaluator: &Evaluator,
        violations: &Set,
        domain: &Set,
    ) -> isl::Result<Option<Cond>> {
        if !self.can_avoid(evaluator, violations, domain)? {
            return Ok(None);
        }
        let bad = violations.params();
        let facts = self.facts(evaluator, &bad)?;
        if bad.intersect(&facts).is_empty()? {
            return Ok(Some(Cond::TRUE));
        }
        Ok(Some(bad.coalesce().gist(&facts).to_cond()?.negated()))
    }

    /// Whether there is such a condition.
    pub fn can_avoid(
        &mut self,
        evaluator: &Evaluator,
        violations: &Set,
        domain: &Set,
    ) -> isl::Result<bool> {
        let bad = violations.params();
        let facts = self.facts(evaluator, &bad)?;
        Ok(bad.intersect(&facts).is_empty()?
            || !domain.params().intersect(&facts).is_subset(&bad)?)
    }

    pub fn assume(&mut self, premise: Premise, cond: Cond) {
        let is_known = |assumption: &Assumption| matches!(assumption, Assumption::Holds(_, known) if *known == cond);
        if cond != Cond::TRUE && !self.list.iter().any(is_known) {
            self.list.push(Assumption::Holds(premise, cond));
        }
    }

    /// Assumes that a polynomial in the parameters is zero.
    pub fn assume_zero(&mut self, premise: Premise, poly: &Poly) -> isl::Result<()> {
        let terms = intervals(poly, &Set::universe(0))?;
        self.list.push(Assumption::Bounded { premise, terms, low: 0, high: 0 });
        Ok(())
    }

    /// Meets the needs of control flow, addresses and counters, except that memory be unchanged.
    pub fn discharge(&mut self, evaluator: &Evaluator, domains: &Domains) -> Attempt<()> {
        for (before, endless) in &domains.endless {
            let domain = &domains.blocks[before].domain;
            let ends = self.avoiding(evaluator, &endless.intersect(domain), domain)?;
            let branch = evaluator.cfg.blocks[*before].terminator();
            self.assume(Premise::Counted, ends.ok_or_else(|| Obstacle::Bound.at(branch))?);
        }
        let mut seen = BTreeSet::new();
        for need in &domains.needs.0 {
            let domain = &domains.blocks[&need.block].domain;
            let (premise, cond) = match &need.kind {
                NeedKind::Holds(premise, cond) => (premise, domains.lower_cond(cond)),
                NeedKind::Within(premise, poly, low, high) => {
                    let poly = domains.lower(poly);
                    let Some(aff) = poly.as_affine() else {
                        if seen.insert((need.block, None, Some((poly.clone(), *low, *high)))) {
                            let (premise, terms) = (premise.clone(), intervals(&poly, domain)?);
                            self.list.push(Assumption::Bounded {
                                premise,
                                terms,
                                low: *low,
                                high: *high,
                            });
                        }
                        continue;
                    };
                    (premise, aff.clone().at_least(*low).and(aff.at_most(*high)))
                }
                NeedKind::Proved(cond) if domain.meets(&domains.lower_cond(cond).negated())? => {
                    return Err(Failure::Distrust(need.culprit));
                }
                _ => continue,
            };
            if seen.insert((need.block, Some(cond.clone()), None)) {
                let holds = self.avoiding(evaluator, &domain.such_that(&cond.negated()), domain)?;
                let holds = holds.ok_or(Failure::Distrust(need.culprit))?;
                self.assume(premise.clone(), holds);
            }
        }
        Ok(())
    }

    /// Where data may skip a loop, its bound can be anything. The new code tests the data in each
    /// iteration, so it must not be given billions of them.
    pub fn bound_skipped_loops(
        &mut self,
        evaluator: &Evaluator,
        region: &Region,
    ) -> isl::Result<()> {
        for statement in region.statements.values() {
            let is_counted = |&at: &usize| region.loops[statement.loops[at]].running.is_none();
            for counter in
                (0..statement.depth()).filter(is_counted).filter(|&at| statement.may_skip(at))
            {
                let domain = Set::of(statement);
                let far = Cond::any(
                    [1, -1].map(|sign| (Aff::var(counter) * sign).at_least(LONGEST_SKIPPED)),
                );
                if let Some(near) = self.avoiding(evaluator, &domain.such_that(&far), &domain)? {
                    self.assume(Premise::ShortIfSkipped, near);
                }
            }
        }
        Ok(())
    }

    /// The list, with a bound on each wide parameter that is in use.
    pub fn finish(
        mut self,
        evaluator: &Evaluator,
        used: impl Fn(&Atom) -> bool,
    ) -> Vec<Assumption> {
        for (id, param) in &evaluator.params {
            if param.range.is_none() && (self.bounded.contains(&id) || used(&Atom::Param(id))) {
                let within =
                    Aff::param(id).at_least(-PARAM_LIMIT).and(Aff::param(id).at_most(PARAM_LIMIT));
                self.assume(Premise::NoWrap, within);
            }
        }
        self.list
    }
}

/// For interval arithmetic: each product of parameters in a polynomial, and the bounds of its factor.
pub fn intervals(poly: &Poly, domain: &Set) -> isl::Result<Vec<(Poly, [Aff; 2])>> {
    let term = |(monomial, aff): (&Vec<ParamId>, &Aff)| {
        let bounds = if aff.has_vars() { domain.bounds(aff)? } else { [aff.clone(), aff.clone()] };
        Ok((Poly::term(monomial, &1.into()), bounds))
    };
    poly.terms().map(term).collect()
}
