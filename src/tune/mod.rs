//! `--tune`: a search for the schedule with the fewest simulated misses, for known sizes.
//!
//! ```text
//! tiles, strips, conflicts, polish -> steps -> legality -> lower -> walk -> cache -> score
//!            ^                                                                      |
//!            +------------------------------- search -------------------------------+
//! ```
//!
//! Each candidate is a list of ordinary steps. It is checked and lowered as any schedule is, so what
//! is scored is the code that would be written. Work is counted, never timed.

mod borders;
mod conflicts;
mod fetches;
mod formula;
mod parking;
mod polish;
mod random;
mod score;
mod setting;
mod strips;
mod tiles;
mod trials;
mod walk;

use std::fmt;

use itertools::Itertools;

use self::score::Score;
use self::setting::Setting;
use self::trials::Search;
use crate::cache::CacheSpec;
use crate::frontend::Recovered;
use crate::isl;
use crate::llvm::{Function, Module};
use crate::model::{LoopId, StmtId};
use crate::schedule::{Anchor, Leaf, Node, Schedule, Step};
use crate::search::{self, Goals, Machine, Model};

/// The work for all regions of one function, in simulated accesses or their equal.
const WORK: u64 = 1_000_000_000;
/// The values that may be held at once, unless the user says otherwise.
const REGISTERS: u32 = 8;

/// What to tune for. The first three are the options of the same names.
pub struct Request<'a> {
    pub cache: Option<&'a CacheSpec>,
    pub args: &'a [(String, i64)],
    pub registers: Option<u32>,
    /// How many regions share the function's work.
    pub regions: usize,
    /// The isl operations within which the result must replay.
    pub operations: u32,
    pub machine: &'a Machine,
}

struct Limits {
    registers: u32,
    work: u64,
    /// The isl operations for one candidate.
    operations: u32,
}

/// What the search found.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// None if nothing beats the source's order.
    pub steps: Vec<Step>,
    before: Score,
    after: Score,
    candidates: usize,
}

/// Why a region cannot be tuned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Untunable {
    #[error("tuning needs their sizes; give {}", .0.iter().map(|name| format!("--arg {name}=N")).join(" "))]
    UnknownSizes(Vec<String>),
    #[error("which elements of `{0}` they touch depends on data, so their misses are unknown")]
    Indirect(String),
    #[error("the rows of `{0}` are behind pointers, so their addresses are unknown")]
    Rows(String),
    #[error("they are too large to simulate")]
    TooLarge,
    #[error("with these sizes an assumption fails, and the original loops would run")]
    Fallback,
    #[error(transparent)]
    Analysis(#[from] isl::Error),
}

/// Tunes one region of `function`, whose order in the source is `original`.
pub fn region(
    module: &Module,
    function: Function,
    recovered: &Recovered,
    original: &Schedule,
    request: &Request,
) -> Result<Tuning, Untunable> {
    isl::budget(request.operations);
    let cache = request.cache.cloned().unwrap_or_else(|| CacheSpec::for_target(&module.triple()));
    let setting = Setting::new(module, function, recovered, cache, request.args)?;
    let model = &Model::new(&original.region, request.machine.clone())?;
    let limits = Limits {
        registers: request.registers.unwrap_or(REGISTERS),
        work: WORK / request.regions as u64,
        operations: request.operations,
    };
    let mut search = Search::new(original, &setting, &limits, &function.name())?;
    if original.region.loops.values().any(|source| source.hints.only_forced) {
        return Ok(search.finish());
    }
    let starts = starts(&search, model);
    let perfect = original.roots.iter().filter_map(perfect_statements).collect_vec();
    for (at, start) in starts.iter().enumerate() {
        search.allow(starts.len() - at + perfect.len().min(1));
        tiles::search(&mut search, start);
    }
    for (at, ids) in perfect.iter().enumerate() {
        let parts = 2 * (perfect.len() - at);
        let others = without(&search, ids);
        search.allow(parts);
        strips::search(&mut search, ids, &others);
        if let [id] = ids[..] {
            search.allow(parts - 1);
            conflicts::search(&mut search, id, &others);
            search.allow(parts - 1);
            polish::search(&mut search, id, &others);
        }
    }
    Ok(search.finish())
}

/// The source's order, and the planner's ways to open it up: distribution and scalar expansion for
/// another loop order, fusion, and the skews that allow tiles.
fn starts(search: &Search, model: &Model) -> Vec<Vec<Step>> {
    let forced = Goals { force: true, ..Goals::default() };
    let goals = [
        Goals { interchange: true, ..forced.clone() },
        Goals { fuse: true, ..forced.clone() },
        Goals { tile: Some(Vec::new()), ..forced },
    ];
    let opening = |goals: &Goals| {
        isl::budget(search.limits.operations);
        let steps = search::plan(search.original, goals, model).ok()?.steps.into_iter();
        let steps = steps.filter(|step| !matches!(step, Step::Cutoff(_) | Step::Idiom(_)));
        let steps = steps.take_while(|step| !matches!(step, Step::Tile(_))).collect_vec();
        // Plain loop orders are tried anyway.
        steps.iter().any(|step| !matches!(step, Step::Interchange(_))).then_some(steps)
    };
    let all = goals.iter().filter_map(opening).chain([Vec::new()]);
    all.unique_by(|steps| steps.iter().join(";")).collect()
}

/// The statements of a nest of at least two loops, if all are in its innermost.
fn perfect_statements(root: &Node) -> Option<Vec<StmtId>> {
    let loops = root.as_loop()?.perfect_nest();
    let inner = loops.last().filter(|node| loops.len() > 1 && node.is_innermost())?;
    Some(inner.leaves().iter().map(|leaf| leaf.statement).collect())
}

/// The best steps so far, less those on the nest of these statements.
fn without(search: &Search, ids: &[StmtId]) -> Vec<Step> {
    let (region, steps) = (&search.original.region, search.best().0);
    let last = search.original.after(steps);
    let is_fused = steps.iter().any(|step| matches!(step, Step::Fuse(_)));
    let (Ok(last), false) = (last, is_fused) else { return Vec::new() };
    let is_ours = |step: &Step, subject: Option<LoopId>| {
        let statement = match step.anchor() {
            Some(Anchor::Statement(&name)) => last.find_statement(name).ok(),
            Some(Anchor::Map(parts)) => {
                parts.first().and_then(|part| last.find_statement(part.statement).ok())
            }
            _ => None,
        };
        let source = |leaf: &Leaf| Some(leaf.statement) == statement && ids.contains(&leaf.source);
        subject.is_some_and(|id| region.statements[ids[0]].loops.contains(&id))
            || last.roots.iter().flat_map(Node::leaves).any(source)
    };
    let others =
        steps.iter().zip(&last.subjects).filter(|&(step, &subject)| !is_ours(step, subject));
    others.map(|(step, _)| step.clone()).collect()
}

/// As a remark says it.
impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let count = |score: &Score| {
            format!(
                "{}{}",
                if score.is_exact { "" } else { "about " },
                score.misses.iter().join("/")
            )
        };
        let (before, tried) = (count(&self.before), self.candidates);
        match self.steps.is_empty() {
            true => write!(f, "None of {tried} schedules beats the source's {before} misses."),
            false => write!(
                f,
                "Tuned from {before} misses to {}, the best of {tried} schedules.",
                count(&self.after)
            ),
        }
    }
}
