//! From a function's regions to a verdict on each.

use std::mem;
use std::rc::Rc;

use itertools::Itertools;

use super::script::Script;
use super::versions::Versions;
use super::{Failure, Options, ScheduleError};
use crate::backend::c::Listing;
use crate::frontend::{Declined, Divider, Recovered, Survey, Wording};
use crate::isl;
use crate::llvm::{Function, Module};
use crate::lower::validate::validate;
use crate::lower::{self, Program};
use crate::model::{Cause, Limits, Region};
use crate::schedule::{self, Illegal, Legal, Schedule, Step};
use crate::search::{self, Machine, Mechanism, Model, Plan};
use crate::tune::{self, Tuning, Untunable};

/// The isl operations for each stage of one region: dependences, planning, and code.
const OPERATIONS: u32 = 12_000_000;
/// The same for a nest that nobody has asked about. Those that
/// gain need a quarter of this, and a build should not wait for the others.
const UNASKED: [u32; 3] = [600_000, 2_000_000, 2_000_000];

/// All that was found and decided in one function.
pub struct Study {
    pub function: String,
    pub machine: Machine,
    /// One for each region.
    pub decisions: Vec<Decision>,
    pub declined: Vec<Declined>,
    /// For some of those, by name, a change to the source that was tried.
    pub advice: Vec<(crate::model::LoopLabel, String)>,
    pub wording: Wording,
    /// The function as C, if it changes and that is asked for.
    pub listing: Option<Listing>,
}

pub struct Decision {
    pub region: Rc<Region>,
    /// The source's order with its dependences, unless they were too hard to find.
    pub original: Option<Schedule>,
    pub plan: Plan,
    /// What `--tune` found, or why it could not search.
    pub tuning: Option<Result<Tuning, Untunable>>,
    /// On the plan's last version, or on the first that fails.
    pub verdict: Verdict,
    /// The other versions, whose guards are tried before the last one's.
    earlier: Vec<Program>,
}

pub enum Verdict {
    /// The plan has no steps.
    Kept,
    Transformed {
        legal: Legal,
        program: Box<Program>,
    },
    Refused {
        schedule: Schedule,
        illegal: Illegal,
    },
    Failed(Failure),
}

impl Decision {
    pub fn changes(&self) -> bool {
        matches!(self.verdict, Verdict::Transformed { .. })
    }

    /// Its versions, in the order in which their guards are tried.
    pub fn programs(&self) -> Vec<&Program> {
        let Verdict::Transformed { program, .. } = &self.verdict else { return Vec::new() };
        self.earlier.iter().chain([&**program]).collect()
    }

    /// The steps of the version that the verdict is on.
    pub fn verdict_steps(&self) -> &[Step] {
        self.plan.versions().nth(self.earlier.len()).unwrap_or_default()
    }

    /// Changes that would make its steps legal, if they were refused.
    pub fn remedies(&self) -> Vec<String> {
        let refused =
            self.original.iter().filter(|_| matches!(self.verdict, Verdict::Refused { .. }));
        let all = refused.flat_map(|original| schedule::remedies(original, self.verdict_steps()));
        all.map(|remedy| remedy.to_string()).collect()
    }

    /// The steps that the user wrote, and that change nothing.
    pub fn idle_steps(&self) -> Vec<schedule::Idle> {
        let is_users = self.plan.notes.is_empty() && self.tuning.is_none();
        let original = self.original.as_ref().filter(|_| is_users);
        isl::budget(OPERATIONS);
        let versions = original.into_iter().cartesian_product(self.plan.versions().collect_vec());
        versions.flat_map(|(original, steps)| schedule::idle_steps(original, steps)).collect()
    }
}

impl Study {
    pub fn changes(&self) -> bool {
        self.decisions.iter().any(Decision::changes)
    }
}

/// Regions of `survey` may be replaced by their parts, so that it has one for each decision.
pub(super) fn function(
    module: &Module,
    function: Function,
    survey: &mut Survey,
    options: &Options,
    script: Option<&mut Script>,
) -> Result<Study, ScheduleError> {
    let (machine, regions) = (machine(module, function, options), survey.regions.len());
    let planner = Planner { module, function, options, machine: machine.clone(), regions };
    let declined = survey.declined.clone();
    let mut study = Study {
        function: function.name(),
        decisions: Vec::new(),
        declined,
        machine,
        advice: Vec::new(),
        wording: Wording::default(),
        listing: None,
    };
    let copy = survey.regions.first().map(|first| first.binding.entry.function());
    let divider = copy.filter(|_| !options.tune).and_then(|copy| Divider::new(module, copy));
    if let Some(script) = script {
        study.decisions = survey.regions.iter().map(|recovered| planner.begin(recovered)).collect();
        isl::budget(OPERATIONS);
        script.assign(&mut study)?;
        study.decisions.iter_mut().for_each(|decision| planner.conclude(decision));
    } else if let Some(divider) = divider {
        let is_reluctant = !options.auto || options.force;
        let mut versions = Versions { divider, planner: &planner, is_reluctant };
        let settled = survey.regions.drain(..).flat_map(|whole| versions.settle(whole));
        (survey.regions, study.decisions) = settled.unzip();
    } else {
        let decide = |recovered| planner.decide(planner.plan(recovered));
        study.decisions = survey.regions.iter().map(decide).collect();
    }
    Ok(study)
}

