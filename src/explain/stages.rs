//! `--print`: what one stage of the pipeline made of each region, in a form that suits FileCheck.

use itertools::Itertools;

use super::{OPERATIONS, dependences, listing, source};
use crate::driver::{Decision, Study, Verdict};
use crate::isl;
use crate::lower::validate::{Coverage, prove, validate};
use crate::schedule::{LoopKind, Node, Schedule};
use crate::search::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Stage {
    Region,
    Deps,
    Candidates,
    Schedule,
    Program,
}

/// A heading for each region of `study`, with the stage's lines under it.
pub fn print(study: &Study, stage: Stage) -> String {
    let title = format!("{stage:?}").to_lowercase();
    let of = |decision: &Decision| {
        isl::budget(OPERATIONS);
        let lines = match stage {
            Stage::Region => region(decision),
            Stage::Deps => deps(decision),
            Stage::Candidates => candidates(decision),
            Stage::Schedule => schedule(decision),
            Stage::Program => program(decision),
        };
        let nests = decision.region.outermost_names().iter().join(" ");
        let lines = lines.iter().map(|line| format!("  {line}\n")).join("");
        format!("{title} of {nests} in {}:\n{lines}", study.function)
    };
    let declined = study.declined.iter().filter(|_| stage == Stage::Region).map(|nest| {
        format!("declined {} in {}: {}\n", nest.name, study.function, nest.refusal.obstacle)
    });
    declined.chain(study.decisions.iter().map(of)).collect()
}

fn region(decision: &Decision) -> Vec<String> {
    let mut lines = Vec::new();
    for statement in source::statements(&decision.region) {
        lines.push(format!(
            "{} in [{}]: {}",
            statement.name,
            statement.loops.join(" "),
            statement.text
        ));
        lines.push(format!("  domain {}", statement.domain));
        lines.extend(statement.accesses.iter().map(|access| {
            let verb = if access.write { "write" } else { "read" };
            format!("  {}{verb} {}", if access.certain { "" } else { "may " }, access.text)
        }));
    }
    let checks = source::assumptions(&decision.region).into_iter();
    lines.extend(checks.map(|check| format!("check {}: {}", check.claim, check.test)));
    lines
}

fn deps(decision: &Decision) -> Vec<String> {
    let Some(Ok(all)) = decision.original.as_ref().map(dependences::vectors) else {
        return vec!["too hard to find".into()];
    };
    let line = |numbered: &dependences::Numbered| {
        let found = numbered.describe(&decision.region);
        let [source, sink] =
            [found.source, found.sink].map(|end| format!("{} {}", end.statement, end.access));
        let carrier = found.carrier.map(|name| format!(" carried by {name}")).unwrap_or_default();
        let reduction = if found.reduction { ", a reduction" } else { "" };
        format!(
            "{} {source} -> {sink} ({}){carrier}{reduction}",
            found.kind,
            found.direction.join(",")
        )
    };
    all.iter().map(line).collect()
}

fn candidates(decision: &Decision) -> Vec<String> {
    let complete = decision.plan.candidates.iter().map(|candidate| {
        format!(
            "{:.3} of the original's time: {}",
            candidate.score,
            candidate.steps.iter().join("; ")
        )
    });
    let proposals = decision.plan.notes.iter().map(|note| {
        let outcome = match &note.outcome {
            Outcome::Applied(_, [before, after]) => {
                format!("applied, {before:.0} -> {after:.0} cycles")
            }
            Outcome::Unprofitable([before, after]) => {
                format!("unprofitable, {before:.0} -> {after:.0} cycles")
            }
            Outcome::Illegal(why) => format!("illegal: {why}"),
        };
        format!("{} at {}: {outcome}", note.mechanism.name(), note.name)
    });
    complete.chain(proposals).collect()
}

fn schedule(decision: &Decision) -> Vec<String> {
    let mut lines = vec![format!("steps: {}", decision.plan.steps.iter().join("; "))];
    match &decision.verdict {
        Verdict::Kept => lines = vec!["kept".into()],
        Verdict::Failed(why) => lines.push(format!("failed: {why}")),
        Verdict::Refused { illegal, .. } => lines.push(format!("illegal: {illegal}")),
        Verdict::Transformed { legal, .. } => {
            tree(legal.schedule(), &legal.schedule().roots, 0, &mut lines)
        }
    }
    lines
}

fn tree(schedule: &Schedule, nodes: &[Node], depth: usize, lines: &mut Vec<String>) {
    let (region, indent) = (&schedule.region, "  ".repeat(depth));
    for node in nodes {
        match node {
            Node::Loop(loop_node) if loop_node.kind == LoopKind::Sequential => {
                lines.push(format!("{indent}{}", loop_node.name))
            }
            Node::Loop(loop_node) => lines.push(format!(
                "{indent}{} {}",
                loop_node.name,
                format!("{:?}", loop_node.kind).to_lowercase()
            )),
            Node::Leaf(leaf) => {
                let statement = &region.statements[leaf.statement];
                let rows = region.named(statement, |notation| {
                    leaf.rows.iter().map(|row| notation.aff(row)).join(", ")
                });
                lines.push(format!("{indent}{} -> [{rows}]", statement.name));
            }
        }
        node.as_loop()
            .into_iter()
            .for_each(|loop_node| tree(schedule, &loop_node.body, depth + 1, lines));
    }
}

fn program(decision: &Decision) -> Vec<String> {
    match &decision.verdict {
        Verdict::Transformed { legal, program } => {
            let validated = validate(&decision.region, &legal.schedule().region, program);
            let validated = validated.map(|Coverage { windows, instances }| {
                format!("// validated on {instances} instances in {windows} windows")
            });
            let proof = match prove(&decision.region, program) {
                Ok(()) => "// proved for all sizes".into(),
                Err(why) => format!("// not proved: {why}"),
            };
            listing::of(program)
                .lines()
                .map(str::to_owned)
                .chain(validated)
                .chain([proof])
                .collect()
        }
        _ => vec!["kept".into()],
    }
}
