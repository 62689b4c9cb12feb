//! The lanes of a vector that pass a statement's guard.
//!
//! What is the same in all lanes is computed once, and only if some lane is on. So is work that the
//! source would be glad to skip. Cheap arithmetic on registers runs without a branch.

use super::Lanes;
use crate::backend::{Emitter, Written};
use crate::llvm::IntPredicate::{LLVMIntNE, LLVMIntSLT};
use crate::llvm::Opcode::{LLVMFDiv, LLVMOr, LLVMSExt, LLVMZExt};
use crate::llvm::{Block, Type, Value};
use crate::lower::{LANE, Place, Store};
use crate::model::{Access, ArrayKind, Guard, Node, OpKind, Operation};

/// The most operations that are done for nothing rather than risk a mispredicted branch.
const UNSKIPPED: usize = 32;

impl Emitter<'_> {
    /// Switches off the lanes that fail `guard`. If none is left, it may go to `failed`.
    pub fn narrow(&mut self, lanes: &mut Lanes, guard: &Guard, failed: Block) -> Written<()> {
        let (holds, expected) = match guard {
            Guard::All(parts) => {
                return parts.iter().try_for_each(|part| self.narrow(lanes, part, failed));
            }
            Guard::Test(test, expected) if lanes.varies(*test) => {
                (self.vector(lanes, *test)?, *expected)
            }
            Guard::Test(test, expected) => (self.node(&mut lanes.instance, *test)?, *expected),
            Guard::Within(cond) => match cond.at(&lanes.instance.run.counters) {
                cond if cond.uses(LANE) => (self.lane_cond(&cond, lanes.count)?, true),
                cond => (self.cond(&cond)?, true),
            },
            Guard::Any(parts) => (self.passing_any(lanes, parts)?, true),
        };
        let mut goes_on = if expected { holds } else { self.builder.not(holds) };
        if goes_on.ty().is_vector() {
            let mask = self.within(lanes.mask, goes_on);
            (lanes.mask, lanes.has_first) = (Some(mask), false);
            if self.runs_blindly(lanes) {
                return Ok(());
            }
            goes_on = self.any(mask);
        } else if lanes.mask.is_some() {
            // With no lane on, the original never made this test, whose operands may be unset.
            goes_on = self.builder.freeze(goes_on);
        }
        let passed = self.block("passed");
        self.builder.branch(goes_on, passed, failed);
        self.builder.move_to(passed);
        Ok(())
    }

    /// The integer type in which a place keeps a truth. A cell wider than a byte has all bits alike.
    pub fn truth_cell(&self, place: &Place) -> Type {
        let bytes =
            if let Store::Buffer(id) = place.store { self.program.buffers[id].unit } else { 1 };
        self.module.int(8 * bytes as u32)
    }

    /// One truth or a vector of them as `cells` of that type.
    pub fn to_cells(&self, truth: Value, place: &Place, cells: Type) -> Value {
        let is_byte = self.truth_cell(place).int_bits() == Some(8);
        self.builder.cast(if is_byte { LLVMZExt } else { LLVMSExt }, truth, cells)
    }

    pub fn to_truth(&self, cells: Value, place: &Place) -> Value {
        let is_byte = self.truth_cell(place).int_bits() == Some(8);
        self.builder.compare(if is_byte { LLVMIntNE } else { LLVMIntSLT }, cells, cells.ty().zero())
    }

    /// The lanes of `mask` in which `holds` does. It may be poison in the others.
    pub fn within(&self, mask: Option<Value>, holds: Value) -> Value {
        mask.map_or(holds, |mask| self.builder.select(mask, holds, holds.ty().zero()))
    }

    fn passing_any(&mut self, lanes: &Lanes, parts: &[Guard]) -> Written<Value> {
        let none = self.module.int(1).vector(lanes.count).zero();
        parts.iter().try_fold(none, |passed, part| {
            let [failed, joined] = ["failed", "or"].map(|name| self.block(name));
            let mut tried = lanes.clone();
            self.narrow(&mut tried, part, failed)?;
            let own = (tried.mask.unwrap_or(self.builder.not(none)), self.builder.block());
            self.builder.jump(joined);
            self.builder.move_to(failed);
            self.builder.jump(joined);
            self.builder.move_to(joined);
            let own = self.builder.phi(none.ty(), &[own, (none, failed)]);
            Ok(self.builder.binary(LLVMOr, passed, own))
        })
    }

    /// Whether the statement is harmless and cheap even when no lane is on.
    fn runs_blindly(&self, lanes: &Lanes) -> bool {
        let (run, statement) = (lanes.instance.run, lanes.instance.statement);
        // LLVM takes out of the loop what does not change in it.
        let changes = statement.varying(&[statement.depth().saturating_sub(1)], |_| true);
        let is_cheap = |(node, &changes): (&Node, &bool)| {
            let original = self.binding.values[node.value];
            match &node.operation {
                Operation::Apply(OpKind::Repeat, _) => true,
                Operation::Apply(OpKind::Call(name), _) if name == "sqrt" => !changes,
                Operation::Apply(_, operands) if original.is_a(LLVMFDiv) => {
                    !changes
                        || operands.last().is_some_and(|&by| statement.nodes[by].is_power_of_two())
                }
                Operation::Apply(..) => original.is_speculatable(),
                _ => true,
            }
        };
        // Most iterations of a loop that data ends have a lane to load for.
        let is_open = self.program.region.open_loop(statement).is_some();
        let is_masked_load = |access: &Access, place: &Place| {
            let is_whole = self.program.lane_stride(place) == access.width.as_constant();
            let has_table =
                matches!(place.store, Store::Array(id) if self.tables.contains_key(&id));
            is_open && !access.is_write && access.address.is_none() && is_whole && !has_table
        };
        let mut accesses = statement.accesses.iter().zip(&run.places);
        accesses.all(|(access, place)| self.is_on_stack(place) || is_masked_load(access, place))
            && run.places[statement.target_index()].uses(LANE)
            && changes.iter().filter(|&&changes| changes).count() <= UNSKIPPED
            && statement.nodes.values().zip(&changes).all(is_cheap)
    }

    /// Whether the target is a scalar whose cells nothing else ever assigns. A lane that fails the
    /// guard then has no value to keep.
    pub fn is_assigned_once(&self, lanes: &Lanes) -> bool {
        let (region, statement) = (&self.program.region, lanes.instance.statement);
        let scalar = statement.target().array;
        let mut writers = region.statements.values().filter(|other| other.target().array == scalar);
        matches!(region.arrays[scalar].kind, ArrayKind::Scalar { live_out: false, .. })
            && self.has_cell_for_each_lane(lanes)
            && region.arrays[scalar].rank == statement.depth()
            && writers.nth(1).is_none()
    }

    fn has_cell_for_each_lane(&self, lanes: &Lanes) -> bool {
        let place = &lanes.instance.run.places[lanes.instance.statement.target_index()];
        self.is_on_stack(place) && self.program.lane_stride(place) == Some(1)
    }
}