fn machine(module: &Module, function: Function, options: &Options) -> Machine {
    let setting = |key| function.setting(key).unwrap_or_default();
    let (cpu, features) = (setting("target-cpu"), setting("target-features"));
    let mut machine = Machine::new(
        &module.triple(),
        (&cpu, &features),
        function.vector_unit(),
        options.cache.as_ref(),
    );
    if let Ok(bits @ 128..) = setting("prefer-vector-width").parse::<u32>() {
        machine = machine.narrowed(bits / 8);
    }
    machine.has_heap = function.setting("no-builtins").is_none()
        && ["malloc", "free"].iter().all(|name| module.can_import(name));
    machine
}

/// Decides on the regions of one function.
pub(super) struct Planner<'a> {
    module: &'a Module,
    function: Function,
    options: &'a Options,
    machine: Machine,
    regions: usize,
}

impl Planner<'_> {
    /// The isl operations for dependences, for planning, and for code.
    fn budgets(&self) -> [u32; 3] {
        let goals = self.options.goals();
        let is_asked = goals.force || goals.is_thorough || goals.parallel || self.options.tune;
        if goals.auto && !is_asked { UNASKED } else { [OPERATIONS; 3] }
    }

    /// Finds the dependences.
    fn begin(&self, recovered: &Recovered) -> Decision {
        isl::budget(self.budgets()[0]);
        let mut region = recovered.region.clone();
        region.restrict(self.options.limits());
        if self.options.auto && !self.options.force && recovered.is_cold() {
            region.restrict(Limits { planning: Some(Cause::Cold), ..Limits::default() });
        }
        if self.options.schedule.is_some() {
            region.admit_named_steps();
        }
        if self.options.check {
            // Both copies must round alike.
            let sums = region.statements.values_mut().filter(|statement| statement.reassociates);
            sums.for_each(|statement| statement.reduction = None);
        }
        let region = Rc::new(region);
        let (original, verdict) = match Schedule::original(region.clone()) {
            Ok(original) => (Some(original), Verdict::Kept),
            Err(error) => (None, Verdict::Failed(error.into())),
        };
        Decision {
            region,
            original,
            plan: Plan::default(),
            tuning: None,
            verdict,
            earlier: Vec::new(),
        }
    }

    /// Chooses steps, and leaves the verdict on them to [`decide`](Self::decide).
    pub fn plan(&self, recovered: &Recovered) -> Decision {
        let (mut decision, options) = (self.begin(recovered), self.options);
        let Some(original) = &decision.original else { return decision };
        if options.tune {
            let request = tune::Request {
                cache: options.cache.as_ref(),
                args: &options.args,
                registers: options.registers,
                regions: self.regions,
                operations: OPERATIONS,
                machine: &self.machine,
            };
            decision.tuning =
                Some(tune::region(self.module, self.function, recovered, original, &request));
        }
        if let Some(Ok(tuning)) = &decision.tuning {
            decision.plan.steps = tuning.steps.clone();
        } else {
            isl::budget(self.budgets()[1]);
            match Model::new(&decision.region, self.machine.clone())
                .map(|model| model.expecting(recovered.density()))
                .and_then(|model| search::plan(original, &options.goals(), &model))
            {
                Ok(plan) => decision.plan = plan,
                Err(error) => decision.verdict = Verdict::Failed(error.into()),
            }
        }
        decision
    }

    /// The order that a plan's last version gives, if it has steps.
    pub fn preview(&self, decision: &Decision) -> Option<Schedule> {
        isl::budget(self.budgets()[2]);
        decision.original.as_ref()?.after(decision.plan.versions().last()?).ok()
    }

    pub fn decide(&self, mut decision: Decision) -> Decision {
        self.conclude(&mut decision);
        if decision.earlier.len() + 1 < decision.plan.versions().count() {
            // A further version has failed, and must not take the last one with it.
            decision.plan.steps = decision.plan.versions().last().unwrap_or_default().to_vec();
            decision.earlier.clear();
            decision.plan.notes.retain(|note| note.mechanism != Mechanism::Specialize);
            self.conclude(&mut decision);
        }
        decision
    }

    fn conclude(&self, decision: &mut Decision) {
        let Some(original) = &decision.original else { return };
        for steps in decision.plan.versions() {
            isl::budget(self.budgets()[2]);
            let next = carry_out(original, steps, &self.machine).unwrap_or_else(Verdict::Failed);
            if let Verdict::Transformed { program, .. } = mem::replace(&mut decision.verdict, next)
            {
                decision.earlier.push(*program);
            }
            if !matches!(decision.verdict, Verdict::Transformed { .. }) {
                break;
            }
        }
    }
}

/// Plans are replayed from their steps, so that printing them as a schedule gives the same IR.
fn carry_out(original: &Schedule, steps: &[Step], machine: &Machine) -> Result<Verdict, Failure> {
    let schedule = original.after(steps)?;
    let legal = match schedule::verdict(&schedule)? {
        Ok(legal) if legal.frame().uses_heap() && !machine.has_heap => return Err(Failure::NoHeap),
        Ok(legal) => legal,
        Err(illegal) => return Ok(Verdict::Refused { schedule, illegal }),
    };
    let program = Box::new(lower::lower(&legal, machine.vector_bytes)?);
    validate(&original.region, &schedule.region, &program).map_err(Failure::Validation)?;
    Ok(Verdict::Transformed { legal, program })
}
