//! Wide sets, as rings of lines in order of age, with a hash table to find a line.

use rustc_hash::FxHashMap;

use super::geometry::Level;
use super::level::Outcome;

/// A resident line. The ring closes: `newer` leads from the newest line to the oldest.
#[derive(Clone)]
struct Node {
    line: u64,
    older: u32,
    newer: u32,
}

#[derive(Clone)]
pub struct Linked {
    nodes: Vec<Node>,
    resident: FxHashMap<u64, u32>,
    /// For each set, how many lines it holds and, unless that is 0, its newest node.
    filled: Vec<u32>,
    newest: Vec<u32>,
    ways: u32,
    /// Whether a hit makes its line the newest (LRU) or not (FIFO).
    refresh: bool,
}

impl Linked {
    pub fn new(level: Level, refresh: bool) -> Self {
        let sets = level.sets() as usize;
        // A table that stays sparse has short probes, and seldom has deleted entries to sweep.
        let room = (8 * level.lines() as usize).min(1 << 14);
        Self {
            nodes: Vec::new(),
            resident: FxHashMap::with_capacity_and_hasher(room, Default::default()),
            filled: vec![0; sets],
            newest: vec![0; sets],
            ways: level.ways() as u32,
            refresh,
        }
    }

    pub fn touch(&mut self, set: usize, line: u64) -> Outcome {
        let newest = self.newest[set];
        if let Some(&node) = self.resident.get(&line) {
            if self.refresh && node != newest {
                self.unlink(node);
                self.link_as_newest(set, node);
            }
            return Outcome::Hit;
        }
        if self.filled[set] < self.ways {
            let node = self.nodes.len() as u32;
            self.nodes.push(Node { line, older: node, newer: node });
            self.resident.insert(line, node);
            if self.filled[set] == 0 {
                self.newest[set] = node;
            }
            self.link_as_newest(set, node);
            self.filled[set] += 1;
            return Outcome::Miss;
        }
        // Turning the ring by one makes the oldest node the newest.
        let oldest = self.node(newest).newer;
        let evicted = std::mem::replace(&mut self.node(oldest).line, line);
        self.resident.remove(&evicted);
        self.resident.insert(line, oldest);
        self.newest[set] = oldest;
        Outcome::Eviction(evicted)
    }

    fn node(&mut self, node: u32) -> &mut Node {
        &mut self.nodes[node as usize]
    }

    fn unlink(&mut self, node: u32) {
        let Node { older, newer, .. } = *self.node(node);
        self.node(older).newer = newer;
        self.node(newer).older = older;
    }

    fn link_as_newest(&mut self, set: usize, node: u32) {
        let older = std::mem::replace(&mut self.newest[set], node);
        let oldest = std::mem::replace(&mut self.node(older).newer, node);
        self.node(oldest).older = node;
        self.node(node).older = older;
        self.node(node).newer = oldest;
    }
}
