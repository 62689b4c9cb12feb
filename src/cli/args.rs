//! The groups of options that several subcommands share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use regex::Regex;

use crate::cache::CacheSpec;
use crate::driver::Options;
use crate::llvm::Module;

/// Where the IR comes from.
#[derive(Clone, Debug, clap::Args)]
pub struct InputArgs {
    /// LLVM IR (.ll, .bc), or C or C++ source; stdin if absent or "-"
    pub input: Option<PathBuf>,
    /// Flags for clang, when INPUT is source
    #[arg(last = true, value_name = "CLANG FLAGS")]
    pub clang_flags: Vec<std::ffi::OsString>,
}

impl InputArgs {
    /// The verified module.
    pub fn load(&self) -> Result<Module> {
        super::input::load(self.input.as_deref(), &self.clang_flags)
    }
}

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
    /// Search for the fewest simulated misses
    #[arg(long)]
    pub tune: bool,
    /// Exactly these steps (or those in @FILE), or an error
    #[arg(long, value_name = "STEPS",
        conflicts_with_all = ["auto", "interchange", "tile", "distribute", "fuse", "tune"])]
    pub schedule: Option<String>,
    /// Ignore profitability; never ignores legality
    #[arg(long)]
    pub force: bool,
    /// Only the functions whose symbol matches
    #[arg(long, value_name = "REGEX")]
    pub function: Option<Regex>,
    /// host, cachelab, s=6,E=8,b=6, or levels as 32K:8:64,1M:16:64
    #[arg(long, value_name = "SPEC")]
    pub cache: Option<CacheSpec>,
    /// The most values that --tune may hold at once
    #[arg(long, value_name = "N")]
    pub registers: Option<u32>,
    /// A size for running a function that no main calls
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = name_and_value)]
    pub args: Vec<(String, i64)>,
    /// Leave optnone on functions, which stops the next compiler optimising them
    #[arg(long)]
    pub keep_optnone: bool,
}

impl PlanArgs {
    /// The driver's options, with a schedule's file read.
    pub fn options(&self) -> Result<Options> {
        Ok(Options {
            auto: self.auto,
            interchange: self.interchange,
            tile: self.tile.clone(),
            distribute: self.distribute,
            fuse: self.fuse,
            parallel: self.parallel,
            tune: self.tune,
            schedule: self.schedule.as_deref().map(schedule_text).transpose()?,
            force: self.force,
            function: self.function.clone(),
            cache: self.cache.clone(),
            registers: self.registers,
            args: self.args.clone(),
            keep_optnone: self.keep_optnone,
        })
    }
}

fn schedule_text(argument: &str) -> Result<String> {
    let Some(path) = argument.strip_prefix('@') else { return Ok(argument.to_owned()) };
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub fn name_and_value(text: &str) -> Result<(String, i64), String> {
    match text.split_once('=').map(|(name, value)| (name.trim(), value.trim().parse())) {
        Some((name, Ok(value))) if !name.is_empty() => Ok((name.to_owned(), value)),
        _ => Err("expected a name and an integer, as in n=64".to_owned()),
    }
}
