//! Which functions to work on, and with which options, given their annotations.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::script::Script;
use super::{Options, ScheduleError, Study};
use crate::contracts::{self, Annotation, Objection};
use crate::frontend;
use crate::llvm::{Function, Module, Value};

/// One function, and what is asked for it.
pub struct Task<'a, 'o> {
    pub function: Function,
    pub options: Cow<'o, Options>,
    annotation: Option<&'a Annotation>,
}

/// The selected functions for which something is asked; with `all`, those with loops besides.
pub fn tasks<'a, 'o>(
    module: &Module,
    options: &'o Options,
    annotations: &'a HashMap<Function, Annotation>,
    all: bool,
) -> Vec<Task<'a, 'o>> {
    let is_selected = |function: &Function| {
        function.is_defined()
            && options.function.as_ref().is_none_or(|pattern| pattern.is_match(&function.name()))
            && (!options.after_import || frontend::calls_import_in_loop(*function))
            && !(options.keep_optnone && function.has_attribute("optnone"))
    };
    let task = |function| {
        let counts = |said: &&Annotation| match said {
            Annotation::Off => true,
            // Its loops cannot be scheduled in such a build, which must not fail for that.
            Annotation::Steps(..) if is_instrumented(module, function) => false,
            // `--schedule` means exactly its steps.
            Annotation::Auto | Annotation::Steps(..) => options.schedule.is_none(),
        };
        let annotation = annotations.get(&function).filter(counts);
        let options = match annotation {
            Some(Annotation::Auto) => Cow::Owned(Options { auto: true, ..options.clone() }),
            Some(Annotation::Steps(steps, _)) => Cow::Owned(options.with_schedule(steps)),
            Some(Annotation::Off) | None => Cow::Borrowed(options),
        };
        Task { function, options, annotation }
    };
    // Steps for a function without loops are an error, which the script reports.
    let is_wanted = |task: &Task| {
        matches!(task.annotation, Some(Annotation::Steps(..)))
            || ((all || task.options.transforms()) && frontend::has_loops(task.function))
    };
    callers_first(module).into_iter().filter(is_selected).map(task).filter(is_wanted).collect()
}

/// The module's functions, with each private or inline one and each stencil after its callers. Once it has
/// new loops it is no longer inlined, and a caller's loops around it may have had more to gain.
fn callers_first(module: &Module) -> Vec<Function> {
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let mut work: Vec<_> = module.functions().into_iter().rev().map(|next| (next, false)).collect();
    while let Some((function, is_ready)) = work.pop() {
        if is_ready {
            order.push(function);
        } else if function.is_defined() && seen.insert(function) {
            work.push((function, true));
            let users = function.value().users();
            if !function.value().is_exported()
                || function.has_attribute("inlinehint")
                || !users.is_empty()
                    && !function.has_attribute("noinline")
                    && frontend::is_stencil(function)
            {
                let callers = users.into_iter().filter_map(Value::block);
                work.extend(callers.map(|block| (block.function(), false)));
            }
        }
    }
    order
}

/// Whether gcov or the sanitizer of undefined behaviour has put its own code into the function.
fn is_instrumented(module: &Module, function: Function) -> bool {
    let mut callees = function.instructions().into_iter().filter_map(Value::callee);
    let is_check = |name: String| name.starts_with("__ubsan_handle_") || name == "llvm.ubsantrap";
    module.has_named_metadata("llvm.gcov") || callees.any(|callee| is_check(callee.name()))
}

impl Task<'_, '_> {
    /// Whether the function may get new loops.
    pub fn admit(&self, module: &Module) -> Result<(), Objection> {
        if self.annotation == Some(&Annotation::Off) {
            return Err(Objection::Off);
        }
        let options = &self.options;
        let insists = options.force || options.schedule.is_some() || self.annotation.is_some();
        if options.no_runtime && !insists && contracts::needs_runtime(module) {
            return Err(Objection::Bare);
        }
        contracts::admit(module, self.function, insists)
    }

    /// Runs `work` with the function's own steps if it has any, and else with the `common` ones.
    pub fn with_script(
        &self,
        common: Option<&mut Script>,
        work: impl FnOnce(Option<&mut Script>) -> Result<Study, ScheduleError>,
    ) -> Result<Study, ScheduleError> {
        let Some(Annotation::Steps(steps, place)) = self.annotation else { return work(common) };
        let study = Script::parse(steps).and_then(|mut own| {
            let study = work(Some(&mut own))?;
            own.finish().map(|()| study)
        });
        study.map_err(|error| {
            ScheduleError::Annotation(place.file.clone(), place.line, error.into())
        })
    }
}
