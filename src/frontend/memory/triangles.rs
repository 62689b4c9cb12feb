//! The shape of a packed triangle: a matrix whose rows grow or shrink by a constant.
//!
//! Its cells have a row and a column like any other matrix's. Two of them differ in address if they
//! differ in a subscript, since each row lies wholly before the next. That is proved, or assumed.

use itertools::Itertools;
use num_integer::Integer;

use super::shape::{Shape, Touch};
use crate::frontend::guard::assumptions::Assumptions;
use crate::frontend::symbolic::{Evaluator, Triangle};
use crate::isl::{self, Set};
use crate::model::{Aff, Atom, Int, Poly};

const FEW_ROWS: Int = 8;

/// The offset of each touch is its triangular number plus its polynomial.
pub fn shape(
    evaluator: &mut Evaluator,
    assumptions: &mut Assumptions,
    touches: &[Touch],
    triangles: &[&Triangle],
) -> isl::Result<Option<Shape>> {
    let Some((unit, length, subscripts)) = subscripts(evaluator, touches, triangles) else {
        return Ok(None);
    };
    let each = touches.iter().zip(&subscripts).map(|(touch, cell)| touch.domain.image(cell));
    let cells = each.fold(Set::empty(2), |all, own| all.union(&own).coalesce());
    let [row, column, next_row, next_column] = [0, 1, 2, 3].map(Aff::var);
    let overruns =
        next_row.equals(row.clone() + 1).and((column - next_column).at_least(length.clone()));
    // With no row left out, the order of neighbours is that of all.
    let [_, last] = cells.bounds(&row)?;
    let following = cells.such_that(&row.clone().at_most(last - 1)).image(&[row.clone() + 1]);
    let faults = [
        cells.product(&cells).such_that(&overruns),
        cells.such_that(&length.clone().at_most(-1)),
        following.subtract(&cells.resized(1)),
    ];
    let faults = faults.iter().fold(Set::empty(0), |all, own| all.union(&own.params()));
    // A shape that holds for a few rows only would send all other sizes to the original loops.
    let is_long = (Aff::var(2) - row).at_least(FEW_ROWS);
    let long = cells.product(&cells).such_that(&is_long).params();
    let within_rows = assumptions.avoiding(evaluator, &faults, &long)?;
    Ok(within_rows.map(|within_rows| Shape {
        unit,
        sizes: vec![length],
        has_strides: false,
        subscripts,
        within_rows,
        remainders: Vec::new(),
    }))
}

/// The bytes in a cell, the length of the row `Var(0)`, and each touch's row and column.
fn subscripts(
    evaluator: &mut Evaluator,
    touches: &[Touch],
    triangles: &[&Triangle],
) -> Option<(Int, Aff, Vec<Vec<Aff>>)> {
    let unit = touches.iter().map(|touch| touch.length.as_constant()).all_equal_value().ok()??;
    let growth = triangles.iter().map(|triangle| triangle.growth).all_equal_value().ok()?;
    let (mut first_length, mut all) = (None, Vec::new());
    for (touch, triangle) in touches.iter().zip(triangles) {
        let (counter, row, rest) = ascending(triangle, &touch.offset)?;
        (unit > 0 && rest.content().gcd(&growth) % unit == 0).then_some(())?;
        let rest = rest.divided(unit);
        let slopes =
            rest.terms().map(|(sizes, aff)| Poly::term(sizes, &aff.coefficient(counter).into()));
        let slope = slopes.fold(Poly::default(), |sum, term| sum + term);
        let before = first_length.get_or_insert(slope).times(&row.clone().into())?;
        all.push(vec![row, evaluator.affine(&(rest - before))?]);
    }
    Some((unit, first_length?.as_affine()? + Aff::var(0) * (growth / unit), all))
}

/// The same offset, with a row that has no constant and grows with its innermost counter: that counter,
/// the row, and the rest.
fn ascending(triangle: &Triangle, rest: &Poly) -> Option<(usize, Aff, Poly)> {
    let counters = triangle.row.terms().filter_map(|(atom, slope)| match atom {
        Atom::Var(counter) => Some((*counter, slope)),
        _ => None,
    });
    // `x` and `1 - x` have the same triangular number.
    let (counter, row) = match counters.last().filter(|_| triangle.row.is_linear())? {
        (counter, 1) => (counter, triangle.row.clone()),
        (counter, -1) => (counter, -triangle.row.clone() + 1),
        _ => return None,
    };
    let (shift, row) = (row.constant(), row.clone() - row.constant());
    let moved = row.clone() * shift + shift.checked_mul(shift - 1)? / 2;
    Some((counter, row, rest.clone() + Poly::from(moved * triangle.growth)))
}
