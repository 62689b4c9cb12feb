//! Integer operations on polynomials.

use super::{Evaluator, NeedKind, Sym};
use crate::llvm::Opcode::{self, *};
use crate::llvm::{IntPredicate, Value};
use crate::model::{Aff, Int, Poly, Premise};

impl Evaluator<'_> {
    pub(super) fn arithmetic(&mut self, value: Value, opcode: Opcode) -> Option<Sym> {
        let outside = self.inside(value).is_none();
        let (nsw, nuw) = (value.no_signed_wrap(), value.no_unsigned_wrap());
        let right = value.operands().get(1).and_then(|operand| operand.as_int()).map(Int::from);
        let power = right.filter(|bits| (0..63).contains(bits)).map(|bits| 1 << bits);
        match opcode {
            LLVMOr if !nsw => None,
            LLVMMul | LLVMShl if outside && !nsw && !nuw => None,
            LLVMAdd | LLVMOr => self.combine(value, |_, a, b| Some(a + b)),
            LLVMSub if value.operand(0).is_a(LLVMPtrToInt) && !outside => self.distance(value),
            LLVMSub => self.combine(value, |_, a, b| Some(a - b)),
            LLVMMul => self
                .unit_stride(value)
                .or_else(|| self.combine(value, |this, a, b| this.multiply(a, b))),
            LLVMShl => self.combine(value, |_, a, _| Some(a * power?)),
            LLVMXor if right == Some(-1) => self.combine(value, |_, a, b| Some(b - a)),
            LLVMZExt | LLVMSExt if !outside && value.operand(0).ty().int_bits() == Some(1) => {
                self.truth(value.operand(0), if opcode == LLVMZExt { 1 } else { -1 })
            }
            LLVMSExt => {
                Some(Sym { unsigned: false, ..self.read_exact(value.operand(0), value, true)? })
            }
            LLVMZExt => self.zero_extend(value),
            LLVMTrunc if !outside => {
                let wide = self.read(value.operand(0))?;
                Some(Sym { signed: wide.signed && nsw, unsigned: wide.unsigned && nuw, ..wide })
            }
            _ if outside => None,
            LLVMExtractValue if value.ty().int_bits()? > 1 => {
                Some(self.checked(value.operand(0))?.0)
            }
            LLVMAShr => self.divide(value, power?, true, Aff::floor_div),
            LLVMLShr => self.divide(value, power?, false, Aff::floor_div),
            LLVMUDiv if right.is_none() => self.rows_below(value),
            LLVMUDiv | LLVMSDiv => self.divide(value, right?, false, Aff::floor_div),
            LLVMURem | LLVMSRem if right.is_none() => self.wrapped(value),
            LLVMURem | LLVMSRem => self.divide(value, right?, false, Aff::modulo),
            LLVMAnd => self.mask(value, right?),
            LLVMSelect => self
                .extremum(value)
                .or_else(|| self.selected(value))
                .or_else(|| self.unless_marked(value)),
            LLVMCall => self
                .extremum(value)
                .or_else(|| self.folded(value))
                .or_else(|| self.whole_chunk(value)),
            _ => None,
        }
    }

    fn combine(
        &mut self,
        value: Value,
        operation: impl FnOnce(&mut Self, Poly, Poly) -> Option<Poly>,
    ) -> Option<Sym> {
        let (mut a, b) = (self.read(value.operand(0))?, self.read(value.operand(1))?);
        a.needs.extend(&b.needs);
        Some(Sym {
            base: None,
            poly: operation(self, a.poly, b.poly)?,
            signed: value.no_signed_wrap() && a.signed && b.signed,
            unsigned: value.no_unsigned_wrap() && a.unsigned && b.unsigned,
            needs: a.needs,
        })
    }

    /// The product. A sum such as `m + 2` becomes one parameter, so that it can be a row's length.
    pub(super) fn multiply(&mut self, a: Poly, b: Poly) -> Option<Poly> {
        if a.as_constant().is_some() || b.as_constant().is_some() {
            return a.times(&b);
        }
        if !a.is_invariant() && !b.is_invariant() {
            return self.square(&a, &b);
        }
        let [a, b] = [a, b].map(|side| {
            if !side.is_invariant() || side.terms().count() < 2 {
                return side;
            }
            // A counter that runs through planes steps by `rows * width + width`.
            let (content, common) = (side.content(), side.common_factors());
            let rest = side.divided(content);
            match rest.over(&common) {
                Some(sum) => Poly::term(&common, &self.derived(sum.into())) * content,
                None => Poly::from(self.derived(rest)) * content,
            }
        });
        a.times(&b).filter(|product| product.terms().all(|(monomial, _)| monomial.len() < 8))
    }

    fn zero_extend(&mut self, value: Value) -> Option<Sym> {
        let source = value.operand(0);
        let narrow = self.read(source)?;
        if narrow.poly.is_invariant() && source.ty().int_bits()? < 32 {
            return None;
        }
        let known = value.no_unsigned_wrap() && narrow.signed;
        let narrow = if known { narrow } else { self.exact(narrow, source, value, false)? };
        Some(Sym { signed: true, unsigned: true, ..narrow })
    }

    /// A quotient or remainder of something that varies, by a positive constant.
    fn divide(
        &mut self,
        value: Value,
        by: Int,
        signed: bool,
        operation: fn(&Aff, Int) -> Aff,
    ) -> Option<Sym> {
        let is_whole = by > 0 && self.read(value.operand(0))?.poly.content() % by == 0;
        // With nothing to round, the sign does not matter.
        let signed = signed || is_whole && value.is_a(LLVMSDiv);
        let mut sym = self.read_exact(value.operand(0), value, signed).filter(|_| by > 0)?;
        if matches!(value.opcode(), Some(LLVMSDiv | LLVMSRem)) {
            sym = self.exact(sym, value.operand(0), value, true)?;
        }
        let is_quotient = !matches!(value.opcode(), Some(LLVMURem | LLVMSRem));
        let poly = match sym.poly.as_affine() {
            _ if is_quotient && is_whole => sym.poly.divided(by),
            Some(aff) if aff.has_vars() => operation(&aff, by).into(),
            _ => return None,
        };
        Some(Sym { poly, signed: signed || by > 1, unsigned: !signed && sym.unsigned, ..sym })
    }

    /// `x & (2^n - 1)`: a remainder or, for 32 bits, how LLVM writes a truncated index.
    fn mask(&mut self, value: Value, mask: Int) -> Option<Sym> {
        let mut sym = self.read(value.operand(0)).filter(|_| mask > 0 && mask & (mask + 1) == 0)?;
        if mask >= i32::MAX.into() {
            let within = NeedKind::Within(Premise::NoWrap, sym.poly.clone(), 0, mask);
            sym.needs.push(value, self.site(value), within);
        } else {
            sym.poly = sym.poly.as_affine().filter(Aff::has_vars)?.modulo(mask + 1).into();
        }
        Some(Sym { signed: true, unsigned: true, ..sym })
    }

    /// A minimum or maximum, as an intrinsic or as `a < b ? a : b`.
    fn extremum(&mut self, value: Value) -> Option<Sym> {
        use IntPredicate::*;
        let operands = value.operands();
        let (signed, mut least, compared, chosen) = match value.intrinsic().as_deref() {
            Some(name @ ("llvm.smin" | "llvm.smax" | "llvm.umin" | "llvm.umax")) => (
                name.starts_with("llvm.s"),
                name.ends_with("min"),
                operands.clone(),
                &operands[..2],
            ),
            None if value.is_a(LLVMSelect) => {
                let (signed, less) = match operands[0].int_predicate()? {
                    LLVMIntSLT | LLVMIntSLE => (true, true),
                    LLVMIntSGT | LLVMIntSGE => (true, false),
                    LLVMIntULT | LLVMIntULE => (false, true),
                    LLVMIntUGT | LLVMIntUGE => (false, false),
                    _ => return None,
                };
                (signed, less, operands[0].operands(), &operands[1..])
            }
            _ => return None,
        };
        let mut result = Sym { signed, unsigned: !signed, ..Sym::default() };
        let mut read = |operand| {
            let sym = self.read_exact(operand, value, signed)?;
            result.needs.extend(&sym.needs);
            sym.poly.as_affine()
        };
        let (a, b) = (read(compared[0])?, read(compared[1])?);
        let (first, second) = (read(chosen[0])?, read(chosen[1])?);
        if (&first, &second) == (&b, &a) {
            least = !least;
        } else if (&first, &second) != (&a, &b) {
            return None;
        }
        let extremum = if least { a.minimum(b) } else { a.maximum(b) };
        // One of sizes alone is a parameter of its own, if the guard can compute it as it stands.
        (extremum.has_vars() || self.invariant(value).is_none())
            .then(|| Sym { poly: extremum.into(), ..result })
    }
}
