//! Builds a module as a user would, with `clang -O3`, and times one of its functions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::contracts;
use crate::llvm::Module;
use crate::llvm::process::litter;
use crate::toolchain::Tool;
use crate::trace::{self, Entry};

pub struct Stopwatch {
    clang: PathBuf,
    folder: TempDir,
    entry: Entry,
    built: usize,
}

impl Stopwatch {
    pub fn new(entry: Entry) -> Result<Stopwatch> {
        let folder = litter::scratch_dir().context("cannot make a temporary directory")?;
        let stopwatch = Stopwatch { clang: Tool::Clang.find()?, folder, entry, built: 0 };
        fs::write(stopwatch.folder.path().join("harness.c"), include_str!("harness.c"))?;
        let buffers = stopwatch.entry.arguments.as_ref().map(|_| stopwatch.entry.buffers());
        let buffers = buffers.map(|count| format!("-DBUFFERS={count}"));
        stopwatch.clang(["-c", "harness.c"].into_iter().chain(buffers.as_deref()))?;
        Ok(stopwatch)
    }

    fn clang<'a>(&self, arguments: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let mut clang = Command::new(&self.clang);
        let done = clang.current_dir(&self.folder).args(["-O3", "-w"]).args(arguments).output()?;
        let complaint = String::from_utf8_lossy(&done.stderr);
        ensure!(
            done.status.success(),
            "cannot build the program to time it:\n{}",
            complaint.trim_end()
        );
        Ok(())
    }

    /// Makes a program of `module`, which it changes, that times `function`.
    pub fn build(&mut self, module: &Module, function: &str) -> Result<PathBuf> {
        let timed = module.function(function).context("the function to time is gone")?;
        timed.set("instrument-function-entry", "__cyg_profile_func_enter");
        timed.set("instrument-function-exit", "__cyg_profile_func_exit");
        contracts::withdraw_promises(timed);
        trace::add_call(module, &self.entry)?;
        fs::write(self.folder.path().join("module.bc"), module.to_bitcode())?;
        self.built += 1;
        let name = format!("candidate{}", self.built);
        let threads = module.function("__kmpc_fork_call").map(|_| "-fopenmp");
        let files = ["module.bc", "harness.o", "-o", &name, "-ffunction-sections"];
        let libraries = ["-Wl,--gc-sections,--as-needed", "-lstdc++", "-lm"];
        self.clang(files.into_iter().chain(libraries).chain(threads))?;
        Ok(self.folder.path().join(name))
    }

    /// The mean nanoseconds of a call, unless the program makes none.
    pub fn time(&self, program: &Path) -> Result<Option<u64>> {
        let report = program.with_extension("time");
        fs::write(&report, "")?;
        let mut command = Command::new(program);
        command.env("LXFORM_CLOCK", &report).stdin(Stdio::null()).stdout(Stdio::null());
        let status = command.stderr(Stdio::null()).status()?;
        let nanoseconds: u64 = fs::read_to_string(report)?.parse().ok().with_context(|| {
            format!(
                "cannot time `{}`, which must return within two minutes ({status})",
                self.entry.function
            )
        })?;
        Ok((nanoseconds > 0).then_some(nanoseconds))
    }
}
