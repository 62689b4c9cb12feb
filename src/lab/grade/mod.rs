//! Grading a class.
//!
//! ```text
//! grade ── confine ── worker ─┬─ clang, then confine ── csim    limits, and a filter of system calls
//!                             └─ clang, then the lab's harness  limits, and no call that is not counted
//! ```
//!
//! Each submission has a worker process and a folder of its own, so whatever it does costs one row.

mod bench;
mod handin;
mod marks;
mod sheet;
mod traces;

use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::bench::Bench;
use self::handin::Handin;
use self::marks::Marks;
use crate::input::ledger;
use crate::llvm::process::litter;
use crate::progress;

/// The subcommand that calls [`work`].
pub const WORKER: &str = "grade-one";
/// What a worker finds in its folder, and what it leaves there.
const ORDER: &str = "order.json";
const MARKS: &str = "marks.json";
const WORKER_MEBIBYTES: u64 = 1024;

/// How to grade.
pub struct Grading<'a> {
    /// The handout's traces.
    pub traces: Option<&'a Path>,
    /// The seconds for each run of a student's code.
    pub timeout: u64,
    pub jobs: usize,
    /// Whether a broken rule or a warning costs its file's points.
    pub strict: bool,
}

#[derive(Serialize, Deserialize)]
struct Order {
    bench: Bench,
    strict: bool,
}

/// The marks of each submission in `class`, as CSV.
pub fn grade(class: &Path, grading: &Grading) -> Result<Vec<u8>> {
    let handins = handin::find(class)?;
    ensure!(!handins.is_empty(), "{} holds no submissions", class.display());
    let paths = handins.iter().flat_map(|handin| &handin.paths).map(PathBuf::as_path);
    paths.chain(grading.traces).for_each(ledger::note_tree);
    let scratch = litter::scratch_dir().context("cannot make a temporary directory")?;
    let bench = Bench::prepare(&path::absolute(scratch.path())?, grading.traces, grading.timeout)?;
    let order = Order { bench, strict: grading.strict };
    let marks = progress::in_parallel("grading", &handins, grading.jobs, |handin| {
        in_worker(handin, &order)
    });
    let marks: Vec<_> = marks.into_iter().try_collect()?;
    Ok(sheet::sheet(&handins.into_iter().zip(marks).collect_vec())?)
}

/// An error is the grader's own, and no fault of the submission.
fn in_worker(handin: &Handin, order: &Order) -> Result<Marks> {
    let folder = tempfile::tempdir_in(&order.bench.folder)?;
    fs::write(folder.path().join(ORDER), serde_json::to_vec(order)?)?;
    let paths: Vec<_> = handin.paths.iter().map(path::absolute).try_collect()?;
    let mut worker = order.bench.confined(4 * order.bench.timeout + 10, WORKER_MEBIBYTES, None);
    worker.arg(env::current_exe()?).arg(WORKER).args(paths);
    let status = worker.current_dir(folder.path()).env("TMPDIR", folder.path()).status()?;
    let marks = fs::read(folder.path().join(MARKS))
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok());
    let lost =
        || Marks::lost(format!("grading it ran out of time or memory, or crashed ({status})"));
    Ok(marks.unwrap_or_else(lost))
}

/// The worker: marks the submission at `paths`, as the order in the current folder says.
pub fn work(paths: &[PathBuf]) -> Result<()> {
    let Order { bench, strict } = serde_json::from_slice(&fs::read(ORDER).context(ORDER)?)?;
    Ok(fs::write(MARKS, serde_json::to_vec(&Marks::of(paths, &bench, strict))?)?)
}
