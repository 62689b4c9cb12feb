//! Running a student's functions as `test-trans` does.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs, io};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tempfile::TempDir;

use crate::cache::{Access, ArrayId, CacheSpec, Detail, Origin, Simulator};
use crate::llvm::Module;
use crate::toolchain::clang;
use crate::trace::{self, Array, Run, Score, Setup, Storage, TraceError, Tracer};

const HARNESS: &str = include_str!("harness.h");
const MAIN: &str = "lxform_lab_main";
const HARNESS_NAME: &str = "(harness)";
const MAX_FUNCTIONS: usize = 100;
/// Forty times what the largest transpose needs.
const MAX_ACCESSES: usize = 5_000_000;

/// Offsets in the harness's variables.
const START_MARKER: u64 = 1024 - 32;
const END_MARKER: u64 = START_MARKER + 1;
const MATRIX_BYTES: u64 = 256 * 256 * 4;
const A_OFFSET: u64 = 1024;
const B_OFFSET: u64 = A_OFFSET + MATRIX_BYTES;
const HARNESS_BYTES: u64 = B_OFFSET + MATRIX_BYTES + 32 * (1 + MAX_FUNCTIONS as u64);

/// The arrays of a [`Measured`] score.
pub const A: ArrayId = ArrayId(0);
pub const B: ArrayId = ArrayId(1);
const HARNESS_ARRAY: ArrayId = ArrayId(2);
const OTHER: ArrayId = ArrayId(3);

/// `A` has `n` rows of `m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Shape {
    pub m: u16,
    pub n: u16,
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.m, self.n)
    }
}

/// Why a function earns nothing.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("B[{row}][{column}] is not A[{column}][{row}]")]
    Wrong { row: u16, column: u16 },
    #[error("A[{row}][{column}] was changed")]
    ChangedA { row: u16, column: u16 },
    #[error("it ended the program instead of returning")]
    Exited,
    #[error("it made more than {MAX_ACCESSES} accesses, probably in an endless loop")]
    Endless,
    #[error(transparent)]
    Run(TraceError),
}

impl Failure {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Endless | Self::Run(TraceError::Timeout { .. }))
    }
}

/// A correct function's accesses, from one marker through the other, and what they did.
pub struct Measured {
    pub trace: Vec<Access>,
    /// Its arrays are `A`, `B`, the harness's variables, and all else.
    pub score: Score,
}

/// One function at one size.
pub type Attempt = Result<Measured, Failure>;

/// A student's file, compiled with the harness.
pub struct Submission {
    pub module: Module,
    /// Of the registered functions, in order.
    pub descriptions: Vec<String>,
    timeout: Duration,
    scratch: TempDir,
}

impl Submission {
    /// `timeout` is for each run of a function.
    pub fn compile(source: &Path, clang_flags: &[OsString], timeout: Duration) -> Result<Self> {
        fs::File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
        let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
        let harness = scratch.path().join("lxform-harness.h");
        fs::write(&harness, HARNESS)?;
        // The harness declares all that a student uses of the handout's header, should it be absent.
        fs::write(scratch.path().join("cachelab.h"), "")?;
        let mut flags: Vec<OsString> = ["-xc", "-std=gnu99", "-include"].map(Into::into).into();
        flags.extend([harness.into(), "-idirafter".into(), scratch.path().into()]);
        flags.extend_from_slice(clang_flags);
        let name = source.display().to_string();
        let module = crate::input::read(&clang::bitcode_of(source, &flags)?, &name)?;
        let registers = module.function("registerFunctions").is_some_and(|it| it.is_defined());
        ensure!(registers, "{name} does not define registerFunctions");

        let mut submission = Self { module, descriptions: Vec::new(), timeout, scratch };
        let no_function = i32::MAX as usize;
        let listed = submission.run(Shape { m: 1, n: 1 }, no_function, |_, _: &Origin| Ok(()));
        listed.context("registerFunctions failed")?;
        let mut report = submission.report()?;
        report.pop();
        let count: usize = report.first().context("registerFunctions did not return")?.parse()?;
        ensure!(
            count <= MAX_FUNCTIONS,
            "{count} functions are registered; the limit is {MAX_FUNCTIONS}"
        );
        submission.descriptions = report.split_off(1);
        Ok(submission)
    }

