//! Compiling a student's file, and keeping what the compiler says.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::input::ledger;
use crate::toolchain::Tool;
use crate::toolchain::source::{as_argument, noting_headers};

/// clang, with the warnings that the handout's Makefile turns on.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Compiler(PathBuf);

/// A file that compiled.
pub struct Compiled {
    pub stdout: Vec<u8>,
    /// Each as `FILE:LINE: TEXT`.
    pub warnings: Vec<String>,
}

/// A file that did not compile.
#[derive(Debug, thiserror::Error)]
#[error("clang could not compile {file}\n{}", diagnostics.trim_end())]
pub struct Rejected {
    file: String,
    diagnostics: String,
}

impl Compiler {
    pub fn find() -> Result<Self> {
        Ok(Self(Tool::Clang.find()?))
    }

    /// `flags` come after the source, so they may name libraries.
    pub fn compile(&self, source: &Path, flags: &[&OsStr]) -> Result<Compiled> {
        ledger::note(source);
        let mut command = Command::new(&self.0);
        command.args(["-std=gnu99", "-Wall", "-fno-show-column", "-xc"]);
        command.arg(as_argument(source)).arg("-xnone");
        let output = noting_headers(command.args(flags).stdin(Stdio::null()), |clang| {
            clang.output().with_context(|| format!("cannot run {}", self.0.display()))
        })?;
        let diagnostics = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            return Err(Rejected { file: source.display().to_string(), diagnostics }.into());
        }
        Ok(Compiled { stdout: output.stdout, warnings: of_kind(&diagnostics, "warning").collect() })
    }
}

impl Rejected {
    /// The first error, on one line.
    pub fn reason(&self) -> String {
        let unlinked = self.diagnostics.lines().find_map(|line| {
            line.find("undefined reference")
                .or(line.find("multiple definition"))
                .map(|at| &line[at..])
        });
        let errors =
            of_kind(&self.diagnostics, "error").chain(of_kind(&self.diagnostics, "fatal error"));
        let mut reasons = unlinked.map(str::to_owned).into_iter().chain(errors);
        reasons.next().unwrap_or_else(|| "the compiler ran out of time or memory".into())
    }
}

/// The diagnostics of one severity that have a line, without that word.
fn of_kind<'a>(diagnostics: &'a str, severity: &str) -> impl Iterator<Item = String> + 'a {
    let separator = format!(": {severity}: ");
    diagnostics.lines().filter_map(move |line| {
        let (place, text) = line.split_once(&separator)?;
        let is_located = place.ends_with(|last: char| last.is_ascii_digit()) && place.contains(':');
        (is_located && !line.starts_with(' ')).then(|| format!("{place}: {text}"))
    })
}
