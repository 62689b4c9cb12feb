//! One operation of the IR as an expression, with the casts that keep its meaning.

use itertools::Itertools;

use super::expr::{Expr, Level, Sign, Ty};
use super::symbols::quoted;
use super::{Inexpressible, Writer, Wrote};
use crate::frontend::ComplexPart;
use crate::llvm::IntPredicate::*;
use crate::llvm::Opcode::*;
use crate::llvm::{Opcode, Value};
use crate::model::Part;

/// Gives an instruction's operand by its position.
pub type Operands<'o, 'a> = &'o mut dyn FnMut(&mut Writer<'a>, usize) -> Wrote<Expr>;

/// The most letters in one expression, which repeats the operands that it shares.
const LONGEST: usize = 1 << 16;

/// The intrinsics that C's library has, and their names there.
const MATHEMATICS: [(&str, &str); 3] = [("minnum", "fmin"), ("maxnum", "fmax"), ("fmuladd", "fma")];
const SAME_NAME: &str = "fma fabs sqrt copysign floor ceil trunc rint nearbyint round roundeven sin cos tan \
    asin acos atan atan2 sinh cosh tanh exp exp2 exp10 log log2 log10 pow powi ldexp";

impl<'a> Writer<'a> {
    /// What `instruction` computes. If it `wraps`, its promise not to overflow is void.
    pub(super) fn apply(
        &mut self,
        instruction: Value,
        operand: Operands<'_, 'a>,
        wraps: bool,
    ) -> Wrote<Expr> {
        let result = match instruction.opcode() {
            Some(LLVMGetElementPtr) => self.element_address(instruction, operand)?,
            Some(LLVMCall) => self.call(instruction, operand)?,
            Some(opcode) => {
                let count = instruction.operands().len();
                let operands: Vec<_> = (0..count).map(|at| operand(self, at)).try_collect()?;
                self.compute(instruction, opcode, &operands, wraps)?
            }
            None => return Err(unknown(instruction)),
        };
        Some(result)
            .filter(|result| result.text.len() <= LONGEST)
            .ok_or(Inexpressible::new("an expression that is too long"))
    }

    fn compute(
        &mut self,
        instruction: Value,
        opcode: Opcode,
        operands: &[Expr],
        wraps: bool,
    ) -> Wrote<Expr> {
        let ty = self.ty(instruction.ty())?;
        let is_lanewise = matches!(opcode, LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFNeg);
        let is_whole = matches!(
            opcode,
            LLVMLoad | LLVMBitCast | LLVMFreeze | LLVMExtractElement | LLVMInsertElement
        );
        if instruction.operands().iter().any(|input| input.ty().is_vector())
            && !is_lanewise
            && !is_whole
        {
            return Err(unknown(instruction));
        }
        Ok(match (opcode, operands) {
            (LLVMLoad, [address]) => self.accessed(instruction, address, &ty)?,
            (LLVMFreeze, [value]) => value.clone(),
            (LLVMSelect, [test, yes, no]) => match (&ty, yes.constant(), no.constant()) {
                (Ty::Bool, Some(1), _) => Expr::any([test.clone(), no.clone()]),
                (Ty::Bool, _, Some(0)) => Expr::all([test.clone(), yes.clone()]),
                _ => {
                    let ty = if yes.ty == no.ty && !ty.is_pointer() { yes.ty.clone() } else { ty };
                    test.choice(&yes.to(&ty), &no.to(&ty), ty)
                }
            },
            (LLVMICmp, [a, b]) => {
                compare_integers(instruction, a, b).ok_or_else(|| unknown(instruction))?
            }
            (LLVMFCmp, [a, b]) => {
                compare_floats(instruction.float_outcomes().unwrap_or_default(), a, b)
            }
            (LLVMFNeg, [value]) => value.prefixed("-", ty),
            (LLVMFRem, [a, b]) => {
                Expr::call(&format!("__builtin_fmod{}", suffix(&ty)), &[a.clone(), b.clone()], ty)
            }
            (LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv, [a, b]) => {
                rounded(a.infix(symbol(opcode), b, ty))
            }
            (LLVMTrunc, [value]) if ty == Ty::Bool => {
                value.infix("&", &Expr::from(true), Ty::INT).compared("!=", &Expr::from(false))
            }
            (LLVMTrunc | LLVMFPTrunc | LLVMFPExt | LLVMFPToSI, [value]) => value.to(&ty),
            (LLVMFPToUI, [value]) => {
                value.to(&ty.bits().map_or(Ty::Bool, |bits| Ty::Int(bits, Sign::Unsigned)))
            }
            (LLVMZExt | LLVMUIToFP, [value]) if instruction.no_unsigned_wrap() && !wraps => {
                value.to(&ty)
            }
            (LLVMZExt | LLVMUIToFP, [value]) => value.read_as(Sign::Unsigned).to(&ty),
            (LLVMSExt | LLVMSIToFP, [value]) => value.read_as(Sign::Signed).to(&ty),
            (LLVMPtrToInt, [value]) => value.to(&Ty::LONG).to(&ty),
            (LLVMIntToPtr, [value]) => value.read_as(Sign::Unsigned).to(&Ty::LONG).to(&ty),
            (LLVMBitCast, [value]) => {
                let text = format!(
                    "((union {{ {}; {}; }}){{{value}}}).to",
                    value.ty.declare("from"),
                    ty.declare("to")
                );
                Expr::atom(text, ty)
            }
            (LLVMExtractElement, [vector, lane]) => {
                Expr::atom(format!("{}[{}]", vector.within(Level::Atom), lane.bare()), ty)
            }
            (LLVMExtractValue, [whole]) => {
                Expr::atom(whole.within(Level::Atom) + &fields(instruction), ty)
            }
            (LLVMInsertValue | LLVMInsertElement, [whole, part, lane @ ..]) => {
                let place =
                    lane.first().map_or(fields(instruction), |lane| format!("[{}]", lane.bare()));
                let (name, part) = (self.fresh("whole"), part.passed_as(&part.ty));
                Expr::atom(
                    format!(
                        "({{ {} = {whole}; {name}{place} = {part}; {name}; }})",
                        ty.declare(&name)
                    ),
                    ty,
                )
            }
            (_, [a, b]) if !symbol(opcode).is_empty() => {
                let is_signed = instruction.no_signed_wrap() && !wraps;
                integers(opcode, [a, b], is_signed).ok_or_else(|| unknown(instruction))?
            }
            _ => return Err(unknown(instruction)),
        })
    }

