//! Proves for all sizes what the windows only test, by comparing the exact [dataflow](super::flow) of
//! a program with that of its source. A register tile takes isl seconds, so builds do without this.

use itertools::Itertools;

use super::Fault;
use super::flow::{Event, Flow, is_copy};
use crate::isl::{self, Set};
use crate::lower::{Code, Place, Program, Store};
use crate::model::{ArrayKind, Cond, Region, Statement};

/// Why there is no proof.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unproved {
    #[error("a reduction runs in a new order")]
    Reduction,
    #[error("a loop runs on threads, or over tiles whose size is read at run time")]
    Loop,
    #[error("an array that is written has a computed address, or an access of several cells")]
    Access,
    #[error("a step has changed what the statements compute")]
    Statements,
    #[error("a value may go through any number of copies")]
    Copies,
    #[error(transparent)]
    Analysis(#[from] isl::Error),
    #[error("it is refuted at {1} ({0:?}), which is a fault in lxform")]
    Refuted(Fault, String),
}

/// Each instance of `source` runs once, each of its reads sees the same write, each result comes from
/// the same write, and no access leaves its buffer.
pub fn prove(source: &Region, program: &Program) -> Result<(), Unproved> {
    admit(source, program)?;
    let [old, new] = Flow::pair(source, program);
    for (before, statement) in old.events.iter().zip(source.statements.values()) {
        if before.source.is_some() {
            let ours =
                new.events.iter().filter(|event| event.source == before.source).collect_vec();
            runs_once(statement, before, &ours)?;
            ours.iter()
                .try_for_each(|after| reads_alike(statement, (&old, before), (&new, after)))?;
        }
    }
    ends_alike(source, program, [&old, &new])?;
    new.events.iter().try_for_each(|event| stays_within_buffers(program, event))
}

/// Fails for what the dataflow does not describe.
fn admit(source: &Region, program: &Program) -> Result<(), Unproved> {
    let is_odd =
        |code: &Code| matches!(code, Code::For(own) if own.parallel || own.multiples_of.is_some());
    let written = source.accesses().filter(|access| access.is_write).map(|access| access.array);
    let written = written.collect_vec();
    let mut accesses = source.accesses().filter(|access| written.contains(&access.array));
    let statements = || program.region.statements.values();
    let is_kept = |old: &Statement| {
        statements().any(|new| {
            (old.name, &old.nodes, &old.guard, old.action)
                == (new.name, &new.nodes, &new.guard, new.action)
        })
    };
    let is_kept_or_copies = |new: &Statement| {
        is_copy(new) || source.statements.values().any(|old| old.name == new.name)
    };
    if program.runs().any(|run| run.reordered) {
        Err(Unproved::Reduction)
    } else if program.walk().any(is_odd) {
        Err(Unproved::Loop)
    } else if accesses.any(|access| access.address.is_some() || access.width != 1.into()) {
        Err(Unproved::Access)
    } else if !source.statements.values().all(is_kept) || !statements().all(is_kept_or_copies) {
        Err(Unproved::Statements)
    } else {
        Ok(())
    }
}

fn require(holds: bool, fault: Fault, subject: impl ToString) -> Result<(), Unproved> {
    if holds { Ok(()) } else { Err(Unproved::Refuted(fault, subject.to_string())) }
}

fn runs_once(statement: &Statement, old: &Event, new: &[&Event]) -> Result<(), Unproved> {
    let all = old.instances.reverse().domain();
    let mut left = all.clone();
    for times in new.iter().map(|event| event.instances.reverse()) {
        let ran = times.domain().coalesce();
        require(ran.is_subset(&all)?, Fault::Stray, statement.name)?;
        require(
            times.is_single_valued()? && ran.is_subset(&left)?,
            Fault::Repeated,
            statement.name,
        )?;
        left = left.subtract(&ran).coalesce();
    }
    require(left.is_empty()?, Fault::Missing, statement.name)
}

/// A may-write counts as a read of what it may leave in place.
fn reads_alike(
    statement: &Statement,
    (old, before): (&Flow, &Event),
    (new, after): (&Flow, &Event),
) -> Result<(), Unproved> {
    let in_source = after.instances.then(&before.instances.reverse());
    for (at, access) in statement.accesses.iter().enumerate() {
        if access.address.is_none() && !(access.is_write && access.certain) {
            let expected = in_source.then(&old.origins_of(before, at)?).pairs();
            require(
                expected.is_subset(&new.origins_of(after, at)?.pairs())?,
                Fault::Misread,
                statement.name,
            )?;
        }
    }
    Ok(())
}

/// The program writes every cell that the source does, and each cell that it writes ends alike.
fn ends_alike(source: &Region, program: &Program, [old, new]: [&Flow; 2]) -> Result<(), Unproved> {
    for (id, array) in &source.arrays {
        let result = match array.kind {
            ArrayKind::Scalar { live_out: false, .. } => continue,
            ArrayKind::Scalar { .. } => program.result_of(id),
            _ => Store::Array(id),
        };
        let [before, after] = [(old, Store::Array(id)), (new, result)]
            .map(|(flow, own)| flow.writes(|store| store == own));
        let [written, covered] = [&before, &after].map(|writes| {
            let cells =
                writes.iter().map(|(event, place)| event.times.image(&place.subscripts).coalesce());
            Set::union_of(array.rank, cells)
        });
        require(written.is_subset(&covered)?, Fault::Result, &array.name)?;
        for (event, place) in after {
            let expected =
                old.results(event, &Place { store: Store::Array(id), ..place.clone() })?;
            require(
                expected.pairs().is_subset(&new.results(event, place)?.pairs())?,
                Fault::Result,
                &array.name,
            )?;
        }
    }
    Ok(())
}

fn stays_within_buffers(
    program: &Program,
    Event { run, times, .. }: &Event,
) -> Result<(), Unproved> {
    for (access, place) in program.statement(run).accesses.iter().zip(&run.places) {
        if let (Store::Buffer(id), true) = (place.store, access.certain || access.is_write) {
            let buffer = &program.buffers[id];
            let beyond = place.subscripts.iter().zip(&buffer.lengths).flat_map(|(at, length)| {
                [at.clone().at_most(-1), at.clone().at_least(length.clone())]
            });
            require(!times.meets(&Cond::any(beyond))?, Fault::Overrun, &buffer.name)?;
        }
    }
    Ok(())
}
