//! Hands the steps of a user's schedule to the regions that they name.

use itertools::Itertools;

use super::{Failure, Options, Study, Verdict};
use crate::schedule::{self, Anchor, Illegal, Line, Schedule, Size, Step, StepError, StepOf, Text};

/// Why a schedule was not carried out.
#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    /// What is wrong, and the line with a mark under the place.
    #[error("{0}\n{1}")]
    At(String, String),
    #[error("illegal schedule for {function}: {illegal}{advice}")]
    Illegal { function: String, illegal: Illegal, advice: String },
    #[error("the schedule for {0} cannot be carried out: {1}")]
    Failed(String, Box<Failure>),
    /// The file and line of an annotation, and what is wrong with its steps.
    #[error("{0}:{1}: {2}")]
    Annotation(String, u32, Box<ScheduleError>),
}

pub struct Script<'a> {
    text: &'a str,
    lines: Vec<Line>,
    applied: Vec<bool>,
    /// The functions that were offered.
    functions: Vec<String>,
    /// Of the functions that lack something a step names, the one that came furthest: its step,
    /// the place in the text, and the message.
    nearest: Option<(usize, usize, String)>,
}

impl<'a> Script<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ScheduleError> {
        let lines = schedule::parse(text).map_err(|error| {
            ScheduleError::At(format!("in the schedule, {error}"), mark(text, error.offset))
        })?;
        Ok(Script {
            text,
            applied: vec![false; lines.len()],
            lines,
            functions: Vec::new(),
            nearest: None,
        })
    }

    /// The arguments and globals that are named as tile sizes.
    pub fn sizes(&self) -> impl Iterator<Item = &str> {
        let sizes = self.lines.iter().flat_map(|line| match &line.step {
            StepOf::TileAtRunTime(sizes) => &sizes[..],
            _ => &[],
        });
        sizes
            .filter_map(|(_, size)| if let Size::Named(name) = size { Some(&**name) } else { None })
    }

    /// The loops of each `version` step that is meant for this function.
    pub fn versions(&self, function: &str) -> Vec<&[String]> {
        let ours = self.lines.iter().filter(|line| line.is_for(function));
        ours.filter_map(|line| {
            if let StepOf::Version(names) = &line.step { Some(&names[..]) } else { None }
        })
        .collect()
    }

    /// Steps without `NAME:` go to every function that has all the loops they name.
    pub fn assign(&mut self, study: &mut Study) -> Result<(), ScheduleError> {
        self.functions.push(study.function.clone());
        let ours = self.lines.iter().positions(|line| line.is_for(&study.function)).collect_vec();
        let mut states = study
            .decisions
            .iter()
            .map(|decision| (decision.original.clone(), Vec::<Step>::new()))
            .collect_vec();
        for &at in &ours {
            let Err(error) = apply(&mut states, &self.lines[at].step) else {
                for ((schedule, steps), decision) in states.iter_mut().zip(&study.decisions) {
                    if let Some(Step::Otherwise(_)) = steps.last() {
                        schedule.clone_from(&decision.original);
                    }
                }
                continue;
            };
            let (line, function) = (&self.lines[at], &study.function);
            let name = match &error {
                StepError::Ambiguous(name) => Some(name.as_str()),
                other => other.unknown_name(),
            };
            let listing = name.filter(|_| !matches!(error, StepError::UnknownSize(_)));
            let listing = listing.map_or_else(String::new, |_| {
                self::listing(study, states.iter().filter_map(|state| state.0.as_ref()))
            });
            let offset =
                line.offset + name.map_or(0, |name| position(&self.text[line.offset..], name));
            let message = format!("in {function}, {error}{listing}");
            if error.unknown_name().is_none() || line.function.is_some() {
                return Err(ScheduleError::At(message, mark(self.text, offset)));
            }
            if self
                .nearest
                .as_ref()
                .is_none_or(|(furthest, _, old)| (at, message.len()) > (*furthest, old.len()))
            {
                self.nearest = Some((at, offset, message));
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
        let Line { function, offset, .. } = &self.lines[left];
        let (offset, message) = match (function, self.nearest) {
            (None, Some((_, offset, message))) => (offset, message),
            _ if self.functions.is_empty() => (*offset, "no selected function has a loop".into()),
            (name, _) => {
                let (name, all) = (name.as_deref().unwrap_or_default(), self.functions.join(", "));
                (
                    *offset,
                    format!("no selected function named `{name}` has a loop; these do: {all}"),
                )
            }
        };
        Err(ScheduleError::At(message, mark(self.text, offset)))
    }
}

/// Applies a step to the one region that it names or, if it names nothing, to all.
fn apply(
    states: &mut [(Option<Schedule>, Vec<Step>)],
    step: &StepOf<Text>,
) -> Result<(), StepError> {
    let anchor = step.anchor().map(|anchor| match anchor {
        Anchor::Loop(name) | Anchor::Statement(name) | Anchor::Scalar(name) => name.as_str(),
        Anchor::Map(text) => {
            text.split('{').nth(1).unwrap_or(text).split(['[', '-']).next().unwrap_or(text).trim()
        }
    });
    let knows = |schedule: &Schedule, name: &str| {
        let is_scalar =
            schedule.region.arrays.values().any(|array| array.is_scalar() && array.name == name);
        match step {
            StepOf::Expand { scalar, .. } if scalar == name => is_scalar,
            StepOf::Otherwise(_) if schedule.region.loop_named(name).is_some() => true,
            _ => {
                !matches!(schedule.loop_named(name), Err(StepError::UnknownLoop(_)))
                    || schedule.statement_named(name).is_ok()
            }
        }
    };
    let (mut chosen, others): (Vec<_>, Vec<_>) = states
        .iter_mut()
        .filter_map(|(schedule, steps)| Some((schedule.as_mut()?, steps)))
        .partition(|(schedule, _)| anchor.is_none_or(|name| knows(schedule, name)));
    let anchor = anchor.unwrap_or("L1").to_owned();
    match (chosen.len(), step) {
        (0, StepOf::Expand { .. }) => return Err(StepError::UnknownScalar(anchor)),
        (0, StepOf::Map(_)) => return Err(StepError::UnknownStatement(anchor)),
        (0, _) => return Err(StepError::UnknownLoop(anchor)),
        (2.., _) if step.anchor().is_some() => return Err(StepError::Ambiguous(anchor)),
        _ => {}
    }
    for (schedule, steps) in &mut chosen {
        let step = schedule.resolve(step).map_err(|error| match error.unknown_name() {
            Some(name) if others.iter().any(|(other, _)| knows(other, name)) => {
                StepError::Apart(anchor.clone(), name.into())
            }
            _ => error,
        })?;
        **schedule = schedule.then(&step)?;
        steps.push(step);
    }
    Ok(())
}

/// The names that a step may use, and the loops that cannot be scheduled.
fn listing<'s>(study: &Study, schedules: impl Iterator<Item = &'s Schedule>) -> String {
    let mut text = String::new();
    for schedule in schedules {
        let describe = |(_, node): (_, &schedule::LoopNode)| {
            let source = node.source.map(|id| &schedule.region.loops[id]);
            let line = source
                .and_then(|source| source.location.as_ref())
                .map(|location| format!("line {}", location.line));
            let details =
                source.and_then(|source| source.counter.clone()).into_iter().chain(line).join(", ");
            if details.is_empty() {
                node.name.to_string()
            } else {
                format!("{} ({details})", node.name)
            }
        };
        let scalars = schedule
            .region
            .arrays
            .values()
            .filter(|array| array.is_scalar())
            .map(|scalar| &scalar.name);
        let names = schedule
            .region
            .statements
            .values()
            .map(|statement| statement.name.to_string())
            .chain(scalars.cloned())
            .join(", ");
        text += &format!(
            "\n  it has the loops {}, with {names}",
            schedule.loops().into_iter().map(describe).join(", ")
        );
    }
    study.declined.iter().fold(text, |text, nest| {
        format!("{text}\n  {} cannot be scheduled: {}", nest.name, nest.refusal.obstacle)
    })
}

