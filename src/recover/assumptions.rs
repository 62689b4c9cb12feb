//! Turns what recovery needs into proofs, or else into assumptions to test at run time.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Obstacle;
use super::domains::Domains;
use super::refusal::{Attempt, Failure};
use super::symbolic::{Evaluator, Need, NeedKind};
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
        let bad = violations.params();
        let facts = self.facts(evaluator, &bad)?;
        if bad.intersect(&facts).is_empty()? {
            return Ok(Some(Cond::TRUE));
        }
        if domain.params().intersect(&facts).is_subset(&bad)? {
            return Ok(None);
        }
        Ok(Some(bad.coalesce().gist(&facts).to_cond()?.negated()))
    }

    pub fn assume(&mut self, premise: Premise, cond: Cond) {
        let is_known =
            |it: &Assumption| matches!(it, Assumption::Holds(_, known) if *known == cond);
        if cond != Cond::TRUE && !self.list.iter().any(is_known) {
            self.list.push(Assumption::Holds(premise, cond));
        }
    }

    /// Meets the needs of control flow, addresses and counters, except that memory be unchanged.
    pub fn discharge(&mut self, evaluator: &mut Evaluator, domains: &Domains) -> Attempt<()> {
        for (before, endless) in &domains.endless {
            let domain = &domains.blocks[before].domain;
            let ends = self.avoiding(evaluator, &endless.intersect(domain), domain)?;
            let branch = evaluator.cfg.blocks[*before].terminator();
            self.assume(Premise::Counted, ends.ok_or_else(|| Obstacle::Bound.at(branch))?);
        }
        let mut seen = BTreeSet::new();
        for need in &domains.needs.0 {
            let (premise, cond) = match &need.kind {
                NeedKind::Holds(premise, cond) => (premise, domains.lower_cond(cond)),
                NeedKind::Within(premise, poly, low, high) => {
                    let poly = domains.lower(poly);
                    let Some(aff) = poly.as_affine() else {
                        if seen.insert((need.block, None, Some((poly.clone(), *low, *high)))) {
                            self.bound(
                                premise,
                                &poly,
                                [*low, *high],
                                &domains.blocks[&need.block].domain,
                            )?;
                        }
                        continue;
                    };
                    (premise, aff.clone().at_least(*low).and(aff.at_most(*high)))
                }
                NeedKind::Hoisted => {
                    hoist(evaluator, domains, need)?;
                    continue;
                }
                NeedKind::Unchanged(..) => continue,
            };
            if seen.insert((need.block, Some(cond.clone()), None)) {
                let domain = &domains.blocks[&need.block].domain;
                let holds = self.avoiding(evaluator, &domain.such_that(&cond.negated()), domain)?;
                self.assume(premise.clone(), holds.ok_or(Failure::Distrust(need.culprit))?);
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
            for counter in (0..statement.depth()).filter(|&it| statement.may_skip(it)) {
                let domain = Set::new(statement.depth(), &statement.domain);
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

    /// Assumes a range for a polynomial, to be tested by interval arithmetic.
    fn bound(
        &mut self,
        premise: &Premise,
        poly: &Poly,
        [low, high]: [Int; 2],
        domain: &Set,
    ) -> isl::Result<()> {
        let term = |(monomial, aff): (&Vec<ParamId>, &Aff)| {
            let bounds =
                if aff.has_vars() { domain.bounds(aff)? } else { [aff.clone(), aff.clone()] };
            Ok((Poly::term(monomial, &1.into()), bounds))
        };
        let terms = poly.terms().map(term).try_collect()?;
        self.list.push(Assumption::Bounded { premise: premise.clone(), terms, low, high });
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

/// Records when the original is sure to run an instruction that may trap, in terms of parameters
/// that do not depend on it.
fn hoist(evaluator: &mut Evaluator, domains: &Domains, need: &Need) -> Attempt<()> {
    let reach = &domains.blocks[&need.block];
    let is_earlier = |value| evaluator.inside(value).is_none_or(|block| block < need.block);
    let mut available = BTreeSet::new();
    for (id, param) in &evaluator.params {
        let early = |value| is_earlier(evaluator.binding.values[value]);
        if match &param.source {
            ParamSource::Value(value) => early(*value),
            ParamSource::Distance(a, b) => early(*a) && early(*b),
            ParamSource::Derived(poly) => {
                poly.terms().flat_map(|it| it.0).all(|it| available.contains(it))
            }
        } {
            available.insert(id);
        }
    }
    // A loop's header runs whenever the loop is entered, whatever its bound turns out to be.
    let entered =
        evaluator.cfg.headed_by(need.block).and_then(|id| evaluator.cfg.preheader_and_latch(id));
    let domain = &domains.blocks[&entered.map_or(need.block, |(before, _)| before)].domain;
    let missed = domain.params().complement().forget_params(|id| available.contains(&id))?;
    let sure = missed.complement().coalesce();
    if !reach.guard.is_always() || sure.is_empty()? {
        return Err(Failure::Distrust(need.culprit));
    }
    evaluator.binding.reached.insert(need.culprit, sure.to_cond()?);
    Ok(())
}
