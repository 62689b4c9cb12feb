//! What a profile or `__builtin_expect` says of a region: whether it runs, and how often its tests hold.

use std::collections::HashSet;

use itertools::Itertools;

use crate::frontend::Recovered;
use crate::llvm::{Block, Value};
use crate::model::Statement;

/// A branch that is expected to be taken less often than this leads to cold code.
const UNLIKELY: f64 = 0.001;

/// The weights of a branch's two ways.
struct Weights {
    each: [f64; 2],
    /// Whether they come from `__builtin_expect`, and are no counts.
    is_expected: bool,
}

impl Weights {
    fn of(branch: Value) -> Option<Weights> {
        branch.branch_condition()?;
        let operands = branch.metadata("prof")?.operands();
        let counts = operands.iter().filter_map(|operand| operand.as_int());
        Some(Weights {
            each: counts.map(|count| f64::from(count as u32)).collect_array()?,
            is_expected: operands.get(1)?.as_text().is_some_and(|origin| origin == "expected"),
        })
    }

    fn share(&self, way: usize) -> f64 {
        self.each[way] / (self.each[0] + self.each[1]).max(1.0)
    }
}

fn is_in_loop(block: Block) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), block.successors());
    while let Some(next) = pending.pop() {
        if seen.insert(next) {
            pending.extend(next.successors());
        }
    }
    seen.contains(&block)
}

impl Recovered {
    /// Whether the way to the region is marked unlikely, or was never taken in the profile. A way that
    /// was merely rare may lead to the longest loops of all.
    pub fn is_cold(&self) -> bool {
        let only_predecessor = |block: &Block| block.predecessors().into_iter().exactly_one().ok();
        let blocks = std::iter::successors(Some(self.binding.entry), only_predecessor);
        blocks.tuple_windows().any(|(to, from): (Block, Block)| {
            let way = usize::from(from.successors()[0] != to);
            // clang adds one to each count.
            let is_rare = Weights::of(from.terminator()).is_some_and(|weights| {
                weights.share(way) < UNLIKELY && (weights.is_expected || weights.each[way] <= 1.0)
            });
            // The way out of a loop is rare, and yet it is taken.
            is_rare && !is_in_loop(from)
        })
    }

    /// The share of the instances that pass the region's tests of data, if all are known and alike.
    pub fn density(&self) -> Option<f64> {
        let of = |statement: &Statement| {
            let (&test, expected) = *statement.guard.outcomes().first()?;
            Some((statement.nodes[test].value, expected))
        };
        let tests = self.region.statements.values().filter_map(of).unique_by(|(value, _)| *value);
        let shares = tests.map(|(value, expected)| {
            let weights = self.binding.values[value].users().into_iter().find_map(Weights::of)?;
            Some(weights.share(usize::from(!expected)))
        });
        let (least, most) =
            shares.collect::<Option<Vec<_>>>()?.into_iter().minmax().into_option()?;
        (most - least < 0.1).then_some(least)
    }
}