/// Where `name` first stands as a word after the verb of a step; 0 if it does not.
fn position(step: &str, name: &str) -> usize {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let is_word = |at: &usize| {
        *at > 0
            && !step[..*at].ends_with(is_letter)
            && !step[at + name.len()..].starts_with(is_letter)
    };
    step.match_indices(name).map(|(at, _)| at).find(is_word).unwrap_or(0)
}

/// The line of `text` around `offset`, with a mark under it.
fn mark(text: &str, offset: usize) -> String {
    /// The most characters shown on each side of the mark.
    const REACH: usize = 100;
    let (before, after) = text.split_at(offset);
    let number = before.replace("\r\n", "\n").matches(['\r', '\n']).count() + 1;
    let shown = |letters: &mut dyn Iterator<Item = char>| {
        let line = letters.take_while(|letter| !matches!(letter, '\r' | '\n')).take(REACH);
        line.map(|letter| if letter.is_control() { ' ' } else { letter }).collect_vec()
    };
    let before: String = shown(&mut before.chars().rev()).into_iter().rev().collect();
    let start = format!("  line {number}: {before}");
    let indent = " ".repeat(start.chars().count());
    format!("{start}{}\n{indent}^", String::from_iter(shown(&mut after.chars())))
}

/// A user's schedule is carried out exactly, or is an error.
pub fn insist(study: Study, options: &Options) -> Result<Study, ScheduleError> {
    for decision in study
        .decisions
        .iter()
        .filter(|decision| options.schedule.is_some() && !decision.plan.steps.is_empty())
    {
        match &decision.verdict {
            Verdict::Refused { illegal, .. } => {
                let remedies = decision.remedies().into_iter();
                let advice =
                    remedies.map(|remedy| format!("\n  it would be legal with {remedy}")).join("");
                return Err(ScheduleError::Illegal {
                    function: study.function.clone(),
                    illegal: illegal.clone(),
                    advice,
                });
            }
            Verdict::Failed(why) => {
                return Err(ScheduleError::Failed(study.function.clone(), why.clone().into()));
            }
            Verdict::Kept | Verdict::Transformed { .. } => {}
        }
    }
    Ok(study)
}
