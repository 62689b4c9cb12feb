//! What enumerating a small instance found.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Change, Instance, Size};

#[derive(Debug, Serialize)]
pub struct Verification {
    pub sizes: Vec<Size>,
    /// If set, only this many values of each counter were enumerated.
    pub corner: Option<i128>,
    pub order: Ordering,
    pub instances: usize,
    /// The instances that did not run exactly once, and those that ran but should not.
    pub miscounted: usize,
    pub tile_count: usize,
    /// The first few, in the order in which they run.
    pub tiles: Vec<Tile>,
    pub edges: usize,
    pub broken_edges: usize,
    pub violation: Option<Violation>,
    /// How the new loops, run with their buffers, differ from the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mismatch: Option<String>,
    pub written: usize,
    pub differing: usize,
    /// All that are written if they are few, or else the first that differ.
    pub elements: Vec<Element>,
}

/// Where the new order was taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ordering {
    /// The generated loops were run.
    Loops,
    /// The instances were sorted by the schedule.
    Schedule,
}

#[derive(Debug, Serialize)]
pub struct Tile {
    pub index: Vec<i128>,
    /// By statement.
    pub instances: BTreeMap<String, usize>,
}

/// A dependence that the new order breaks.
#[derive(Debug, Serialize)]
pub struct Violation {
    pub element: String,
    pub source: Timed,
    pub sink: Timed,
}

#[derive(Debug, Serialize)]
pub struct Timed {
    #[serde(flatten)]
    pub instance: Instance,
    /// From 1.
    pub position: Change<usize>,
}

#[derive(Debug, Serialize)]
pub struct Element {
    pub name: String,
    /// Whether different operations compute it, so that some input gives different values.
    pub differs: bool,
    /// If memory starts as zeros, and the arithmetic is that of small integers.
    pub value: Change<Option<i64>>,
}

impl Verification {
    /// Whether the new order does what the source does.
    pub fn holds(&self) -> bool {
        self.miscounted + self.broken_edges + self.differing == 0 && self.mismatch.is_none()
    }
}
