//! What enumerating a small instance found: its JSON, and its words.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::outline::{Block, count, scope, table, tuple};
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

impl Verification {
    pub(super) fn blocks(&self) -> Vec<Block> {
        let how = match self.order {
            Ordering::Loops => "running the new loops",
            Ordering::Schedule => "sorting by the schedule",
        };
        let (instances, edges) =
            (count(self.instances, "instance"), count(self.edges, "dependence edge"));
        let mut lines = vec![
            format!("For {}, by {how}.", scope(&self.sizes, self.corner)),
            match self.miscounted {
                0 => format!("{instances}: each runs exactly once."),
                wrong => format!("{instances}: {wrong} do not run exactly once."),
            },
            match self.broken_edges {
                0 => format!("{edges}: all are kept."),
                broken => format!("{edges}: {broken} broken."),
            },
        ];
        lines.extend(self.violation.as_ref().map(|Violation { element, source, sink }| {
            format!(
                "{} and {} share {element}. Their positions are {} and {} in the source, and {} and {} in the schedule.",
                source.instance, sink.instance, source.position.before, sink.position.before,
                source.position.after, sink.position.after
            )
        }));
        lines.push(match (count(self.written, "element"), self.differing) {
            (written, 0) => format!("{written} written: all end the same."),
            (written, differing) => format!("{written} written: {differing} can end differently."),
        });
        let mut blocks = lines.into_iter().map(Block::Line).collect_vec();
        let element = |element: &Element| {
            let value =
                |number: Option<i64>| number.map_or("?".into(), |number| number.to_string());
            let mark = if element.differs { "differs" } else { "" };
            [
                element.name.clone(),
                value(element.value.before),
                value(element.value.after),
                mark.into(),
            ]
        };
        let shown = self.elements.iter().filter(|_| self.differing > 0);
        blocks.push(table(["from zeros", "source", "schedule", ""], shown.map(element)));
        let tile = |tile: &Tile| {
            [
                tuple(&tile.index),
                tile.instances.iter().map(|(name, count)| format!("{count} of {name}")).join(", "),
            ]
        };
        blocks.push(table(["tile", "instances"], self.tiles.iter().map(tile)));
        let more = self.tile_count - self.tiles.len();
        blocks
            .extend((more > 0).then(|| Block::Line(format!("And {}.", count(more, "more tile")))));
        blocks
    }
}
