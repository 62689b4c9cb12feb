//! Changes to the source that would let a declined nest be transformed. Each is tried on a copy of
//! the function, and given only if the nest then gets a plan.

use itertools::Itertools;

use super::{Decision, Options, Study, decide};
use crate::frontend::{self, Declined, Normaliser, Obstacle, Pointer, Unfit};
use crate::llvm::{Function, Module, Value, demangle, process};
use crate::model::{Location, LoopLabel};
use crate::schedule::Step;

/// The most nests of one function that get a trial.
const NESTS: usize = 12;
/// The most obstacles of one nest that are removed, one after another.
const ROUNDS: usize = 3;
/// The most pointers that are tried with `restrict`. Each is then tried without.
const POINTERS: usize = 16;

/// One change to the source.
#[derive(Clone, PartialEq, Eq)]
enum Remedy {
    /// `restrict` on the pointer that has this position among the function's own, and this name.
    Restrict(usize, String),
    /// `__attribute__((const))` on a declaration.
    Const(Function),
    /// No `noinline` on a helper.
    Inline(Function),
}

/// What came of a trial.
enum Trial {
    Transformed,
    /// With the remedies that might lift the next obstacle.
    Declined(Vec<Remedy>),
}

struct Adviser<'a, 'm> {
    module: &'a Module,
    function: Function,
    normaliser: &'a mut Normaliser<'m>,
    options: &'a Options,
    study: &'a Study,
}

/// Advice for the declined loops of `study`, by their names. `function` is still as it was written.
pub fn on(
    module: &Module,
    function: Function,
    normaliser: &mut Normaliser,
    options: &Options,
    study: &Study,
) -> Vec<(LoopLabel, String)> {
    if options.schedule.is_some() || options.tune {
        return Vec::new();
    }
    let mut adviser = Adviser { module, function, normaliser, options, study };
    let is_hopeful = |nest: &&Declined| {
        let obstacle = &nest.refusal.obstacle;
        matches!(obstacle, Obstacle::MayOverlap(..)) || for_call(module, obstacle).is_some()
    };
    let mut given: Vec<(&Declined, String)> = Vec::new();
    for nest in study.declined.iter().filter(is_hopeful).take(NESTS) {
        // The loops of one nest share its obstacle.
        let is_part = |(outer, _): &(&Declined, _)| {
            outer.refusal == nest.refusal && outer.levels > nest.levels
        };
        if !given.last().is_some_and(is_part) {
            given.extend(adviser.remedies(nest).map(|remedies| (nest, wording(&remedies))));
        }
    }
    given.into_iter().map(|(nest, advice)| (nest.name, advice)).collect()
}

impl Adviser<'_, '_> {
    /// Remedies that suffice, and of which no `restrict` can be spared.
    fn remedies(&mut self, nest: &Declined) -> Option<Vec<Remedy>> {
        let mut chosen = Vec::from_iter(for_call(self.module, &nest.refusal.obstacle));
        (0..=ROUNDS)
            .find_map(|_| match self.attempt(nest, &chosen) {
                Trial::Transformed => Some(true),
                Trial::Declined(more) => {
                    let known = chosen.len();
                    chosen.extend(
                        more.into_iter().filter(|next| !chosen.contains(next)).collect_vec(),
                    );
                    (chosen.len() == known).then_some(false)
                }
            })?
            .then_some(())?;
        let pointers = chosen.iter().filter(|remedy| matches!(remedy, Remedy::Restrict(..)));
        for spare in pointers.rev().cloned().collect_vec() {
            let fewer = chosen.iter().filter(|&remedy| *remedy != spare).cloned().collect_vec();
            if !fewer.is_empty() && matches!(self.attempt(nest, &fewer), Trial::Transformed) {
                chosen = fewer;
            }
        }
        (!chosen.is_empty()).then_some(chosen)
    }

    /// Applies the remedies to other functions for as long as the trial takes.
    fn attempt(&mut self, nest: &Declined, remedies: &[Remedy]) -> Trial {
        let _declarations = self.module.save_declarations();
        for remedy in remedies {
            match remedy {
                Remedy::Const(callee) => {
                    // With no value, `memory` means none.
                    for name in ["memory", "nounwind", "willreturn"] {
                        callee.add_attribute(name);
                    }
                }
                Remedy::Inline(helper) => helper.remove_attribute("noinline"),
                Remedy::Restrict(..) => {}
            }
        }
        self.normaliser.forget_helpers();
        let trial = self.normaliser.prepare(self.function).map(|copy| {
            let trial = self.attempt_in(copy, nest, remedies);
            copy.erase();
            trial
        });
        for remedy in remedies {
            if let Remedy::Inline(helper) = remedy {
                helper.add_attribute("noinline");
            }
        }
        self.normaliser.forget_helpers();
        trial.unwrap_or(Trial::Declined(Vec::new()))
    }

