//! What all submissions of a class share: the traces, their right counts, and the confining launcher.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::traces;
use crate::lab::Compiler;
use crate::lab::part_a::{self, CASES};

/// A folder that is prepared once, and that no submission can write to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bench {
    pub folder: PathBuf,
    pub compiler: Compiler,
    /// The hits, misses and evictions of each of the [`CASES`].
    pub expected: Vec<[u64; 3]>,
    /// The seconds for each run of a student's code.
    pub timeout: u64,
}

impl Bench {
    /// Fills `folder`. Without the handout's `traces`, lxform's own take their place.
    pub fn prepare(folder: &Path, traces: Option<&Path>, timeout: u64) -> Result<Self> {
        let (compiler, ours) = (Compiler::find()?, folder.join("traces"));
        fs::create_dir(&ours)?;
        for name in CASES.iter().map(|case| case.1).unique() {
            let text = match traces.map(|traces| traces.join(name)) {
                Some(path) => traces::tidied(&path)
                    .with_context(|| format!("cannot read {}", path.display()))?,
                None => traces::made_up(name),
            };
            fs::write(ours.join(name), text)?;
        }
        let counts = |&(cache, name, _): &(_, &str, _)| {
            part_a::reference(cache, &ours.join(name)).map(part_a::fields).context(name.to_owned())
        };
        let expected = CASES.iter().map(counts).try_collect()?;

        fs::write(folder.join("cachelab.h"), include_str!("cachelab.h"))?;
        for (text, source, target, flag) in [
            (include_str!("confine.c"), "confine.c", "confine", "-O1"),
            (include_str!("support.c"), "support.c", "support.o", "-c"),
        ] {
            let [source, target] = [source, target].map(|name| folder.join(name));
            fs::write(&source, text)?;
            compiler.compile(&source, &[flag.as_ref(), "-o".as_ref(), target.as_os_str()])?;
        }
        let bench = Bench { folder: folder.to_owned(), compiler, expected, timeout };
        let mut trial = bench.confined(1, 64, Some(&folder.join("trial")));
        let trial = trial
            .stderr(Stdio::piped())
            .output()
            .context("cannot run a program from the temporary folder")?;
        let said = String::from_utf8_lossy(&trial.stderr);
        ensure!(
            trial.status.success(),
            "this system cannot confine the submissions: {}",
            said.trim()
        );
        Ok(bench)
    }

    /// The start of a command that runs the program named next within these limits, and shows no
    /// output. With a file for its `results`, that is all it can change.
    pub fn confined(&self, seconds: u64, mebibytes: u64, results: Option<&Path>) -> Command {
        let mut command = Command::new(self.folder.join("confine"));
        command.args([seconds, mebibytes].map(|limit| limit.to_string()));
        command.args(results).arg(OsStr::new("--"));
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}
