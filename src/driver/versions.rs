//! Gives nests versions of their own, so that the cutoff, the run-time checks, the budget and the
//! failure of one cost its neighbours nothing. Nests stay together only if a plan ties them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::decide::Planner;
use super::{Decision, Verdict};
use crate::frontend::{Divider, Recovered};
use crate::model::{ArrayId, LoopId, Region};
use crate::schedule::{Schedule, Step};
use crate::search::Note;

/// Nests with more statements than this between them are not searched together.
const MOST_TOGETHER: usize = 32;

/// Divides regions as their plans suggest.
pub struct Versions<'a> {
    pub divider: Divider<'a>,
    pub planner: &'a Planner<'a>,
    /// Whether to divide only a region whose search fails.
    pub is_reluctant: bool,
}

impl Versions<'_> {
    /// The region or its parts, each with its decision.
    pub fn settle(&mut self, whole: Recovered) -> Vec<(Recovered, Decision)> {
        let settled = self.divide(&whole, &whole);
        self.divider.seal(&whole);
        settled.unwrap_or_else(|decision| vec![(whole, *decision)])
    }

    /// The parts of `whole`, which is `outer` or one of its parts; or else the decision for all of it.
    fn divide(
        &mut self,
        outer: &Recovered,
        whole: &Recovered,
    ) -> Result<Vec<(Recovered, Decision)>, Box<Decision>> {
        let singly = || first_fork(&whole.region).into_iter().map(|id| vec![id]).collect();
        let unrelated_runs = match unrelated_runs(&whole.region) {
            _ if self.is_reluctant => Vec::new(),
            one if one.len() == 1 && whole.region.statements.len() > MOST_TOGETHER => singly(),
            runs => runs,
        };
        if unrelated_runs.len() > 1
            && let Some(parts) = self.parts(outer, &whole.region, &unrelated_runs)
        {
            return Ok(parts);
        }
        let (planner, region) = (self.planner, &whole.region);
        let planned = planner.plan(whole);
        // Nests that a plan leaves apart are planned again, so that plan is not worth lowering.
        let may_part =
            !self.is_reluctant && !planned.plan.is_cut_short && region.children(None).len() > 1;
        if let Some(schedule) = may_part.then(|| planner.preview(&planned)).flatten()
            && let Some(parts) = self.gainful_parts(outer, region, &tied(region, &schedule))
        {
            return Ok(parts);
        }
        let decision = planner.decide(planned);
        let has_failed =
            matches!(decision.verdict, Verdict::Failed(_)) || decision.plan.is_cut_short;
        let has_promise = !self.is_reluctant
            && !decision.changes()
            && decision.plan.notes.iter().any(Note::has_promise);
        let groups = if has_failed || has_promise { singly() } else { Vec::new() };
        self.gainful_parts(outer, region, &groups).ok_or(Box::new(decision))
    }

    /// The parts, if there are several and one of them changes.
    fn gainful_parts(
        &mut self,
        outer: &Recovered,
        whole: &Region,
        groups: &[Vec<LoopId>],
    ) -> Option<Vec<(Recovered, Decision)>> {
        let parts = (groups.len() > 1).then(|| self.parts(outer, whole, groups))??;
        parts.iter().any(|(_, part)| part.changes()).then_some(parts)
    }

    /// Fails if some group cannot stand alone. Parts are taken from `outer`, as a replay takes them.
    fn parts(
        &mut self,
        outer: &Recovered,
        whole: &Region,
        groups: &[Vec<LoopId>],
    ) -> Option<Vec<(Recovered, Decision)>> {
        let mut all = Vec::new();
        for nests in groups {
            let in_outer = |&id: &LoopId| outer.region.loop_labelled(whole.loops[id].name);
            let part = self
                .divider
                .part(outer, &nests.iter().map(in_outer).collect::<Option<Vec<_>>>()?)?;
            match self.divide(outer, &part) {
                Ok(smaller) => all.extend(smaller),
                Err(mut decision) => {
                    decision.plan.prefix(&Step::Version(part.region.outermost_names()));
                    if decision.changes() {
                        self.divider.seal(&part);
                    }
                    all.push((part, *decision));
                }
            }
        }
        Some(all)
    }
}

