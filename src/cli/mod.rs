//! The command line: parses arguments, and hands them to one module per subcommand.

mod args;
mod output;
mod transform;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Reorders the loops in LLVM IR for the cache and the vector units, keeping results bit for bit
#[derive(Debug, Parser)]
#[command(name = "lxform", version, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    transform: transform::Args,
}

#[derive(Debug, Subcommand)]
enum Command {}

/// Runs the `lxform` command on the process's arguments.
pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        None => transform::run(&cli.transform)?,
    }
    Ok(ExitCode::SUCCESS)
}
