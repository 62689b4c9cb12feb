//! The one check of what pragmas, attributes and options allow. Every step ends with it.

use std::collections::BTreeSet;

use super::{LoopKind, LoopNode, Placed, Schedule};
use crate::model::{Cause, StmtId};

/// A schedule uses a technique where it is forbidden.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject} may not be {technique}: {cause}")]
pub struct Forbidden {
    /// A statement or a loop of the source.
    pub subject: String,
    pub technique: Technique,
    pub cause: Cause,
}

/// Something that can be forbidden.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Technique {
    #[error("vectorised")]
    Vectors,
    #[error("unrolled")]
    Unrolling,
    #[error("replaced by a call")]
    Idiom,
    #[error("given a packed copy")]
    Packing,
    #[error("distributed")]
    Distribution,
    #[error("transformed unless the steps are named")]
    Planning,
}

/// Whether a schedule that has had some step keeps every statement within its limits.
pub fn permitted(schedule: &Schedule) -> Result<(), Forbidden> {
    let region = &schedule.region;
    let splits_freely = region.loops.values().all(|source| !source.hints.no_distribute);
    if splits_freely && region.limits() == Default::default() {
        return Ok(());
    }
    for placed in schedule.placed() {
        let id = placed.leaf.statement;
        let (name, limits) = (&region.statements[id].name, region.statements[id].limits);
        let refuse = |technique, cause: Option<Cause>| {
            cause.map_or(Ok(()), |cause| {
                Err(Forbidden { subject: name.to_string(), technique, cause })
            })
        };
        refuse(Technique::Planning, limits.planning)?;
        for node in &placed.loops {
            match node.kind {
                LoopKind::Vector(_) | LoopKind::Dot => refuse(Technique::Vectors, limits.vectors)?,
                LoopKind::Unrolled(2..) => refuse(Technique::Unrolling, limits.unrolling)?,
                LoopKind::Idiom => refuse(Technique::Idiom, limits.idioms)?,
                _ => {}
            }
            if node.packs.iter().any(|read| read.statement == id) {
                refuse(Technique::Packing, limits.packing)?;
            }
        }
        stays_together(schedule, &placed)?;
    }
    Ok(())
}

/// A loop is whole if the innermost loop that scans its counter still holds all of its statements.
fn stays_together(schedule: &Schedule, placed: &Placed) -> Result<(), Forbidden> {
    let region = &schedule.region;
    let loops = region.statements[placed.leaf.statement].loops.iter().enumerate();
    for (counter, &id) in loops.filter(|(_, id)| region.loops[**id].hints.no_distribute) {
        let around = placed.loops.iter().zip(&placed.leaf.rows);
        let mut scanning =
            around.filter(|(node, row)| node.kind.lanes().is_none() && row.uses(counter));
        let Some((node, _)) = scanning.next_back() else { continue };
        let held = statements(node);
        let mut members = region.statements.iter().filter(|(_, member)| member.loops.contains(&id));
        if !members.all(|(member, _)| held.contains(&member)) {
            let subject = region.loops[id].name.to_string();
            let technique = Technique::Distribution;
            return Err(Forbidden { subject, technique, cause: Cause::Pragma });
        }
    }
    Ok(())
}

fn statements(node: &LoopNode) -> BTreeSet<StmtId> {
    node.leaves().iter().map(|leaf| leaf.statement).collect()
}
