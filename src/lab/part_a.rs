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
const CASES: [([u64; 3], &str, u32); 8] = [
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
        let fields = |it: Counts| [it.hits, it.misses, it.evictions];
        let right =
            found.into_iter().flat_map(fields).zip(fields(expected)).filter(|(a, b)| a == b);
        Ok(SimulatorCase { trace, cache, expected, found, points: weight * right.count() as u32 })
    };
    CASES.into_iter().map(case).collect()
}

fn reference([s, e, b]: [u64; 3], trace: &Path) -> Result<Counts> {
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
    let scratch = tempfile::tempdir()?;
    let mut command = Command::new(path::absolute(program)?);
    for (flag, value) in ["-s", "-E", "-b"].into_iter().zip(cache) {
        command.arg(flag).arg(value.to_string());
    }
    // Students keep the name in short buffers, so it is as short as the handout's.
    let short = Path::new("traces").join(trace.file_name().unwrap_or_default());
    fs::create_dir(scratch.path().join("traces"))?;
    fs::copy(trace, scratch.path().join(&short))?;
    command.arg("-t").arg(short).current_dir(scratch.path());
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
    let began = Instant::now();
    while child.try_wait()?.is_none() {
        if began.elapsed() > timeout {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let results = fs::read_to_string(scratch.path().join(".csim_results")).unwrap_or_default();
    let numbers = results.split_whitespace().map_while(|word| word.parse().ok()).next_tuple();
    Ok(numbers.map(|(hits, misses, evictions)| Counts { hits, misses, evictions }))
}
