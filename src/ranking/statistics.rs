//! What programs that were built with `--stats` have written.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::nests;
use crate::remark::Location;
use crate::report::build::{Nest, Outcome, Run};

/// One region in one process.
#[derive(Deserialize)]
pub struct Line {
    version: u32,
    function: String,
    location: Option<Location>,
    #[serde(flatten)]
    run: Run,
}

pub fn parse(text: &str) -> Result<Vec<Line>> {
    let parse = |(line, number): (&str, usize)| {
        let line: Line = serde_json::from_str(line).with_context(|| format!("line {number}"))?;
        ensure!(line.version == 1, "line {number} is of version {}, and not 1", line.version);
        Ok(line)
    };
    text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).map(parse).collect()
}

/// Adds each line to its nest. One that no remark describes gets an entry of its own.
pub fn attribute(lines: Vec<Line>, nests: &mut Vec<Nest>) {
    fn place(location: &Option<Location>) -> Option<(&str, u32, u32)> {
        location.as_ref().map(|at| (nests::file_name(&at.file), at.line, at.column))
    }
    for line in lines {
        let function = nests::source_name(&line.function);
        let is_its = |nest: &Nest| {
            nest.outcome == Outcome::Transformed
                && nest.function == function
                && place(&nest.location) == place(&line.location)
        };
        let at = nests.iter().position(is_its).unwrap_or_else(|| {
            let detail = "no remark gives its schedule";
            nests.push(nests::bare(&line.function, line.location, Outcome::Transformed, detail));
            nests.len() - 1
        });
        let total = nests[at].run.get_or_insert_default();
        let add = |total: &mut u64, more| *total = total.saturating_add(more);
        add(&mut total.calls, line.run.calls);
        add(&mut total.new, line.run.new);
        add(&mut total.nanoseconds, line.run.nanoseconds);
        for (test, calls) in line.run.failed {
            add(total.failed.entry(test).or_default(), calls);
        }
    }
}
