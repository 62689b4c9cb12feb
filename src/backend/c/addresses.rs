//! Addresses as subscripts where the declared type has them, and else as bytes.

use itertools::Itertools;

use super::expr::{Expr, Form, Length, Level, Shape, Sign, Ty};
use super::operations::{Operands, unknown};
use super::{Writer, Wrote};
use crate::llvm::Opcode::{LLVMMul, LLVMSExt, LLVMZExt};
use crate::llvm::{GepIndex, Value};

impl<'a> Writer<'a> {
    pub(super) fn element_address(
        &mut self,
        instruction: Value,
        operand: Operands<'_, 'a>,
    ) -> Wrote<Expr> {
        let steps = instruction.gep_indices(self.module).ok_or_else(|| unknown(instruction))?;
        let (mut pointer, mut within) = (operand(self, 0)?, None);
        for (step, at) in steps.into_iter().zip(1..) {
            let (index, bytes) = match step {
                GepIndex::Scaled(index, bytes) if index.as_int() != Some(0) => (index, bytes),
                GepIndex::Scaled(_, bytes) => {
                    within = Some(bytes);
                    continue;
                }
                GepIndex::Bytes(0) => continue,
                GepIndex::Bytes(offset) => {
                    pointer = moved(&pointer, &Expr::int(offset.into(), 64, Sign::Signed), 1);
                    continue;
                }
            };
            // A row is entered only where the IR has just named it, so that no subscript overruns it.
            let is_row = pointer.ty.shape().is_some_and(|shape| {
                (size(shape) != Some(bytes))
                    && (within.is_some() && size(shape) == within
                        || matches!(pointer.form, Form::Element(.., None)))
            });
            if let Some(row) = pointee(&pointer)
                .filter(|row| is_row && row.ty.shape().is_some() && has_rows(&pointer))
            {
                pointer = row;
            }
            let shape = pointer.ty.shape();
            pointer = match shape
                .and_then(|shape| rows_passed(shape, index, bytes))
                .filter(|_| self.folded.contains(&index))
            {
                Some(rows) => indexed(&pointer, &self.value(rows)?.read_as(Sign::Signed)),
                None if shape.and_then(size) == Some(bytes) => {
                    indexed(&pointer, &operand(self, at)?.read_as(Sign::Signed))
                }
                None => moved(&pointer, &operand(self, at)?.read_as(Sign::Signed), bytes),
            };
            within = Some(bytes);
        }
        Ok(pointer)
    }

    /// What a load or store touches.
    pub(super) fn accessed(&mut self, access: Value, address: &Expr, ty: &Ty) -> Wrote<Expr> {
        let is_store = access.ty().is_void();
        if access.is_atomic() {
            Err(unknown(access))
        } else if access.is_ordered() {
            Ok(address.prefixed(&format!("*(volatile {} *)", self.loose_type(ty)), ty.clone()))
        } else {
            let bytes = self.bytes(if is_store { access.operand(0).ty() } else { access.ty() })?;
            Ok(self.cell(address, ty, bytes, is_store))
        }
    }

    /// The value of this type and size at an address.
    pub(super) fn cell(&mut self, address: &Expr, ty: &Ty, bytes: u64, is_store: bool) -> Expr {
        if address
            .ty
            .shape()
            .is_some_and(|shape| shape.element.is_like(ty) && !(is_store && shape.is_const))
        {
            let mut place = address.clone();
            while let (is_row, Some(inner)) = (has_rows(&place), pointee(&place)) {
                if !is_row {
                    return inner;
                }
                place = inner;
            }
        }
        let cast = format!("({} *)", self.loose_type(ty));
        match &address.form {
            Form::Element(base, index, Some(stride)) if *stride == bytes => Expr::atom(
                format!("({})[{}]", base.prefixed(&cast, Ty::Pointer), index.bare()),
                ty.clone(),
            ),
            _ => address.prefixed(&format!("*{cast}"), ty.clone()),
        }
    }
}

/// `&pointer[index]`, for a pointer whose shape is known.
pub fn indexed(pointer: &Expr, index: &Expr) -> Expr {
    let text = format!("&{}[{}]", pointer.within(Level::Atom), index.bare());
    let form = Form::Element(pointer.clone().into(), index.clone().into(), None);
    Expr { text, ty: pointer.ty.clone(), level: Level::Prefix, form }
}

/// The pointer, moved by `index` times a number of bytes.
pub fn moved(pointer: &Expr, index: &Expr, bytes: u64) -> Expr {
    let offset = match (bytes, index.constant()) {
        (1, _) => index.clone(),
        (_, Some(count)) => Expr::int(count.wrapping_mul(bytes.into()), 64, Sign::Signed),
        _ => index.bare().infix("*", &Expr::int(bytes.into(), 64, Sign::Signed), Ty::LONG),
    };
    Expr {
        form: Form::Element(pointer.clone().into(), index.clone().into(), Some(bytes)),
        ..pointer.plus_bytes(&offset)
    }
}

fn has_rows(pointer: &Expr) -> bool {
    pointer.ty.shape().is_some_and(|shape| !shape.lengths.is_empty())
}

/// `*pointer`, for a pointer whose shape is known.
fn pointee(pointer: &Expr) -> Option<Expr> {
    let first = pointer.at(&false.into())?;
    match (&pointer.form, pointer.text.strip_prefix('&')) {
        (Form::Element(base, index, None), _) => base.at(index),
        (_, Some(name)) => Some(Expr::atom(name, first.ty)),
        _ => Some(first),
    }
}

fn size(shape: &Shape) -> Option<u64> {
    shape.lengths.iter().try_fold(shape.bytes, |bytes, length| match length {
        Length::Fixed(count) => bytes.checked_mul(*count),
        Length::Variable(_) => None,
    })
}

/// The number of rows, if `index` is that times the lengths of a variable-length row.
fn rows_passed(shape: &Shape, index: Value, bytes: u64) -> Option<Value> {
    fn factors(value: Value) -> Vec<Value> {
        match value.opcode() {
            Some(LLVMZExt | LLVMSExt) => vec![value.operand(0)],
            Some(LLVMMul) => value.operands().into_iter().flat_map(factors).collect(),
            _ => vec![value],
        }
    }
    let variable = shape.lengths.iter().map(|length| match length {
        Length::Variable(argument) => Some(*argument),
        Length::Fixed(_) => None,
    });
    let variable: Vec<_> = variable.collect::<Option<_>>()?;
    let is_product = index.is_a(LLVMMul) && bytes == shape.bytes && !variable.is_empty();
    (is_product && factors(index.operand(1)).into_iter().counts() == variable.into_iter().counts())
        .then(|| index.operand(0))
}
