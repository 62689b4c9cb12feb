//! Profiles, and which nest each part of one belongs to.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use itertools::Itertools;
use regex::Regex;

use super::nests::{file_name, source_name};
use crate::report::build::{Elsewhere, Nest};
use crate::toolchain::Tool;
use crate::toolchain::source::as_argument;

/// A function outside all nests is listed if it has this much of the profile.
const LEAST_SHARE: f64 = 0.01;

/// The part of a profile that falls to one function, or to one line of it.
pub struct Sample {
    symbol: String,
    line: Option<(String, u32)>,
    share: f64,
}

type Weights = BTreeMap<(String, Option<(String, u32)>), f64>;

fn samples(weights: Weights) -> Vec<Sample> {
    let total: f64 = weights.values().sum();
    let counted = weights.into_iter().filter(|&(_, weight)| weight > 0.0);
    counted.map(|((symbol, line), weight)| Sample { symbol, line, share: weight / total }).collect()
}

/// Whether this is a raw or an indexed profile of an instrumented program.
pub fn is_llvms(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x81rforpl\xff") || bytes.starts_with(b"\xfflprofi\x81")
}

/// Counts stand in for time: each function weighs as much as all of its counters.
pub fn of_llvm(path: &Path) -> Result<Vec<Sample>> {
    let mut show = Command::new(Tool::Profdata.find()?);
    let shown =
        show.args(["show", "--all-functions", "--counts"]).arg(as_argument(path)).output()?;
    ensure!(shown.status.success(), "{}", String::from_utf8_lossy(&shown.stderr).trim());
    let (mut weights, mut symbol) = (Weights::new(), String::new());
    for line in String::from_utf8_lossy(&shown.stdout).lines() {
        if let Some(name) = line.strip_prefix("  ").and_then(|line| line.strip_suffix(':')) {
            // A static function's name starts with its file's.
            name.rsplit([':', ';']).next().unwrap_or(name).clone_into(&mut symbol);
        } else if line.starts_with("    Function count:") || line.starts_with("    Block counts:") {
            let counts = line.split(|letter: char| !letter.is_ascii_digit());
            let sum: f64 = counts.filter_map(|count| count.parse::<f64>().ok()).sum();
            *weights.entry((symbol.clone(), None)).or_default() += sum;
        }
    }
    Ok(samples(weights))
}

/// Reads the output of `perf script`, with or without call chains, periods and `-F +srcline`.
pub fn of_perf(text: &str) -> Vec<Sample> {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let frame = r"(?:^|:)\s+[0-9a-f]+ (\S.*?)(?:\+0x[0-9a-f]+)? \(([^()]*|.*\(deleted\))\)$";
        [frame, r"\d\.\d+:\s+(\d+) \S+:", r"^  (\S.*):(\d+)(?: \(.*\))?$"]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [frame, period, source] = &*PATTERNS;
    let (mut weights, mut lines) = (Weights::new(), text.lines().peekable());
    // A chain follows its sample's own line, and starts with the function that was running.
    let mut weight = None;
    while let Some(line) = lines.next() {
        let event = period.captures(line);
        if !line.starts_with('\t') && !source.is_match(line) {
            weight = Some(event.as_ref().and_then(|found| found[1].parse().ok()).unwrap_or(1.0));
        }
        let rest = &line[event.map_or(0, |found| found.get_match().end() - 1)..];
        let Some(found) = frame.captures(rest).filter(|_| !line.starts_with('#')) else { continue };
        let Some(weight) = weight.take() else { continue };
        let place = lines.peek().and_then(|next| source.captures(next));
        let place = place.and_then(|at| Some((file_name(&at[1]).to_owned(), at[2].parse().ok()?)));
        let key = (found[1].to_owned(), place.filter(|&(_, line)| line > 0));
        *weights.entry(key).or_default() += weight;
    }
    samples(weights)
}

