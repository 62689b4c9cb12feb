//! How a region's plain data is tied to the IR.

use std::collections::HashMap;

use cranelift_entity::PrimaryMap;

use super::cfg::Cfg;
use super::span::Span;
use crate::llvm::{Block, Value};
use crate::model::{ArrayId, Cond, ValueId};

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
    /// For invariant instructions that may trap, when the original is sure to run them.
    pub reached: HashMap<Value, Cond>,
    /// The phis of `exit`, and the values used after it, with the scalars that hold them.
    pub outputs: Vec<(Value, ArrayId)>,
    /// All the instructions that touch each array in memory, in no order.
    pub accessors: HashMap<ArrayId, Vec<Value>>,
    ids: HashMap<Value, ValueId>,
}

impl Binding {
    pub(in crate::frontend) fn new(cfg: &Cfg, span: &Span) -> Self {
        let blocks = span.blocks.iter().map(|&block| cfg.blocks[block]).collect();
        let (entry, exit) = (cfg.blocks[span.entry], cfg.blocks[span.exit]);
        let (values, same, reached, outputs, accessors, ids) = Default::default();
        Self { entry, exit, blocks, values, same, reached, outputs, accessors, ids }
    }

    /// The invariant instruction that `value` repeats, or else itself.
    pub fn first_equal(&self, value: Value) -> Value {
        self.same.get(&value).copied().unwrap_or(value)
    }

    pub(in crate::frontend) fn id(&mut self, value: Value) -> ValueId {
        *self.ids.entry(value).or_insert_with(|| self.values.push(value))
    }
}