    fn attempt_in(&mut self, copy: Function, nest: &Declined, remedies: &[Remedy]) -> Trial {
        let (module, function) = (self.module, self.function);
        let pointers = frontend::unrestricted(module, function, copy);
        for remedy in remedies {
            if let Remedy::Restrict(at, _) = remedy
                && let Some(pointer) = pointers.get(*at)
            {
                pointer.restrict(module);
            }
        }
        let is_nest = |name: LoopLabel, location: &Option<Location>| {
            *location == nest.location && (location.is_some() || name == nest.name)
        };
        let holds_nest = |region: &crate::model::Region| {
            region.loops.values().any(|source| is_nest(source.name, &source.location))
        };
        let mut survey = frontend::survey(module, copy);
        self.normaliser.excuse_calls(function, &mut survey);
        if let Some(again) = survey.declined.iter().find(|nest| is_nest(nest.name, &nest.location))
        {
            return Trial::Declined(match &again.refusal.obstacle {
                Obstacle::MayOverlap(first, second) => {
                    suspects(pointers, [first, second], remedies)
                }
                other => for_call(module, other).into_iter().collect(),
            });
        }
        survey.regions.retain(|recovered| holds_nest(&recovered.region));
        let study = decide::function(module, function, &mut survey, self.options, None);
        // An inner loop may have had this very plan already.
        let is_new = |decision: &Decision| {
            let old = self.study.decisions.iter().filter(|old| old.changes());
            !old.map(reordering).contains(&reordering(decision))
        };
        let mut decisions = study.iter().flat_map(|study| &study.decisions);
        match decisions
            .any(|decision| decision.changes() && holds_nest(&decision.region) && is_new(decision))
        {
            true => Trial::Transformed,
            false => Trial::Declined(Vec::new()),
        }
    }
}

/// `restrict` on the two pointers that may overlap, or on all if that has been tried.
fn suspects(pointers: Vec<Pointer>, named: [&String; 2], tried: &[Remedy]) -> Vec<Remedy> {
    let all = pointers.into_iter().enumerate().map(|(at, own)| Remedy::Restrict(at, own.name));
    let (named, others): (Vec<_>, Vec<_>) = all.filter(|next| !tried.contains(next)).partition(
        |next| matches!(next, Remedy::Restrict(_, name) if named.contains(&&format!("`{name}`"))),
    );
    let room = POINTERS.saturating_sub(tried.len());
    if named.is_empty() { others } else { named }.into_iter().take(room).collect()
}

fn reordering(decision: &Decision) -> String {
    let steps = decision.plan.steps.iter();
    steps.filter(|step| !matches!(step, Step::Cutoff(..) | Step::Version(..))).join("; ")
}

fn for_call(module: &Module, obstacle: &Obstacle) -> Option<Remedy> {
    match obstacle {
        Obstacle::Call(symbol) | Obstacle::Helper(_, Unfit::Calls(symbol)) => {
            module.function(symbol).filter(|&callee| may_be_const(callee)).map(Remedy::Const)
        }
        Obstacle::Helper(_, Unfit::Noinline(symbol)) => (module.function(symbol))
            .filter(|helper| helper.has_attribute("noinline") && !helper.has_attribute("optnone"))
            .map(Remedy::Inline),
        _ => None,
    }
}

/// Whether a function is used as one that only computes: it takes numbers, and all callers want its
/// result. The system's libraries have declared all of theirs that are.
fn may_be_const(callee: Function) -> bool {
    let is_number =
        |value: &Value| value.ty().int_bits().is_some() || value.ty().floating_element().is_some();
    let computes = |call: Value| {
        let mut arguments = call.operands().into_iter().take(callee.arguments().len());
        call.callee() == Some(callee)
            && is_number(&call)
            && !call.users().is_empty()
            && arguments.clone().all(|argument| is_number(&argument))
            && arguments.any(|argument| !argument.is_constant())
    };
    let name = callee.name();
    !["__", "llvm.", "omp_"].iter().any(|reserved| name.starts_with(reserved))
        && !process::has_symbol(&name)
        && callee.value().users().into_iter().all(computes)
}

fn wording(remedies: &[Remedy]) -> String {
    let (mut changes, mut pointers) = (Vec::new(), Vec::new());
    for remedy in remedies {
        let name = |function: &Function| demangle(&function.name());
        match remedy {
            Remedy::Restrict(_, name) => pointers.push(format!("`{name}`")),
            Remedy::Inline(helper) => changes.push(format!("remove noinline from `{}`", name(helper))),
            Remedy::Const(callee) => changes.push(format!(
                "declare `{}` __attribute__((const)), provided that it has no effect and reads no memory",
                name(callee)
            )),
        }
    }
    if !pointers.is_empty() {
        changes.push(format!(
            "declare {} restrict, provided that no other pointer here reaches the same memory",
            pointers.join(" and ")
        ));
    }
    format!("It is transformed if you {}.", changes.join("; and "))
}