/// Divides the regions that `version` steps name. Their other nests then stand each by itself.
pub fn as_written(
    mut divider: Divider,
    regions: Vec<Recovered>,
    versions: &[&[String]],
) -> Vec<Recovered> {
    let mut all = Vec::new();
    for whole in regions {
        let named =
            |names: &&[String]| names.iter().map(|name| whole.region.loop_named(name)).collect();
        let ours: Vec<Vec<LoopId>> = versions.iter().filter_map(named).collect();
        let mut parts = Vec::new();
        for nests in if ours.is_empty() { Vec::new() } else { around(&whole.region, None, &ours) } {
            let part = divider.part(&whole, &nests);
            part.iter().filter(|_| ours.contains(&nests)).for_each(|part| divider.seal(part));
            parts.extend(part);
        }
        divider.seal(&whole);
        all.extend(if parts.is_empty() { vec![whole] } else { parts });
    }
    all
}

/// Those of `versions` that are inside `parent`, and the largest nests beside them.
fn around(region: &Region, parent: Option<LoopId>, versions: &[Vec<LoopId>]) -> Vec<Vec<LoopId>> {
    let (siblings, mut groups) = (region.children(parent), Vec::new());
    let mut rest = &siblings[..];
    while let Some(&first) = rest.first() {
        let version = versions.iter().find(|nests| rest.starts_with(nests));
        let is_inside = |id: &LoopId| {
            let outer = |id: &LoopId| region.loops[*id].parent;
            std::iter::successors(outer(id), outer).contains(&first)
        };
        match version {
            None if versions.iter().flatten().any(is_inside) => {
                groups.extend(around(region, Some(first), versions))
            }
            _ => groups.push(version.cloned().unwrap_or(vec![first])),
        }
        rest = &rest[version.map_or(1, Vec::len)..];
    }
    groups
}

/// The outermost nests, in runs that have arrays in common and are few enough to search together.
fn unrelated_runs(region: &Region) -> Vec<Vec<LoopId>> {
    let mut runs: Vec<(Vec<LoopId>, BTreeSet<ArrayId>, usize)> = Vec::new();
    for id in region.children(None) {
        let inside =
            region.statements.values().filter(|statement| statement.loops.first() == Some(&id));
        let accesses = inside.clone().flat_map(|statement| region.in_memory(statement));
        let (arrays, count) = (accesses.map(|access| access.array).collect(), inside.count());
        match runs.last_mut() {
            Some((nests, theirs, total))
                if !theirs.is_disjoint(&arrays) && *total + count <= MOST_TOGETHER =>
            {
                nests.push(id);
                theirs.extend(arrays);
                *total += count;
            }
            _ => runs.push((vec![id], arrays, count)),
        }
    }
    runs.into_iter().map(|(nests, ..)| nests).collect()
}

/// The outermost nests, in runs that the new loops mix.
fn tied(region: &Region, schedule: &Schedule) -> Vec<Vec<LoopId>> {
    let spans = schedule.roots.iter().filter_map(|root| {
        let statements = root.leaves().into_iter().map(|leaf| schedule.statement(leaf));
        statements.filter_map(|statement| statement.loops.first().copied()).minmax().into_option()
    });
    let spans = spans.collect_vec();
    let are_tied =
        |&a: &LoopId, &b: &LoopId| spans.iter().any(|&(first, last)| first <= a && b <= last);
    region.children(None).chunk_by(are_tied).map(<[_]>::to_vec).collect()
}

/// The outermost loops that have siblings.
fn first_fork(region: &Region) -> Vec<LoopId> {
    let mut nests = region.children(None);
    while let [only] = nests[..] {
        nests = region.children(Some(only));
    }
    nests
}
