//! Two optimisers' remarks about the same module, sorted into a verdict for each nest.

use std::collections::HashMap;
use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use crate::model::Location;
use crate::remark::record::Site;
use crate::remark::{ForeignRemark, Remark, RemarkKind};

/// The verdicts on all inputs. Its JSON form is documented in docs/toolchain.md.
#[derive(Debug, Serialize)]
pub struct Comparison {
    version: u32,
    nests: Vec<Row>,
    total: Total,
}

#[derive(Debug, Serialize)]
struct Total {
    nests: usize,
    agree: usize,
    /// Of those that agree, how many are interchanged.
    both: usize,
    only_lxform: usize,
    only_opt: usize,
    /// Of those that only opt interchanges, how many have a witness against it.
    illegal: usize,
}

/// One outermost loop; without debug locations, all the loops of one function.
#[derive(Debug, Serialize)]
pub struct Row {
    input: String,
    function: String,
    location: Option<Location>,
    depth: u32,
    verdict: Verdict,
    lxform: Decision,
    opt: Decision,
    /// The pipeline in which opt decided so.
    pipeline: &'static str,
    /// Two iterations whose order opt's swap reverses.
    witness: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Agree,
    OnlyLxform,
    OnlyOpt,
}

#[derive(Debug, Serialize)]
struct Decision {
    interchanged: bool,
    reasons: Vec<String>,
}

/// The nests of a module, and the one that each place belongs to.
#[derive(Default)]
struct Nests<'a> {
    /// The outermost loop, and the greatest depth under it.
    all: Vec<(&'a Site, u32)>,
    by_site: HashMap<(&'a str, Option<&'a Location>), usize>,
    /// For remarks on a copy that was inlined into another function.
    by_location: HashMap<&'a Location, usize>,
}

impl<'a> Nests<'a> {
    fn new(sites: &'a [Site]) -> Self {
        let mut nests = Self::default();
        let mut current = 0;
        for site in sites {
            let key = (site.function.as_str(), site.location.as_ref());
            // Loops that a remark could not tell apart, as those of one macro, share a row.
            if site.is_loop && site.depth == 1 {
                current = nests.by_site.get(&key).copied().unwrap_or_else(|| {
                    nests.all.push((site, 1));
                    nests.all.len() - 1
                });
            }
            nests.all[current].1 = nests.all[current].1.max(site.depth);
            nests.by_site.entry(key).or_insert(current);
            if let Some(location) = &site.location {
                nests.by_location.entry(location).or_insert(current);
            }
        }
        nests
    }

    /// The remarks on each nest. One that names no known place goes to the function's last nest
    /// that starts before it, or else to its first.
    fn sort<'r>(&self, remarks: &'r [ForeignRemark]) -> HashMap<usize, Vec<&'r ForeignRemark>> {
        let nest_of = |remark: &ForeignRemark| {
            let location = remark.location.as_ref();
            let known = self.by_site.get(&(remark.function.as_str(), location));
            known.or_else(|| self.by_location.get(location?)).copied().or_else(|| {
                let line =
                    |location: Option<&Location>| location.map_or(0, |location| location.line);
                let own = self.all.iter().positions(|(top, _)| top.function == remark.function);
                let before = |&at: &usize| line(self.all[at].0.location.as_ref()) <= line(location);
                own.clone().rfind(before).or_else(|| own.min())
            })
        };
        remarks.iter().filter_map(|remark| Some((nest_of(remark)?, remark))).into_group_map()
    }
}

impl Decision {
    fn new(remarks: &[&ForeignRemark]) -> Self {
        let interchanged = remarks.iter().any(|remark| remark.kind == RemarkKind::Passed);
        let kind = if interchanged { RemarkKind::Passed } else { RemarkKind::Missed };
        let telling = remarks.iter().filter(|remark| remark.kind == kind);
        Self {
            interchanged,
            reasons: telling.map(|remark| remark.message.clone()).unique().collect(),
        }
    }
}

