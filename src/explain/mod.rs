//! From the driver's studies to a worked solution for each nest.
//!
//! Nothing here decides anything: verdicts come from the legality check, and costs from the planner's model.
//! Each part has an isl budget of its own, and is named as omitted if it spends that.

mod decision;
mod dependences;
mod listing;
mod misses;
mod nests;
mod picture;
mod playground;
mod source;
mod stages;
mod verify;
mod working;

pub use decision::replay;
use itertools::Itertools;
pub use misses::{Measurement, maps};
pub use picture::{files, pictures};
pub use playground::{Setting, playgrounds};
pub use stages::{Stage, print};
pub use verify::{Sizes, VerifyError};

use crate::driver::{Decision, Study};
use crate::isl;
use crate::report::explain as report;
use crate::search::Model;

/// The isl operations for one part of one region's explanation.
const OPERATIONS: u32 = 12_000_000;

/// With `verify`, each region is also enumerated at those sizes. With `working`, the steps to its
/// answers are shown.
pub fn explain(
    studies: &[Study],
    verify: Option<&Sizes>,
    working: bool,
) -> Result<report::Explanation, VerifyError> {
    let function = |study: &Study| -> Result<_, VerifyError> {
        let explained = |decision| -> Result<_, VerifyError> {
            let verified = verify.map(|sizes| verify::verify(&study.function, decision, sizes));
            Ok(report::Region {
                verification: verified.transpose()?.flatten(),
                ..region(study, decision, working)
            })
        };
        Ok(report::Function {
            name: study.function.clone(),
            regions: study.decisions.iter().map(explained).try_collect()?,
            declined: study.declined.iter().map(source::declined).collect(),
        })
    };
    let mut functions: Vec<report::Function> = studies.iter().map(function).try_collect()?;
    let regions = functions.iter_mut().flat_map(|function| &mut function.regions);
    for region in regions.filter(|region| verify.is_some() && region.verification.is_none()) {
        region.omitted.push("verification");
    }
    let schedule = studies.iter().filter_map(decision::replay).join("; ");
    Ok(report::Explanation { version: report::VERSION, functions, schedule })
}

fn region(study: &Study, decision: &Decision, shows_working: bool) -> report::Region {
    let (region, mut omitted) = (&*decision.region, Omitted::default());
    let original = decision.original.as_ref().ok_or(isl::Error::OverBudget);
    isl::budget(OPERATIONS);
    let model = Model::new(region, study.machine.clone()).ok();
    let mut vectors = omitted.unless("dependences", || dependences::vectors(original?).map(Some));
    let mut nests = Vec::new();
    if let (Ok(original), Some(vectors)) = (original, &mut vectors) {
        nests = nests::all(original, model.as_ref(), &mut omitted);
        let in_orders = nests.iter().flat_map(|nest| &nest.orders).flat_map(|order| &order.expand);
        let cited = in_orders.cloned().chain(decision::cited_scalars(decision)).collect_vec();
        omitted.unless("dependences", || dependences::add_shared(vectors, original, &cited));
        nests.iter_mut().for_each(|nest| nests::add_matrix(nest, region, vectors));
    }
    let known = || {
        original
            .and_then(|original| Ok((original, vectors.as_deref().ok_or(isl::Error::OverBudget)?)))
    };
    let graphs = omitted.unless("graphs", || {
        known().and_then(|(original, all)| dependences::graphs(original, all))
    });
    let working = known().ok().filter(|_| shows_working).map(|(original, all)| {
        working::of(original, decision.verdict_steps(), all, (&nests, &graphs), &mut omitted)
    });
    report::Region {
        loops: source::loops(region, vectors.as_deref()),
        statements: source::statements(region),
        assumptions: source::assumptions(region),
        dependences: vectors.iter().flatten().map(|numbered| numbered.describe(region)).collect(),
        dataflow: omitted.unless("dataflow", || dependences::dataflow(original?)),
        graphs,
        working,
        nests,
        decision: decision::describe(study, decision, model.as_ref()),
        verification: None,
        omitted: omitted.0.into_iter().unique().collect(),
    }
}

#[derive(Default)]
struct Omitted(Vec<&'static str>);

impl Omitted {
    /// What `work` finds within a fresh budget; or nothing, and `part` is omitted.
    fn unless<T: Default>(
        &mut self,
        part: &'static str,
        work: impl FnOnce() -> isl::Result<T>,
    ) -> T {
        isl::budget(OPERATIONS);
        work().inspect_err(|_| self.0.push(part)).unwrap_or_default()
    }
}
