//! Grading a student's cache simulator, as `test-csim` does.

use std::fs::{self, File};
use std::path::{self, Path};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;

use crate::cache::{Cache, Counts, Kind, Level, lackey};

/// What all the cases are worth.
pub const SIMULATOR_POINTS: u32 = 27;
/// (s, E, b), the trace, and the points for each count that is right.
pub(super) const CASES: [([u64; 3], &str, u32); 8] = [
    ([1, 1, 1], "yi2.trace", 1),
    ([4, 2, 4], "yi.trace", 1),
    ([2, 1, 4], "dave.trace", 1),
    ([2, 1, 3], "trans.trace", 1),
    ([2, 2, 3], "trans.trace", 1),
    ([2, 4, 3], "trans.trace", 1),
    ([5, 1, 5], "trans.trace", 1),
    ([5, 1, 5], "long.trace", 2),
];

#[derive(Debug, Serialize)]
pub struct SimulatorCase {
    pub trace: &'static str,
    /// s, E and b.
    pub cache: [u64; 3],
    pub expected: Counts,
    /// What the student's program left in `.csim_results`.
    pub found: Option<Counts>,
    pub points: u32,
}

/// Runs `program` on the handout's cases, whose traces are in the directory `traces`.
pub fn test_simulator(
    program: &Path,
    traces: &Path,
    timeout: Duration,
) -> Result<Vec<SimulatorCase>> {
    let case = |(cache, trace, weight): ([u64; 3], &'static str, u32)| {
        let path = traces.join(trace);
        let expected =
            reference(cache, &path).with_context(|| format!("cannot read {}", path.display()))?;
        let found = students(program, cache, &path, timeout);
        let found = found.with_context(|| format!("cannot run {}", program.display()))?;
        let points = weight * right_counts(found.map(fields), fields(expected));
        Ok(SimulatorCase { trace, cache, expected, found, points })
    };
    CASES.into_iter().map(case).collect()
}

pub(super) fn fields(counts: Counts) -> [u64; 3] {
    [counts.hits, counts.misses, counts.evictions]
}

pub(super) fn right_counts(found: Option<[u64; 3]>, expected: [u64; 3]) -> u32 {
    found.into_iter().flatten().zip(expected).filter(|(a, b)| a == b).count() as u32
}

/// What a simulator is started with. Students keep the trace's name in short buffers, so it is as
/// short as the handout's.
pub(super) fn arguments([s, e, b]: [u64; 3], trace: &str) -> Vec<String> {
    format!("-s {s} -E {e} -b {b} -t traces/{trace}").split(' ').map(str::to_owned).collect()
}

/// The counts in the text of `.csim_results`.
pub(super) fn results(text: &str) -> Option<[u64; 3]> {
    text.split_whitespace().map_while(|word| word.parse().ok()).next_array()
}

pub(super) fn reference([s, e, b]: [u64; 3], trace: &Path) -> Result<Counts> {
    let mut cache = Cache::lru(Level::from_bits(s, e, b)?);
    let mut reader = lackey::Reader::new(File::open(trace)?);
    while let Some(access) = reader.read()? {
        cache.access(access.address);
        if access.kind == Kind::Modify {
            cache.access(access.address);
        }
    }
    Ok(cache.counts())
}

fn students(
    program: &Path,
    cache: [u64; 3],
    trace: &Path,
    timeout: Duration,
) -> Result<Option<Counts>> {
    let scratch = crate::llvm::process::litter::scratch_dir()?;
    let mut command = Command::new(path::absolute(program)?);
    let name = trace.file_name().unwrap_or_default().to_string_lossy();
    fs::create_dir(scratch.path().join("traces"))?;
    fs::copy(trace, scratch.path().join("traces").join(&*name))?;
    command.args(arguments(cache, &name)).current_dir(scratch.path());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() > timeout {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let text = fs::read_to_string(scratch.path().join(".csim_results")).unwrap_or_default();
    Ok(results(&text).map(|[hits, misses, evictions]| Counts { hits, misses, evictions }))
}
