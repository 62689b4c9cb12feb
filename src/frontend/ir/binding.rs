//! How a region's plain data is tied to the IR.

use std::collections::{HashMap, HashSet};

use cranelift_entity::PrimaryMap;

use super::cfg::Cfg;
use super::objects::object;
use super::span::Span;
use crate::isl::Ast;
use crate::llvm::{Block, Opcode, Value};
use crate::model::{
    Aff, ArrayId, Assumption, Extent, Int, Param, ParamId, ParamSource, Poly, ValueId,
};

/// What the emitter needs besides the region.
pub struct Binding {
    /// The region starts at the branch that ends this block.
    pub entry: Block,
    /// It ends after this block's phis.
    pub exit: Block,
    pub blocks: Vec<Block>,
    pub values: PrimaryMap<ValueId, Value>,
    /// Invariant instructions that repeat an earlier one.
    pub(in crate::frontend) same: HashMap<Value, Value>,
    /// The invariant instructions that may trap, in the order in which the guard may perform them.
    pub stages: Vec<Stage>,
    /// The loops over tables that follow the stages.
    pub inspection: Option<Inspection>,
    /// The instructions that give the length of a row. Those that subtract its start from its end
    /// come with the bytes between the two fields.
    pub lengths: HashMap<Value, Option<Int>>,
    /// Invariant calls that may set `errno`. The guard makes each, and tests that it did not.
    pub quiet: Vec<Value>,
    /// The phis of `exit`, and the values used after it, with the scalars that hold them.
    pub outputs: Vec<(Value, ArrayId)>,
    /// All the instructions that touch each array in memory, in no order.
    pub accessors: HashMap<ArrayId, Vec<Value>>,
    ids: HashMap<Value, ValueId>,
}

/// A load, division or call of the guard, and what must be tested first, apart from each of the
/// region's assumptions that can be tested by then.
pub struct Stage {
    pub operation: Value,
    /// They say that the original comes to it, if no size or pointer changes on the way.
    pub premises: Vec<Assumption>,
    /// The stores on that way that might change one.
    pub stores: Vec<EarlyStore>,
    /// The lengths of rows on that way.
    pub inspection: Option<Inspection>,
    /// If the operation gives the length of a row, where its first instance finds that.
    pub field: Option<Slot>,
}

/// The instances of a store that run before a stage's operation.
pub struct EarlyStore {
    pub base: Value,
    /// For a store to a row, the bytes from `base` to that row's pointer.
    pub slot: Option<Aff>,
    /// Factors and bounds, whose sums range from the first byte written to the one after the last.
    pub offsets: Vec<(Poly, [Aff; 2])>,
    /// The cells that they must not overlap.
    pub spares: Vec<Extent>,
}

impl EarlyStore {
    /// Whether both write the same bytes.
    pub fn is_like(&self, other: &EarlyStore) -> bool {
        (self.base, &self.slot, &self.offsets) == (other.base, &other.slot, &other.offsets)
    }
}

/// Loops that visit slots of tables, in an order in which each slot is sure to exist.
pub struct Inspection {
    /// Its statements are the probes.
    pub code: Vec<Ast>,
    pub probes: Vec<Probe>,
}

/// What an inspection shows of a slot.
pub struct Probe {
    pub slot: Slot,
    pub claim: Claim,
}

/// A place in a table.
#[derive(Clone, PartialEq)]
pub struct Slot {
    pub table: Value,
    /// The bytes to it, or to the pointer to another table and from that to it.
    pub offsets: Vec<Aff>,
}

#[derive(Clone, Copy)]
pub enum Claim {
    /// It holds the length that a stage found for this instruction.
    Length(Value),
    /// It points to a row of this array that overlaps no size, pointer or table.
    Spares(ArrayId),
}

impl Inspection {
    pub fn params(&self) -> Vec<ParamId> {
        let offsets = self.probes.iter().flat_map(|probe| &probe.slot.offsets);
        self.code.iter().flat_map(Ast::expressions).chain(offsets).flat_map(Aff::params).collect()
    }
}

