//! A loop's `llvm.loop` metadata: what it forbids, and what a new loop may keep of it.

use super::Objection;
use super::table::{HINTS, Hint, row};
use crate::llvm::{Metadata, Module, Value};
use crate::model::Hints;

/// One named entry of the metadata.
pub struct Entry {
    /// Without the prefix `llvm.loop.`.
    pub name: String,
    pub node: Metadata,
    number: Option<i64>,
    /// Whether it is meant for the loop that an earlier request makes.
    follows: bool,
}

impl Entry {
    fn switches_off(&self) -> bool {
        let is_count = self.name.ends_with(".width") || self.name.ends_with(".count");
        self.number == Some(is_count.into())
    }

    /// Whether it is true of, and harmless on, any loop that continues this one.
    pub fn survives(&self) -> bool {
        match row(HINTS, &self.name) {
            Some(Hint::Kept) => !(self.follows && self.name == "isvectorized"),
            Some(Hint::Request) => self.switches_off(),
            Some(Hint::Followup | Hint::Dropped) | None => false,
        }
    }
}

/// The entries on a loop's latch, with those in its followups.
pub fn entries(latch: Value) -> Vec<Entry> {
    /// clang nests one followup for each kind of request; this also ends cycles.
    const DEEPEST: usize = 8;
    let mut entries = Vec::new();
    let mut lists = Vec::from_iter(latch.metadata("llvm.loop"));
    for depth in 0..DEEPEST {
        let nodes = std::mem::take(&mut lists).into_iter().flat_map(|list| {
            list.operands().into_iter().skip(1).filter(|node| node.as_location().is_none())
        });
        for node in nodes {
            let parts = node.operands();
            let name = parts.first().and_then(|name| name.as_text());
            let name = name.as_deref().map(|name| name.trim_start_matches("llvm.loop."));
            // Before LLVM 21 a followup held whole lists, which have no name.
            let is_list = name.is_none_or(|name| row(HINTS, name) == Some(Hint::Followup));
            if is_list && !lists.contains(&node) {
                lists.push(node);
            }
            let number = parts.get(1).and_then(|number| number.as_int());
            let follows = depth > 0;
            entries.extend(name.map(|name| Entry { name: name.into(), node, number, follows }));
        }
    }
    entries
}

/// Objects to an entry that has no row.
pub(super) fn admit(latch: Value) -> Result<(), Objection> {
    let unknown = entries(latch).into_iter().find(|entry| row(HINTS, &entry.name).is_none());
    unknown.map_or(Ok(()), |entry| {
        let name = entry.node.operands()[0].as_text().unwrap_or(entry.name);
        Err(Objection::Unknown { kind: "loop hint", name })
    })
}

/// Removes the promise that a loop's iterations are independent, unless a pragma calls for vectors.
pub fn withdraw_independence(module: &Module, latch: Value) {
    let promise = entries(latch).into_iter().find(|entry| entry.name == "parallel_accesses");
    if let Some((list, promise)) = latch.metadata("llvm.loop").zip(promise)
        && !of(latch).asks_for_vectors
    {
        let others = list.operands().into_iter().skip(1).filter(|&node| node != promise.node);
        latch.set_metadata("llvm.loop", Some(module.md_identity(&others.collect::<Vec<_>>())));
    }
}

/// Adds an entry of lxform's own, which stays with the loop while passes rearrange its blocks.
pub fn mark(module: &Module, latch: Value, name: &str) {
    let others = latch.metadata("llvm.loop").into_iter().flat_map(|list| list.operands()).skip(1);
    let all: Vec<_> = others.chain([module.md_node(&[module.md_string(name)])]).collect();
    latch.set_metadata("llvm.loop", Some(module.md_identity(&all)));
}

/// Whether [`mark`] has added this entry.
pub fn is_marked(latch: Value, name: &str) -> bool {
    entries(latch).iter().any(|entry| entry.name == name)
}

/// Whether a loop has no hint that would lose its meaning if the loop were replaced by others.
pub fn are_absent(latch: Value) -> bool {
    entries(latch).iter().all(|entry| entry.name == "mustprogress")
}

/// What the pragmas of a loop say to lxform.
pub fn of(latch: Value) -> Hints {
    let mut hints = Hints::default();
    for entry in entries(latch) {
        match (entry.name.as_str(), entry.switches_off()) {
            ("distribute.enable", true) => hints.no_distribute = true,
            ("vectorize.enable" | "vectorize.width", true) => hints.no_vectorize = true,
            ("vectorize.enable" | "vectorize.width", false) => hints.asks_for_vectors = true,
            ("unroll.disable", _) | ("unroll.count", true) => hints.no_unroll = true,
            ("unroll_and_jam.disable", _) | ("unroll_and_jam.count", true) => hints.no_jam = true,
            ("disable_nonforced", _) => hints.only_forced = true,
            _ => {}
        }
    }
    hints
}
