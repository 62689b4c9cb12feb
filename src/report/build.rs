//! The nests of a whole build, ranked by time.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::remark::Location;

#[derive(Debug, Serialize)]
pub struct Report {
    pub version: u32,
    /// The most costly first.
    pub nests: Vec<Nest>,
    /// Functions whose time lies outside all of those.
    pub elsewhere: Vec<Elsewhere>,
    /// Sources of the build that gave no remarks.
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Nest {
    /// As the source spells it.
    pub function: String,
    pub symbol: String,
    pub location: Option<Location>,
    pub last_line: Option<u32>,
    pub outcome: Outcome,
    /// The schedule, or why there is none.
    pub detail: String,
    /// A change to the source that was tried, and gives the nest a plan.
    pub advice: Option<String>,
    /// Its part of a profile, from 0 to 1.
    pub share: Option<f64>,
    /// Whether that is the part of its whole function, because the profile has no lines.
    pub share_is_functions: bool,
    pub run: Option<Run>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Transformed,
    /// It could not be analysed.
    Declined,
    /// It was analysed, and has no plan.
    Kept,
}

/// What `--stats` counted.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub calls: u64,
    /// The calls that ran the new loops.
    pub new: u64,
    pub nanoseconds: u64,
    /// For each test, the calls that it sent to the original loops.
    pub failed: BTreeMap<String, u64>,
}

#[derive(Debug, Serialize)]
pub struct Elsewhere {
    pub function: String,
    pub share: f64,
}

#[derive(Debug, Serialize)]
pub struct Skipped {
    pub file: String,
    pub reason: String,
}

impl Report {
    pub fn summary(&self) -> String {
        let count = |outcome| self.nests.iter().filter(|nest| nest.outcome == outcome).count();
        format!(
            "Nests: {} transformed, {} kept, {} declined; {} with advice.",
            count(Outcome::Transformed),
            count(Outcome::Kept),
            count(Outcome::Declined),
            self.nests.iter().filter(|nest| nest.advice.is_some()).count(),
        )
    }

    /// The report with at most `top` nests.
    pub fn text(&self, top: usize) -> String {
        let mut lines = vec![self.summary()];
        for nest in self.nests.iter().take(top) {
            let head = format!("{:>8}  {} in {}", nest.cost(), nest.place(), nest.function);
            lines.extend([String::new(), head]);
            lines.extend(nest.findings().into_iter().map(|line| format!("{:10}{line}", "")));
        }
        if self.nests.len() > top {
            lines.push(format!("\n{} more; --top shows them.", self.nests.len() - top));
        }
        lines.extend((!self.elsewhere.is_empty()).then(|| "\nOutside these nests:".into()));
        let row = |other: &Elsewhere| format!("{:>8}  {}", percent(other.share), other.function);
        lines.extend(self.elsewhere.iter().map(row));
        lines.extend((!self.skipped.is_empty()).then(|| "\nSkipped:".into()));
        lines.extend(
            self.skipped.iter().map(|source| format!("  {}: {}", source.file, source.reason)),
        );
        // Names come from files, and must not steer the terminal.
        let text = lines.join("\n") + "\n";
        text.replace(|letter: char| letter.is_control() && letter != '\n', "?")
    }
}

impl Nest {
    /// Its share of the profile, or else its time.
    pub fn cost(&self) -> String {
        let mark = if self.share_is_functions { "<=" } else { "" };
        let share = self.share.map(|share| format!("{mark}{}", percent(share)));
        share.or(self.run.as_ref().map(Run::time)).unwrap_or_else(|| "-".into())
    }

    pub fn place(&self) -> String {
        let place = self.location.as_ref().map(|at| format!("{}:{}", at.file, at.line));
        place.unwrap_or_else(|| "<unknown>".into())
    }

    pub fn findings(&self) -> Vec<String> {
        let mut lines = vec![format!("{}: {}", self.outcome, self.detail)];
        lines.extend(self.advice.iter().map(|advice| format!("advice: {advice}")));
        if let Some(run) = &self.run {
            lines.push(format!(
                "ran: new loops in {} of {} calls, {}",
                run.new,
                run.calls,
                run.time()
            ));
            lines.extend(
                run.failed.iter().map(|(test, calls)| format!("failed {calls} times: {test}")),
            );
        }
        lines
    }
}

impl Run {
    fn time(&self) -> String {
        format!("{:.3} s", self.nanoseconds as f64 / 1e9)
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Transformed => "transformed",
            Self::Declined => "declined",
            Self::Kept => "kept",
        })
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