/// The values that a parameter is computed from.
pub fn sources(params: &PrimaryMap<ParamId, Param>, id: ParamId) -> Vec<ValueId> {
    match &params[id].source {
        ParamSource::Value(value) => vec![*value],
        ParamSource::Distance(to, from) => vec![*to, *from],
        ParamSource::Unbounded => Vec::new(),
        ParamSource::Quotient(dividend, divisor) => {
            [sources(params, *dividend), sources(params, *divisor)].concat()
        }
        ParamSource::Derived(poly) => {
            poly.params().into_iter().flat_map(|id| sources(params, id)).collect()
        }
    }
}

impl Binding {
    pub(in crate::frontend) fn new(cfg: &Cfg, span: &Span) -> Self {
        let blocks = span.blocks.iter().map(|&block| cfg.blocks[block]).collect();
        let (entry, exit) = (cfg.blocks[span.entry], cfg.blocks[span.exit]);
        let (values, same, stages, inspection, lengths, quiet, outputs, accessors, ids) =
            Default::default();
        Self {
            entry,
            exit,
            blocks,
            values,
            same,
            stages,
            inspection,
            lengths,
            quiet,
            outputs,
            accessors,
            ids,
        }
    }

    /// The invariant instruction that `value` repeats, or else itself.
    pub fn first_equal(&self, value: Value) -> Value {
        self.same.get(&value).copied().unwrap_or(value)
    }

    /// An invariant instruction, and then those that repeat it, in no order.
    pub(in crate::frontend) fn equals(&self, first: Value) -> impl Iterator<Item = Value> {
        let repeats = self.same.iter().filter(move |(_, to)| **to == first).map(|(&from, _)| from);
        [first].into_iter().chain(repeats.filter(|repeat| !repeat.is_a(Opcode::LLVMPHI)))
    }

    /// Whether the region computes the value.
    pub fn is_inside(&self, value: Value) -> bool {
        value.block().is_some_and(|block| self.blocks.contains(&block))
    }

    /// Whether an instruction of the region needs a stage. What its metadata says of a pointer that
    /// the region loads holds only where the original loads it.
    pub fn may_trap(&self, instruction: Value) -> bool {
        !instruction.is_speculatable()
            || self.lengths.contains_key(&instruction)
            || (instruction.is_a(Opcode::LLVMLoad)
                && self.is_inside(object(instruction.operand(0))))
    }

    /// These values and all that they come from within the region, each as the first of its equals.
    pub(in crate::frontend) fn behind(&self, values: Vec<Value>) -> HashSet<Value> {
        self.trace(values, |_| true)
    }

    fn trace(&self, mut work: Vec<Value>, goes_on: impl Fn(Value) -> bool) -> HashSet<Value> {
        let mut seen = HashSet::new();
        while let Some(value) = work.pop().map(|value| self.first_equal(value)) {
            if self.is_inside(value) && seen.insert(value) && goes_on(value) {
                work.extend(value.operands());
            }
        }
        seen
    }

    /// The number of stages after which the guard can compute an invariant value, if it ever can.
    pub fn stages_for(&self, value: Value) -> Option<usize> {
        let inputs = self.trace(vec![value], |input| !self.may_trap(input));
        inputs.into_iter().filter(|&input| self.may_trap(input)).try_fold(0, |most, input| {
            let performs = |stage: &Stage| self.first_equal(stage.operation) == input;
            Some(most.max(self.stages.iter().position(performs)? + 1))
        })
    }

    /// Likewise for a parameter.
    pub fn stages_for_param(
        &self,
        params: &PrimaryMap<ParamId, Param>,
        id: ParamId,
    ) -> Option<usize> {
        let mut values = sources(params, id).into_iter().map(|value| self.values[value]);
        values.try_fold(0, |most, value| Some(most.max(self.stages_for(value)?)))
    }

    pub(in crate::frontend) fn id(&mut self, value: Value) -> ValueId {
        *self.ids.entry(value).or_insert_with(|| self.values.push(value))
    }
}
