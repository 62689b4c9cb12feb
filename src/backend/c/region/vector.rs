//! Vectors of instances in the vector types of clang and gcc, where those have the operations.

use itertools::Itertools;

use super::Loops;
use super::buffers::Home;
use super::statement::Instance;
use crate::backend::c::Wrote;
use crate::backend::c::expr::{Expr, Sign, Ty};
use crate::backend::c::operations::symbol;
use crate::backend::c::syntax::Stmt;
use crate::llvm::Opcode::*;
use crate::lower::{LANE, Place, Store};
use crate::model::{Action, Cond, Int, NodeId, OpKind, Operation, one_var};

struct Lanes {
    count: u32,
    lane: Ty,
    bytes: u64,
    vector: Ty,
    /// For each node, whether it differs from lane to lane.
    varies: Vec<bool>,
}

/// The lanes for values of this type. Integers are unsigned, and so may wrap.
pub fn lane_type(ty: &Ty) -> Option<Ty> {
    match ty {
        Ty::Int(bits @ ..=64, _) => Some(Ty::Int(*bits, Sign::Unsigned)),
        Ty::Float("float" | "double") => Some(ty.clone()),
        _ => None,
    }
}

impl Loops<'_, '_> {
    /// Nothing, if the statement has a mask, mixes types, or does more than arithmetic.
    pub(super) fn vector_run(
        &mut self,
        instance: &mut Instance,
        count: u32,
    ) -> Wrote<Option<Vec<Stmt>>> {
        let (run, statement) = (instance.run, instance.statement);
        let Action::Assign { target, value } = statement.action else { return Ok(None) };
        let ty = self.binding.values[statement.nodes[value].value].ty();
        let counters = run.counters.iter().positions(|counter| counter.uses(LANE)).collect_vec();
        let varies = statement.varying(&counters, |access| run.places[access].uses(LANE));
        let is_plain = statement.nodes.values().zip(&varies).filter(|(_, varies)| **varies).all(
            |(node, _)| {
                let original = self.binding.values[node.value];
                original.ty() == ty
                    && match node.operation {
                        Operation::Read(_) => true,
                        Operation::Apply(OpKind::MultiplyAdd, _) => !self.c.fuses(original),
                        Operation::Apply(..) => matches!(
                            original.opcode(),
                            Some(
                                LLVMFAdd
                                    | LLVMFSub
                                    | LLVMFMul
                                    | LLVMFDiv
                                    | LLVMFNeg
                                    | LLVMAdd
                                    | LLVMSub
                                    | LLVMMul
                                    | LLVMAnd
                                    | LLVMOr
                                    | LLVMXor
                            )
                        ),
                        _ => false,
                    }
            },
        );
        let (Some(lane), bytes) = (lane_type(&self.c.ty(ty)?), self.c.bytes(ty)?) else {
            return Ok(None);
        };
        let is_whole = run.mask == Cond::TRUE
            && statement.guard.is_always()
            && count.is_power_of_two()
            && count > 1;
        let is_affine = statement.accesses.iter().all(|access| access.address.is_none());
        if !(is_plain && is_whole && is_affine && self.is_contiguous(&run.places[target], bytes)) {
            return Ok(None);
        }
        let lanes =
            Lanes { vector: self.c.vector_type(&lane, bytes, count), count, lane, bytes, varies };
        instance.steps = Some(Vec::new());
        let stored = self.vector(instance, &lanes, value)?;
        let action =
            format!("{} = {}", self.in_memory(&lanes, &run.places[target])?, lanes.spread(stored));
        let written = instance.finish(action);
        Ok(Some(self.scoped(instance, written, true)))
    }

    fn is_contiguous(&self, place: &Place, bytes: u64) -> bool {
        self.program.lane_stride(place).map(|cells| cells * self.program.unit(place.store))
            == Some(bytes.into())
    }

    fn lane_address(&mut self, place: &Place, lane: u32) -> Wrote<Expr> {
        self.address(&place.substitute(&one_var(LANE, Int::from(lane).into())))
    }

    fn in_memory(&mut self, lanes: &Lanes, place: &Place) -> Wrote<Expr> {
        if let Store::Buffer(id) = place.store
            && let Home::Vector(variable, _) = &self.homes[&id]
            && variable.ty == lanes.vector
        {
            return Ok(variable.clone());
        } else if self.is_contiguous(place, lanes.bytes) {
            return Ok(self
                .lane_address(place, 0)?
                .prefixed(&format!("*({} *)", lanes.vector), lanes.vector.clone()));
        }
        let mut cell = |lane| {
            let address = self.lane_address(place, lane)?;
            Ok(self.c.cell(&address, &lanes.lane, lanes.bytes, false))
        };
        Ok(lanes.listed((0..lanes.count).map(&mut cell).collect::<Wrote<_>>()?))
    }

    /// A vector, or a scalar, which the compiler spreads over the lanes.
    fn vector(&mut self, instance: &mut Instance, lanes: &Lanes, id: NodeId) -> Wrote<Expr> {
        let node = &instance.statement.nodes[id];
        let operands = match &node.operation {
            _ if instance.values.contains_key(&id) && lanes.varies[id.index()] => {
                return self.node(instance, id);
            }
            Operation::Read(access) if lanes.varies[id.index()] => {
                return self.in_memory(lanes, &instance.run.places[*access]);
            }
            Operation::Apply(_, operands) if lanes.varies[id.index()] => operands,
            _ => {
                let scalar = self.node(instance, id)?;
                return Ok(match lanes.lane.bits() {
                    // C would promote it to a type that is too wide for the lanes.
                    Some(..32) => lanes.spread(scalar),
                    _ => scalar.to(&lanes.lane),
                });
            }
        };
        let operands: Vec<_> =
            operands.iter().map(|&operand| self.vector(instance, lanes, operand)).try_collect()?;
        let (ty, opcode) = (lanes.vector.clone(), self.binding.values[node.value].opcode());
        let value = match &operands[..] {
            [a, b] => a.infix(opcode.map_or("", symbol), b, ty),
            [a, b, c] => a.infix("*", b, ty.clone()).infix("+", c, ty),
            _ => operands[0].prefixed("-", ty),
        };
        Ok(if instance.is_shared(id) { self.keep(instance, id, value) } else { value })
    }
}

impl Lanes {
    fn listed(&self, lanes: Vec<Expr>) -> Expr {
        Expr::atom(
            format!(
                "({}){{{}}}",
                self.vector,
                lanes.iter().map(|lane| lane.passed_as(&self.lane)).join(", ")
            ),
            self.vector.clone(),
        )
    }

    fn spread(&self, value: Expr) -> Expr {
        if value.ty == self.vector { value } else { self.listed(vec![value; self.count as usize]) }
    }
}
