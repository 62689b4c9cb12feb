//! The pipeline: from a module and options to a changed module and remarks.

mod decide;
pub mod flags;
mod options;
mod remarks;
mod script;

pub use decide::{Decision, Study, Verdict};
pub use options::Options;
pub use script::ScheduleError;

use self::script::Script;
use crate::backend::{self, Unwritten};
use crate::frontend::{self, Interest, Normaliser, Recovered};
use crate::llvm::{Function, Module};
use crate::remark::Remark;

/// Promotes the new scalars to registers, and removes tests that always pass with their fallbacks.
const TIDY: &str = "instsimplify,simplifycfg,sroa,instsimplify,simplifycfg,adce";

/// What a run did.
#[derive(Debug, Default)]
pub struct Outcome {
    pub remarks: Vec<Remark>,
    /// Whether any loop was rewritten.
    pub changed: bool,
}

/// Why a run failed. A nest that is merely declined is no failure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    #[error("the optimised IR is not valid, which is a fault in lxform: {0}")]
    InvalidOutput(String),
}

/// Transforms `module` in place.
pub fn optimise(module: &Module, options: &Options) -> Result<Outcome, Error> {
    let mut outcome = Outcome::default();
    for study in examine(module, options, options.transforms(), true)? {
        outcome.changed |= study.changes();
        outcome.remarks.extend(remarks::of(&study, options));
    }
    if !options.keep_optnone {
        module.functions().iter().for_each(|function| function.remove_attribute("optnone"));
    }
    if outcome.changed {
        module.verify().map_err(Error::InvalidOutput)?;
    }
    Ok(outcome)
}

/// What [`optimise`] would do, function by function. An illegal schedule is a verdict here.
pub fn study(module: &Module, options: &Options) -> Result<Vec<Study>, Error> {
    examine(module, options, true, false)
}

/// Works on a copy of each function, which replaces it only if all of its new loops are written.
fn examine(
    module: &Module,
    options: &Options,
    wanted: bool,
    rewrite: bool,
) -> Result<Vec<Study>, Error> {
    let mut script = options.schedule.as_deref().map(Script::parse).transpose()?;
    let is_selected = |it: &Function| {
        options.function.as_ref().is_none_or(|pattern| pattern.is_match(&it.name()))
    };
    let is_open = |it: &Function| !(options.keep_optnone && it.has_attribute("optnone"));
    let functions = module
        .functions()
        .into_iter()
        .filter(|it| wanted && is_selected(it) && is_open(it) && frontend::has_loops(*it));
    let functions: Vec<_> = functions.collect();
    let mut normaliser = Normaliser::new(module, !functions.is_empty());
    let mut studies = Vec::new();
    for function in functions {
        let interest = if rewrite { options.interest() } else { Interest::All };
        if let Some(survey) = frontend::dismiss(module, &mut normaliser, function, interest) {
            studies.push(decide::function(module, function, &survey, options, None)?);
            continue;
        }
        let copy = normaliser.prepare(function);
        let mut survey = copy.clone().map_or_else(
            |why| frontend::decline_all(function, why),
            |copy| frontend::survey(module, copy),
        );
        if let (Some(script), Ok(copy)) = (&script, &copy) {
            script.sizes().for_each(|name| survey.add_size(module, *copy, name));
        }
        let decided = decide::function(module, function, &survey, options, script.as_mut());
        let mut study =
            decided.and_then(|it| if rewrite { script::insist(it, options) } else { Ok(it) });
        match (copy, &mut study) {
            (Ok(copy), Ok(study)) if rewrite && study.changes() => {
                replace(module, function, copy, &survey.regions, study)
            }
            (Ok(copy), _) => copy.erase(),
            (Err(_), _) => {}
        }
        studies.push(study?);
    }
    script.map(Script::finish).transpose()?;
    Ok(studies)
}

fn replace(
    module: &Module,
    function: Function,
    copy: Function,
    regions: &[Recovered],
    study: &mut Study,
) {
    let mut created = Vec::new();
    // Last to first, since a region's guard may use the results of those before it.
    let written =
        study.decisions.iter().zip(regions).rev().try_for_each(|(decision, recovered)| {
            match &decision.verdict {
                Verdict::Transformed { program, .. } => backend::emit(
                    module,
                    program,
                    &recovered.binding,
                    &study.function,
                    &mut created,
                ),
                _ => Ok(()),
            }
        });
    let valid = written.and_then(|()| {
        created
            .iter()
            .chain([&copy])
            .all(|it| it.is_valid())
            .then_some(())
            .ok_or(Unwritten("invalid IR"))
    });
    if let Err(fault) = valid {
        copy.erase();
        Function::erase_all(created);
        let changed = study
            .decisions
            .iter_mut()
            .filter(|it| matches!(it.verdict, Verdict::Transformed { .. }));
        changed.for_each(|it| it.verdict = Verdict::Failed(fault.to_string()));
        return;
    }
    created
        .iter()
        .chain([&copy])
        .for_each(|it| it.run_passes(TIDY).expect("the pipeline is a constant"));
    function.adopt(copy);
}
