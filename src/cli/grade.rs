//! `lxform grade`: Cache Lab's points for a whole class.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;

use anyhow::Result;

use super::output::Output;
use crate::lab::grade::{Grading, grade};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Holds a folder, a tar file, or NAME-csim.c and NAME-trans.c, for each student
    #[arg(value_name = "DIR")]
    class: PathBuf,
    /// Write the CSV here, not to stdout
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The handout's traces [default: DIR/traces, or else lxform's own]
    #[arg(long, value_name = "FOLDER")]
    traces: Option<PathBuf>,
    /// Give no points to a file that breaks a rule or gets a compiler's warning
    #[arg(long)]
    strict: bool,
    /// How many submissions to grade at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The time allowed for each run of a student's code
    #[arg(long, value_name = "SECONDS", default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

pub fn run(args: &Args) -> Result<()> {
    let mut output = Output::create(args.output.as_deref())?;
    let beside = Some(args.class.join("traces")).filter(|folder| folder.is_dir());
    let traces = args.traces.clone().or(beside);
    let jobs = args.jobs.or(thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let grading =
        Grading { traces: traces.as_deref(), timeout: args.timeout, jobs, strict: args.strict };
    output.fill(&grade(&args.class, &grading)?)?;
    if traces.is_none() {
        eprintln!("note: the simulators ran on lxform's own traces; --traces names the handout's");
    }
    output.commit()
}
