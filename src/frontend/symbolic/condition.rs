//! Branch conditions as sets of iterations.

use super::{Base, Evaluator, NeedKind, Needs};
use crate::llvm::IntPredicate::{self, *};
use crate::llvm::{Opcode, Value};
use crate::model::{Aff, Cond, Int, ParamSource, Poly, Premise};

/// A comparison, as `difference` against zero.
struct Comparison {
    difference: Poly,
    /// `>=` if none, else `==` if true and `!=` if false.
    equality: Option<bool>,
}

impl Evaluator<'_> {
    /// When `value` is true. Only a loop's `exit` may compare pointers to different objects.
    pub fn condition(&mut self, value: Value, exit: bool, needs: &mut Needs) -> Option<Cond> {
        self.of_counters(value, exit, needs).or_else(|| if exit { None } else { self.flag(value) })
    }

    /// A test that no iteration changes, as of a `bool` or a pointer that may be null, as a parameter.
    fn flag(&mut self, test: Value) -> Option<Cond> {
        /// Each flag may double the cases of a domain.
        const MOST: usize = 3;
        let (first, needs) = self.invariant(test).filter(|_| !self.distrusted.contains(&test))?;
        let source = ParamSource::Value(self.binding.id(first));
        let flags = self.params.values().filter(|param| param.range == Some((-1, 0)));
        let has_room = flags.filter(|param| param.source != source).count() < MOST;
        let flag = (needs.0.is_empty() && has_room).then(|| self.opaque(test))??;
        Some(flag.poly.as_affine()?.at_most(-1))
    }

    fn of_counters(&mut self, value: Value, exit: bool, needs: &mut Needs) -> Option<Cond> {
        if let Some(constant) = value.as_int() {
            return Some(Cond::from(constant != 0));
        }
        if !self.is_transparent(value) {
            return None;
        }
        if let Some(predicate) = value.int_predicate() {
            let Comparison { difference, equality } =
                self.comparison(value, predicate, exit, needs)?;
            let Some(difference) = self.affine(&difference) else {
                return (exit && equality.is_none())
                    .then(|| self.has_rows_left(difference, value, needs))?;
            };
            return Some(match equality {
                None => difference.at_least(0),
                Some(true) => difference.equals(0),
                Some(false) => difference.equals(0).negated(),
            });
        }
        self.depth += Self::DEEPEST / 8;
        let mut part = |at| self.condition(value.operand(at), exit, needs);
        let mut parts = || match value.opcode()? {
            Opcode::LLVMAnd => Some(part(0)?.and(part(1)?)),
            Opcode::LLVMOr => Some(Cond::any([part(0)?, part(1)?])),
            Opcode::LLVMXor if value.operand(1).as_int() == Some(-1) => Some(part(0)?.negated()),
            Opcode::LLVMSelect => match (part(0)?, part(1)?, part(2)?) {
                (test, yes, no) if yes == Cond::TRUE => Some(Cond::any([test, no])),
                (test, yes, no) => Some(Cond::any([test.negated().and(no), test.and(yes)])),
            },
            _ => None,
        };
        let cond = parts();
        self.depth -= Self::DEEPEST / 8;
        cond
    }

    /// Records the need that the check `value`, made in `block`, always comes out as `expected`.
    pub fn never_fails(
        &mut self,
        value: Value,
        expected: bool,
        block: usize,
        needs: &mut Needs,
    ) -> Option<()> {
        let mut own = Needs::default();
        let kind = if let Some(cond) = self.condition(value, false, &mut own) {
            NeedKind::Holds(Premise::NoFailure, if expected { cond } else { cond.negated() })
        } else if value.is_a(if expected { Opcode::LLVMAnd } else { Opcode::LLVMOr })
            && self.is_transparent(value)
        {
            self.depth += Self::DEEPEST / 8;
            let both = (value.operands().into_iter())
                .try_for_each(|part| self.never_fails(part, expected, block, needs));
            self.depth -= Self::DEEPEST / 8;
            return both;
        } else if let Some(operation) = overflow_check(value).filter(|_| !expected) {
            let (sym, low, high) = self.checked(operation)?;
            own = sym.needs;
            NeedKind::Within(Premise::NoFailure, sym.poly, low, high)
        } else {
            let predicate = value.int_predicate().filter(|_| self.is_transparent(value))?;
            let Comparison { difference, equality: None } =
                self.comparison(value, predicate, false, &mut own)?
            else {
                return None;
            };
            let difference = if expected { difference } else { difference * -1 - Poly::from(1) };
            NeedKind::Within(Premise::NoFailure, difference, 0, Int::from(i64::MAX))
        };
        needs.extend(&own);
        needs.push(value, block, kind);
        Some(())
    }

    /// The true result of an `llvm.*.with.overflow` call, and the range of its type.
    pub(super) fn checked(&mut self, call: Value) -> Option<(super::Sym, Int, Int)> {
        let name = call.intrinsic().filter(|_| self.is_transparent(call))?;
        let name = name.strip_prefix("llvm.")?.strip_suffix(".with.overflow")?;
        let signed = name.starts_with('s');
        let mut a = self.read_exact(call.operand(0), call, signed)?;
        let b = self.read_exact(call.operand(1), call, signed)?;
        a.needs.extend(&b.needs);
        let poly = match &name[1..] {
            "add" => a.poly + b.poly,
            "sub" => a.poly - b.poly,
            _ => self.multiply(a.poly, b.poly)?,
        };
        let count: Int = 1 << call.operand(0).ty().int_bits()?;
        let low = if signed { -count / 2 } else { 0 };
        Some((super::Sym { poly, needs: a.needs, ..Default::default() }, low, low + count - 1))
    }

    fn comparison(
        &mut self,
        value: Value,
        predicate: IntPredicate,
        exit: bool,
        needs: &mut Needs,
    ) -> Option<Comparison> {
        let (left, right) = (value.operand(0), value.operand(1));
        let (mut a, mut b) = (self.read(left)?, self.read(right)?);
        if a.row_offsets() != b.row_offsets() {
            return None;
        }
        if let Some(loads) = a.row().zip(b.row()).map(|(a, b)| [a.load, b.load])
            && loads[0] != loads[1]
        {
            exit.then(|| needs.push(value, self.site(value), NeedKind::SameRow(loads)))?;
        }
        if let (Some(from), Some(to)) = (&a.base, &b.base) {
            if from.row.is_none()
                && let Some(length) = self.offset_of(to.pointer, from.pointer, needs)
            {
                b.poly = b.poly + length;
            } else if from.pointer != to.pointer {
                // A phi whose step is being worked out stands for itself, and is no fixed base.
                let is_fixed = |base: &Base| !self.invariants.is_open(base.pointer);
                let exit = exit && from.row.is_none() && is_fixed(from) && is_fixed(to);
                let [from, to] = [from, to].map(|base| self.binding.id(base.pointer));
                let distance = exit
                    .then(|| self.param(ParamSource::Distance(from, to), "bytes".into(), None))?;
                a.poly = a.poly + distance.into();
            }
        } else {
            let signed = match predicate {
                LLVMIntEQ | LLVMIntNE => !(a.unsigned && b.unsigned),
                _ => matches!(predicate, LLVMIntSGT | LLVMIntSGE | LLVMIntSLT | LLVMIntSLE),
            };
            (a, b) = (self.exact(a, left, value, signed)?, self.exact(b, right, value, signed)?);
        }
        needs.extend(&a.needs);
        needs.extend(&b.needs);
        let excess = a.poly - b.poly;
        let (difference, equality) = match predicate {
            LLVMIntEQ => (excess, Some(true)),
            LLVMIntNE => (excess, Some(false)),
            LLVMIntSGE | LLVMIntUGE => (excess, None),
            LLVMIntSGT | LLVMIntUGT => (excess - Poly::from(1), None),
            LLVMIntSLE | LLVMIntULE => (excess * -1, None),
            LLVMIntSLT | LLVMIntULT => (excess * -1 - Poly::from(1), None),
        };
        Some(Comparison { difference, equality })
    }

    /// The polynomial as an affine expression, with a new parameter for each product of others.
    pub fn affine(&mut self, poly: &Poly) -> Option<Aff> {
        if poly.terms().any(|(monomial, aff)| !monomial.is_empty() && aff.as_constant().is_none()) {
            return None;
        }
        poly.terms().try_fold(Aff::default(), |sum, (monomial, aff)| {
            Some(
                sum + match monomial.len() {
                    0 => aff.clone(),
                    _ => self.derived(Poly::term(monomial, &1.into())) * aff.as_constant()?,
                },
            )
        })
    }
}

/// The call whose overflow flag `value` is.
fn overflow_check(value: Value) -> Option<Value> {
    value.is_a(Opcode::LLVMExtractValue).then(|| value.operand(0))
}
