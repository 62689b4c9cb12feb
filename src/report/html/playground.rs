//! A nest that the reader reorders. These types are what `playground.js` reads.

use serde::Serialize;

use super::Text;

#[derive(Serialize)]
pub struct Playground {
    /// As a schedule spells it.
    pub function: String,
    /// The loops that can be reordered, outermost first, by name and by counter.
    pub loops: Vec<String>,
    pub counters: Vec<String>,
    /// The step that makes an imperfect nest perfect.
    pub nesting: Option<String>,
    pub statements: Vec<Member>,
    /// The statement whose instances are drawn.
    pub drawn: usize,
    pub arrays: Vec<Array>,
    pub cache: Cache,
    /// Which part of the nest it is.
    pub scope: String,
}

/// A statement. Its formulas are in its own counters.
#[derive(Serialize)]
pub struct Member {
    pub name: String,
    /// The box around its domain.
    pub ranges: Vec<[i128; 2]>,
    pub domain: Test,
    /// Its iteration of each of the loops, and then its place within that.
    pub rows: Vec<Formula>,
    /// The values of the source's counters.
    pub counters: Vec<Formula>,
    /// In the order in which they happen.
    pub accesses: Vec<Access>,
}

#[derive(Serialize)]
pub struct Access {
    pub array: usize,
    pub writes: bool,
    /// The operator of the reduction that it is part of.
    pub update: Option<String>,
    pub subscripts: Vec<Formula>,
    /// In bytes.
    pub offset: Formula,
}

#[derive(Serialize)]
pub struct Array {
    pub name: String,
    /// None for a scalar.
    pub base: Option<u64>,
    /// Whether it is a scalar that can be expanded.
    pub private: bool,
}

#[derive(Serialize)]
pub struct Cache {
    pub name: String,
    pub sets: u64,
    pub ways: u64,
    pub line: u64,
}

#[derive(Serialize)]
pub enum Formula {
    Counter(usize),
    /// A constant, and multiples.
    Sum(i128, Vec<(i128, Formula)>),
    Floor(Box<Formula>, i128),
    Min(Box<[Formula; 2]>),
    Choice(Test, Box<[Formula; 2]>),
}

#[derive(Serialize)]
pub enum Test {
    NonNegative(Box<Formula>),
    Zero(Box<Formula>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl Playground {
    /// The script fills it in when it is opened.
    pub(super) fn render(&self, is_open: bool) -> String {
        format!(
            "<details class=\"playground\" data-nest=\"{}\"{}><summary>Try other orders of {}</summary></details>\n",
            Text(&serde_json::to_string(self).unwrap_or_default()),
            if is_open { " open" } else { "" },
            Text(&self.counters.join(", ")),
        )
    }
}
