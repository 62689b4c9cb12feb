//! Runs the input, the result, and tilings of several sizes through the simulated cache.

use std::cmp::Reverse;
use std::io;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::Sizes;
use crate::cache::{CacheSpec, Config, Counts, Detail, Origin};
use crate::driver::{self, Options, Study, Verdict};
use crate::llvm::Module;
use crate::report::html::{Chart, Map, Maps, Misses};
use crate::trace::{Array, Score, Storage, Tracer, doubts};

/// A longer run is stopped, since a page takes several.
const MOST_ACCESSES: u64 = 20_000_000;
const MOST_ARRAYS: usize = 6;
const TILE_SIZES: [i64; 6] = [2, 4, 8, 16, 32, 64];

/// The runs for one page.
pub struct Measurement<'a> {
    pub module: &'a Module,
    pub options: &'a Options,
    pub studies: &'a [Study],
    pub cache: &'a CacheSpec,
    pub tracer: &'a Tracer,
}

impl Measurement<'_> {
    /// Adds to `misses` until something cannot be run.
    pub fn fill(&self, misses: &mut Misses) -> Result<()> {
        let mut verdicts = self
            .studies
            .iter()
            .flat_map(|study| &study.decisions)
            .map(|decision| &decision.verdict);
        let is_refused = verdicts.any(|verdict| matches!(verdict, Verdict::Refused { .. }));
        let mut levels = Vec::new();
        let mut map = |name, title: &str, module: &Module| {
            let score = self.score(module, Detail::Elements)?;
            if levels.is_empty() {
                let studied = self.studies.iter().filter(|study| !study.decisions.is_empty());
                let studied = studied.map(|study| study.function.clone()).collect_vec();
                let doubts = doubts(self.tracer.function(), &[&score.run], &studied);
                let is_void = !studied.iter().any(|name| score.run.reached(name));
                ensure!(doubts.is_empty() || !is_void, "{}", doubts.join("; "));
                misses.doubts = doubts;
                let arrays =
                    score.run.arrays.iter().filter(|array| array.storage != Storage::Mixed);
                misses.addresses =
                    arrays.map(|array| (array.name.clone(), array.address)).collect();
            }
            levels.push((name, score.levels[0].counts.misses));
            let title = format!("{title} of {}", self.tracer.function());
            misses.runs.push(maps(title, &score, |array| self.row_bytes(array)));
            anyhow::Ok(())
        };
        map("source", "The source", self.module)?;
        if !is_refused && let Some(result) = self.transformed(self.options)? {
            map("plan", "The result", &result)?;
        }
        let mut tiled = Vec::new();
        for size in TILE_SIZES {
            let (function, cache) = (self.options.function.clone(), self.options.cache.clone());
            let options = Options {
                tile: Some(vec![size]),
                force: true,
                function,
                cache,
                ..Options::default()
            };
            if let Some(result) = self.transformed(&options)? {
                tiled.push((size, self.score(&result, Detail::Counts)?.levels[0].counts.misses));
            }
        }
        misses.chart = (!tiled.is_empty()).then_some(Chart { tiled, levels });
        Ok(())
    }

    /// Nothing, if no loop changes.
    fn transformed(&self, options: &Options) -> Result<Option<Module>> {
        let copy = self.module.copy("input").map_err(anyhow::Error::msg)?;
        Ok(driver::optimise(&copy, options)?.changed.then_some(copy))
    }

    fn score(&self, module: &Module, detail: Detail) -> Result<Score> {
        let mut accesses = 0;
        let score = self.tracer.score_and(module, &Config::new(self.cache, detail), |_, _: &Origin| {
            accesses += 1;
            let too_long = || format!("it makes more than {MOST_ACCESSES} accesses; run one function on small sizes, with --entry and --arg");
            if accesses > MOST_ACCESSES { Err(io::Error::other(too_long())) } else { Ok(()) }
        });
        score.with_context(|| format!("cannot run `{}`", self.tracer.function()))
    }

    /// The length of a row behind a pointer, as the loops index it.
    fn row_bytes(&self, array: &Array) -> Option<u64> {
        let (sizes, regions) = (
            Sizes::lenient(&self.options.args),
            self.studies.iter().flat_map(|study| &study.decisions),
        );
        regions.map(|decision| &decision.region).find_map(|region| {
            let memory = region.arrays.values().find(|own| own.name == array.name)?.memory()?;
            let length = memory.sizes.last().filter(|_| !memory.is_triangle())?;
            (sizes.value(region, length)? * memory.unit).try_into().ok()
        })
    }
}

/// The arrays that miss most, from a score with [`Detail::Elements`]. `row_bytes` gives the shape
/// of those whose type does not.
pub fn maps(title: String, score: &Score, row_bytes: impl Fn(&Array) -> Option<u64>) -> Maps {
    let level = &score.levels[0];
    let touched = level
        .profile
        .iter()
        .flat_map(|profile| profile.arrays().map(move |(id, tally)| (profile, id, tally)));
    let touched =
        touched.map(|(profile, id, tally)| (profile, id, tally, &score.run.arrays[id.0 as usize]));
    let whole = touched.filter(|(.., array)| {
        array.storage != Storage::Mixed && array.bytes > array.element_bytes.into()
    });
    let worst = whole
        .sorted_by_key(|part| Reverse(part.2.misses()))
        .take(MOST_ARRAYS)
        .sorted_by_key(|part| part.1);
    let arrays = worst.map(|(profile, id, _, array)| {
        let step = u64::from(array.element_bytes.max(1));
        let inside = profile.elements(id).into_iter().filter(|element| element.0 < array.bytes);
        let elements = inside.map(|(offset, tally)| (offset / step, tally)).collect_vec();
        let count = elements.last().map_or(1, |element| element.0 + 1);
        let declared = array.shape.last().copied().filter(|_| array.shape.len() > 1);
        let columns = declared
            .or_else(|| Some(row_bytes(array)? / step))
            .unwrap_or(count.isqrt().next_power_of_two().max(16));
        Map::new(array.name.clone(), columns, &elements)
    });
    let Counts { hits, misses, evictions } = level.counts;
    let remark = format!(
        "{hits} hits, {misses} misses and {evictions} evictions in the cache {}.",
        level.level
    );
    Maps { title, remark, arrays: arrays.collect() }
}
