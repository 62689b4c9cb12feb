//! Lines of the source, with a verdict beside each loop.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::Text;
use crate::remark::Location;
use crate::report::explain::{Declined, Parallelism, Region};

const MOST_LINES: usize = 80;
const MOST_COLUMNS: usize = 200;

/// The lines of each file that could be read, under the name that locations give it.
pub type Files = BTreeMap<String, Vec<String>>;

/// A place, a class for its colour, and what to say there.
type Note<'a> = (&'a Option<Location>, &'static str, String);

pub fn region(files: &Files, region: &Region) -> String {
    let loops = region.loops.iter().map(|source| {
        let tone = if source.parallelism == Parallelism::Parallel { " good" } else { "" };
        (&source.location, tone, format!("{} {}", source.name, source.verdict()))
    });
    excerpt(
        files,
        loops
            .chain(
                region
                    .statements
                    .iter()
                    .map(|statement| (&statement.location, "", statement.name.clone())),
            )
            .collect(),
    )
}

pub fn declined(files: &Files, nest: &Declined) -> String {
    let notes = vec![
        (&nest.location, " bad", format!("{} declined", nest.name)),
        (&nest.obstacle, " bad", "the obstacle".into()),
    ];
    excerpt(files, notes)
}

/// From the line before the first note to the line after the last, in the first note's file.
fn excerpt(files: &Files, notes: Vec<Note>) -> String {
    let placed = notes
        .iter()
        .filter_map(|(place, tone, text)| Some((place.as_ref()?, tone, text)))
        .collect_vec();
    let Some((name, lines)) = placed.first().and_then(|mark| files.get_key_value(&mark.0.file))
    else {
        return String::new();
    };
    let by_line = placed
        .iter()
        .filter(|mark| mark.0.file == *name)
        .into_group_map_by(|mark| mark.0.line as usize);
    let (first, last) = by_line.keys().copied().minmax().into_option().unwrap_or_default();
    let shown = (1..)
        .zip(lines)
        .filter(|(number, _)| (first.saturating_sub(1)..=last + 1).contains(number));
    let row = |(number, line): (usize, &String)| {
        let notes = by_line.get(&number).into_iter().flatten();
        let notes = notes
            .map(|(_, tone, text)| format!("<span class=\"note{tone}\">{}</span>", Text(text)))
            .join("");
        let line: String = line.chars().take(MOST_COLUMNS).collect();
        format!("<tr><td>{number}</td><td>{}</td><td>{notes}</td></tr>\n", Text(&line))
    };
    format!(
        "<div class=\"scroll source\"><table>{}</table></div>\n",
        shown.take(MOST_LINES).map(row).join("")
    )
}
