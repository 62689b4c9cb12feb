//! Hands the steps of a user's schedule to the regions that they name.

use itertools::Itertools;

use super::{Options, Study, Verdict};
use crate::schedule::{self, Illegal, Line, Schedule, Step, StepError};

/// Why a schedule was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    /// What is wrong, and the line with a mark under the place.
    #[error("{0}\n{1}")]
    At(String, String),
    #[error("illegal schedule for {function}: {illegal}{advice}")]
    Illegal { function: String, illegal: Illegal, advice: String },
    #[error("the schedule for {0} cannot be carried out: {1}")]
    Failed(String, String),
}

pub struct Script<'a> {
    text: &'a str,
    lines: Vec<Line>,
    applied: Vec<bool>,
    /// Of the functions that lack something a step names, the one that came furthest.
    nearest: Option<(usize, String)>,
}

impl<'a> Script<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ScheduleError> {
        let lines = schedule::parse(text).map_err(|error| {
            ScheduleError::At(format!("in the schedule, {error}"), mark(text, error.offset))
        })?;
        Ok(Script { text, applied: vec![false; lines.len()], lines, nearest: None })
    }

    /// Steps without `NAME:` go to every function that has all the loops they name.
    pub fn assign(&mut self, study: &mut Study) -> Result<(), ScheduleError> {
        let is_ours =
            |line: &Line| line.function.as_ref().is_none_or(|name| *name == study.function);
        let ours = self.lines.iter().positions(is_ours).collect_vec();
        let mut states =
            study.decisions.iter().map(|it| (it.original.clone(), Vec::new())).collect_vec();
        for &at in &ours {
            let Err(error) = apply(&mut states, &self.lines[at].step) else { continue };
            let is_unknown = matches!(
                error,
                StepError::UnknownLoop(_)
                    | StepError::UnknownStatement(_)
                    | StepError::UnknownScalar(_)
            );
            let listing = if is_unknown {
                listing(study, states.iter().filter_map(|it| it.0.as_ref()))
            } else {
                String::new()
            };
            let message = format!("in {}, {error}{listing}", study.function);
            if !is_unknown || self.lines[at].function.is_some() {
                return Err(ScheduleError::At(message, mark(self.text, self.lines[at].offset)));
            }
            if self
                .nearest
                .as_ref()
                .is_none_or(|(furthest, old)| (at, message.len()) > (*furthest, old.len()))
            {
                self.nearest = Some((at, message));
            }
            return Ok(());
        }
        ours.into_iter().for_each(|at| self.applied[at] = true);
        study
            .decisions
            .iter_mut()
            .zip(states)
            .for_each(|(decision, (_, steps))| decision.plan.steps = steps);
        Ok(())
    }

    /// Fails if some step found no function.
    pub fn finish(self) -> Result<(), ScheduleError> {
        let Some(left) = self.applied.iter().position(|applied| !applied) else { return Ok(()) };
        let (at, message) = match (&self.lines[left].function, self.nearest) {
            (None, Some(nearest)) => nearest,
            (None, None) => (left, "no selected function has a loop".into()),
            (Some(name), _) => (left, format!("no selected function named `{name}` has a loop")),
        };
        Err(ScheduleError::At(message, mark(self.text, self.lines[at].offset)))
    }
}

/// Applies a step to the one region that it names or, if it names nothing, to all.
fn apply(states: &mut [(Option<Schedule>, Vec<Step>)], step: &Step) -> Result<(), StepError> {
    let knows = |schedule: &Schedule| {
        step.anchor().is_none_or(|name| match step {
            Step::Expand(..) => {
                schedule.region.arrays.values().any(|it| it.is_scalar() && it.name == name)
            }
            _ => schedule.find(name).is_ok() || schedule.find_statement(name).is_ok(),
        })
    };
    let chosen = states
        .iter_mut()
        .filter_map(|(schedule, steps)| Some((schedule.as_mut().filter(|it| knows(it))?, steps)))
        .collect_vec();
    if chosen.is_empty() || (chosen.len() > 1 && step.anchor().is_some()) {
        let name = step.anchor().unwrap_or("L1").to_owned();
        return Err(match step {
            Step::Expand(..) => StepError::UnknownScalar(name),
            Step::Map(_) => StepError::UnknownStatement(name),
            _ => StepError::UnknownLoop(name),
        });
    }
    for (schedule, steps) in chosen {
        *schedule = schedule.then(step)?;
        steps.push(step.clone());
    }
    Ok(())
}

/// The names that a step may use, and the loops that cannot be scheduled.
fn listing<'s>(study: &Study, schedules: impl Iterator<Item = &'s Schedule>) -> String {
    let mut text = String::new();
    for schedule in schedules {
        let describe = |(_, band): (_, &schedule::Band)| {
            let source = band.source.map(|id| &schedule.region.loops[id]);
            let line =
                source.and_then(|it| it.location.as_ref()).map(|it| format!("line {}", it.line));
            let details =
                source.and_then(|it| it.counter.clone()).into_iter().chain(line).join(", ");
            if details.is_empty() {
                band.name.clone()
            } else {
                format!("{} ({details})", band.name)
            }
        };
        let scalars =
            schedule.region.arrays.values().filter(|it| it.is_scalar()).map(|it| &it.name);
        let names =
            schedule.region.statements.values().map(|it| &it.name).chain(scalars).join(", ");
        text += &format!(
            "\n  it has the loops {}, with {names}",
            schedule.loops().into_iter().map(describe).join(", ")
        );
    }
    study.declined.iter().fold(text, |text, it| {
        format!("{text}\n  {} cannot be scheduled: {}", it.name, it.refusal.obstacle)
    })
}

/// The line of `text` around `offset`, with a mark under it.
fn mark(text: &str, offset: usize) -> String {
    let start = text[..offset].rfind('\n').map_or(0, |it| it + 1);
    let label = format!("  line {}: ", text[..start].matches('\n').count() + 1);
    let line = text[start..].lines().next().unwrap_or_default().replace('\t', " ");
    format!("{label}{line}\n{}^", " ".repeat(label.len() + text[start..offset].chars().count()))
}

/// A user's schedule is carried out exactly, or is an error.
pub fn insist(study: Study, options: &Options) -> Result<Study, ScheduleError> {
    for decision in
        study.decisions.iter().filter(|it| options.schedule.is_some() && !it.plan.steps.is_empty())
    {
        match &decision.verdict {
            Verdict::Refused { illegal, .. } => {
                let advice = if let Illegal::SharedScalar(name, _) = illegal {
                    format!("\n  `expand {name}` first would make it legal")
                } else {
                    String::new()
                };
                return Err(ScheduleError::Illegal {
                    function: study.function.clone(),
                    illegal: illegal.clone(),
                    advice,
                });
            }
            Verdict::Failed(why) => {
                return Err(ScheduleError::Failed(study.function.clone(), why.clone()));
            }
            Verdict::Kept | Verdict::Transformed { .. } => {}
        }
    }
    Ok(study)
}
