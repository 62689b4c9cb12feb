//! The steps that a textbook takes to the answers, for `--working`.
//!
//! The classic tests decide nothing here. Each stands beside the exact answer, so that a reader sees
//! where it falls short.

mod bounds;
mod components;
mod matrices;
mod subscripts;

use super::dependences::Numbered;
use super::{Omitted, source};
use crate::report::explain::{self as report, working::Working};
use crate::schedule::{Schedule, Step};

/// `answers` is the rest of the region's explanation, and `steps` are those of its plan.
pub fn of(
    original: &Schedule,
    steps: &[Step],
    vectors: &[Numbered],
    answers: (&[report::Nest], &[report::Graph]),
    omitted: &mut Omitted,
) -> Working {
    let (nests, graphs) = answers;
    let other_order = || {
        let others = nests.iter().flat_map(|nest| nest.orders.iter().skip(1));
        let loops = source::ids(&original.region, &others.min_by_key(|order| !order.legal)?.loops);
        Some(Step::Interchange(source::labels(&original.region, &loops)))
    };
    let steps = if steps.is_empty() { Vec::from_iter(other_order()) } else { steps.to_vec() };
    Working {
        pairs: omitted.unless("subscript tests", || subscripts::pairs(&original.region, vectors)),
        permutations: nests.iter().flat_map(|nest| matrices::permuted(nest, vectors)).collect(),
        closures: graphs.iter().map(components::closure).collect(),
        eliminations: omitted.unless("bounds", || bounds::eliminations(original, &steps)),
    }
}
