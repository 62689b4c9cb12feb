//! The lengths of parts of an array, as iterators, spans and chunks compute them.

use super::{Evaluator, NeedKind, Needs, Sym};
use crate::llvm::IntPredicate::LLVMIntEQ;
use crate::llvm::{GepIndex, Opcode, Value};
use crate::model::{Int, Poly, Premise};

impl Evaluator<'_> {
    /// `end - begin`, for two addresses in one array.
    pub(super) fn distance(&mut self, difference: Value) -> Option<Sym> {
        let is_whole = difference.ty().int_bits() == Some(8 * self.module.pointer_bytes());
        let mut address = |at| {
            let bits =
                Some(difference.operand(at)).filter(|bits| bits.is_a(Opcode::LLVMPtrToInt))?;
            self.read(bits.operand(0)).filter(|_| is_whole)
        };
        let (Sym { base: last, mut poly, mut needs, .. }, begin) = (address(0)?, address(1)?);
        let (first, last) = (begin.base?, last?);
        if !first.is_same(&last) {
            (first.row.is_none() && last.row.is_none()).then_some(())?;
            poly = poly + self.offset_of(last.pointer, first.pointer, &mut needs)?;
        }
        needs.extend(&begin.needs);
        Some(Sym { poly: poly - begin.poly, needs, ..Sym::default() })
    }

    /// The bytes from `begin` to `end`, if that was computed before the loops as `begin + n`.
    pub(super) fn offset_of(
        &mut self,
        end: Value,
        begin: Value,
        needs: &mut Needs,
    ) -> Option<Poly> {
        let [GepIndex::Scaled(count, bytes)] = end.gep_indices(self.module)?[..] else {
            return None;
        };
        let is_known = self.inside(end).is_none() && self.is_transparent(end) && end.is_inbounds();
        (is_known && end.operand(0) == begin).then_some(())?;
        let count = self.read_exact(count, end, true)?;
        needs.extend(&count.needs);
        Some(count.poly * Int::from(bytes))
    }

    /// `count == dynamic_extent ? rest : count`, on the assumption that a count was given.
    pub(super) fn unless_marked(&mut self, select: Value) -> Option<Sym> {
        let [test, _, count] = select.operands()[..] else { return None };
        let is_marker = test.int_predicate() == Some(LLVMIntEQ)
            && test.operand(0) == count
            && test.operand(1).as_int() == Some(-1);
        let mut sym = self.read(count).filter(|sym| is_marker && sym.poly.is_invariant())?;
        let mut needs = Needs::default();
        let marked = self.condition(test, false, &mut needs)?;
        needs.push(
            select,
            self.site(select),
            NeedKind::Holds(Premise::UsualLength, marked.negated()),
        );
        sym.needs.extend(&needs);
        Some(sym)
    }

    /// `min(size, length - i * size)`, on the assumption that the last chunk is whole too.
    pub(super) fn whole_chunk(&mut self, call: Value) -> Option<Sym> {
        call.intrinsic().filter(|name| name == "llvm.umin")?;
        let [a, b] = [0, 1].map(|at| self.read_exact(call.operand(at), call, false));
        let (mut size, rest) = match (a?, b?) {
            (a, b) if a.poly.is_invariant() => (a, b),
            (a, b) => (b, a),
        };
        let is_chunk = size.poly.is_invariant()
            && !rest.poly.is_invariant()
            && rest.poly.as_affine().is_none();
        is_chunk.then_some(())?;
        size.needs.extend(&rest.needs);
        let spare = rest.poly - size.poly.clone();
        let whole = NeedKind::Within(Premise::UsualLength, spare, 0, Int::from(i64::MAX));
        size.needs.push(call, self.site(call), whole);
        Some(size)
    }
}
