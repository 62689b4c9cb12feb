//! The pipeline: from a module and options to a changed module and remarks.

mod advice;
mod annotated;
mod decide;
mod failure;
pub mod flags;
mod options;
mod remarks;
mod rewrite;
mod script;
mod versions;

use std::borrow::Cow;
use std::collections::HashMap;

pub use decide::{Decision, Study, Verdict};
use failure::Failure;
pub use options::Options;
pub use script::ScheduleError;

use self::annotated::Task;
use self::rewrite::Rewriter;
use self::script::Script;
use crate::contracts;
use crate::frontend::{self, Divider, Interest, Normaliser, Survey, Wording};
use crate::llvm::{Function, Module};
use crate::remark::Remark;

/// What a run did.
#[derive(Default)]
pub struct Outcome {
    pub studies: Vec<Study>,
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
    #[error(
        "--tune=time runs the program, which only `lxform` and `lxform explain` do; \
         keep their result with --save-schedule, and give that to --schedule"
    )]
    NeedsClock,
}

/// Transforms `module` in place.
pub fn optimise(module: &Module, options: &Options) -> Result<Outcome, Error> {
    let mut outcome = Outcome::default();
    for (study, options) in examine(module, options, Some(Rewriter::new(module, options)))? {
        outcome.changed |= study.changes();
        outcome.remarks.extend(remarks::of(&study, &options));
        outcome.studies.push(study);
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
    Ok(examine(module, options, None)?.into_iter().map(|(study, _)| study).collect())
}

/// Each function's study, with the options that held for it.
fn examine<'a>(
    module: &Module,
    options: &'a Options,
    mut rewriter: Option<Rewriter>,
) -> Result<Vec<(Study, Cow<'a, Options>)>, Error> {
    if options.by_clock {
        return Err(Error::NeedsClock);
    }
    let mut script = options.schedule.as_deref().map(Script::parse).transpose()?;
    let annotations = contracts::annotations(module);
    let tasks = annotated::tasks(module, options, &annotations, rewriter.is_none());
    let mut normaliser = None;
    let (functions, mut studies) = (module.functions(), HashMap::new());
    for task in tasks {
        let normaliser = normaliser.get_or_insert_with(|| {
            Normaliser::new(
                module,
                options.keep_optnone,
                options.unswitches,
                annotations.keys().copied().collect(),
            )
        });
        let study = task.with_script(script.as_mut(), |script| {
            function(module, &task, normaliser, script, rewriter.as_mut())
        })?;
        studies.insert(task.function, (study, task.options));
    }
    script.map(Script::finish).transpose()?;
    Ok(functions.iter().filter_map(|function| studies.remove(function)).collect())
}

/// Works on a copy of the function, which replaces it only if all of its new loops are written.
fn function(
    module: &Module,
    task: &Task,
    normaliser: &mut Normaliser,
    script: Option<&mut Script>,
    rewriter: Option<&mut Rewriter>,
) -> Result<Study, ScheduleError> {
    let (function, options) = (task.function, &*task.options);
    let interest = if rewriter.is_some() { options.interest() } else { Interest::All };
    let admitted = task.admit(module);
    if admitted.is_ok()
        && let Some(mut survey) = frontend::dismiss(module, normaliser, function, interest)
    {
        let study = decide::function(module, function, &mut survey, options, None)?;
        return Ok(explained(study, module, task, normaliser, function, &survey));
    }
    let copy = match admitted.map_err(Into::into).and_then(|()| normaliser.prepare(function)) {
        Ok(copy) => copy,
        Err(obstacle) => {
            let mut survey = frontend::decline_all(function, obstacle);
            let study = decide::function(module, function, &mut survey, options, script)?;
            return Ok(explained(study, module, task, normaliser, function, &survey));
        }
    };
    let mut survey = frontend::survey(module, copy);
    normaliser.excuse_calls(function, &mut survey);
    if let Some(script) = &script {
        let written = script.versions(&function.name());
        if let Some(divider) = (!written.is_empty()).then(|| Divider::new(module, copy)).flatten() {
            survey.regions = versions::as_written(divider, survey.regions, &written);
        }
        script.sizes().for_each(|name| survey.add_size(module, copy, name));
    }
    let mut study = decide::function(module, function, &mut survey, options, script)
        .map(|study| explained(study, module, task, normaliser, copy, &survey));
    if let Some(rewriter) = rewriter {
        study.iter_mut().for_each(|study| rewriter.keep_within_frame(function, study));
        study = study.and_then(|study| script::insist(study, options));
        if let Ok(study) = &mut study {
            if study.changes() && options.serves_strides() {
                strided_version(module, [function, copy], options, normaliser, rewriter)?;
            }
            rewriter.replace(function, copy, &survey.regions, study);
        }
        if study.as_ref().is_ok_and(Study::changes) {
            normaliser.rewritten(function);
            return study;
        }
    } else if let Ok(study) = &mut study {
        rewrite::write_c(module, [function, copy], &survey.regions, options, study);
    }
    copy.erase();
    study
}

/// Gives `function` new loops for the calls with strided arguments, which `copy` does not serve. They
/// are the same loops of the source, so no remark is made of them.
fn strided_version(
    module: &Module,
    [function, copy]: [Function; 2],
    options: &Options,
    normaliser: &mut Normaliser,
    rewriter: &mut Rewriter,
) -> Result<(), ScheduleError> {
    let Some(strided) = normaliser.prepare_strided(function, copy) else { return Ok(()) };
    let mut survey = frontend::survey(module, strided);
    let mut study = decide::function(module, function, &mut survey, options, None)?;
    rewriter.keep_within_frame(function, &mut study);
    rewriter.replace(function, strided, &survey.regions, &mut study);
    if !study.changes() {
        strided.erase();
    }
    Ok(())
}

/// Adds what only a reader of remarks needs. `survey` describes `body`: the function, or its copy.
fn explained(
    mut study: Study,
    module: &Module,
    task: &Task,
    normaliser: &mut Normaliser,
    body: Function,
    survey: &Survey,
) -> Study {
    if task.options.explains {
        study.wording = Wording::of(module, body, survey);
        study.advice = advice::on(module, task.function, normaliser, &task.options, &study);
    }
    study
}
