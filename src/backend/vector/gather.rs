//! Vectors of elements whose addresses data chooses.

use itertools::Itertools;

use super::Lanes;
use crate::backend::statement::Instance;
use crate::backend::{Emitter, Written};
use crate::llvm::IntPredicate::{LLVMIntNE, LLVMIntUGT};
use crate::llvm::Opcode::{LLVMAdd, LLVMGetElementPtr, LLVMOr, LLVMSExt, LLVMZExt};
use crate::llvm::{GepIndex, Type, Value};
use crate::lower::{LANE, Store};
use crate::model::{Int, NodeId, Operation, one_var};

impl Emitter<'_> {
    /// One load if the lanes' elements are neighbours, as in `b[column[at] * width + j]` along `j`,
    /// and else one for each lane.
    pub fn load_computed(
        &mut self,
        lanes: &mut Lanes,
        at: usize,
        address: NodeId,
        element: Type,
    ) -> Written<Value> {
        let (run, statement) = (lanes.instance.run, lanes.instance.statement);
        let (access, place) = (&statement.accesses[at], &run.places[at]);
        let mut moving = run.counters.iter().enumerate().filter(|(_, value)| value.uses(LANE));
        let stride = moving.try_fold(0, |sum: Int, (counter, value)| {
            sum.checked_add(value.slope(LANE)?.checked_mul(access.computed_stride(counter)?)?)
        });
        if stride.is_none()
            && lanes.mask.is_none()
            && let Some(index) = self.element_index(lanes, address, element)
        {
            return self.load_shifted(lanes, at, [address, index], element);
        }
        let (name, pointers) = if stride == Some(1) && lanes.has_first {
            let first = run.substitute(&one_var(LANE, 0.into()));
            let mut instance = Instance { run: &first, ..lanes.instance.clone() };
            ("llvm.masked.load", self.node(&mut instance, address)?)
        } else if lanes.mask.is_none() {
            return self.load_each(lanes, at, address, element);
        } else {
            let pointers = self.lane_by_lane(lanes.count, |this, lane| {
                this.in_lane(lanes, address, lane as u32)
            })?;
            ("llvm.masked.gather", pointers)
        };
        let ty = element.vector(lanes.count);
        match lanes.mask {
            None => Ok(self.annotate(self.builder.load(ty, pointers), access, place)),
            Some(mask) => {
                let arguments = [pointers, mask, ty.zero()];
                let call = self.builder.intrinsic(name, &[ty, pointers.ty()], &arguments);
                self.builder.align_argument(call, 0, self.lane_alignment(access, place, element));
                Ok(self.annotate(call, access, place))
            }
        }
    }

    fn load_each(
        &mut self,
        lanes: &mut Lanes,
        at: usize,
        address: NodeId,
        element: Type,
    ) -> Written<Value> {
        let (run, statement) = (lanes.instance.run, lanes.instance.statement);
        self.lane_by_lane(lanes.count, |this, lane| {
            let pointer = this.in_lane(lanes, address, lane as u32)?;
            let load = this.builder.load(element, pointer);
            Ok(this.annotate(load, &statement.accesses[at], &run.places[at]))
        })
    }

    /// The integer that counts elements in an address, if all else in it is the same in all lanes.
    /// Narrow ones are left out: they are data, such as pixels, and seldom consecutive.
    fn element_index(&self, lanes: &Lanes, address: NodeId, element: Type) -> Option<NodeId> {
        let nodes = &lanes.instance.statement.nodes;
        let Operation::Apply(_, operands) = &nodes[address].operation else { return None };
        let steps = self.binding.values[nodes[address].value].gep_indices(self.module)?;
        let at = operands.iter().positions(|&part| lanes.varies(part)).exactly_one().ok()?;
        let Some(step) = at.checked_sub(1) else {
            return self.element_index(lanes, operands[0], element);
        };
        let &GepIndex::Scaled(_, bytes) = steps.get(step)? else { return None };
        let value = |id: NodeId| self.binding.values[nodes[id].value];
        let index = match &nodes[operands[at]].operation {
            Operation::Apply(_, narrow)
                if matches!(value(operands[at]).opcode(), Some(LLVMSExt | LLVMZExt)) =>
            {
                narrow[0]
            }
            _ => operands[at],
        };
        let is_element = self.module.store_size(element).map(Int::from) == Some(bytes.into());
        (is_element && value(index).ty().int_bits()? >= 32).then_some(index)
    }

    /// One load if the lanes' indices turn out to be consecutive, as those of a table of neighbours
    /// are away from the borders.
    fn load_shifted(
        &mut self,
        lanes: &mut Lanes,
        at: usize,
        [address, index]: [NodeId; 2],
        element: Type,
    ) -> Written<Value> {
        let (run, statement) = (lanes.instance.run, lanes.instance.statement);
        let indices = self.vector(lanes, index)?;
        let first = self.builder.lane(indices, 0);
        let steps = first.ty().constants((0..lanes.count).map(Int::from));
        let expected = self.builder.binary(LLVMAdd, self.builder.splat(first, lanes.count), steps);
        let strays = self.any(self.builder.compare(LLVMIntNE, indices, expected));
        // Indices that wrap round, as signed or as unsigned numbers, are far apart.
        let greatest = first.ty().constant(Int::from(i32::MAX) - Int::from(lanes.count));
        let may_wrap = self.builder.compare(LLVMIntUGT, first, greatest);
        let [scattered, shifted, after] =
            ["scattered", "shifted", "after"].map(|name| self.block(name));
        self.builder.branch(self.builder.binary(LLVMOr, strays, may_wrap), scattered, shifted);

        self.builder.move_to(shifted);
        let (ty, pointer) =
            (element.vector(lanes.count), self.in_lane(&mut lanes.clone(), address, 0)?);
        let whole = self.builder.load(ty, pointer);
        let whole =
            (self.annotate(whole, &statement.accesses[at], &run.places[at]), self.builder.block());
        self.builder.jump(after);
        self.builder.move_to(scattered);
        let each =
            (self.load_each(&mut lanes.clone(), at, address, element)?, self.builder.block());
        self.builder.jump(after);
        self.builder.move_to(after);
        Ok(self.builder.phi(ty, &[whole, each]))
    }

    /// A part of an address, in one lane. Indices are computed as vectors until they are widened.
    fn in_lane(&mut self, lanes: &mut Lanes, id: NodeId, lane: u32) -> Written<Value> {
        let (run, statement) = (lanes.instance.run, lanes.instance.statement);
        let original = self.binding.values[statement.nodes[id].value];
        // To load an index again is quicker than to take it out of a vector.
        let is_whole = lanes.mask.is_none() && run.stand_ins.is_none();
        let is_step = matches!(original.opcode(), Some(LLVMGetElementPtr | LLVMSExt | LLVMZExt))
            || is_whole && original.is_a(LLVMAdd);
        let is_own = |operation: &Operation| match operation {
            Operation::Read(at) => {
                let is_array = matches!(run.places[*at].store, Store::Array(_));
                is_whole && is_array && statement.accesses[*at].address.is_none()
            }
            _ => matches!(operation, Operation::Index(_) | Operation::Pointer(..)),
        };
        match &statement.nodes[id].operation {
            _ if !lanes.varies(id) => self.node(&mut lanes.instance, id),
            operation if is_own(operation) => {
                let run = &run.substitute(&one_var(LANE, Int::from(lane).into()));
                self.node(&mut Instance { run, ..lanes.instance.clone() }, id)
            }
            Operation::Apply(_, operands) if is_step => {
                let operands: Vec<_> =
                    operands.iter().map(|&part| self.in_lane(lanes, part, lane)).try_collect()?;
                Ok(self.builder.copy(original, &operands))
            }
            _ => {
                let vector = self.vector(lanes, id)?;
                Ok(self.builder.lane(vector, lane))
            }
        }
    }
}
