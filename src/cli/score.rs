//! `--score` and `--trace`: what the input and the result do to a cache.

use std::path::PathBuf;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::Serialize;

use super::output::Output;
use super::trace::{RunArgs, matching, remark_on};
use crate::cache::{Breakdown, CacheSpec, Config, Counts, Detail, Policy, Topic, table};
use crate::driver::flags::PlanArgs;
use crate::llvm::Module;
use crate::remark::{Remark, RemarkKind};
use crate::trace::{Score, Tracer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// How to simulate, whatever the cache.
#[derive(Clone, Debug, clap::Args)]
pub struct SimulationArgs {
    /// Which line a full set gives up
    #[arg(long, value_enum, default_value_t)]
    pub policy: Policy,
    /// Break the misses down
    #[arg(long, value_name = "TOPIC,..", value_delimiter = ',')]
    pub by: Vec<Topic>,
}

impl SimulationArgs {
    pub fn config(&self, cache: &CacheSpec) -> Config {
        Config { policy: self.policy, ..Config::new(cache, detail_for(&self.by)) }
    }
}

pub fn detail_for(topics: &[Topic]) -> Detail {
    if topics.is_empty() { Detail::Counts } else { Detail::Profile }
}

pub fn json(report: &impl Serialize) -> Result<Vec<u8>> {
    Ok((serde_json::to_string_pretty(report)? + "\n").into())
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Measuring (these run the input)")]
pub struct ScoreArgs {
    /// Print cache hits, misses and evictions before and after
    #[arg(long)]
    score: bool,
    /// Write the score as JSON
    #[arg(long, value_name = "FILE")]
    score_json: Option<PathBuf>,
    /// Write the result's memory trace
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    simulation: SimulationArgs,
    #[command(flatten)]
    run: RunArgs,
}

/// The JSON score; `docs/cache.md` describes its fields.
#[derive(Serialize)]
struct Report<'a> {
    version: u32,
    function: &'a str,
    policy: Policy,
    before: Vec<Breakdown>,
    after: Vec<Breakdown>,
}

impl ScoreArgs {
    /// A copy of the input, if it will be needed after the transformation.
    pub fn keep(&self, module: &Module) -> Result<Option<Module>> {
        let copy = || module.copy("input").map_err(anyhow::Error::msg);
        (self.scores() || self.trace.is_some()).then(copy).transpose()
    }

    fn prints(&self) -> bool {
        self.score || (!self.simulation.by.is_empty() && self.score_json.is_none())
    }

    fn scores(&self) -> bool {
        self.prints() || self.score_json.is_some()
    }

    /// Runs what the options ask for, and returns the files for the caller to commit.
    pub fn measure(
        &self,
        before: &Module,
        after: &Module,
        plan: &PlanArgs,
        remarks: &[Remark],
    ) -> Result<Vec<Output>> {
        if plan.parallel {
            eprintln!("note: --parallel code is traced in the order of a single thread");
        }
        let cache = plan.cache.clone().unwrap_or_else(|| CacheSpec::for_target(&before.triple()));
        let tracer = self.run.tracer(before, &cache, plan.function.as_ref(), &plan.args)?;
        let applied = remarks.iter().filter(|remark| remark.kind == RemarkKind::Passed);
        let changed = applied.map(|remark| remark.function.clone());
        let interest =
            changed.chain(matching(before, plan.function.as_ref())).unique().collect_vec();
        if !self.scores() {
            return Ok(vec![self.run.write_trace(
                &tracer,
                after,
                self.trace.as_deref(),
                &interest,
            )?]);
        }
        let open = |path: &Option<PathBuf>| {
            path.as_deref().map(|path| Output::create(Some(path))).transpose()
        };
        let (mut trace_file, mut json_file) = (open(&self.trace)?, open(&self.score_json)?);
        let config = self.simulation.config(&cache);
        let unchanged = tracer.same_code(before, after)?;
        let context = |what| format!("cannot score `{}`{what}", tracer.function());
        let old =
            (!unchanged).then(|| tracer.score(before, &config)).transpose().context(context(""))?;
        let new = self.score_result(&tracer, after, &config, trace_file.as_mut());
        let new = new.context(context(if unchanged { "" } else { " as transformed" }))?;
        remark_on(
            &tracer,
            &old.iter().chain([&new]).map(|score| &score.run).collect_vec(),
            &interest,
        );

        let report = Report {
            version: 1,
            function: tracer.function(),
            policy: config.policy,
            before: old.as_ref().unwrap_or(&new).breakdown(&self.simulation.by),
            after: new.breakdown(&self.simulation.by),
        };
        if self.prints() {
            eprint!("{}", text(&report, unchanged));
        }
        if let Some(file) = &mut json_file {
            file.fill(&json(&report)?)?;
        }
        Ok(trace_file.into_iter().chain(json_file).collect())
    }

    fn score_result(
        &self,
        tracer: &Tracer,
        module: &Module,
        config: &Config,
        trace: Option<&mut Output>,
    ) -> Result<Score> {
        let Some(trace) = trace else { return Ok(tracer.score(module, config)?) };
        let score = tracer.score_and(module, config, self.run.writer(trace))?;
        trace.fill(&[])?;
        Ok(score)
    }
}

fn text(report: &Report, unchanged: bool) -> String {
    let (mut rows, mut details) = (Vec::new(), String::new());
    for (depth, (before, after)) in (1..).zip(report.before.iter().zip(&report.after)) {
        let change = match before.counts.misses {
            0 => String::new(),
            old => format!("{:+.1}%", 100.0 * (after.counts.misses as f64 / old as f64 - 1.0)),
        };
        let name = format!("L{depth} {}", before.cache);
        for (when, level, change) in [("before", before, String::new()), ("after", after, change)] {
            let Counts { hits, misses, evictions } = level.counts;
            let counts = [hits, misses, evictions].map(|count| count.to_string());
            rows.push([&[name.clone(), when.to_owned()][..], &counts, &[change]].concat());
            if level.classes.is_some() && !(unchanged && when == "before") {
                let when = if unchanged { "before and after" } else { when };
                details += &format!("\nL{depth} {when}: {level}");
            }
        }
    }
    table(&[report.function, "", "hits", "misses", "evictions", ""], 2, rows) + &details
}
