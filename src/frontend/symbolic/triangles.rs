//! Offsets with a triangular number in them: `i * (i + 1) / 2 + j`, or a counter that runs over `j <= i`.
//!
//! No polynomial of the model holds a square. So an address that is not affine is read once more, with
//! a variable standing in for `x * (x - 1) / 2`. Nothing else ever sees such a variable.

use std::rc::Rc;

use super::{Evaluator, Need, NeedKind, Needs, Sym};
use crate::llvm::Value;
use crate::model::{Aff, Atom, Int, Poly, Premise};

/// The first such variable, beyond those of all loops.
const FIRST: usize = 1 << 20;

/// `growth * row * (row - 1) / 2`: the sum of `growth * r` over the rows before one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Triangle {
    pub row: Aff,
    pub growth: Int,
}

impl Evaluator<'_> {
    /// An address in `block` as a triangular number, plus the rest.
    pub fn read_triangular(&mut self, address: Value, block: usize) -> Option<(Triangle, Sym)> {
        let read = self.known.iter().filter(|(_, sym)| sym.is_some());
        let read = read.map(|(value, sym)| (*value, sym.clone())).collect();
        let known = std::mem::replace(&mut self.known, read);
        self.triangles = Some(Vec::new());
        let (sym, rows) = (self.read(address), self.triangles.take()?);
        self.known = known;

        let sym = sym.filter(|sym| sym.row().is_none())?;
        let (triangle, poly) = separate(&sym.poly, &rows)?;
        let is_around =
            |id: usize| self.cfg.loops.get(id).is_some_and(|own| own.blocks.contains(&block));
        let mut is_astray = |atom: &Atom| matches!(atom, &Atom::Var(id) if !is_around(id));
        if triangle.row.mentions(&mut is_astray) {
            return None;
        }
        let mut needs = Needs::default();
        for need in &sym.needs.0 {
            needs.extend(&without_triangle(need, &rows)?);
        }
        Some((triangle, Sym { poly, needs, ..sym }))
    }

    /// What stands for `row * (row - 1) / 2`, while an address is being read so.
    pub(super) fn triangle(&mut self, row: Aff) -> Option<Poly> {
        let rows = self.triangles.as_mut().filter(|_| row.is_linear() && !has_triangle(&row))?;
        let at = rows.iter().position(|known| *known == row).unwrap_or_else(|| {
            rows.push(row);
            rows.len() - 1
        });
        Some(Aff::var(FIRST + at).into())
    }

    /// The product of two factors whose difference or sum is invariant.
    pub(super) fn square(&mut self, a: &Poly, b: &Poly) -> Option<Poly> {
        let mut signs = [1, -1].into_iter().map(|sign| (sign, b.clone() - a.clone() * sign));
        let (sign, rest) = signs.find(|(_, rest)| rest.is_invariant())?;
        let squared = self.triangle(a.as_affine()?)? * 2 + a.clone();
        Some(squared * sign + a.times(&rest)?)
    }
}

fn has_triangle(aff: &Aff) -> bool {
    aff.mentions(&mut |atom| matches!(atom, Atom::Var(FIRST..)))
}

fn is_plain(poly: &Poly) -> bool {
    !poly.terms().any(|(_, aff)| has_triangle(aff))
}

/// The one triangular number in a polynomial, and the rest.
fn separate(poly: &Poly, rows: &[Aff]) -> Option<(Triangle, Poly)> {
    let (_, bare) = poly.terms().find(|(monomial, _)| monomial.is_empty())?;
    let at = (0..rows.len()).find(|at| bare.uses(FIRST + at))?;
    let growth = bare.coefficient(FIRST + at);
    let rest = poly.clone() - Poly::from(Aff::var(FIRST + at) * growth);
    is_plain(&rest).then(|| (Triangle { row: rows[at].clone(), growth }, rest))
}

/// Needs that imply `need`. A value does not wrap if its triangular number takes a quarter of its range
/// at most, and the rest keeps clear of that.
fn without_triangle(need: &Rc<Need>, rows: &[Aff]) -> Option<Needs> {
    let mut needs = Needs::default();
    match &need.kind {
        NeedKind::Within(premise, poly, low, high) if !is_plain(poly) => {
            let (Triangle { row, growth }, rest) = separate(poly, rows)?;
            let most = (high - low) / 4;
            let longest = (2 * most / growth.abs()).isqrt() - 1;
            let (low, high) = if growth > 0 { (*low, high - most) } else { (low + most, *high) };
            // Such a test would always fail.
            if low > 0 {
                return None;
            }
            let within = [
                NeedKind::Within(Premise::NoWrap, row.into(), -longest, longest),
                NeedKind::Within(premise.clone(), rest, low, high),
            ];
            within.into_iter().for_each(|kind| needs.push(need.culprit, need.block, kind));
        }
        NeedKind::Holds(_, cond) | NeedKind::Proved(cond)
            if cond.expressions().into_iter().any(has_triangle) =>
        {
            return None;
        }
        _ => needs.0.push(need.clone()),
    }
    Some(needs)
}
