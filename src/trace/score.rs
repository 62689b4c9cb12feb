//! A run, simulated as it goes.

use std::io;

use super::decode::Sink;
use super::error::TraceError;
use super::tracer::{Run, Tracer};
use crate::cache::{Breakdown, Config, Counter, LevelResult, Names, Origin, Simulation, Topic};
use crate::llvm::Module;

/// What a run did to a cache.
#[derive(Debug, Clone)]
pub struct Score {
    /// Names for the ids in the levels' profiles.
    pub run: Run,
    pub levels: Vec<LevelResult>,
}

impl Score {
    /// Each level's counts, and the `topics` that its profile covers.
    pub fn breakdown(&self, topics: &[Topic]) -> Vec<Breakdown> {
        let names = Names {
            arrays: self.run.arrays.iter().map(|array| array.name.clone()).collect(),
            lines: self.run.sites.iter().map(ToString::to_string).collect(),
            functions: self.run.sites.iter().map(|site| site.function.clone()).collect(),
        };
        self.levels.iter().map(|level| Breakdown::new(level, &names, topics)).collect()
    }
}

impl Tracer {
    /// Runs `module` through a simulated cache.
    pub fn score(&self, module: &Module, config: &Config) -> Result<Score, TraceError> {
        self.score_and(module, config, |_, _: &Origin| Ok(()))
    }

    /// As [`Self::score`], and `sink` gets each access too.
    pub fn score_and(
        &self,
        module: &Module,
        config: &Config,
        mut sink: impl Sink,
    ) -> Result<Score, TraceError> {
        if let Some(mut counter) = Counter::new(config) {
            let run = self.run(
                module,
                #[inline(always)]
                |access, origin: &Origin| {
                    counter.feed(access);
                    sink(access, origin)
                },
            )?;
            return Ok(Score { run, levels: counter.finish() });
        }
        let mut simulation = Simulation::new(config);
        let run = self.run(
            module,
            #[inline(always)]
            |access, origin: &Origin| {
                simulation.feed(access, origin, |_| ()).map_err(io::Error::other)?;
                sink(access, origin)
            },
        )?;
        Ok(Score { run, levels: simulation.finish(|_, _| ()) })
    }
}

/// Why the counts of these runs of `entry` may not be the ones that were wanted: the program failed,
/// or never came to the functions of `interest`.
pub fn doubts(entry: &str, runs: &[&Run], interest: &[String]) -> Vec<String> {
    let failed = runs.iter().find(|run| run.status != 0);
    let failed = failed.map(|run| format!("the traced program exited with status {}", run.status));
    let is_idle = |name: &&String| !runs.iter().any(|run| run.reached(name));
    let idle: Vec<_> = interest.iter().filter(|name| *name != entry).filter(is_idle).collect();
    let idle = idle.first().map(|first| {
        let names = idle.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        format!("{names} did not run under `{entry}`, and so is not measured; try --entry {first}")
    });
    failed.into_iter().chain(idle).collect()
}
