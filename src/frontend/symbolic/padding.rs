//! Windows with a stride and padding, whose rows are tested as in `y * stride + i - pad >= 0`.
//!
//! No set of iterations describes that test while the stride is unknown. Most layers have a stride
//! of 1, so that is assumed.

use itertools::Itertools;

use super::{Evaluator, NeedKind, Sym};
use crate::llvm::IntPredicate::*;
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::Premise;

/// The most terms that are added to the product before it is tested.
const TERMS: usize = 3;

impl Evaluator<'_> {
    /// A counter times the stride of such a window, as the counter.
    pub(super) fn unit_stride(&mut self, product: Value) -> Option<Sym> {
        let block = self.inside(product)?;
        let (a, b) = (self.read(product.operand(0))?, self.read(product.operand(1))?);
        let (stride, mut counter) = if a.poly.is_invariant() { (a, b) } else { (b, a) };
        let length = stride.poly.as_affine().filter(|length| length.as_constant().is_none())?;
        let outer = (0..self.cfg.loops.len()).rfind(|&id| counter.poly.uses(id))?;
        (!length.has_vars() && self.is_padded(product, outer)).then_some(())?;
        counter.needs.extend(&stride.needs);
        counter.needs.push(product, block, NeedKind::Holds(Premise::UnitStride, length.equals(1)));
        Some(counter)
    }

    /// Whether sums of `product` gain the counter of a loop within `outer`, lose a size, and are
    /// tested as signed numbers.
    fn is_padded(&mut self, product: Value, outer: usize) -> bool {
        let (mut sums, mut terms, mut is_tested) = (vec![product], Vec::new(), false);
        for _ in 0..=TERMS {
            sums = sums.into_iter().flat_map(Value::users).unique().collect();
            is_tested |= sums.iter().filter_map(|test| test.int_predicate()).any(|predicate| {
                matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE)
            });
            sums.retain(|&sum| is_sum(sum));
            terms.extend(&sums);
        }
        let parts =
            terms.iter().flat_map(|sum: &Value| sum.operands()).filter(|&part| is_sum(part));
        let sums = parts.chain(terms.iter().copied()).collect_vec();
        let (cfg, within) = (self.cfg, &self.cfg.loops[outer].blocks);
        let is_inner_counter = |term: Value| {
            let block = cfg.block_of(term).filter(|_| term.is_a(LLVMPHI));
            let id = block.filter(|at| within.contains(at)).and_then(|at| cfg.headed_by(at));
            id.is_some_and(|id| id != outer)
        };
        is_tested
            && sums.iter().flat_map(|sum| sum.operands()).any(is_inner_counter)
            && sums.iter().any(|sum| sum.is_a(LLVMSub) && self.invariant(sum.operand(1)).is_some())
    }
}

fn is_sum(value: Value) -> bool {
    value.is_a(LLVMAdd) || value.is_a(LLVMSub)
}
