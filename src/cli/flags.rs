//! The command line's transformation options, for the library, the plugin and `cc`.

use anyhow::{Context, Result, anyhow};
use clap::Parser;

use super::args::PlanArgs;
use crate::driver::Options;

const VARIABLE: &str = "LXFORM_FLAGS";

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Flags {
    #[command(flatten)]
    plan: PlanArgs,
}

/// Reads words such as `--tile=32`.
pub fn parse(words: impl IntoIterator<Item = String>) -> Result<Options> {
    let flags = Flags::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        let complaint = text.split("\n\n").next().unwrap_or_default();
        anyhow!("{}", complaint.trim_start_matches("error: ").trim_end())
    })?;
    flags.plan.options()
}

/// Reads a line of options, split into words as by a shell.
pub fn parse_line(line: &str) -> Result<Options> {
    parse(shlex::split(line).context("a quotation is not closed")?)
}

/// The options for a run inside a build, where an `optnone` is the user's own.
pub fn from_environment() -> Result<Options> {
    let line = std::env::var_os(VARIABLE).filter(|it| !it.is_empty()).unwrap_or("--auto".into());
    let options = parse_line(&line.to_string_lossy()).context(VARIABLE)?;
    Ok(Options { keep_optnone: true, ..options })
}
