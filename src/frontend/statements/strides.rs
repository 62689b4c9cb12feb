//! How an address that data chooses moves with each counter, as `b[column[at] * width + j]` does
//! with `j`.

use crate::frontend::symbolic::Evaluator;
use crate::llvm::{GepIndex, Opcode, Value};
use crate::model::{Int, NodeId, Operation, Poly, Region, Statement};

/// The most operations that are followed back from an address.
const DEEPEST: usize = 10;

/// The sense in which a value must grow by its slope.
#[derive(Clone, Copy)]
enum Reading {
    /// Modulo the size of the address space.
    Wrapping,
    Signed,
    Unsigned,
}

/// Sets the strides of all computed addresses. The variables in memory that are to become scalars
/// must be so already, since only then do they vary with the counters.
pub fn find(evaluator: &mut Evaluator, region: &mut Region) {
    for statement in region.statements.values_mut() {
        // The reads that an address needs come before it.
        for at in 0..statement.accesses.len() {
            let access = &statement.accesses[at];
            let Some((address, origin)) = access.address.zip(access.origin) else { continue };
            let site = evaluator.binding.values[origin];
            let data = if access.is_write { site.operand(0) } else { site };
            let Some(bytes) = evaluator.module.store_size(data.ty()).map(Int::from) else {
                continue;
            };
            let strides = (0..statement.depth()).map(|counter| {
                let varies =
                    statement.varying(&[counter], |at| statement.accesses[at].uses(counter));
                let mut slopes = Slopes { evaluator, statement, counter, varies };
                let slope = slopes.of(address, Reading::Wrapping, DEEPEST)?;
                (slope % bytes == 0).then_some(slope / bytes)
            });
            statement.accesses[at].strides = strides.collect();
        }
    }
}

struct Slopes<'a, 'e> {
    evaluator: &'a mut Evaluator<'e>,
    statement: &'a Statement,
    counter: usize,
    varies: Vec<bool>,
}

impl Slopes<'_, '_> {
    /// How much a node grows when the counter grows by one.
    fn of(&mut self, id: NodeId, reading: Reading, room: usize) -> Option<Int> {
        if !self.varies[id.index()] {
            return Some(0);
        }
        let node = &self.statement.nodes[id];
        let value = self.evaluator.binding.values[node.value];
        match &node.operation {
            Operation::Pointer(_, bytes) => self.of_poly(bytes),
            Operation::Index(poly) => self.of_poly(poly).filter(|_| self.is_exact(value, reading)),
            Operation::Apply(_, operands) => {
                self.of_operation(value, operands, reading, room.checked_sub(1)?)
            }
            _ => None,
        }
    }

    fn of_poly(&self, poly: &Poly) -> Option<Int> {
        poly.terms().try_fold(0, |sum, (monomial, aff)| {
            let slope = aff.slope(self.counter)?;
            (slope == 0 || monomial.is_empty()).then_some(sum + slope)
        })
    }

    /// Whether a counter is known not to wrap, with no further assumption.
    fn is_exact(&mut self, counter: Value, reading: Reading) -> bool {
        let signed = match reading {
            Reading::Wrapping => return true,
            Reading::Signed => true,
            Reading::Unsigned => false,
        };
        let plain = self.evaluator.read(counter);
        let exact = self.evaluator.read_exact(counter, counter, signed);
        plain.zip(exact).is_some_and(|(plain, exact)| plain.needs.includes(&exact.needs))
    }

    fn of_operation(
        &mut self,
        value: Value,
        operands: &[NodeId],
        reading: Reading,
        room: usize,
    ) -> Option<Int> {
        use Opcode::*;
        let keeps_reading = match reading {
            Reading::Wrapping => !value.is_a(LLVMOr) || value.no_signed_wrap(),
            Reading::Signed => value.no_signed_wrap(),
            Reading::Unsigned => value.no_unsigned_wrap(),
        };
        let constant = |at| value.operand(at).as_int().map(Int::from).filter(|&by| by >= 0);
        let module = self.evaluator.module;
        let mut slope = |at: usize, reading| self.of(operands[at], reading, room);
        match value.opcode()? {
            LLVMGetElementPtr => {
                let mut steps = value.gep_indices(module)?.into_iter().zip(1..);
                let base = slope(0, Reading::Wrapping)?;
                steps.try_fold(base, |sum, (step, at)| {
                    let GepIndex::Scaled(index, bytes) = step else { return Some(sum) };
                    let is_wide = index.ty().int_bits()? >= 64;
                    let reading = if is_wide { Reading::Wrapping } else { Reading::Signed };
                    sum.checked_add(slope(at, reading)?.checked_mul(bytes.into())?)
                })
            }
            LLVMSExt if !matches!(reading, Reading::Unsigned) => slope(0, Reading::Signed),
            LLVMZExt if value.no_unsigned_wrap() => slope(0, Reading::Signed),
            LLVMZExt => slope(0, Reading::Unsigned),
            _ if !keeps_reading => None,
            LLVMAdd | LLVMOr => slope(0, reading)?.checked_add(slope(1, reading)?),
            LLVMSub => slope(0, reading)?.checked_sub(slope(1, reading)?),
            LLVMMul => {
                let (at, by) = [(0, constant(1)), (1, constant(0))]
                    .into_iter()
                    .find_map(|(at, by)| Some((at, by?)))?;
                slope(at, reading)?.checked_mul(by)
            }
            LLVMShl => slope(0, reading)?.checked_mul(1 << constant(1).filter(|&by| by < 63)?),
            _ => None,
        }
    }
}
