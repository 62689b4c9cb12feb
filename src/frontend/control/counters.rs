//! Chooses the counter that becomes a loop's dimension.

use itertools::Itertools;

use super::domains::Domains;
use super::sections;
use crate::contracts::hints;
use crate::frontend::ir::names::counter_name;
use crate::frontend::symbolic::Evaluator;
use crate::llvm::{Block, Opcode, Value};
use crate::model::{Aff, Loop, LoopLabel};

impl Domains {
    /// Adds a loop to the model, with the counter that its exit tests as its dimension.
    pub(super) fn describe(
        &mut self,
        evaluator: &mut Evaluator,
        id: usize,
        parent: Option<usize>,
    ) -> usize {
        let cfg = evaluator.cfg;
        let parent = parent.map(|parent| self.ids[&parent]);
        let depth = parent.map_or(0, |parent| self.loops[parent].depth + 1);
        let header = cfg.blocks[cfg.loops[id].blocks.start];
        let exits = cfg.exits(id).filter(|&(_, to)| Some(to) == cfg.exit(id)).collect_vec();
        let mut tested = exits
            .iter()
            .filter_map(|&(from, _)| cfg.blocks[from].terminator().branch_condition())
            .collect_vec();
        for _ in 0..4 {
            let operands = tested
                .iter()
                .filter(|operand| operand.block().is_some() && !operand.is_a(Opcode::LLVMPHI));
            tested = tested
                .iter()
                .copied()
                .chain(operands.flat_map(|operand| operand.operands()))
                .unique()
                .collect();
        }
        let counter = counters(header, &tested).into_iter().find_map(|phi| {
            let sym = evaluator.read(phi).filter(|sym| sym.base.is_none())?;
            let value = sym.poly.as_affine()?;
            let step = value.slope(id).filter(|&step| step != 0)?;
            self.needs.extend(&sym.needs);
            Some((phi, (value - Aff::var(id) * step).substitute(&self.lowering()), step))
        });
        let here = Aff::var(depth);
        // A loop that data ends stops when no instance is running, so all must start together.
        let is_staggered = |start: &Aff| start.has_vars() && self.flags.contains_key(&id);
        let counter = counter.map(|(phi, start, step)| {
            let is_dimension = step.abs() == 1 && !is_staggered(&start);
            (phi, start, step, is_dimension)
        });
        let first = counter.as_ref().filter(|(phi, start, step, _)| {
            *step == 1 && sections::is_counter(evaluator, *phi, start)
        });
        let first = first.and_then(|_| sections::first_subscript(evaluator, id, &self.lowering()));
        let (iteration, value) = match &counter {
            _ if let Some(first) = first.filter(|_| !self.flags.contains_key(&id)) => {
                (here.clone() - first, here)
            }
            Some((_, start, step, true)) => ((here.clone() - start.clone()) * *step, here),
            Some((_, start, step, false)) => (here.clone(), start.clone() + here * *step),
            None => (here.clone(), here),
        };
        let latch = cfg.latch_branch(id);
        let described = Loop {
            name: LoopLabel::of_source(id),
            counter: counter.as_ref().and_then(|(phi, ..)| counter_name(*phi)),
            location: cfg.location(id),
            descends: matches!(counter, Some((_, _, -1, true))),
            latch: evaluator.binding.id(latch),
            hints: hints::of(latch),
            running: None,
            parent,
            depth,
            value,
        };
        self.iterations.insert(id, iteration);
        self.ids.insert(id, self.loops.push(described));
        depth
    }
}

/// The phis and loads that may be a loop's dimension, the best first. flang tests a count of the
/// iterations that are left, which nothing else uses, and keeps the source's counter beside it.
fn counters(header: Block, tested: &[Value]) -> Vec<Value> {
    let in_memory = |value: &Value| value.is_a(Opcode::LLVMLoad) && tested.contains(value);
    let loads = header.instructions().into_iter().filter(in_memory);
    let (tested, others): (Vec<_>, Vec<_>) =
        header.phis().into_iter().partition(|phi| tested.contains(phi));
    let is_step = |phi: Value, user: &Value| user.users() == [phi];
    let only_counts_down = |&phi: &Value| {
        let (steps, rest): (Vec<_>, Vec<_>) =
            phi.users().into_iter().partition(|user| is_step(phi, user));
        matches!(steps[..], [step] if step.is_a(Opcode::LLVMSub))
            && matches!(rest[..], [test] if test.int_predicate().is_some())
    };
    let is_plain = |&phi: &Value| {
        let adds = |next: Value| {
            next.is_a(Opcode::LLVMAdd)
                && next.no_signed_wrap()
                && next.operand(0) == phi
                && next.operand(1).is_constant()
        };
        phi.operands().into_iter().any(adds)
    };
    let is_trip_count = matches!(&tested[..], [only] if only_counts_down(only));
    others
        .into_iter()
        .filter(|phi| is_trip_count && is_plain(phi))
        .chain(tested)
        .chain(loads)
        .collect()
}
