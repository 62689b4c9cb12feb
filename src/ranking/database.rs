//! Remarks for a `compile_commands.json`. Each file gets only clang's front end and lxform, and
//! nothing is written.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Deserialize;

use crate::driver::{Options, flags};
use crate::input::ledger;
use crate::llvm::process::pool;
use crate::progress;
use crate::remark::ForeignRemark;
use crate::report::build::{Nest, Skipped};
use crate::toolchain::wrapper;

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
    let options = flags::from_environment()?;
    let bar = progress::counting("compiling", entries.len());
    let answer = |entry: &Entry| {
        let found = entry.nests(&options).map_err(|why| format!("{why:#}"));
        serde_json::to_vec(&found).unwrap_or_default()
    };
    let mut answers = Vec::new();
    pool::each(entries, jobs, answer, |at, answer| {
        bar.inc(1);
        answers.push((at, answer));
    })?;
    let (mut nests, mut skipped) = (Vec::new(), Vec::new());
    for (at, answer) in answers.into_iter().sorted_by_key(|&(at, _)| at) {
        let found: Result<Vec<Nest>, String> = match answer {
            Ok(json) => serde_json::from_slice(&json)?,
            Err(status) => Err(format!("lxform failed on it ({status})")),
        };
        let file = entries[at].file.display().to_string();
        match found {
            Ok(found) => nests.extend(found),
            Err(reason) => skipped.push(Skipped { file, reason }),
        }
    }
    if skipped.len() == entries.len() {
        bail!("no file gives remarks; {}: {}", skipped[0].file, skipped[0].reason);
    }
    Ok((nests, skipped))
}

impl Entry {
    /// This changes the process's directory.
    fn nests(&self, options: &Options) -> Result<Vec<Nest>> {
        let kind = self.file.extension().map(|kind| kind.to_string_lossy().to_lowercase());
        ensure!(kind.is_some_and(|kind| SOURCES.contains(&&*kind)), "it is not C or C++");
        let is_launcher = |word: &&String| LAUNCHERS.contains(&super::nests::file_name(word));
        let mut words = self.arguments.iter().skip_while(is_launcher);
        let compiler = words.next().context("its command is empty, or has an open quotation")?;
        let mut flags: Vec<OsString> = Vec::new();
        while let Some(word) = words.next().filter(|word| *word != "--") {
            if DROPPED_PAIRS.contains(&&**word) {
                words.next();
            } else if !DROPPED.iter().any(|start| word.starts_with(start)) {
                flags.push(word.into());
            }
        }
        env::set_current_dir(&self.directory)
            .with_context(|| format!("cannot enter {}", self.directory.display()))?;
        let sources = words.map(OsString::from).collect_vec();
        let remarks = wrapper::rehearse(compiler.contains("++"), [&flags, &sources], options)?;
        Ok(super::nests::of(&remarks.iter().map(ForeignRemark::from).collect_vec()))
    }
}
