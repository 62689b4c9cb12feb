//! From remarks, among which may be LLVM's own, to one entry for each nest.

use std::collections::HashMap;

use itertools::Itertools;

use crate::llvm::demangle;
use crate::remark::{ForeignRemark, Location, Remark};
use crate::report::build::{Nest, Outcome};

/// An entry that has no more than a place and an outcome.
pub fn bare(symbol: &str, location: Option<Location>, outcome: Outcome, detail: &str) -> Nest {
    Nest {
        function: source_name(symbol),
        symbol: symbol.into(),
        location,
        last_line: None,
        outcome,
        detail: detail.trim_end_matches('.').into(),
        advice: None,
        share: None,
        share_is_functions: false,
        run: None,
    }
}

/// The function of the source that holds a symbol's code: `f` for `f.omp_outlined.lxform`.
pub fn source_name(symbol: &str) -> String {
    let starts = [".omp_outlined", ".lxform", ".llvm.", ".cold", ".specialized"];
    let end = starts.iter().filter_map(|suffix| symbol.find(suffix)).filter(|&at| at > 0).min();
    demangle(&symbol[..end.unwrap_or(symbol.len())])
}

pub fn of(remarks: &[ForeignRemark]) -> Vec<Nest> {
    let mut nests: Vec<Nest> = Vec::new();
    // The entry of the last remark at each place, and the loop of the last refusal.
    let (mut entries, mut refused) = (HashMap::<_, usize>::new(), None);
    for remark in remarks {
        let (key, message) = ((&remark.function, &remark.location), &*remark.message);
        let known = entries.get(&key).and_then(|&at| nests.get_mut(at));
        let is_repeated = known.is_some();
        match (&*remark.name, known) {
            (Remark::ADVICE, Some(nest)) => nest.advice = Some(message.into()),
            (Remark::EXTENT, Some(nest)) => extend(nest, message),
            ("Witness", _) => {
                let line = remark.location.as_ref().map(|at| at.line);
                let holder = nests.last_mut().filter(|nest| nest.symbol == remark.function);
                let holder = holder.filter(|nest| line <= nest.last_line);
                if let Some(nest) = holder.filter(|nest| nest.detail == Remark::NO_GAIN) {
                    nest.detail =
                        format!("a plan is barred by this {}", message.trim_end_matches('.'));
                }
            }
            _ => {
                let Some((outcome, detail)) = verdict(message) else { continue };
                let nest = bare(&remark.function, remark.location.clone(), outcome, &detail);
                // The loops around one obstacle are one entry.
                let cause = Some((&remark.function, detail));
                let line = remark.location.as_ref().map(|at| at.line);
                let is_within = |outer: &Nest| line <= outer.last_line || is_repeated;
                if outcome != Outcome::Declined
                    || cause != refused
                    || !nests.last().is_some_and(is_within)
                {
                    nests.push(nest);
                }
                entries.insert(key, nests.len() - 1);
                refused = cause;
            }
        }
    }
    nests
}

/// What a remark says of a whole nest, if it is one of those.
fn verdict(message: &str) -> Option<(Outcome, String)> {
    if let Some(rest) = message.strip_prefix(Remark::DECLINED) {
        let (subject, cause) = rest.split_once(": ")?;
        let line = subject.split_once(' ').map(|(_, line)| format!(" {line}")).unwrap_or_default();
        return Some((Outcome::Declined, format!("{}{line}", cause.trim_end_matches('.'))));
    }
    let starts = [
        (Remark::SCHEDULE, Outcome::Transformed),
        (Remark::KEPT, Outcome::Kept),
        (Remark::FAILED, Outcome::Kept),
    ];
    starts.iter().find_map(|&(start, outcome)| Some((outcome, message.strip_prefix(start)?.into())))
}

/// Reads `a.c:10-25`. The first such remark on an entry is about its outermost loop.
fn extend(nest: &mut Nest, message: &str) {
    let read = || {
        let (file, lines) = message.rsplit_once(':')?;
        let (first, last) =
            lines.split('-').filter_map(|line| line.parse().ok()).collect_tuple()?;
        Some((file, first, last))
    };
    if let (Some((file, line, last)), Some(at), None) = (read(), &mut nest.location, nest.last_line)
    {
        let column = if at.line == line { at.column } else { 0 };
        (*at, nest.last_line) = (Location { file: file.into(), line, column }, Some(last));
    }
}

/// A function in a header is compiled in many files.
pub fn distinct(nests: impl Iterator<Item = Nest>) -> Vec<Nest> {
    let key = |nest: &Nest| {
        let place =
            nest.location.as_ref().map(|at| (file_name(&at.file).to_owned(), at.line, at.column));
        (nest.symbol.clone(), place, nest.detail.clone())
    };
    nests.unique_by(key).collect()
}

/// Tools disagree on the folders before it.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
