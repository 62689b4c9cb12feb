//! Puts the changed functions into their source file, or into one of their own.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;

use super::{Inexpressible, Listing, Source};

/// The text of the file, and the functions whose new loops are not in it.
pub fn file<'l>(
    listings: &[&'l Listing],
    source: Option<&Source>,
) -> (Vec<u8>, Vec<(&'l str, &'l Inexpressible)>) {
    /// Its steps are carried out, and gcc would warn of it.
    static ANNOTATION: LazyLock<Regex> = LazyLock::new(|| {
        let call = r#"annotate\s*\(\s*"lxform:(?:[^"\\]|\\.|"\s*")*"\s*\)"#;
        let either =
            format!(r"(?:__attribute__\s*\(\(\s*{call}\s*\)\)|\[\[\s*clang::{call}\s*\]\])\s*");
        Regex::new(&either).expect("a valid pattern")
    });
    let outcomes = listings
        .iter()
        .map(|listing| listing.whole.as_ref().map_err(|why| (&*listing.function, why)));
    let (mut wholes, left): (Vec<_>, Vec<_>) = outcomes.partition_result();
    wholes.sort_by_key(|whole| whole.head.as_ref().map_or(0, |definition| definition.body.start));
    let prelude = wholes
        .iter()
        .flat_map(|whole| &whole.prelude)
        .unique()
        .map(|text| format!("{text}\n"))
        .join("");
    let original = source.map_or(&[][..], |source| &source.bytes);
    let (mut text, mut copied) = (Vec::new(), 0);
    for (at, whole) in wholes.iter().enumerate() {
        let prelude = if at == 0 { &*prelude } else { "" };
        match &whole.head {
            Ok(definition) => {
                text.extend(&original[copied..definition.head.start.max(copied)]);
                let head = &original[definition.head.start.max(copied)..definition.body.start];
                let mark = if head.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
                text.extend(&head[..mark]);
                let gap = if definition.head.start == 0 { ["", "\n"] } else { ["\n\n", ""] };
                if !prelude.is_empty() {
                    text.extend([gap[0], prelude.trim_end(), gap[1], gap[1]].concat().bytes());
                }
                text.extend(&*ANNOTATION.replace_all(&head[mark..], b""));
                text.extend(format!("\n{}", whole.body).bytes());
                copied = definition.body.end;
            }
            Err(head) => {
                let gap = if at == 0 && prelude.is_empty() { "" } else { "\n" };
                text.extend(format!("{prelude}{gap}{head} {{\n{}}}\n", whole.body).bytes());
            }
        }
    }
    text.extend(&original[copied..]);
    (text, left)
}
