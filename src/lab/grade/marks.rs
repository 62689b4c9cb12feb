//! Marking one submission. This runs in a process of its own, in an empty folder.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Bench;
use super::handin::{NAMES, Sources};
use crate::cache::Detail;
use crate::lab::compiler::Rejected;
use crate::lab::part_a::{self, CASES};
use crate::lab::{Conditions, GRADED, SUBMISSION, Submission, Violation};

const SIMULATOR_MEBIBYTES: u64 = 256;

/// What a submission earns, and why not more.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Marks {
    pub simulator: u32,
    /// For each of the [`GRADED`] sizes: tenths of a point, and the misses if it is correct.
    pub transposes: [(u32, Option<u64>); 3],
    pub losses: Vec<String>,
    /// What costs no points.
    pub warnings: Vec<String>,
}

impl Marks {
    /// No points at all.
    pub fn lost(reason: String) -> Self {
        Self { losses: vec![reason], ..Self::default() }
    }

    pub fn tenths(&self) -> u32 {
        10 * self.simulator + self.transposes.iter().map(|size| size.0).sum::<u32>()
    }

    /// With `strict`, a file that breaks a rule or gets a warning earns nothing.
    pub fn of(paths: &[PathBuf], bench: &Bench, strict: bool) -> Self {
        if let Err(error) = Sources::read(paths).and_then(|sources| Ok(sources.save(".".as_ref())?))
        {
            return Self::lost(format!("{error:#}"));
        }
        let mut marks = Self::default();
        for (name, part) in NAMES.into_iter().zip([Self::part_a, Self::part_b]) {
            if !Path::new(name).exists() {
                marks.losses.push(format!("there is no {name}"));
            } else if let Err(error) = part(&mut marks, name.as_ref(), bench, strict) {
                marks.losses.push(match error.downcast_ref::<Rejected>() {
                    Some(rejected) => format!("{name} does not compile: {}", rejected.reason()),
                    None => format!("{name}: {error:#}"),
                });
            }
        }
        marks
    }

    fn warn(&mut self, violations: impl Iterator<Item = Violation>, strict: bool) -> Result<()> {
        for violation in violations {
            ensure!(!strict || matches!(violation, Violation::JumpTable { .. }), "{violation}");
            self.warnings.push(match violation {
                Violation::Compiler { text } => text,
                other => other.to_string(),
            });
        }
        Ok(())
    }

    fn part_a(&mut self, source: &Path, bench: &Bench, strict: bool) -> Result<()> {
        let (program, results) = (path::absolute("csim")?, path::absolute("results")?);
        let support = bench.folder.join("support.o");
        let plain = ["-Wl,--wrap=fopen", "-lm", "-o", "csim", "-idirafter"].map(AsRef::as_ref);
        let flags = [&[support.as_os_str()], &plain[..], &[bench.folder.as_os_str()]].concat();
        let warnings = bench.compiler.compile(source, &flags)?.warnings;
        self.warn(warnings.into_iter().map(|text| Violation::Compiler { text }), strict)?;

        let mut faults = Vec::new();
        for (&(cache, trace, weight), &expected) in CASES.iter().zip(&bench.expected) {
            let mut command = bench.confined(bench.timeout, SIMULATOR_MEBIBYTES, Some(&results));
            command.arg(&program).args(part_a::arguments(cache, trace)).current_dir(&bench.folder);
            let status = command.env_clear().status()?;
            let found = part_a::results(&String::from_utf8_lossy(&fs::read(&results)?));
            let right = part_a::right_counts(found, expected);
            self.simulator += weight * right;
            let case = format!("{trace} ({})", cache.iter().join(","));
            let is_endless =
                matches!(status.signal(), Some(libc::SIGXCPU | libc::SIGKILL | libc::SIGALRM));
            match found {
                _ if right == 3 => {}
                Some(found) => {
                    let [found, expected] = [found, expected].map(|counts| counts.iter().join("/"));
                    faults.push((
                        format!("gives {found} hits/misses/evictions, not {expected}"),
                        case,
                    ));
                }
                None if is_endless => {
                    faults.push((format!("does not end in {} s", bench.timeout), case))
                }
                None => faults.push((silence(status), case)),
            }
            // So does the handout's test-csim, and a class's time stays bounded.
            if is_endless {
                faults
                    .push(("is not run again after running out of time".into(), "the rest".into()));
                break;
            }
        }
        for alike in faults.chunk_by(|a, b| a.0 == b.0) {
            let cases = match alike.len() {
                count if count == CASES.len() => "every trace".into(),
                _ => alike.iter().map(|fault| &fault.1).join(", "),
            };
            self.losses.push(format!("csim {}, on {cases}", alike[0].0));
        }
        Ok(())
    }

    fn part_b(&mut self, source: &Path, bench: &Bench, strict: bool) -> Result<()> {
        let timeout = Duration::from_secs(bench.timeout);
        let conditions = Conditions { clang_flags: &[], timeout, confined: true };
        let submission = Submission::compile(&bench.compiler, source, &conditions)?;
        self.warn(submission.violations.iter().cloned(), strict)?;
        let function = submission.graded();
        let function =
            function.ok_or(anyhow::anyhow!("no function is described as \"{SUBMISSION}\""))?;
        for (graded, earned) in GRADED.iter().zip(&mut self.transposes) {
            let shape = graded.shape;
            match submission.attempt(function, shape, Detail::Counts)? {
                Ok(measured) => {
                    let misses = measured.score.levels[0].counts.misses;
                    *earned = (graded.tenths(misses), Some(misses));
                    let loss =
                        format!("{shape}: {misses} misses, where {} earn full points", graded.low);
                    self.losses.extend((earned.0 < 10 * graded.max_points).then_some(loss));
                }
                Err(failure) => {
                    let text = failure.to_string();
                    self.losses
                        .push(format!("{shape}: {}", text.lines().next().unwrap_or_default()));
                }
            }
        }
        Ok(())
    }
}

/// Why a simulator that ended so has left no counts.
fn silence(status: ExitStatus) -> String {
    match (status.signal(), status.code()) {
        (Some(libc::SIGSEGV | libc::SIGBUS), _) => {
            format!("crashes on a bad address, or for want of more than {SIMULATOR_MEBIBYTES} MiB")
        }
        (Some(libc::SIGABRT), _) => "aborts".into(),
        (_, Some(code)) => format!("exits with status {code} without calling printSummary"),
        _ => format!("crashes ({status})"),
    }
}
