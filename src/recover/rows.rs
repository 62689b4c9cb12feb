//! Arrays whose rows are reached through a table of pointers, as in `double **a`.
//!
//! The first subscript numbers the table's pointers. It can be compared like any other as long as
//! rows with different numbers share no byte, which the guard tests.

use num_integer::Integer;

use super::domains::Domains;
use super::symbolic::{Evaluator, Row};
use crate::model::{Aff, Int, Table};

/// The layout of the table that these rows come from, and the number of each in it.
///
/// The guard reads every pointer between the first and the last that are used, so the original
/// must load those whatever the data.
pub fn number(
    evaluator: &mut Evaluator,
    domains: &Domains,
    rows: &[&Row],
) -> Option<(Table, Vec<Aff>)> {
    let mut offsets = Vec::new();
    for row in rows {
        let reach = domains.blocks.get(&evaluator.inside(row.load)?)?;
        let offset = evaluator.affine(&domains.lower(&row.offset))?;
        offsets.push(reach.guard.is_always().then_some(offset)?);
    }
    let origin = offsets.first()?.constant();
    let step = offsets.iter().fold(0, |gcd: Int, it| gcd.gcd(&(it.clone() - origin).content()));
    let table = Table {
        offset: origin.checked_rem_euclid(step)?,
        alignment: rows.iter().map(|it| it.load.alignment()).min()?,
        step,
    };
    Some((table, offsets.into_iter().map(|it| (it - table.offset).floor_div(step)).collect()))
}