    fn call(&mut self, call: Value, operand: Operands<'_, 'a>) -> Wrote<Expr> {
        let (count, ty) = (call.operands().len() - 1, self.ty(call.ty())?);
        let arguments: Vec<_> = (0..count).map(|at| operand(self, at)).try_collect()?;
        if let Some(name) = call.intrinsic() {
            let name = name.trim_start_matches("llvm.");
            return self.intrinsic(call, name, &arguments, ty).ok_or_else(|| unknown(call));
        }
        if let Some((product, [a, b, c, d])) = ComplexPart::of(call).zip(arguments.first_chunk()) {
            let part = if product.part == Part::Real { "__real__" } else { "__imag__" };
            let [left, right] = [[a, b], [c, d]].map(|parts| {
                Expr::call(
                    "__builtin_complex",
                    &parts.map(|part| part.prefixed(&format!("({ty})"), ty.clone())),
                    ty.clone(),
                )
            });
            return Ok(Expr::atom(format!("({part} ({left} * {right}))"), ty));
        }
        let signature = call.called_type().ok_or_else(|| unknown(call))?;
        let in_memory = |at| ["byval", "sret"].iter().any(|how| call.passes_with(at, how));
        if (0..count).any(in_memory) || call.operand(count).is_assembly() {
            return Err(unknown(call));
        }
        let name = match call.callee() {
            Some(function) => self.callee(function, signature)?,
            None => format!(
                "(({}){})",
                self.prototype("(*)", signature)?,
                operand(self, count)?.to(&Ty::Pointer).within(Level::Prefix)
            ),
        };
        let passed = arguments.iter().enumerate().map(|(at, argument)| match argument.ty {
            _ if argument.text.starts_with('"') => argument.clone(),
            Ty::Pointer | Ty::PointerTo(_) => argument.to(&Ty::Pointer),
            Ty::Int(8 | 16, _) if call.passes_with(at, "zeroext") => {
                argument.read_as(Sign::Unsigned)
            }
            _ => argument.read_as(if argument.ty == Ty::Bool {
                Sign::Unsigned
            } else {
                Sign::Signed
            }),
        });
        // The source's declaration may give the result either sign, and any type of pointer.
        let result = Expr::call(&name, &passed.collect_vec(), ty.clone());
        let is_open = !name.starts_with("lx_") && (ty.is_pointer() || ty.bits().is_some());
        Ok(if is_open { result.prefixed(&format!("({ty})"), ty) } else { result })
    }

    /// Whether `llvm.fmuladd` of this value's type rounds once.
    pub(super) fn fuses(&self, value: Value) -> bool {
        self.whole.rounding(value.ty()).is_some_and(|rounding| rounding.fuses)
    }

