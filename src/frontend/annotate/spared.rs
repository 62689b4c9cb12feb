//! Records the work that preparation and the guard have taken out of the source's loops.

use crate::frontend::control::domains::Domains;
use crate::frontend::prepare::{flat, maxima};
use crate::frontend::symbolic::Evaluator;
use crate::llvm::Value;
use crate::model::{Region, Spared};

pub fn record(evaluator: &Evaluator, domains: &Domains, region: &mut Region) {
    let cfg = evaluator.cfg;
    for &call in &evaluator.binding.quiet {
        let around = cfg.block_of(call).and_then(|block| domains.ids.get(&cfg.loop_of[block]?));
        let name = call.callee().map(|callee| callee.name()).unwrap_or_default();
        region.spared.extend(around.map(|&id| (id, Spared::Call(name))));
    }
    for statement in region.statements.values() {
        let mut values = statement.nodes.values().map(|node| evaluator.binding.values[node.value]);
        let is_compared =
            |value: Value| value.callee().is_some() && value.metadata(maxima::COMPARED).is_some();
        if statement.reduction.is_some() && values.any(is_compared) {
            region.spared.extend(statement.loops.last().map(|&id| (id, Spared::Comparison)));
        }
    }
    for (id, source) in &region.loops {
        if evaluator.binding.values[source.latch].metadata(flat::DECODED).is_some() {
            region.spared.push((id, Spared::Division));
        }
    }
}
