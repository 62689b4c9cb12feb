//! Walks down a column of a flat matrix, as `for (at = j; at < length; at += width)` and Rust's
//! `step_by` do.
//!
//! Such a loop has as many iterations as the matrix has rows, provided that the length is a whole
//! number of rows and that `j` is within the first.

use super::{Evaluator, NeedKind, Needs, Sym};
use crate::llvm::Value;
use crate::model::{Aff, Cond, ParamId, Poly, Premise};

impl Evaluator<'_> {
    /// `(length - j - 1) / width`.
    pub(super) fn rows_below(&mut self, division: Value) -> Option<Sym> {
        let mut sym = self.read_exact(division.operand(0), division, false)?;
        let divisor = self.read_exact(division.operand(1), division, false)?;
        sym.needs.extend(&divisor.needs);
        let width = only_param(&divisor.poly)?;
        let rows = self.whole_rows(&sym.poly, width, division, &mut sym.needs)?;
        Some(Sym { poly: rows.into(), ..sym })
    }

    /// When `excess`, which `test` compares, is not negative. It is `length - j - 1 - i * width` in
    /// elements or bytes, or that of the opposite test.
    pub(super) fn has_rows_left(
        &mut self,
        excess: Poly,
        test: Value,
        needs: &mut Needs,
    ) -> Option<Cond> {
        let mut terms = excess.terms();
        let (stride, rows) = terms.find(|(factors, aff)| !factors.is_empty() && aff.has_vars())?;
        let (&[width], goes_on) = (&stride[..], rows.terms().all(|(_, factor)| factor < 0)) else {
            return None;
        };
        let ahead = if goes_on { excess.clone() + Poly::from(1) } else { excess.clone() * -1 };
        let room = ahead.divided(ahead.content()) - Poly::from(1);
        let is_left = self.whole_rows(&room, width, test, needs)?.at_least(0);
        Some(if goes_on { is_left } else { is_left.negated() })
    }

    /// The quotient of `cells` by `width`, rounded down.
    fn whole_rows(
        &mut self,
        cells: &Poly,
        width: ParamId,
        user: Value,
        needs: &mut Needs,
    ) -> Option<Aff> {
        let (mut rows, mut column, mut length) = (Aff::default(), Aff::default(), Poly::default());
        for (factors, aff) in cells.terms() {
            match factors[..] {
                [] => column = aff.clone(),
                [only] if only == width => rows = aff.clone(),
                _ => length = length + Poly::term(factors, aff),
            }
        }
        let counts_back = column.constant() < 0 && column.terms().all(|(_, factor)| factor < 0);
        let has_length = length.is_invariant() && length.as_constant().is_none();
        (counts_back && column.has_vars() && has_length).then_some(())?;

        let total = only_param(&self.derived(length.clone()).into())?;
        let (height, width) = (self.quotient(total, width), Aff::param(width));
        let spare = length - Poly::from(height.clone()).times(&width.clone().into())?;
        let (site, premise) = (self.site(user), Premise::UsualLength);
        needs.push(user, site, NeedKind::Within(premise.clone(), spare, 0, 0));
        let is_in_row = column.clone().at_least(-width).and(column.at_most(-1));
        needs.push(user, site, NeedKind::Holds(premise, is_in_row));
        Some(height + rows - 1)
    }
}

fn only_param(poly: &Poly) -> Option<ParamId> {
    let param = *poly.params().first()?;
    (*poly == Poly::from(Aff::param(param))).then_some(param)
}
