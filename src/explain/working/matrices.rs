//! The direction matrix under each other loop order, with the rows that turn negative.

use itertools::Itertools;

use crate::explain::dependences::Numbered;
use crate::report::explain::working::{Permutation, PermutedRow, Sign};
use crate::report::explain::{Nest, Order, Row};

/// All orders of four loops.
const MOST_ORDERS: usize = 24;

pub fn permuted(nest: &Nest, vectors: &[Numbered]) -> Vec<Permutation> {
    let permutation = |order: &Order| {
        let row = |(direction, row): (&Vec<Option<&'static str>>, &Row)| {
            let mut parts = vectors.iter().filter(|part| row.dependences.contains(&part.name));
            let (sign, at) = sign(direction);
            PermutedRow {
                direction: direction.clone(),
                dependences: row.dependences.clone(),
                leading: at.map(|at| order.loops[at].clone()),
                waived: parts.all(|part| part.is_shared || part.dependence.is_reduction),
                sign,
            }
        };
        let rows = order.vectors.iter().zip(&nest.matrix).map(row).collect();
        Permutation { loops: order.loops.clone(), rows, legal: order.legal }
    };
    let others = nest.orders.iter().take(MOST_ORDERS).skip(1).filter(|_| !nest.matrix.is_empty());
    others.map(permutation).collect_vec()
}

/// A row has the sign of its first entry that is not `=`. This also gives that entry's place.
fn sign(row: &[Option<&str>]) -> (Sign, Option<usize>) {
    // A loop that is not around both ends comes last in the source, where it says nothing.
    let known = row.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
    let mut may_be_positive = None;
    for (at, entry) in row[..known].iter().enumerate() {
        match *entry {
            Some("=") => {}
            Some("<=") => may_be_positive = may_be_positive.or(Some(at)),
            Some("<") => return (Sign::Positive, may_be_positive.or(Some(at))),
            Some(">") if may_be_positive.is_none() => return (Sign::Negative, Some(at)),
            _ => return (Sign::Unknown, Some(at)),
        }
    }
    (if may_be_positive.is_some() { Sign::Positive } else { Sign::Zero }, may_be_positive)
}