/// A row for each nest that has an inner loop, or that either side interchanged after inlining.
/// Of opt's runs, each nest counts the one that did best on it.
pub fn rows(
    input: &str,
    sites: &[Site],
    ours: &[Remark],
    theirs: &[(&'static str, Vec<ForeignRemark>)],
) -> Vec<Row> {
    let nests = Nests::new(sites);
    let ours: Vec<_> = ours.iter().map(ForeignRemark::from).collect();
    let ours = nests.sort(&ours);
    let theirs: Vec<_> = theirs.iter().map(|(name, all)| (*name, nests.sort(all))).collect();

    let row = |(at, &(top, depth)): (usize, &(&Site, u32))| {
        let ours = ours.get(&at).map_or(&[][..], Vec::as_slice);
        let runs = theirs.iter().map(|(pipeline, sorted)| {
            let remarks = sorted.get(&at).map_or(&[][..], Vec::as_slice);
            (*pipeline, Decision::new(remarks), remarks)
        });
        let (pipeline, opt, theirs) =
            runs.min_by_key(|(_, verdict, _)| (!verdict.interchanged, verdict.reasons.is_empty()))?;
        let lxform = Decision::new(ours);
        let verdict = match (lxform.interchanged, opt.interchanged) {
            (true, false) => Verdict::OnlyLxform,
            (false, true) => Verdict::OnlyOpt,
            _ => Verdict::Agree,
        };
        let witness = witness(ours, theirs).filter(|_| verdict == Verdict::OnlyOpt);
        (depth > 1 || lxform.interchanged || opt.interchanged).then(|| Row {
            input: input.to_owned(),
            function: top.function.clone(),
            location: top.location.clone(),
            depth,
            verdict,
            lxform,
            opt,
            pipeline,
            witness: witness.map(|remark| remark.message.clone()),
        })
    };
    nests.all.iter().enumerate().filter_map(row).collect()
}

/// lxform's witness at the loop that opt moved. One at another loop is against another swap.
fn witness<'r>(ours: &[&'r ForeignRemark], theirs: &[&ForeignRemark]) -> Option<&'r ForeignRemark> {
    let swaps = theirs.iter().filter(|remark| remark.kind == RemarkKind::Passed);
    let moved = swaps.map(|remark| &remark.location).all_equal_value().ok()?;
    ours.iter().copied().find(|remark| remark.name == "Witness" && remark.location == *moved)
}

impl Comparison {
    pub fn new(nests: Vec<Row>) -> Self {
        let count = |test: fn(&Row) -> bool| nests.iter().filter(|row| test(row)).count();
        let total = Total {
            nests: nests.len(),
            agree: count(|row| row.verdict == Verdict::Agree),
            both: count(|row| row.lxform.interchanged && row.opt.interchanged),
            only_lxform: count(|row| row.verdict == Verdict::OnlyLxform),
            only_opt: count(|row| row.verdict == Verdict::OnlyOpt),
            illegal: count(|row| row.witness.is_some()),
        };
        Self { version: 1, nests, total }
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.nests.iter().try_for_each(|row| writeln!(f, "{row}"))?;
        let Total { nests, agree, both, only_lxform, only_opt, illegal } = self.total;
        writeln!(
            f,
            "{nests} nest{}: {agree} agree ({both} interchanged by both), {only_lxform} only lxform, \
             {only_opt} only opt ({illegal} shown to be illegal)",
            if nests == 1 { "" } else { "s" }
        )
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::Agree => "agree",
            Verdict::OnlyLxform => "only lxform",
            Verdict::OnlyOpt => "only opt",
        };
        match &self.location {
            Some(Location { file, line, column }) => {
                writeln!(f, "{file}:{line}:{column}: in {}: {verdict}", self.function)?;
            }
            None => writeln!(f, "{}: all nests in {}: {verdict}", self.input, self.function)?,
        }
        for (label, decision) in [("lxform:", &self.lxform), ("opt:", &self.opt)] {
            let reasons = decision.reasons.join("\n           ");
            let reasons = if reasons.is_empty() { "No change, and no remark." } else { &reasons };
            writeln!(f, "  {label:8} {reasons}")?;
        }
        self.witness.iter().try_for_each(|witness| writeln!(f, "  illegal: {witness}"))
    }
}
