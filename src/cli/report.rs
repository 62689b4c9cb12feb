//! `lxform report`: the nests of a whole build, ranked by time.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use anyhow::Result;

use super::output::Output;
use crate::ranking;
use crate::report::html;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// compile_commands.json, saved remarks, or a folder with either; the output of --stats; an
    /// LLVM profile, or the output of `perf script`
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The form of the answer
    #[arg(long, value_parser = ["text", "json", "html"], default_value = "text")]
    format: String,
    /// Write here, not to stdout
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// How many nests the text shows
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// How many files to compile at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut output = Output::create(args.output.as_deref())?;
    let jobs = args.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let report = ranking::report(&args.paths, jobs)?;
    let text = match args.format.as_str() {
        "json" => serde_json::to_string_pretty(&report)? + "\n",
        "html" => html::build_page(&report),
        _ => report.text(args.top),
    };
    output.fill(text.as_bytes())?;
    output.commit()
}