    fn intrinsic(&mut self, call: Value, name: &str, arguments: &[Expr], ty: Ty) -> Option<Expr> {
        let sign = if name.starts_with('u') { Sign::Unsigned } else { Sign::Signed };
        let builtin = |name: &str, arguments: &[Expr], ty| {
            Expr::call(&format!("__builtin_{name}"), arguments, ty)
        };
        Some(match (name, arguments) {
            ("fmuladd", [a, b, c]) if !self.fuses(call) => {
                rounded(rounded(a.infix("*", b, ty.clone())).infix("+", c, ty))
            }
            ("expect" | "threadlocal.address", [value, ..]) => value.clone(),
            ("smin" | "smax" | "umin" | "umax", [a, b]) => {
                let [a, b] = [a, b].map(|value| value.read_as(sign));
                a.compared(if name.ends_with("min") { "<" } else { ">" }, &b).choice(
                    &a,
                    &b,
                    a.ty.clone(),
                )
            }
            ("abs", [value, _]) => {
                let (signed, bits) = (value.read_as(sign), value.read_as(Sign::Unsigned));
                let size = signed.compared("<", &false.into()).choice(
                    &bits.prefixed("-", bits.ty.clone()),
                    &bits,
                    Ty::Void,
                );
                size.to(&ty)
            }
            ("usub.sat", [a, b]) => {
                let [a, b] = [a, b].map(|value| value.read_as(sign));
                a.compared(">", &b).choice(
                    &a.infix("-", &b, a.ty.clone()),
                    &false.into(),
                    a.ty.clone(),
                )
            }
            ("fshl" | "fshr", [high, low, by]) => {
                let bits = ty.bits().filter(|&bits| bits <= 64)?;
                let wide = Ty::Int(64.max(2 * bits), Sign::Unsigned);
                let [high, low, by] =
                    [high, low, by].map(|value| value.read_as(Sign::Unsigned).to(&wide));
                let width = Expr::atom(bits, Ty::INT);
                let both = high.infix("<<", &width, wide.clone()).infix("|", &low, wide.clone());
                let by = by.infix("%", &width, wide.clone());
                let by = if name == "fshl" { width.infix("-", &by, wide.clone()) } else { by };
                both.infix(">>", &by, wide).to(&ty)
            }
            ("ctpop", [value]) if ty.bits() <= Some(64) => {
                builtin("popcountl", &[value.read_as(Sign::Unsigned)], Ty::INT).to(&ty)
            }
            ("ctlz" | "cttz", [value, _]) if matches!(ty.bits(), Some(32 | 64)) => {
                let name = format!(
                    "{}{}",
                    if name == "ctlz" { "clz" } else { "ctz" },
                    if ty.bits() == Some(64) { "l" } else { "" }
                );
                let count = builtin(&name, std::slice::from_ref(value), Ty::INT);
                value
                    .compared("!=", &false.into())
                    .choice(&count, &Expr::atom(ty.bits()?, Ty::INT), Ty::INT)
                    .to(&ty)
            }
            ("bswap", [value]) => builtin(
                &format!("bswap{}", ty.bits()?),
                std::slice::from_ref(value),
                Ty::Int(ty.bits()?, Sign::Unsigned),
            ),
            ("memset" | "memcpy" | "memmove", [target, source, bytes, volatile])
                if volatile.constant() == Some(0) =>
            {
                transfer(name, target, source, bytes)
            }
            ("trap" | "ubsantrap", _) => builtin("trap", &[], ty),
            _ => {
                let renamed = MATHEMATICS.iter().find(|pair| pair.0 == name).map(|pair| pair.1);
                let name = renamed.or(SAME_NAME.split_whitespace().find(|known| *known == name))?;
                matches!(ty, Ty::Float("float" | "double" | "long double")).then_some(())?;
                builtin(&format!("{name}{}", suffix(&ty)), arguments, ty)
            }
        })
    }
}

/// A call of `memset`, `memcpy` or `memmove`.
pub fn transfer(name: &str, target: &Expr, source: &Expr, bytes: &Expr) -> Expr {
    let source = if source.ty.is_pointer() { source.to(&Ty::Pointer) } else { source.bare() };
    let arguments = [target.to(&Ty::Pointer), source, bytes.read_as(Sign::Unsigned).bare()];
    Expr::call(&format!("__builtin_{name}"), &arguments, Ty::Void)
}

pub fn unknown(instruction: Value) -> Inexpressible {
    let text = format!("{instruction:?}");
    let operation = text.split_once(" = ").map_or(&*text, |parts| parts.1);
    Inexpressible(format!(
        "the operation {}",
        quoted(operation.split(", !").next().unwrap_or_default().bytes())
    ))
}

