//! What was decided about a region, and why.

use itertools::Itertools;

use super::{OPERATIONS, dependences, listing};
use crate::driver::{Decision, Study, Verdict};
use crate::isl;
use crate::report::explain::{self as report, Change};
use crate::schedule::{self, Illegal, Step};
use crate::search::{Model, Note, Outcome};

pub fn describe(study: &Study, decision: &Decision, model: Option<&Model>) -> report::Decision {
    let notes = decision.plan.notes.iter().map(note).collect_vec();
    let with = |outcome| {
        notes
            .iter()
            .filter(|note| note.outcome == outcome)
            .map(|note| &note.mechanism)
            .unique()
            .join(", ")
    };
    let (verdict, reason) = match &decision.verdict {
        Verdict::Kept => {
            (report::Verdict::Kept, why_kept(decision, &with("illegal"), &with("unprofitable")))
        }
        Verdict::Transformed { .. } => match with("applied") {
            applied if applied.is_empty() => {
                (report::Verdict::Transformed, "the schedule keeps every dependence".into())
            }
            applied => {
                (report::Verdict::Transformed, format!("by {applied}, keeping every dependence"))
            }
        },
        Verdict::Refused { illegal, .. } => (report::Verdict::Illegal, illegal.to_string()),
        Verdict::Failed(why) => (report::Verdict::Failed, why.to_string()),
    };
    let idle = decision.idle_steps().into_iter().map(|idle| idle.to_string());
    let mut described = report::Decision {
        verdict,
        reason: [reason].into_iter().chain(idle).join("; "),
        witness: None,
        remedies: decision.remedies(),
        notes,
        steps: decision.plan.steps.iter().map(Step::to_string).collect(),
        cycles: None,
        operations: None,
        code: None,
    };
    match &decision.verdict {
        Verdict::Refused { illegal, .. } => described.witness = witness(illegal),
        Verdict::Transformed { legal, program } => {
            isl::budget(OPERATIONS);
            // The model knows the source's statements only.
            let is_known =
                legal.schedule().region.statements.len() == decision.region.statements.len();
            let estimate = |schedule| model.filter(|_| is_known)?.cycles(schedule).ok();
            let both =
                decision.original.as_ref().and_then(estimate).zip(estimate(legal.schedule()));
            let statements = decision.region.statements.values();
            let before = statements.map(|statement| statement.nodes.len() + 1).sum();
            described.cycles = both.and_then(|schedules| cycles(schedules.into()));
            described.operations = Some(Change { before, after: program.operations() });
            described.code = Some(c_of(study, decision).unwrap_or_else(|| listing::of(program)));
        }
        Verdict::Kept | Verdict::Failed(_) => {}
    }
    described
}

/// The new loops as `--emit c` writes them, if it can.
fn c_of(study: &Study, decision: &Decision) -> Option<String> {
    let mut changed = study.decisions.iter().filter(|other| other.changes());
    let at = changed.position(|other| std::ptr::eq(other, decision))?;
    study.listing.as_ref()?.regions.get(at)?.clone().ok()
}

/// The scalars whose one cell stood in the way of a schedule or of a candidate.
pub fn cited_scalars(decision: &Decision) -> impl Iterator<Item = String> {
    let refused = match &decision.verdict {
        Verdict::Refused { illegal, .. } => Some(illegal),
        _ => None,
    };
    let candidates = decision.plan.notes.iter().filter_map(|note| match &note.outcome {
        Outcome::Illegal(illegal) => Some(illegal),
        _ => None,
    });
    refused.into_iter().chain(candidates).filter_map(|illegal| match illegal {
        Illegal::SharedScalar(name, _) => Some(name.to_string()),
        _ => None,
    })
}

fn why_kept(decision: &Decision, illegal: &str, unprofitable: &str) -> String {
    let reasons = [(illegal, "would break a dependence"), (unprofitable, "would not pay")];
    let reasons = reasons.into_iter().filter(|(names, _)| !names.is_empty());
    match reasons.map(|(names, why)| format!("{names} {why}")).join("; ") {
        _ if decision.region.limits().planning.is_some() => {
            "a pragma allows only transformations that are asked for by name".into()
        }
        reasons if reasons.is_empty() => "nothing that was asked for applies to these loops".into(),
        reasons => reasons,
    }
}

fn note(note: &Note) -> report::Note {
    let (outcome, steps, cycles, witness) = match &note.outcome {
        Outcome::Applied(steps, both) => ("applied", &steps[..], cycles(*both), None),
        Outcome::Unprofitable(both) => ("unprofitable", &[][..], cycles(*both), None),
        Outcome::Illegal(illegal) => ("illegal", &[][..], None, witness(illegal)),
    };
    report::Note {
        mechanism: note.mechanism.name(),
        name: note.name.to_string(),
        steps: steps.iter().map(Step::to_string).collect(),
        outcome,
        cycles,
        witness,
    }
}

/// The planner gives zeros where it had no need to estimate.
fn cycles(both: [f64; 2]) -> Option<Change<u64>> {
    let [before, after] = both.map(|cycles| cycles.round() as u64);
    (before > 0).then_some(Change { before, after })
}

pub fn witness(illegal: &Illegal) -> Option<report::Witness> {
    let witness = illegal.witness()?;
    let [source, sink] = [&witness.source, &witness.sink].map(|end| report::Instance {
        statement: end.name.to_string(),
        iteration: end.iteration.clone(),
    });
    Some(report::Witness {
        kind: dependences::kind(witness.kind),
        element: witness.element.clone(),
        sizes: witness
            .sizes
            .iter()
            .cloned()
            .map(|(name, value)| report::Size { name, value })
            .collect(),
        text: witness.to_string(),
        source,
        sink,
    })
}

/// The steps that were carried out in a function, under its name.
pub fn replay(study: &Study) -> Option<String> {
    let done = study.decisions.iter().filter(|decision| decision.changes());
    // A step that names nothing goes to every region, so it is written once.
    let mut general = Vec::new();
    let steps = done.flat_map(|decision| {
        let steps = decision.plan.steps.iter().filter(|step| !general.contains(step)).collect_vec();
        general.extend(steps.iter().filter(|step| step.anchor().is_none()));
        steps
    });
    schedule::text(&study.function, steps)
}