/// Gives nests their shares, and returns the functions that have the rest.
pub fn attribute(profiles: &[Vec<Sample>], nests: &mut [Nest]) -> Vec<Elsewhere> {
    let by_function = (0..nests.len()).into_group_map_by(|&at| plain_name(&nests[at].function));
    let spans = nests.iter().enumerate().filter_map(|(at, nest)| {
        let start = nest.location.as_ref()?;
        let lines = start.line..=nest.last_line.unwrap_or(start.line);
        Some((file_name(&start.file).to_owned(), (lines, at)))
    });
    let by_file = spans.into_group_map();
    let mut shares = HashMap::<_, f64>::new();
    let mut outside = BTreeMap::<_, f64>::new();
    for sample in profiles.iter().flatten() {
        let function = plain_name(&source_name(&sample.symbol));
        let own = by_function.get(&function).map_or(&[][..], Vec::as_slice);
        let holders = match &sample.line {
            Some((file, line)) => {
                let around = by_file.get(file).into_iter().flatten();
                let around = around.filter(|(lines, _)| lines.contains(line));
                let rank = |(lines, at): &&(std::ops::RangeInclusive<u32>, usize)| {
                    (!own.contains(at), lines.end() - lines.start())
                };
                around.min_by_key(rank).map(|&(_, at)| at).into_iter().collect()
            }
            None => own.to_vec(),
        };
        let share = sample.share / profiles.len() as f64;
        if holders.is_empty() {
            *outside.entry(function).or_default() += share;
        }
        let is_exact = sample.line.is_some();
        holders.into_iter().for_each(|at| *shares.entry((at, is_exact)).or_default() += share);
    }
    // Where most of a nest's samples have lines, the few that lack one would only blur it.
    for (at, nest) in nests.iter_mut().enumerate().filter(|_| !profiles.is_empty()) {
        let [exact, whole] =
            [true, false].map(|key| shares.get(&(at, key)).copied().unwrap_or(0.0));
        (nest.share, nest.share_is_functions) = (Some(exact.max(whole)), whole > exact);
    }
    let large = outside.into_iter().filter(|&(_, share)| share >= LEAST_SHARE);
    let large = large.sorted_by(|a, b| b.1.total_cmp(&a.1));
    large.map(|(function, share)| Elsewhere { function, share }).collect()
}

/// A function's name without its result and its parameters, which `perf` leaves out.
fn plain_name(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "").replace("operator()", "operator");
    let (mut plain, mut depth) = (String::new(), 0);
    for letter in name.chars() {
        match letter {
            '<' | '(' => depth += 1,
            '>' | ')' => depth -= 1,
            _ if depth <= 0 => plain.push(letter),
            _ => {}
        }
    }
    let mut words =
        plain.split(' ').filter(|word| !["", "const", "&", "&&", "[clone"].contains(word));
    words.next_back().map_or(name.clone(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<(String, Option<u32>, f64)> {
        let row = |sample: Sample| (sample.symbol, sample.line.map(|at| at.1), sample.share);
        of_perf(text).into_iter().map(row).collect()
    }

    #[test]
    fn samples_weigh_as_their_periods() {
        let text = "   a.out  7 1.5:   300 cycles:u:      55d0 f.lxform+0x1a (/x/a.out)\n  a.c:12\n\
                    \x20  a.out  7 1.6:   100 cycles:u:      7f00 ns::g<int, 2>+0x2 (/lib/b.so)\n";
        let expected = [("f.lxform".into(), Some(12), 0.75), ("ns::g<int, 2>".into(), None, 0.25)];
        assert_eq!(read(text), expected);
    }

    #[test]
    fn only_the_top_of_a_chain_counts() {
        let text = "a.out 7 1.5: 9 cpu-clock: \n\t  11 f+0x1 (/a)\n  a.c:3\n\t  22 main+0x2 (/a)\n  a.c:9\n\n";
        assert_eq!(read(text), [("f".into(), Some(3), 1.0)]);
    }

    #[test]
    fn names_match_however_they_were_demangled() {
        assert_eq!(plain_name("void (anonymous namespace)::ns::g<int, 2>(int*) const"), "ns::g");
        assert_eq!(plain_name("ns::g<int, 2>"), "ns::g");
    }
}