    /// The function that is graded: the last with the right description.
    pub fn graded(&self) -> Option<usize> {
        self.descriptions.iter().rposition(|it| it == super::SUBMISSION)
    }

    /// Runs one function in a process of its own.
    pub fn attempt(&self, function: usize, shape: Shape, detail: Detail) -> Result<Attempt> {
        let cache = CacheSpec::cache_lab();
        let base = trace::place(&cache, &[HARNESS_BYTES])[0];
        let mut simulator = Simulator::new(&cache, detail);
        let (mut trace, mut inside) = (Vec::new(), false);
        let run = self.run(shape, function, |access, origin: &Origin| {
            let offset = access.address.wrapping_sub(base);
            inside |= offset == START_MARKER;
            if inside {
                if trace.len() == MAX_ACCESSES {
                    return Err(io::ErrorKind::QuotaExceeded.into());
                }
                let (array, offset) = owner(offset);
                simulator.access(access, &Origin { array, offset, ..*origin }, |_| ());
                trace.push(access);
            }
            inside &= offset != END_MARKER;
            Ok(())
        });
        let run = match run {
            Ok(mut run) => {
                for site in run.sites.iter_mut().filter(|site| site.function == MAIN) {
                    (site.function, site.location) = (HARNESS_NAME.to_owned(), None);
                }
                Run { arrays: arrays(base, shape), ..run }
            }
            Err(_) if trace.len() == MAX_ACCESSES => return Ok(Err(Failure::Endless)),
            Err(error @ (TraceError::Io(_) | TraceError::Llvm(_))) => return Err(error.into()),
            Err(error) => return Ok(Err(Failure::Run(error))),
        };
        let verdict = self.report()?.pop().unwrap_or_default();
        Ok(match verdict.split(' ').collect::<Vec<_>>()[..] {
            ["correct"] => Ok(Measured { trace, score: Score { run, levels: simulator.finish() } }),
            ["wrong", row, column] => {
                Err(Failure::Wrong { row: row.parse()?, column: column.parse()? })
            }
            ["changed", row, column] => {
                Err(Failure::ChangedA { row: row.parse()?, column: column.parse()? })
            }
            _ => Err(Failure::Exited),
        })
    }

    fn run(
        &self,
        shape: Shape,
        function: usize,
        sink: impl trace::Sink,
    ) -> Result<Run, TraceError> {
        let report = self.scratch.path().join("report");
        fs::write(&report, "")?;
        let argv = vec![format!("{} {} {function}", shape.m, shape.n).into(), report.into()];
        let setup = Setup { argv, timeout: self.timeout, ..Setup::new(&CacheSpec::cache_lab()) };
        Tracer::unoptimised(MAIN, setup).run(&self.module, sink)
    }

    /// The fields that the last run reported.
    fn report(&self) -> io::Result<Vec<String>> {
        let report = fs::read(self.scratch.path().join("report"))?;
        Ok(String::from_utf8_lossy(&report).split('\0').map(str::to_owned).collect())
    }
}

/// The array at `offset` from the harness's variables, and the offset in that.
fn owner(offset: u64) -> (ArrayId, u64) {
    match offset {
        A_OFFSET..B_OFFSET => (A, offset - A_OFFSET),
        B_OFFSET.. if offset < B_OFFSET + MATRIX_BYTES => (B, offset - B_OFFSET),
        ..HARNESS_BYTES => (HARNESS_ARRAY, offset),
        _ => (OTHER, offset),
    }
}

fn arrays(base: u64, shape: Shape) -> Vec<Array> {
    let (m, n) = (shape.m.into(), shape.n.into());
    let mixed = |name: &str| Array {
        name: name.to_owned(),
        storage: Storage::Mixed,
        address: base,
        bytes: 0,
        element_bytes: 0,
        shape: Vec::new(),
    };
    let matrix = |name, offset, shape: [u64; 2]| Array {
        storage: Storage::Global,
        address: base + offset,
        bytes: 4 * m * n,
        element_bytes: 4,
        shape: shape.into(),
        ..mixed(name)
    };
    vec![
        matrix("A", A_OFFSET, [n, m]),
        matrix("B", B_OFFSET, [m, n]),
        mixed(HARNESS_NAME),
        mixed("(other)"),
    ]
}
