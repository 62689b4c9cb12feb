//! One level's results under users' names, as text and as JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use super::level::Counts;
use super::profile::Tally;
use super::simulator::LevelResult;

/// The most rows in a table of text. JSON has them all.
const MAX_ROWS: usize = 32;

/// What misses can be broken down by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Topic {
    /// Compulsory, capacity and conflict misses
    Class,
    /// The array touched
    Array,
    /// The source line
    Line,
    /// The function
    Function,
    /// The cache set
    Set,
    /// Which array evicts which
    Eviction,
    /// All of these
    All,
}

/// What to call each array, and the line and function of each site, by id. A list that is empty
/// leaves its topics out.
#[derive(Debug, Default)]
pub struct Names {
    pub arrays: Vec<String>,
    pub lines: Vec<String>,
    pub functions: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Row {
    pub name: String,
    pub misses: u64,
    #[serde(flatten)]
    pub tally: Tally,
}

#[derive(Debug, Clone, Serialize)]
pub struct Eviction {
    pub by: String,
    pub of: String,
    pub count: u64,
}

/// Rows have the most misses first.
#[derive(Debug, Clone, Serialize)]
pub struct Breakdown {
    pub cache: String,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub classes: Option<Tally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arrays: Option<Vec<Row>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<Vec<Row>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub functions: Option<Vec<Row>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sets: Option<Vec<Row>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evicted: Option<Vec<Eviction>>,
}

impl Breakdown {
    pub fn new(result: &LevelResult, names: &Names, topics: &[Topic]) -> Self {
        let profile = result.profile.as_ref().filter(|_| !topics.is_empty());
        let on =
            |topic| profile.filter(|_| topics.contains(&topic) || topics.contains(&Topic::All));
        let named = |topic, names: &[String]| on(topic).filter(|_| !names.is_empty());
        let array = |id: super::ArrayId| names.arrays[id.0 as usize].clone();
        let by_site = |topic, names: &[String]| {
            let sites = named(topic, names)?.sites();
            Some(rows(sites.map(|(id, tally)| (names[id.0 as usize].clone(), tally))))
        };
        let evicted = named(Topic::Eviction, &names.arrays).map(|profile| {
            let pairs = profile.evictions().into_iter().sorted_by_key(|pair| Reverse(pair.1));
            pairs
                .map(|((by, of), count)| Eviction { by: array(by), of: array(of), count })
                .collect()
        });
        Self {
            cache: result.level.to_string(),
            counts: result.counts,
            classes: profile.map(|profile| profile.total()),
            arrays: named(Topic::Array, &names.arrays)
                .map(|profile| rows(profile.arrays().map(|(id, tally)| (array(id), tally)))),
            lines: by_site(Topic::Line, &names.lines),
            functions: by_site(Topic::Function, &names.functions),
            sets: on(Topic::Set).map(|profile| rows(profile.sets().into_iter())),
            evicted,
        }
    }
}

/// Adds up the tallies of each key.
fn rows<K: Ord + ToString>(tallies: impl Iterator<Item = (K, Tally)>) -> Vec<Row> {
    let mut sums = BTreeMap::<K, Tally>::new();
    tallies.for_each(|(key, tally)| *sums.entry(key).or_default() += tally);
    let row =
        |(key, tally): (K, Tally)| Row { name: key.to_string(), misses: tally.misses(), tally };
    sums.into_iter().map(row).sorted_by_key(|row| Reverse(row.misses)).collect()
}

/// Prints the classes and then a table for each topic, but not the counts.
impl fmt::Display for Breakdown {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(Tally { compulsory, capacity, conflict, .. }) = self.classes {
            writeln!(f, "compulsory:{compulsory} capacity:{capacity} conflict:{conflict}")?;
        }
        let topics = [&self.arrays, &self.lines, &self.functions, &self.sets];
        for (topic, rows) in ["array", "line", "function", "set"].into_iter().zip(topics) {
            let Some(rows) = rows else { continue };
            let cells = rows.iter().map(|Row { name, misses, tally }| {
                let counts =
                    [tally.hits, *misses, tally.compulsory, tally.capacity, tally.conflict];
                [name.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect()
            });
            let header = [topic, "hits", "misses", "compulsory", "capacity", "conflict"];
            short_table(f, &header, 1, cells)?;
        }
        if let Some(evicted) = self.evicted.as_ref().filter(|evictions| !evictions.is_empty()) {
            let cells = evicted.iter().map(|eviction| {
                vec![eviction.by.clone(), eviction.of.clone(), eviction.count.to_string()]
            });
            short_table(f, &["array", "evicts", "times"], 2, cells)?;
        }
        Ok(())
    }
}

fn short_table(
    f: &mut fmt::Formatter,
    header: &[&str],
    labels: usize,
    rows: impl ExactSizeIterator<Item = Vec<String>>,
) -> fmt::Result {
    let hidden = rows.len().saturating_sub(MAX_ROWS);
    write!(f, "\n{}", table(header, labels, rows.take(MAX_ROWS)))?;
    if hidden > 0 { writeln!(f, "and {hidden} more") } else { Ok(()) }
}

/// Lines up columns, of which the first `labels` are text and the others numbers.
pub fn table(
    header: &[&str],
    labels: usize,
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let rows =
        [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect_vec();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths = (0..header.len()).filter_map(width).collect_vec();
    let cell = |(column, (text, &width)): (usize, (&String, &usize))| {
        // `format!` takes no width beyond this.
        let width = width.min(u16::MAX.into());
        if column < labels { format!("{text:width$}") } else { format!("{text:>width$}") }
    };
    let line = |row: &Vec<String>| row.iter().zip(&widths).enumerate().map(cell).join("  ");
    rows.iter().map(line).map(|line| line.trim_end().to_owned() + "\n").collect()
}
