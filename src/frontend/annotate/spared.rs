//! Records the work that preparation and the guard have taken out of the source's loops.

use itertools::Itertools;

use crate::frontend::control::domains::Domains;
use crate::frontend::ir::objects::{are_distinct, object};
use crate::frontend::memory::arrays::Arrays;
use crate::frontend::prepare::{flat, maxima, rotation};
use crate::frontend::symbolic::{Evaluator, NeedKind};
use crate::llvm::{Opcode, Value};
use crate::model::{Region, Spared};

pub fn record(evaluator: &Evaluator, domains: &Domains, arrays: &Arrays, region: &mut Region) {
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
    let reloading = reloading_loops(evaluator, domains, arrays).into_iter();
    region.spared.extend(reloading.map(|id| (domains.ids[&id], Spared::Reload)));
}

/// The loops in which LLVM must load a size or a pointer again after a store of their own.
fn reloading_loops(evaluator: &Evaluator, domains: &Domains, arrays: &Arrays) -> Vec<usize> {
    let cfg = evaluator.cfg;
    let sizes = domains.needs.0.iter().filter_map(|need| {
        matches!(need.kind, NeedKind::Unchanged(..) | NeedKind::SameLength(_))
            .then_some(need.culprit)
    });
    let rows = arrays.uses.iter().filter_map(|access| Some(access.base.row.as_ref()?.load));
    let loads = sizes.chain(rows).unique();
    let loads = loads
        .filter(|&load| load.is_a(Opcode::LLVMLoad) && !rotation::is_table_of_turns(load))
        .collect_vec();
    let stores = arrays.stores().filter(|store| store.site.0.is_a(Opcode::LLVMStore));
    let stores = stores.filter_map(|store| Some((cfg.loop_of[store.block]?, store.site.0)));
    let reloads = |&(id, store): &(usize, Value)| {
        let (blocks, target) = (&cfg.loops[id].blocks, store.operand(1));
        // The cheap tests spare most questions to LLVM.
        let is_exposed = |&load: &Value| {
            cfg.block_of(load).is_some_and(|block| blocks.contains(&block))
                && !load.has_other_type_than(store)
                && !are_distinct(load.operand(0), target)
                && object(load.operand(0)) != object(target)
                && cfg.blocks[blocks.start].may_change(load)
        };
        domains.ids.contains_key(&id) && loads.iter().any(is_exposed)
    };
    stores.filter(reloads).map(|(id, _)| id).unique().collect()
}
