//! `lxform trace`, and the options of everything that runs the input.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use regex::Regex;

use super::input::InputArgs;
use super::output::Output;
use crate::cache::{CacheSpec, Origin, lackey};
use crate::driver::flags::name_and_value;
use crate::llvm::Module;
use crate::trace::{Run, Selection, Setup, Sink, TraceError, Tracer, doubts};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Write here, not to stdout
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where there is no main, run the function whose symbol matches
    #[arg(long, value_name = "REGEX")]
    function: Option<Regex>,
    /// With cachelab, place arrays as the lab does, and leave the stack out
    #[arg(long, value_name = "SPEC")]
    cache: Option<CacheSpec>,
    /// A size for running a function that no main calls
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = name_and_value)]
    args: Vec<(String, i64)>,
    #[command(flatten)]
    run: RunArgs,
}

/// How to run the input.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Running the input")]
pub struct RunArgs {
    /// Run this function, not main
    #[arg(long, value_name = "SYMBOL", hide_short_help = true)]
    entry: Option<String>,
    /// An argument for main; repeat it for more
    #[arg(long, value_name = "WORD", allow_hyphen_values = true, hide_short_help = true)]
    argv: Vec<OsString>,
    /// What the program reads as stdin
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    stdin: Option<PathBuf>,
    /// The time allowed for each run
    #[arg(long, value_name = "SECONDS", default_value_t = Setup::DEFAULT_TIMEOUT_SECONDS, hide_short_help = true,
        value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
    /// The longest trace to write; a record takes about 14 bytes
    #[arg(long, value_name = "N", default_value_t = 250_000_000, hide_short_help = true)]
    max_records: u64,
}

impl RunArgs {
    pub fn tracer(
        &self,
        module: &Module,
        cache: &CacheSpec,
        functions: Option<&Regex>,
        args: &[(String, i64)],
    ) -> Result<Tracer> {
        let selection = Selection {
            entry: self.entry.clone(),
            functions: functions.cloned(),
            args: args.into(),
        };
        let (argv, stdin) = (self.argv.clone(), self.stdin.clone());
        let setup =
            Setup { argv, stdin, timeout: Duration::from_secs(self.timeout), ..Setup::new(cache) };
        Ok(Tracer::new(module, &selection, setup)?)
    }

    /// Writes each access to `out`.
    pub fn writer(&self, out: &mut Output) -> impl Sink {
        let (limit, mut written) = (self.max_records, 0);
        move |access, _: &Origin| {
            written += 1;
            if written > limit {
                let advice = "raise --max-records, or use --score, which needs no trace";
                return Err(io::Error::other(format!(
                    "the trace has more than {limit} records: {advice}"
                )));
            }
            lackey::write(out, access)
        }
    }

    /// Writes the trace of `module`, and returns the file for the caller to commit.
    pub fn write_trace(
        &self,
        tracer: &Tracer,
        module: &Module,
        path: Option<&Path>,
        interest: &[String],
    ) -> Result<Output> {
        let mut out = Output::create(path)?;
        // Unwrapped, a broken pipe is recognised as one.
        let run = tracer.run(module, self.writer(&mut out)).map_err(|error| match error {
            TraceError::Io(error) => anyhow::Error::from(error),
            other => other.into(),
        });
        let run = run.with_context(|| format!("cannot trace `{}`", tracer.function()))?;
        remark_on(tracer, &[&run], interest);
        out.fill(&[])?;
        Ok(out)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let module = args.input.load()?;
    let cache = args.cache.clone().unwrap_or_default();
    let tracer = args.run.tracer(&module, &cache, args.function.as_ref(), &args.args)?;
    let interest = matching(&module, args.function.as_ref());
    args.run.write_trace(&tracer, &module, args.output.as_deref(), &interest)?.commit()
}

/// The functions that `--function` names.
pub fn matching(module: &Module, pattern: Option<&Regex>) -> Vec<String> {
    let defined = module.functions().into_iter().filter(|function| function.is_defined());
    let is_named = |name: &String| pattern.is_some_and(|pattern| pattern.is_match(name));
    defined.map(|function| function.name()).filter(is_named).collect()
}

/// Says what would make the numbers of some runs misleading.
pub fn remark_on(tracer: &Tracer, runs: &[&Run], interest: &[String]) {
    for doubt in doubts(tracer.function(), runs, interest) {
        eprintln!("warning: {doubt}");
    }
    if let Some(run) = runs.last().filter(|run| run.uncounted > 0) {
        eprintln!("note: {} accesses to the stack are left out, as in Cache Lab", run.uncounted);
    }
}
