//! Running a module, and each later version of it, under the same conditions.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use super::decode::{Decoder, Sink};
use super::entry::{Entry, Selection};
use super::error::TraceError;
use super::memory::{Array, Extent, Storage};
use super::placement::Layout;
use super::probe::{Probes, Site};
use super::program::{self, Program};
use super::progress::Progress;
use crate::cache::{CacheSpec, Origin};
use crate::llvm::Module;
use crate::llvm::run::{self, End, Launch};

/// Puts scalar locals in registers, as any optimising compiler would.
const PROMOTE: &str = "function(sroa<preserve-cfg>)";
/// The same for plain scalars only. It leaves every other load, even one whose value is unused.
const PROMOTE_GENTLY: &str = "function(mem2reg)";

/// The conditions of a run.
#[derive(Debug, Clone)]
pub struct Setup {
    /// Decides where arrays are placed, and whether the stack counts.
    pub cache: CacheSpec,
    /// A whole program's arguments, after its name.
    pub argv: Vec<OsString>,
    /// What the code reads as stdin; nothing by default.
    pub stdin: Option<PathBuf>,
    pub timeout: Duration,
}

impl Setup {
    pub const DEFAULT_TIMEOUT_SECONDS: u64 = 60;

    pub fn new(cache: &CacheSpec) -> Self {
        let timeout = Duration::from_secs(Self::DEFAULT_TIMEOUT_SECONDS);
        Self { cache: cache.clone(), argv: Vec::new(), stdin: None, timeout }
    }
}

/// What a run touched.
#[derive(Debug, Clone)]
pub struct Run {
    /// By [`ArrayId`](crate::cache::ArrayId), touched or not.
    pub arrays: Vec<Array>,
    /// By [`SiteId`](crate::cache::SiteId).
    pub sites: Vec<Site>,
    /// The functions that made a counted access.
    pub active: BTreeSet<String>,
    /// How many accesses to the stack were left out, as Cache Lab leaves them out.
    pub uncounted: u64,
    /// The program's exit status.
    pub status: i32,
}

impl Run {
    /// Whether a function made a counted access, itself or in a part that was split off it.
    pub fn reached(&self, function: &str) -> bool {
        let is_part = |rest: &str| rest.is_empty() || rest.starts_with('.');
        self.active.iter().any(|name| name.strip_prefix(function).is_some_and(is_part))
    }
}

/// Runs code with one choice of entry, arguments and placement.
#[derive(Debug, Clone)]
pub struct Tracer {
    setup: Setup,
    entry: Entry,
    promotion: &'static str,
    buffers: Vec<Extent>,
}

impl Entry {
    /// What to run in `module`, which must be for this machine.
    pub fn of(module: &Module, selection: &Selection) -> Result<Self, TraceError> {
        Entry::choose(&program::runnable_copy(module, PROMOTE)?, selection)
    }
}

impl Tracer {
    /// Chooses what to run in `module`. A bare function is run once, to size its buffers.
    pub fn new(module: &Module, selection: &Selection, setup: Setup) -> Result<Self, TraceError> {
        let entry = Entry::of(module, selection)?;
        let mut tracer = Self { setup, entry, promotion: PROMOTE, buffers: Vec::new() };
        if tracer.entry.buffers() > 0 {
            tracer.buffers = tracer.measure_buffers(module)?;
        }
        Ok(tracer)
    }

    /// Runs `main` as a whole program, making every access that it would make unoptimised.
    pub fn unoptimised(main: &str, setup: Setup) -> Self {
        Self { setup, entry: Entry::program(main), promotion: PROMOTE_GENTLY, buffers: Vec::new() }
    }

    /// The symbol of the function that is run.
    pub fn function(&self) -> &str {
        &self.entry.function
    }

    /// Whether two versions of a module are the same code, so that one run serves for both.
    pub fn same_code(&self, a: &Module, b: &Module) -> Result<bool, TraceError> {
        let text =
            |module| program::runnable_copy(module, self.promotion).map(|copy| copy.to_text());
        Ok(text(a)? == text(b)?)
    }

    /// Runs `module`, which stays as it is, and gives `sink` each access in order.
    pub fn run(&self, module: &Module, mut sink: impl Sink) -> Result<Run, TraceError> {
        let copy = program::runnable_copy(module, self.promotion)?;
        let Program { module, probes, openmp } =
            program::build(copy, &self.entry, self.promotion == PROMOTE)?;
        let Setup { cache, argv, stdin, timeout } = &self.setup;
        let stdin = stdin.as_deref().unwrap_or("/dev/null".as_ref());
        let unreadable =
            |error| io::Error::other(format!("cannot read {}: {error}", stdin.display()));
        let launch = Launch {
            argv: &[&["a.out".into()], &argv[..]].concat(),
            stdin: &File::open(stdin).map_err(unreadable)?,
            openmp,
            stack_tag: Probes::STACK,
            timeout: *timeout,
        };

        let mut progress = Progress::new(self.function());
        let mut decoder =
            Decoder::new(&probes, Layout::new(cache), &self.buffers, cache.is_cache_lab());
        let (end, stderr) = run::run(&module, &launch, |events| {
            progress.add(events.len());
            decoder.decode(events, &mut sink)
        })?;
        let last = decoder.last_site().map(Site::to_string);
        match end {
            End::Exited(status) => {
                let uncounted = decoder.skipped;
                let (arrays, active) = decoder.finish();
                Ok(Run { arrays, sites: probes.sites, active, uncounted, status })
            }
            End::NeverStarted => Err(TraceError::Llvm(stderr)),
            End::Died(status) => {
                Err(TraceError::Crash { status, last, bare: self.entry.buffers() > 0, stderr })
            }
            End::TimedOut => Err(TraceError::Timeout { limit: *timeout, last }),
        }
    }

    fn measure_buffers(&self, module: &Module) -> Result<Vec<Extent>, TraceError> {
        let mut extents: Vec<Extent> = Vec::new();
        let run = self.run(module, |access, origin: &Origin| {
            let array = origin.array.0 as usize;
            if array >= extents.len() {
                extents.resize(array + 1, Extent::default());
            }
            let (extent, offset) = (&mut extents[array], origin.offset as i64);
            extent.before = extent.before.max(offset.min(0).unsigned_abs());
            extent.after =
                extent.after.max(offset.saturating_add(access.size.into()).max(0) as u64);
            Ok(())
        })?;
        let buffers =
            run.arrays.iter().enumerate().filter(|array| array.1.storage == Storage::Buffer);
        Ok(buffers.map(|(id, _)| extents.get(id).copied().unwrap_or_default()).collect())
    }
}