pub fn symbol(opcode: Opcode) -> &'static str {
    match opcode {
        LLVMAdd | LLVMFAdd => "+",
        LLVMSub | LLVMFSub => "-",
        LLVMMul | LLVMFMul => "*",
        LLVMSDiv | LLVMUDiv | LLVMFDiv => "/",
        LLVMSRem | LLVMURem => "%",
        LLVMShl => "<<",
        LLVMLShr | LLVMAShr => ">>",
        LLVMAnd => "&",
        LLVMOr => "|",
        LLVMXor => "^",
        _ => "",
    }
}

fn suffix(ty: &Ty) -> &'static str {
    match ty {
        Ty::Float("float") => "f",
        Ty::Float("long double") => "l",
        _ => "",
    }
}

fn fields(instruction: Value) -> String {
    instruction.field_path().iter().map(|field| format!(".f{field}")).collect()
}

/// C computes on `_Float16` in `float`, until a cast.
fn rounded(result: Expr) -> Expr {
    if result.ty == Ty::Float("_Float16") {
        result.prefixed("(_Float16)", result.ty.clone())
    } else {
        result
    }
}

/// Signed arithmetic must not overflow in C, so it is used only where the IR promises the same.
fn integers(opcode: Opcode, [a, b]: [&Expr; 2], never_overflows: bool) -> Option<Expr> {
    let Ty::Int(bits, own) = (if a.constant().is_some() { b } else { a }).ty else {
        return match opcode {
            LLVMAnd | LLVMMul => Some(Expr::all([a.clone(), b.clone()])),
            LLVMOr => Some(Expr::any([a.clone(), b.clone()])),
            LLVMXor if b.constant() == Some(1) => Some(a.negated()),
            LLVMXor | LLVMAdd | LLVMSub => Some(a.to(&Ty::INT).compared("!=", &b.to(&Ty::INT))),
            _ => None,
        };
    };
    let sign = match opcode {
        LLVMSDiv | LLVMSRem | LLVMAShr => Sign::Signed,
        LLVMUDiv | LLVMURem | LLVMLShr | LLVMShl => Sign::Unsigned,
        LLVMAnd | LLVMOr | LLVMXor => own,
        _ if never_overflows || bits < 32 => Sign::Signed,
        _ => Sign::Unsigned,
    };
    let (left, right) = (a.read_as(sign), b.read_as(sign));
    let promoted = if bits < 32 { Ty::INT } else { Ty::Int(bits, sign) };
    let result = match (opcode, left.constant(), right.constant()) {
        (LLVMShl | LLVMLShr | LLVMAShr, ..) => left.infix(symbol(opcode), &b.bare(), promoted),
        (LLVMSub, Some(0), None) => right.prefixed("-", promoted),
        (LLVMAdd, None, Some(step @ -0xffff..0)) => {
            left.infix("-", &Expr::atom(-step, Ty::INT), promoted)
        }
        (_, None, Some(_)) => left.infix(symbol(opcode), &right.bare(), promoted),
        _ => left.infix(symbol(opcode), &right, promoted),
    };
    Some(result.to(&Ty::Int(bits, sign)))
}

fn compare_integers(comparison: Value, a: &Expr, b: &Expr) -> Option<Expr> {
    let (predicate, symbol) = (comparison.int_predicate()?, comparison.comparison_symbol()?);
    let sign = match (predicate, &a.ty) {
        (LLVMIntEQ | LLVMIntNE, Ty::Int(_, Sign::Unsigned) | Ty::Bool) => Sign::Unsigned,
        (LLVMIntUGT | LLVMIntUGE | LLVMIntULT | LLVMIntULE, _) => Sign::Unsigned,
        _ => Sign::Signed,
    };
    let read = |value: &Expr| match value.ty.is_pointer() {
        true => value.to(&Ty::Int(64, sign)),
        false if value.constant().is_some() => value.read_as(sign).bare(),
        false => value.read_as(sign),
    };
    Some(read(a).compared(symbol, &read(b)))
}

fn compare_floats([equal, greater, less, unordered]: [bool; 4], a: &Expr, b: &Expr) -> Expr {
    let builtin = |name| Expr::call(name, &[a.clone(), b.clone()], Ty::Bool);
    match (equal, greater, less, unordered) {
        (false, true, true, true) => a.infix("!=", b, Ty::Bool),
        (.., true) => compare_floats([!equal, !greater, !less, false], a, b).negated(),
        (false, false, false, _) => false.into(),
        (true, false, false, _) => a.infix("==", b, Ty::Bool),
        (false, true, true, _) => builtin("__builtin_islessgreater"),
        (true, true, true, _) => builtin("__builtin_isunordered").negated(),
        _ => a.infix(
            &format!("{}{}", if less { "<" } else { ">" }, if equal { "=" } else { "" }),
            b,
            Ty::Bool,
        ),
    }
}
