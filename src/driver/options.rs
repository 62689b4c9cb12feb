//! What the user asked for.

use std::path::PathBuf;
use std::sync::Arc;

use regex::Regex;

use crate::backend::c::Source;
use crate::cache::CacheSpec;
use crate::frontend::Interest;
use crate::llvm::host::Tuning;
use crate::model::{Cause, Limits};
use crate::schedule::{self, StepOf};

/// The transformations to apply, and to what. Each field is the option of the same name.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub interchange: bool,
    /// Tile sizes, outermost first; none lets the cost model choose.
    pub tile: Option<Vec<i64>>,
    pub distribute: bool,
    pub fuse: bool,
    pub auto: bool,
    pub force: bool,
    /// The text of a schedule.
    pub schedule: Option<String>,
    /// The file that the schedule was read from.
    pub schedule_file: Option<PathBuf>,
    pub tune: bool,
    /// `--tune=time`, which the command turns into a schedule before the driver runs.
    pub by_clock: bool,
    /// Whether the search keeps more candidates than it needs to choose one.
    pub is_thorough: bool,
    pub registers: Option<u32>,
    pub parallel: bool,
    pub no_vectors: bool,
    pub no_unroll: bool,
    /// Whether the program is linked without the compiler's runtime library, as under `-nostdlib`.
    pub no_runtime: bool,
    /// Whether the compiler goes on to unswitch loops, as at `-O3`.
    pub unswitches: bool,
    pub check: bool,
    pub stats: bool,
    /// Whether anyone reads the remarks, so that advice and the source's names are worth finding.
    pub explains: bool,
    pub bisect_limit: Option<i64>,
    /// Whether each changed function is also written as C, and the file that it is to stand in.
    pub writes_c: bool,
    pub source: Option<Arc<Source>>,
    pub keep_optnone: bool,
    /// Whether this is a second look at a module, for the loops that call what ThinLTO has imported.
    pub after_import: bool,
    pub function: Option<Regex>,
    pub cache: Option<CacheSpec>,
    /// Sizes given with `--arg`.
    pub args: Vec<(String, i64)>,
}

impl Options {
    /// These options inside a compiler, where lxform does to loops only what the compiler may.
    pub fn within(self, host: Tuning) -> Self {
        let no_vectors = self.no_vectors || !host.vectorises;
        let no_unroll = self.no_unroll || !host.unrolls;
        Self { no_vectors, no_unroll, unswitches: host.unswitches, ..self }
    }

    /// Whether any transformation is asked for.
    pub fn transforms(&self) -> bool {
        let flags =
            [self.interchange, self.distribute, self.fuse, self.auto, self.tune, self.parallel];
        flags.contains(&true) || self.tile.is_some() || self.schedule.is_some()
    }

    /// Whether a Fortran procedure gets a second version, for strided arguments. Only the cost model
    /// plans that, and only as IR.
    pub(super) fn serves_strides(&self) -> bool {
        self.auto && self.schedule.is_none() && !(self.tune || self.parallel || self.writes_c)
    }

    /// Which loops are worth analysing.
    pub(super) fn interest(&self) -> Interest {
        let by_name = [self.distribute, self.fuse, self.tune, self.parallel, self.force];
        if by_name.contains(&true) || self.tile.is_some() || self.schedule.is_some() {
            Interest::All
        } else if self.auto {
            Interest::Profitable
        } else {
            Interest::Nests
        }
    }

    /// The same options, with these steps in place of any transformation.
    pub fn with_schedule(&self, steps: &str) -> Options {
        let [interchange, distribute, fuse, auto, tune, parallel] = [false; 6];
        let (tile, schedule) = (None, Some(steps.to_owned()));
        Options {
            interchange,
            tile,
            distribute,
            fuse,
            auto,
            schedule,
            tune,
            by_clock: false,
            parallel,
            ..self.clone()
        }
    }

    /// What the options forbid.
    pub(super) fn limits(&self) -> Limits {
        Limits {
            vectors: self.no_vectors.then_some(Cause::Option("--no-vectorize (-fno-vectorize)")),
            unrolling: self.no_unroll.then_some(Cause::Option("--no-unroll (-fno-unroll-loops)")),
            ..Limits::default()
        }
    }

    /// Whether the output may need the OpenMP runtime.
    pub fn uses_threads(&self) -> bool {
        let steps = self.schedule.iter().flat_map(|text| schedule::parse(text).unwrap_or_default());
        self.parallel || steps.into_iter().any(|line| matches!(line.step, StepOf::Parallel { .. }))
    }

    pub(super) fn goals(&self) -> crate::search::Goals {
        let Options { interchange, distribute, fuse, auto, force, parallel, .. } = *self;
        crate::search::Goals {
            interchange,
            distribute,
            fuse,
            auto,
            force,
            parallel,
            is_thorough: self.is_thorough,
            tile: self.tile.clone(),
        }
    }
}
