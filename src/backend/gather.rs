//! Vectors of elements whose addresses data chooses.

use itertools::Itertools;

use super::statement::Instance;
use super::vector::Lanes;
use super::{Emitter, Written};
use crate::llvm::Opcode::{LLVMGetElementPtr, LLVMSExt, LLVMZExt};
use crate::llvm::{Type, Value};
use crate::lower::LANE;
use crate::model::{Int, NodeId, Operation, one_var};

impl Emitter<'_> {
    /// One load if the lanes' elements are neighbours, as in `b[column[at] * width + j]` along `j`,
    /// and else one for each lane.
    pub(super) fn load_computed(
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
        let (name, pointers) = if stride == Some(1) && lanes.has_first {
            let first = run.substitute(&one_var(LANE, 0.into()));
            let mut instance = Instance { run: &first, ..lanes.instance.clone() };
            ("llvm.masked.load", self.node(&mut instance, address)?)
        } else {
            let pointers = self.lane_by_lane(lanes.count, |this, lane| {
                this.in_lane(lanes, address, lane as u32)
            })?;
            ("llvm.masked.gather", pointers)
        };
        let ty = element.vector(lanes.count);
        match lanes.mask {
            None if pointers.ty().is_vector() => self.lane_by_lane(lanes.count, |this, lane| {
                let load = this.builder.load(element, this.builder.lane(pointers, lane as u32));
                Ok(this.annotate(load, access, place))
            }),
            None => Ok(self.annotate(self.builder.load(ty, pointers), access, place)),
            Some(mask) => {
                let arguments = [pointers, mask, ty.zero()];
                let call = self.builder.intrinsic(name, &[ty, pointers.ty()], &arguments);
                self.builder.align_argument(call, 0, self.lane_alignment(access, place, element));
                Ok(self.annotate(call, access, place))
            }
        }
    }

    /// A part of an address, in one lane. Indices are computed as vectors until they are widened.
    fn in_lane(&mut self, lanes: &mut Lanes, id: NodeId, lane: u32) -> Written<Value> {
        let (run, statement) = (lanes.instance.run, lanes.instance.statement);
        let original = self.binding.values[statement.nodes[id].value];
        let is_step = matches!(original.opcode(), Some(LLVMGetElementPtr | LLVMSExt | LLVMZExt));
        match &statement.nodes[id].operation {
            _ if !lanes.varies(id) => self.node(&mut lanes.instance, id),
            Operation::Index(_) | Operation::Pointer(..) => {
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
