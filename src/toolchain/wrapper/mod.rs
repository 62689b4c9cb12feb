//! Running a real compiler with lxform inside its pipeline.
//!
//! The compiler gets the user's arguments as they are, and loads the [relay](crate::llvm::relay).
//! This process stays beside it, and optimises each module that the relay sends in a copy of
//! itself. So LLVM is loaded only once more than in a plain build, and a crash ends only the copy.

mod arguments;
mod cache;
mod cargo;
mod clang;
mod compiler;
mod libomp;
mod rehearsal;
mod rustc;
mod service;

use std::ffi::OsString;
use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};

pub use compiler::Compiler;
use compiler::Family;
pub use rehearsal::rehearse;
use service::Optimiser;

use crate::driver::flags;
use crate::llvm::{process, relay};

/// Why a compiler has to run without lxform.
#[derive(Debug, thiserror::Error)]
enum Unserved {
    #[error("it is not clang or flang {}", crate::llvm::MAJOR)]
    Foreign,
    #[error("it has LLVM {0}, and lxform needs LLVM {major}", major = crate::llvm::MAJOR)]
    OtherLlvm(String),
    #[error("it cannot load lxform's pass")]
    NoPlugins,
    #[error("lxform cannot offer its pass: {0}")]
    Os(#[from] io::Error),
}

/// Does what `compiler` would do with `args`, and returns how it ended.
pub fn run(compiler: &Compiler, args: &[OsString]) -> Result<ExitStatus> {
    match compiler.family() {
        Family::Driver => clang::run(compiler, args, flags::from_environment()?),
        Family::Rustc => rustc::run(compiler, args, flags::from_environment()?),
        Family::Bystander => plainly(compiler, args),
    }
}

/// Becomes the compiler, and returns only if that fails.
fn plainly(compiler: &Compiler, args: &[OsString]) -> Result<ExitStatus> {
    Err(compiler.command().args(args).exec()).with_context(|| format!("cannot run {compiler}"))
}

fn attend(compiler: &Compiler, mut command: Command, optimiser: &Optimiser) -> Result<ExitStatus> {
    optimiser.announce_to(&mut command);
    process::attend(command, optimiser).with_context(|| format!("cannot run {compiler}"))
}

fn warn_unserved(compiler: &Compiler, why: &Unserved) {
    say(format_args!("warning: running {compiler} without lxform, because {why}"));
}

/// Writes a whole line at once, since the jobs of a build share their stderr.
fn say(message: std::fmt::Arguments) {
    let _ = io::stderr().write_all(format!("lxform: {message}\n").as_bytes());
}

/// Whether the relay comes to life when `compiler` reads `source`, which has a loop, from stdin.
fn probe(compiler: &mut Command, source: &str) -> bool {
    let mut attempt = || {
        let mut input = process::nameless_file()?;
        input.write_all(source.as_bytes())?;
        input.rewind()?;
        compiler.env(relay::SOCKET, "lxform-nobody").stdin(input).output()
    };
    let complains = |stderr| String::from_utf8_lossy(stderr).contains(relay::UNANSWERED);
    attempt().as_ref().is_ok_and(|output| output.status.success() && complains(&output.stderr))
}
