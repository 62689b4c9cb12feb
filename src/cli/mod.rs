//! The command line: parses arguments, and hands them to one module per subcommand.

mod cc;
mod compare;
mod contain;
mod csim;
mod explain;
mod grade;
mod input;
mod lab;
mod output;
mod remarks;
mod score;
mod trace;
mod transform;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use cc::Language;

const EXAMPLES: &str = "\
Examples:
  lxform kernel.c --auto -pass-remarks=. -o kernel.ll
  lxform kernel.c --auto --score -o /dev/null
  clang-22 -S -emit-llvm -o - kernel.c | lxform --interchange | clang-22 -O2 -x ir - -o kernel
  make CC='lxform cc' CFLAGS=-O2";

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
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

/// Runs the `lxform` command on the process's arguments.
pub fn main() -> ExitCode {
    let args: Vec<_> = csim::through_link(std::env::args_os().collect());
    ExitCode::from(match compiler(&args) {
        Some((language, args)) => contain::status_of(|| cc::run(language, args)),
        None => {
            let matches = command().get_matches_from(remarks::with_two_dashes(args));
            let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
            contain::contained(|| run(cli))
        }
    })
}

fn run(cli: Cli) -> Result<u8> {
    match cli.command {
        None => transform::run(&cli.transform)?,
        Some(Command::Explain(args)) => explain::run(&args)?,
        Some(Command::Compare(args)) => compare::run(&args)?,
        Some(Command::Trace(args)) => trace::run(&args)?,
        Some(Command::Csim(args)) => csim::run(&args)?,
        Some(Command::Grade(args)) => grade::run(&args)?,
        Some(Command::GradeOne { paths }) => crate::lab::grade::work(&paths)?,
        Some(Command::Lab(args)) => return lab::run(&args),
        Some(Command::Cc) => return cc::run(Language::C, &[]),
        Some(Command::Cxx) => return cc::run(Language::Cxx, &[]),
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

/// The arguments for clang, if this run stands in for it. They bypass our parser, `--help` too.
/// A link named `lxform-cc` or `lxform-c++` serves builds that want a compiler of one word.
fn compiler(args: &[OsString]) -> Option<(Language, &[OsString])> {
    let language = |name: &str| match name {
        "cc" => Some(Language::C),
        "c++" => Some(Language::Cxx),
        _ => None,
    };
    let (program, rest) = args.split_first()?;
    let link = Path::new(program).file_name().and_then(|it| it.to_str()?.strip_prefix("lxform-"));
    match link.and_then(language) {
        Some(language) => Some((language, rest)),
        None => Some((language(rest.first()?.to_str()?)?, &rest[1..])),
    }
}
