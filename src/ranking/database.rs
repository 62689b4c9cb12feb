//! Remarks for a `compile_commands.json`: each file goes through the wrapper once more, and all that
//! the compiler writes goes to a temporary folder.

use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::input::ledger;
use crate::llvm::process::litter;
use crate::progress;
use crate::report::build::{Nest, Skipped};

const LAUNCHERS: [&str; 4] = ["lxform", "ccache", "sccache", "distcc"];
const SOURCES: [&str; 7] = ["c", "cc", "cp", "cpp", "cxx", "c++", "cppm"];
/// Options that write a file, or that choose remarks. These have a value after them.
const DROPPED_PAIRS: [&str; 7] =
    ["-o", "-MF", "-MT", "-MQ", "-MJ", "-serialize-diagnostics", "--serialize-diagnostics"];
/// These are the starts of words.
const DROPPED: [&str; 13] = [
    "-M",
    "-Wp,-M",
    "-R",
    "-save-temps",
    "--save-temps",
    "-save-stats",
    "-ftime-trace",
    "-fmodule-output",
    "-fproc-stat-report",
    "-fsave-optimization-record",
    "-foptimization-record-",
    "-flto",
    "-gsplit-dwarf",
];

/// One compilation.
#[derive(Deserialize)]
pub struct Entry {
    directory: PathBuf,
    file: PathBuf,
    #[serde(default)]
    arguments: Vec<String>,
    command: Option<String>,
}

pub fn parse(json: &str, path: &Path) -> Result<Vec<Entry>> {
    let mut entries: Vec<Entry> = serde_json::from_str(json)?;
    for entry in &mut entries {
        entry.directory = path::absolute(path.with_file_name("").join(&entry.directory))?;
        ledger::note(&entry.directory.join(&entry.file));
        if let Some(command) = entry.command.take().filter(|_| entry.arguments.is_empty()) {
            entry.arguments = shlex::split(&command).unwrap_or_default();
        }
    }
    Ok(entries)
}

/// It is an error only if no file gives remarks.
pub fn compile(entries: &[Entry], jobs: usize) -> Result<(Vec<Nest>, Vec<Skipped>)> {
    if entries.is_empty() {
        return Ok(Default::default());
    }
    let scratch = litter::scratch_dir().context("cannot make a temporary directory")?;
    let folder = path::absolute(scratch.path())?;
    let done = progress::in_parallel("compiling", entries, jobs, |entry| entry.nests(&folder));
    let (mut nests, mut skipped) = (Vec::new(), Vec::new());
    for (entry, found) in entries.iter().zip(done) {
        let file = entry.file.display().to_string();
        match found {
            Ok(found) => nests.extend(found),
            Err(why) => skipped.push(Skipped { file, reason: format!("{why:#}") }),
        }
    }
    if skipped.len() == entries.len() {
        bail!("no file gives remarks; {}: {}", skipped[0].file, skipped[0].reason);
    }
    Ok((nests, skipped))
}

impl Entry {
    fn nests(&self, scratch: &Path) -> Result<Vec<Nest>> {
        let kind = self.file.extension().map(|kind| kind.to_string_lossy().to_lowercase());
        ensure!(kind.is_some_and(|kind| SOURCES.contains(&&*kind)), "it is not C or C++");
        let is_launcher = |word: &&String| LAUNCHERS.contains(&super::nests::file_name(word));
        let mut words = self.arguments.iter().skip_while(is_launcher);
        let compiler = words.next().context("its command is empty, or has an open quotation")?;
        let mut flags = Vec::new();
        while let Some(word) = words.next().filter(|word| *word != "--") {
            if DROPPED_PAIRS.contains(&&**word) {
                words.next();
            } else if !DROPPED.iter().any(|start| word.starts_with(start)) {
                flags.push(word);
            }
        }
        let level = flags.iter().rev().find(|flag| flag.starts_with("-O") || flag.starts_with('@'));
        ensure!(
            level.is_some_and(|level| !["-O0", "-Og", "-Os", "-Oz"].contains(&level.as_str())),
            "it is not built for speed, with -O1 or above"
        );

        let folder = tempfile::tempdir_in(scratch)?;
        let saved = folder.path().join("remarks");
        let mut wrapper = Command::new(env::current_exe()?);
        wrapper.arg(if compiler.contains("++") { "c++" } else { "cc" }).args(flags);
        wrapper.args(["-w", "-g", "-c", "-emit-llvm", "-foptimization-record-passes=lxform"]);
        wrapper.arg(format!("-foptimization-record-file={}", saved.display()));
        wrapper.arg("-o").arg(folder.path().join("output")).arg("--").args(words);
        let output = wrapper.current_dir(&self.directory).stdin(Stdio::null()).output();
        let output =
            output.with_context(|| format!("cannot enter {}", self.directory.display()))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let complaint =
            said.lines().find(|line| line.contains("error") || line.starts_with("lxform:"));
        ensure!(
            output.status.success() && !said.contains(crate::llvm::relay::UNANSWERED),
            "{}",
            complaint.unwrap_or("the compiler failed")
        );
        super::remarks(&fs::read(saved).unwrap_or_default())
    }
}
