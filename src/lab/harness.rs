//! Running a student's functions as `test-trans` does.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs, io};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;
use tempfile::TempDir;

use super::HARNESS_NAME;
use super::compiler::Compiler;
use super::rules::{self, Violation};
use super::screen::{self, Screened, Uncounted};
use crate::cache::{Access, ArrayId, CacheSpec, Detail, Origin, Simulator};
use crate::llvm::Module;
use crate::llvm::process::litter;
use crate::toolchain::source::BEST_IR;
use crate::trace::{self, Array, Run, Score, Setup, Site, Storage, TraceError, Tracer};

const HARNESS: &str = include_str!("harness.h");
const MAIN: &str = "lxform_lab_main";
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
    Uncounted(Uncounted),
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
    module: Module,
    screened: Screened,
    /// The handout's rules that it breaks, and what else its writer should know.
    pub violations: Vec<Violation>,
    /// Of the registered functions, in order.
    pub descriptions: Vec<String>,
    timeout: Duration,
    scratch: TempDir,
}

/// How to compile and run a submission.
pub struct Conditions<'a> {
    pub clang_flags: &'a [OsString],
    /// For each run of a function.
    pub timeout: Duration,
    /// Whether even the code that is not measured may call only what can be counted.
    pub confined: bool,
}

impl Submission {
    pub fn compile(compiler: &Compiler, source: &Path, conditions: &Conditions) -> Result<Self> {
        let &Conditions { clang_flags, timeout, confined } = conditions;
        fs::File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
        let scratch = litter::scratch_dir().context("cannot make a temporary directory")?;
        let harness = scratch.path().join("lxform-harness.h");
        fs::write(&harness, HARNESS)?;
        // The harness declares all that a student uses of the handout's header, should it be absent.
        fs::write(scratch.path().join("cachelab.h"), "")?;
        let confined = format!("-DLXFORM_CONFINED={}", u8::from(confined));
        let plain = BEST_IR.into_iter().chain([&confined, "-c", "-emit-llvm", "-o-", "-include"]);
        let mut flags: Vec<_> = plain.map(OsStr::new).collect();
        flags.extend([harness.as_os_str(), "-idirafter".as_ref(), scratch.path().as_os_str()]);
        flags.extend(clang_flags.iter().map(OsString::as_os_str));
        let (name, compiled) = (source.display().to_string(), compiler.compile(source, &flags)?);
        let module = crate::input::read(&compiled.stdout, &name)?;
        let registers =
            module.function("registerFunctions").is_some_and(|function| function.is_defined());
        ensure!(registers, "{name} does not define registerFunctions");

        let mut violations = rules::violations(&module);
        let screened = screen::screen(&module);
        let tables = screened.tables.iter().unique().cloned();
        violations.extend(tables.map(|function| Violation::JumpTable { function }));
        violations.extend(compiled.warnings.into_iter().map(|text| Violation::Compiler { text }));
        let descriptions = Vec::new();
        let mut submission = Self { module, screened, violations, descriptions, timeout, scratch };
        let no_function = i32::MAX as usize;
        let listed = submission.run(Shape { m: 1, n: 1 }, no_function, |_, _: &Origin| Ok(()));
        let status = listed.context("registerFunctions failed")?.status;
        if let Some(cause) = submission.screened.cause_of(status) {
            bail!("registerFunctions failed: {cause}");
        }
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
        self.descriptions.iter().rposition(|description| description == super::SUBMISSION)
    }

    /// Runs one function in a process of its own.
    pub fn attempt(&self, function: usize, shape: Shape, detail: Detail) -> Result<Attempt> {
        let cache = CacheSpec::cache_lab();
        let base = trace::place(&cache, &[HARNESS_BYTES])[0];
        let mut simulator = Simulator::new(&cache, detail);
        let (mut trace, mut inside, mut ends) = (Vec::new(), false, 0);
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
            ends += usize::from(offset == END_MARKER);
            Ok(())
        });
        let run = match run {
            Ok(mut run) => {
                let forged = (ends > 1).then_some(Uncounted::Harness);
                if let Some(cause) = self.screened.cause_of(run.status).or(forged) {
                    return Ok(Err(Failure::Uncounted(cause)));
                }
                let is_ours = |site: &&mut Site| site.to_string().starts_with(HARNESS_NAME);
                for site in run.sites.iter_mut().filter(is_ours) {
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
        Tracer::unoptimised(MAIN, setup).run(&self.module, sink).map_err(|mut error| {
            // The student cannot look up a line of the harness.
            if let TraceError::Crash { last, .. } | TraceError::Timeout { last, .. } = &mut error {
                last.take_if(|site| site.starts_with(HARNESS_NAME));
            }
            error
        })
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
