//! The options as words, which the command, the library and the plugin all take.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use regex::Regex;

use super::Options;
use crate::cache::CacheSpec;

/// The variable that holds the options for a run inside a build.
pub const VARIABLE: &str = "LXFORM_FLAGS";

/// Which transformations to apply, and for which machine.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Transformations")]
pub struct PlanArgs {
    /// Everything that pays
    #[arg(long)]
    pub auto: bool,
    /// The legal loop order with the best strides
    #[arg(long)]
    pub interchange: bool,
    /// Tile, skewing first if needed; without sizes the cost model chooses
    #[arg(long, value_name = "N,..", num_args = 0..=1, require_equals = true, value_delimiter = ',',
        value_parser = clap::value_parser!(i64).range(1..=i64::from(i32::MAX)))]
    pub tile: Option<Vec<i64>>,
    /// Split loops by dependence cycles
    #[arg(long)]
    pub distribute: bool,
    /// Merge neighbouring loops
    #[arg(long)]
    pub fuse: bool,
    /// Run independent iterations on OpenMP threads
    #[arg(long)]
    pub parallel: bool,
    /// Search for the fewest simulated misses, or with =time run the best candidates
    #[arg(long, value_enum, value_name = "GOAL", num_args = 0..=1, require_equals = true,
        default_missing_value = "misses", hide_possible_values = true)]
    pub tune: Option<Objective>,
    /// Exactly these steps (or those in @FILE), or an error
    #[arg(long, value_name = "STEPS",
        conflicts_with_all = ["auto", "interchange", "tile", "distribute", "fuse", "tune"])]
    pub schedule: Option<String>,
    /// Ignore profitability; never ignores legality
    #[arg(long)]
    pub force: bool,
    /// Write no vector operations
    #[arg(long)]
    pub no_vectorize: bool,
    /// Unroll no loop, and so make no register tiles
    #[arg(long)]
    pub no_unroll: bool,
    /// Make the program run each changed region both ways, and abort if they differ
    #[arg(long)]
    pub check: bool,
    /// Make the program write each region's calls, time and failed tests to $LXFORM_STATS
    #[arg(long, hide_short_help = true)]
    pub stats: bool,
    /// Change only the first N regions of each file (-1: all), and name each on stderr
    #[arg(long, value_name = "N", allow_negative_numbers = true, hide_short_help = true,
        value_parser = clap::value_parser!(i64).range(-1..))]
    pub bisect_limit: Option<i64>,
    /// Only the functions whose symbol matches
    #[arg(long, value_name = "REGEX")]
    pub function: Option<Regex>,
    /// host, cachelab, s=6,E=8,b=6, or levels as 32K:8:64,1M:16:64
    #[arg(long, value_name = "SPEC")]
    pub cache: Option<CacheSpec>,
    /// The most values that --tune may hold at once
    #[arg(long, value_name = "N", hide_short_help = true)]
    pub registers: Option<u32>,
    /// A size for running a function that no main calls
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub args: Vec<(String, i64)>,
    /// Leave optnone on functions, which stops the next compiler optimising them
    #[arg(long, hide_short_help = true)]
    pub keep_optnone: bool,
}

/// What `--tune` minimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Objective {
    Misses,
    Time,
}

impl PlanArgs {
    /// The driver's options, with a schedule's file read.
    pub fn options(&self) -> Result<Options> {
        let by_clock = self.tune == Some(Objective::Time);
        let mut options = Options {
            auto: self.auto || by_clock,
            interchange: self.interchange,
            tile: self.tile.clone(),
            distribute: self.distribute,
            fuse: self.fuse,
            parallel: self.parallel,
            tune: self.tune == Some(Objective::Misses),
            by_clock,
            schedule: self.schedule.as_deref().map(schedule_text).transpose()?,
            schedule_file: self.schedule.as_deref().and_then(schedule_file).map(PathBuf::from),
            force: self.force,
            check: self.check,
            stats: self.stats,
            bisect_limit: self.bisect_limit,
            no_vectors: self.no_vectorize,
            no_unroll: self.no_unroll,
            function: self.function.clone(),
            cache: self.cache.clone(),
            registers: self.registers,
            args: self.args.clone(),
            keep_optnone: self.keep_optnone,
            ..Options::default()
        };
        // With nothing changed, these would report that all is well.
        options.auto |=
            !options.transforms() && (self.check || self.stats || self.bisect_limit.is_some());
        Ok(options)
    }
}

/// The file that the argument of `--schedule` names, if it does.
pub fn schedule_file(argument: &str) -> Option<&str> {
    argument.strip_prefix('@')
}

fn schedule_text(argument: &str) -> Result<String> {
    let Some(path) = schedule_file(argument) else { return Ok(argument.to_owned()) };
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn name_and_value(text: &str) -> Result<(String, i64), String> {
    match text.split_once('=').map(|(name, value)| (name.trim(), value.trim().parse())) {
        Some((name, Ok(value))) if !name.is_empty() => Ok((name.to_owned(), value)),
        _ => Err("expected a name and an integer, as in n=64".to_owned()),
    }
}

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
    let line =
        std::env::var_os(VARIABLE).filter(|value| !value.is_empty()).unwrap_or("--auto".into());
    let options = parse_line(&line.to_string_lossy()).context(VARIABLE)?;
    Ok(Options { keep_optnone: true, ..options })
}
