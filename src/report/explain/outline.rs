//! Sections of lines, tables and code, which text and HTML then lay out.

use std::fmt::Display;

use itertools::Itertools;

use super::Size;
use crate::remark::Location;

pub enum Block {
    Line(String),
    Table(Vec<String>, Vec<Vec<String>>),
    Code(String),
}

pub struct Section {
    pub title: String,
    pub blocks: Vec<Block>,
}

pub(super) fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Block {
    Block::Table(header.map(String::from).into(), rows.map(Vec::from).collect())
}

pub(super) fn tuple(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("({})", items.into_iter().join(", "))
}

pub(super) fn line_of(location: &Option<Location>) -> String {
    location.as_ref().map_or_else(String::new, |location| location.line.to_string())
}

pub(super) fn place(location: &Option<Location>) -> String {
    location
        .as_ref()
        .map_or_else(String::new, |location| format!(" at {}:{}", location.file, location.line))
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The sections that have anything to say.
pub(super) fn filled(sections: Vec<(String, Vec<Block>)>) -> Vec<Section> {
    let section = |(title, mut blocks): (String, Vec<Block>)| {
        blocks.retain(|block| !matches!(block, Block::Table(_, rows) if rows.is_empty()));
        (!blocks.is_empty()).then_some(Section { title, blocks })
    };
    sections.into_iter().filter_map(section).collect()
}

/// A number to three digits, as in `4.25M`.
pub fn amount(number: u64) -> String {
    let units = [(1e15, "P"), (1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let Some((unit, letter)) = units.into_iter().find(|scale| number as f64 >= scale.0) else {
        return number.to_string();
    };
    let value = number as f64 / unit;
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$}{letter}")
}

/// Which instance of a region was enumerated.
pub fn scope(sizes: &[Size], corner: Option<i128>) -> String {
    let sizes = sizes.iter().map(|size| format!("{} = {}", size.name, size.value));
    let corner = corner.map(|side| format!("at most {side} values of each counter"));
    let parts = sizes.chain(corner).join(", ");
    if parts.is_empty() { "the whole nest".into() } else { parts }
}
