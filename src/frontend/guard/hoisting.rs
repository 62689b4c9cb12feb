//! When the guard may perform a load or division that can trap.
//!
//! The original must be sure to perform it, on the same operands. The guard decides that from memory
//! as it is before the loops, which a store in them may yet change. So it tests overlap as early as
//! it can, refuses null pointers and divisors, and leaves alone operands that the region may set.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use crate::frontend::domains::Domains;
use crate::frontend::ir::objects::are_distinct;
use crate::frontend::ir::span::{Role, role};
use crate::frontend::refusal::{Attempt, Failure};
use crate::frontend::symbolic::{Evaluator, Need};
use crate::isl::{self, Set};
use crate::llvm::{Opcode, Type, Value};
use crate::model::{Aff, Assumption, Cond, ParamId, ParamSource, Premise};

/// A bounds check or assertion, and what the guard tests for it.
pub struct Check(usize, Assumption);

impl Check {
    pub fn of(block: usize, assumption: &Assumption) -> Option<Check> {
        let (Assumption::Holds(premise, _) | Assumption::Bounded { premise, .. }) = assumption
        else {
            return None;
        };
        (*premise == Premise::NoFailure).then(|| Check(block, assumption.clone()))
    }
}

/// Records when the original is sure to run the need's culprit, in terms of earlier parameters.
pub fn allow(
    evaluator: &mut Evaluator,
    domains: &Domains,
    checks: &[Check],
    need: &Need,
) -> Attempt<()> {
    let (cfg, refusal) = (evaluator.cfg, || Failure::Distrust(need.culprit));
    // A loop's header runs whenever the loop is entered, whatever its bound turns out to be.
    let entered = cfg.headed_by(need.block).and_then(|id| cfg.preheader_and_latch(id));
    let block = entered.map_or(need.block, |(before, _)| before);
    let late = late_within(evaluator, domains, block)?;
    let known = known_before(evaluator, need.block);

    let mut missed = domains.blocks[&block].domain.params().complement();
    // The guard has tested the checks whose parameters are known by now.
    let earlier = checks.iter().filter(|it| it.0 < late.unwrap_or(need.block)).map(|it| &it.1);
    for test in earlier.clone() {
        match test {
            _ if test.params().iter().all(|it| known.contains(it)) => {}
            Assumption::Holds(_, cond) => missed = missed.union(&Set::new(0, &cond.negated())),
            _ => return Err(refusal()),
        }
    }
    let sure = missed.forget_params(|id| known.contains(&id))?.complement().coalesce();
    if !domains.blocks[&need.block].guard.is_always() || sure.is_empty()? {
        return Err(refusal());
    }
    let sure = sure.to_cond()?;
    let mut inputs = need.culprit.operands();
    if need.culprit.is_a(Opcode::LLVMCall) {
        let params = sure.expressions().into_iter().flat_map(Aff::params);
        let params =
            params.chain(earlier.flat_map(Assumption::params).filter(|it| known.contains(it)));
        inputs.extend(params.flat_map(|id| sources(evaluator, id)));
    }
    for load in loads_behind(evaluator, inputs) {
        if !need.culprit.divides() && may_be_unset(evaluator, load, need.culprit, late) {
            return Err(refusal());
        }
    }
    evaluator.binding.reached.insert(need.culprit, sure);
    Ok(())
}

/// If a block may first run in a later iteration of its loops, the end of the outermost.
fn late_within(
    evaluator: &Evaluator,
    domains: &Domains,
    block: usize,
) -> isl::Result<Option<usize>> {
    let (loops, domain) =
        (evaluator.span.loops_around(evaluator.cfg, block), &domains.blocks[&block].domain);
    let first = domains.lower_cond(&Cond::all(loops.iter().map(|&id| Aff::var(id).equals(0))));
    let is_prompt = domain.params().is_subset(&domain.such_that(&first).params())?;
    Ok(loops.first().filter(|_| !is_prompt).map(|&id| evaluator.cfg.loops[id].blocks.end))
}

/// The parameters that need nothing from this block or a later one.
fn known_before(evaluator: &Evaluator, block: usize) -> BTreeSet<ParamId> {
    let is_early = |value| evaluator.inside(value).is_none_or(|it| it < block);
    evaluator.params.keys().filter(|&id| sources(evaluator, id).into_iter().all(is_early)).collect()
}

/// The values that a parameter is computed from.
fn sources(evaluator: &Evaluator, id: ParamId) -> Vec<Value> {
    let value = |id| evaluator.binding.values[id];
    match &evaluator.params[id].source {
        ParamSource::Value(id) => vec![value(*id)],
        ParamSource::Distance(a, b) => vec![value(*a), value(*b)],
        ParamSource::Derived(poly) => {
            poly.params().into_iter().unique().flat_map(|it| sources(evaluator, it)).collect()
        }
    }
}

/// The span's loads that invariant values come from, each as the first of its equals.
fn loads_behind(evaluator: &Evaluator, mut work: Vec<Value>) -> HashSet<Value> {
    let mut seen = HashSet::new();
    while let Some(value) = work.pop() {
        let value = evaluator.binding.first_equal(value);
        if evaluator.inside(value).is_some() && seen.insert(value) {
            work.extend(value.operands());
        }
    }
    seen.into_iter().filter(|it| it.is_a(Opcode::LLVMLoad)).collect()
}

/// Whether a store may set the pointer or integer that `load` reads, before `culprit` first runs.
fn may_be_unset(
    evaluator: &mut Evaluator,
    load: Value,
    culprit: Value,
    late: Option<usize>,
) -> bool {
    let (cfg, span, module) = (evaluator.cfg, evaluator.span, evaluator.module);
    let is_early = |&(block, it): &(usize, Value)| late.map_or(it != culprit, |end| block < end);
    let is_alike = |stored: Type| match load.ty().is_pointer() {
        true => !stored.is_float() && module.store_size(stored) == module.store_size(load.ty()),
        false => !stored.is_float() && !stored.is_pointer(),
    };
    let mut is_set = false;
    for (_, instruction) in span.instructions(cfg).take_while(is_early) {
        let address = match role(instruction, module) {
            Ok(Role::Store) if is_alike(instruction.operand(0).ty()) => instruction.operand(1),
            Ok(Role::Fill) if !load.ty().is_pointer() => instruction.operand(0),
            Ok(Role::Copy) => instruction.operand(0),
            _ if is_set && evaluator.binding.first_equal(instruction) == load => return true,
            _ => continue,
        };
        let base = evaluator.base_of(address).and_then(|it| it.base).filter(|it| it.row.is_none());
        is_set |= !are_distinct(base.map_or(address, |it| it.pointer), load.operand(0));
    }
    is_set && late.is_some()
}
