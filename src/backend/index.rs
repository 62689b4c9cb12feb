//! Index arithmetic: affine expressions, conditions and polynomials, in 64 bits.

use super::{Emitter, Unwritten, Written};
use crate::llvm::IntPredicate::{LLVMIntEQ, LLVMIntSGE, LLVMIntSLT};
use crate::llvm::Opcode::*;
use crate::llvm::Value;
use crate::model::{Aff, Atom, Cond, Int, Memory, Poly};

/// What becomes of an overflow.
#[derive(Clone, Copy)]
pub enum Arithmetic {
    /// There is none; lowering has shown that.
    Exact,
    Wrapping,
    /// It is recorded in this flag, and fails the guard.
    Checked(Value),
}

impl Emitter<'_> {
    pub(super) fn with<T>(
        &mut self,
        arithmetic: Arithmetic,
        write: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.arithmetic, arithmetic);
        let result = write(self);
        self.arithmetic = outer;
        result
    }

    pub(super) fn add(&mut self, a: Value, b: Value) -> Value {
        match self.arithmetic {
            _ if a.as_int() == Some(0) => b,
            _ if b.as_int() == Some(0) => a,
            Arithmetic::Exact => self.builder.add_nsw(a, b),
            Arithmetic::Wrapping => self.builder.binary(LLVMAdd, a, b),
            Arithmetic::Checked(flag) => self.checked("llvm.sadd.with.overflow", flag, a, b),
        }
    }

    pub(super) fn multiply(&mut self, a: Value, b: Value) -> Value {
        match self.arithmetic {
            _ if a.as_int() == Some(1) => b,
            _ if b.as_int() == Some(1) || a.as_int() == Some(0) => a,
            Arithmetic::Exact => self.builder.mul_nsw(a, b),
            Arithmetic::Wrapping => self.builder.binary(LLVMMul, a, b),
            Arithmetic::Checked(flag) => self.checked("llvm.smul.with.overflow", flag, a, b),
        }
    }

    fn checked(&mut self, intrinsic: &str, flag: Value, a: Value, b: Value) -> Value {
        let pair = self.builder.intrinsic(intrinsic, &[self.index], &[a, b]);
        self.arithmetic =
            Arithmetic::Checked(self.builder.binary(LLVMOr, self.builder.field(pair, 1), flag));
        self.builder.field(pair, 0)
    }

    pub(super) fn constant(&mut self, value: Int) -> Value {
        if let (Arithmetic::Checked(_), Err(_)) = (self.arithmetic, i64::try_from(value)) {
            self.arithmetic = Arithmetic::Checked(self.module.int(1).constant(1));
        }
        self.index.constant(value)
    }

    pub(super) fn aff(&mut self, aff: &Aff) -> Written<Value> {
        let mut sum = self.index.zero();
        // Parameters first and outer loops next, so that invariant parts can be hoisted.
        let (moving, fixed): (Vec<_>, Vec<_>) =
            aff.terms().partition(|(atom, _)| matches!(atom, Atom::Var(_)));
        for (atom, factor) in fixed.into_iter().chain(moving) {
            let (value, factor) = (self.atom(atom)?, self.constant(factor));
            let term = self.multiply(value, factor);
            sum = self.add(sum, term);
        }
        let constant = self.constant(aff.constant());
        Ok(self.add(sum, constant))
    }

    fn atom(&mut self, atom: &Atom) -> Written<Value> {
        Ok(match atom {
            Atom::Var(var) => {
                *self.vars.get(var).ok_or(Unwritten("a counter is used outside its loop"))?
            }
            Atom::Param(id) => self.param(*id)?,
            Atom::Floor(inner, divisor) if divisor.count_ones() == 1 => {
                let value = self.aff(inner)?;
                self.builder.binary(LLVMAShr, value, self.index.constant(divisor.ilog2().into()))
            }
            Atom::Floor(inner, divisor) => {
                // For negative x, floor(x / d) is !(!x / d).
                let (value, divisor) = (self.aff(inner)?, self.constant(*divisor));
                let sign = self.builder.binary(LLVMAShr, value, self.index.constant(63));
                let quotient = self.builder.binary(
                    LLVMUDiv,
                    self.builder.binary(LLVMXor, value, sign),
                    divisor,
                );
                self.builder.binary(LLVMXor, quotient, sign)
            }
            Atom::Min(pair) => {
                let (a, b) = (self.aff(&pair[0])?, self.aff(&pair[1])?);
                self.builder.select(self.builder.compare(LLVMIntSLT, a, b), a, b)
            }
            Atom::If(cond, pair) => {
                let (cond, yes, no) = (self.cond(cond)?, self.aff(&pair[0])?, self.aff(&pair[1])?);
                self.builder.select(cond, yes, no)
            }
        })
    }

    pub(super) fn cond(&mut self, cond: &Cond) -> Written<Value> {
        let (parts, opcode) = match cond {
            Cond::NonNegative(aff) | Cond::Zero(aff) => {
                let (moving, bound) =
                    (self.aff(&(aff.clone() - aff.constant()))?, self.constant(-aff.constant()));
                let predicate = if matches!(cond, Cond::Zero(_)) { LLVMIntEQ } else { LLVMIntSGE };
                return Ok(self.builder.compare(predicate, moving, bound));
            }
            Cond::All(parts) => (parts, LLVMAnd),
            Cond::Any(parts) => (parts, LLVMOr),
        };
        let values = parts.iter().map(|part| self.cond(part)).collect::<Written<Vec<_>>>()?;
        let joined = values.into_iter().reduce(|a, b| self.builder.binary(opcode, a, b));
        Ok(joined.unwrap_or_else(|| self.module.int(1).constant((opcode == LLVMAnd).into())))
    }

    pub(super) fn poly(&mut self, poly: &Poly) -> Written<Value> {
        poly.terms().try_fold(self.index.zero(), |sum, (monomial, aff)| {
            let mut term = self.aff(aff)?;
            for &id in monomial {
                let factor = self.param(id)?;
                term = self.multiply(term, factor);
            }
            Ok(self.add(sum, term))
        })
    }

    /// The number of cells from an array's base, or its row's, to the one at `subscripts`.
    pub(super) fn cells_before(&mut self, memory: &Memory, subscripts: &[Aff]) -> Written<Value> {
        let Some((last, others)) = subscripts.split_last().filter(|_| memory.has_strides) else {
            return self.row_major(subscripts, &memory.sizes);
        };
        others.iter().zip(&memory.sizes).try_fold(self.aff(last)?, |sum, (subscript, stride)| {
            let (subscript, stride) = (self.aff(subscript)?, self.aff(stride)?);
            let cells = self.multiply(subscript, stride);
            Ok(self.add(sum, cells))
        })
    }

    /// The number of cells before the one at `subscripts`, given the lengths of the inner dimensions.
    pub(super) fn row_major(&mut self, subscripts: &[Aff], lengths: &[Aff]) -> Written<Value> {
        if let [row, column] = subscripts
            && let Some([a, b]) = Memory::doubled_start(lengths, row)
        {
            let (a, b, column) = (self.aff(&a)?, self.aff(&b)?, self.aff(column)?);
            let doubled = self.multiply(a, b);
            let start = self.builder.binary(LLVMAShr, doubled, self.index.constant(1));
            return Ok(self.add(start, column));
        }
        // The quotient and the remainder that collapsed loops leave add up to their counter.
        if let ([outer @ .., row, cell], [longer @ .., length]) = (subscripts, lengths)
            && let Some(length) = length.as_constant().filter(|_| !cell.is_linear())
            && let Some(flat) = Some(row.clone() * length + cell.clone()).filter(Aff::is_linear)
        {
            let mut longer = longer.to_vec();
            longer.last_mut().into_iter().for_each(|rows| *rows = rows.clone() * length);
            return self.row_major(&[outer, &[flat]].concat(), &longer);
        }
        let Some((first, rest)) = subscripts.split_first() else { return Ok(self.index.zero()) };
        rest.iter().zip(lengths).try_fold(self.aff(first)?, |rows, (subscript, length)| {
            let (length, subscript) = (self.aff(length)?, self.aff(subscript)?);
            let start = self.multiply(rows, length);
            Ok(self.add(start, subscript))
        })
    }
}
