//! The main job: IR in, transformed IR out.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::args::{InputArgs, PlanArgs};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    input: InputArgs,
    /// Write here, not to stdout; bitcode if FILE ends in .bc
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write text IR, whatever the output's name
    #[arg(short = 'S')]
    text: bool,
    /// Print cache hits, misses and evictions before and after
    #[arg(long)]
    score: bool,
    /// Write the result's memory trace
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    plan: PlanArgs,
}

pub fn run(_args: &Args) -> Result<()> {
    bail!("this build cannot read IR")
}
