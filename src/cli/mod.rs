//! The command line: parses arguments, and hands them to one module per subcommand.

mod compare;
mod contain;
mod csim;
mod explain;
mod grade;
mod input;
mod lab;
mod output;
mod remarks;
mod report;
mod score;
mod trace;
mod transform;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::driver::flags;
use crate::input::ledger;
use crate::llvm::process;
use crate::toolchain::wrapper::{self, Compiler};

const EXAMPLES: &str = "\
Examples:
  lxform kernel.c --auto -pass-remarks=. -o kernel.ll
  lxform kernel.c --auto --score -o /dev/null
  clang-22 -S -emit-llvm -o - kernel.c | lxform --interchange | clang-22 -O2 -x ir - -o kernel
  make CC='lxform cc' CFLAGS=-O2
  cmake -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_COMPILER_LAUNCHER=lxform
  RUSTC_WRAPPER=lxform cargo build --release";

/// Reorders the loops in LLVM IR for the cache and the vector units, keeping results bit for bit
#[derive(Debug, Parser)]
#[command(name = "lxform", args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(disable_help_subcommand = true, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    transform: transform::Args,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Work through each nest: accesses, dependences, legal orders, the plan and its loops
    Explain(Box<explain::Args>),
    /// Rank a build's nests by time, with what was done and what would help
    Report(report::Args),
    /// Set lxform's loop interchange beside opt's, nest by nest
    Compare(compare::Args),
    /// Run the input, and print its memory trace in valgrind lackey's format
    Trace(trace::Args),
    /// Simulate a cache on a trace; stands in for Cache Lab's csim-ref
    Csim(csim::Args),
    /// Grade a Cache Lab trans.c; stands in for test-trans and the driver
    Lab(lab::Args),
    /// Grade a folder of Cache Lab submissions, as CSV
    Grade(grade::Args),
    #[command(name = crate::lab::grade::WORKER, hide = true)]
    GradeOne { paths: Vec<std::path::PathBuf> },
    /// Stand in for clang in a build, with --auto in the middle
    Cc,
    /// Stand in for clang++
    #[command(name = "c++")]
    Cxx,
    /// Stand in for flang
    Fc,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the `lxform` command on the process's arguments.
pub fn main() -> ExitCode {
    let args: Vec<_> = csim::through_link(std::env::args_os().collect());
    // A compiler's arguments bypass our parser, `--help` too.
    ExitCode::from(match Compiler::asked_for(&args) {
        Some(found) => contain::status_of(|| {
            let (compiler, args) = found?;
            process::end_as(wrapper::run(&compiler, args)?)
        }),
        None => {
            let matches = command().get_matches_from(remarks::with_two_dashes(args));
            note_inputs(&matches);
            let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
            contain::contained(|| run(cli))
        }
    })
}

fn run(cli: Cli) -> Result<u8> {
    match cli.command {
        None => transform::run(&cli.transform)?,
        Some(Command::Explain(args)) => explain::run(&args)?,
        Some(Command::Report(args)) => report::run(&args)?,
        Some(Command::Compare(args)) => compare::run(&args)?,
        Some(Command::Trace(args)) => trace::run(&args)?,
        Some(Command::Csim(args)) => csim::run(&args)?,
        Some(Command::Grade(args)) => grade::run(&args)?,
        Some(Command::GradeOne { paths }) => crate::lab::grade::work(&paths)?,
        Some(Command::Lab(args)) => return lab::run(&args),
        Some(Command::Cc | Command::Cxx | Command::Fc) => {
            bail!(contain::Usage("a compiler's name must be the first argument"))
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "lxform", &mut script);
            output::write(None, &script)?;
        }
    }
    Ok(0)
}

fn command() -> clap::Command {
    let version = format!("{} (LLVM {})", env!("CARGO_PKG_VERSION"), crate::llvm::version());
    Cli::command().version(version)
}

/// Enters the files that options name for reading in the ledger, whichever subcommand has them.
fn note_inputs(matches: &ArgMatches) {
    let matches = matches.subcommand().map_or(matches, |(_, inner)| inner);
    let values = |id| matches.try_get_raw(id).ok().flatten().into_iter().flatten();
    let schedules = values("schedule").filter_map(|text| flags::schedule_file(text.to_str()?));
    let files = ["stdin", "argv", "csim"].into_iter().flat_map(values).map(Path::new);
    files.chain(schedules.map(Path::new)).for_each(ledger::note);
}
