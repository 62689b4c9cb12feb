//! Carries a cell in a register from the iteration that writes it to the next one, which reads it.
//!
//! LLVM does that for a single recurrence. Once rows are jammed or made lanes it cannot tell their
//! stores apart, and each step of each chain would wait for a store to reach a load.

use itertools::Itertools;

use super::buffers::{copy_statement, register_for};
use super::hold::{are_apart, widest};
use super::{Code, For, Place, Program, Run, Store};
use crate::model::{Access, Action, Aff, Cond, Statement, one_var};

pub(super) fn recurrences(for_loop: &For, program: &mut Program) -> Option<Vec<Code>> {
    let is_whole = |run: &&Run| run.mask == Cond::TRUE;
    let runs = for_loop.body.iter().map(|code| code.as_run().filter(is_whole).cloned());
    let mut runs: Vec<Run> = runs.collect::<Option<_>>()?;
    let is_counted = for_loop.multiples_of.is_none() && program.ends_unless(for_loop).is_none();
    let lanes = runs.iter().map(|run| run.lanes).all_equal_value().ok()?;
    let is_jammed = lanes.is_some() || !runs.iter().map(|run| run.statement).all_unique();
    if !is_jammed || !is_counted || for_loop.parallel {
        return None;
    }
    let (mut before, mut ends) = (Vec::new(), Vec::new());
    let mut after = vec![None; runs.len()];
    let readers = (0..runs.len()).map(|writer| readers(for_loop, &runs, writer, program));
    for (writer, readers) in readers.collect_vec().into_iter().enumerate() {
        let Some(&(reader, access)) = readers.first() else { continue };
        let stored = program.statement(&runs[writer]).target_index();
        let target = runs[writer].places[stored].clone();
        let previous = register_for(program, &runs[writer])?;
        let current = register_for(program, &runs[writer])?;
        let copy =
            |statement, places| Code::Run(Run { lanes, ..Run::new(statement, Vec::new(), places) });
        let first =
            runs[reader].places[access].substitute(&one_var(for_loop.var, for_loop.first.clone()));
        let like_read = copy_statement(program, runs[reader].statement, access);
        before.push(copy(like_read, vec![first, previous.clone()]));
        // A load that directly follows the store costs nothing.
        let like_store = copy_statement(program, runs[writer].statement, stored);
        after[writer] = Some(copy(like_store, vec![target, current.clone()]));
        ends.push(copy(like_store, vec![current, previous.clone()]));
        for (reader, access) in readers {
            runs[reader].places[access] = previous.clone();
        }
    }
    if before.is_empty() {
        return None;
    }
    let body = runs.into_iter().zip(after).flat_map(|(run, copy)| [Some(Code::Run(run)), copy]);
    before.push(Code::For(for_loop.around(body.flatten().chain(ends).collect())));
    let runs_at_all = for_loop.first.clone().at_most(for_loop.last.clone());
    Some(Code::branch(runs_at_all.and(for_loop.needed.clone()), before, Vec::new()))
}

/// Each run and access that is sure to read what `writer` stored one iteration earlier.
fn readers(for_loop: &For, runs: &[Run], writer: usize, program: &Program) -> Vec<(usize, usize)> {
    let step_back = one_var(for_loop.var, Aff::var(for_loop.var) - for_loop.step);
    let (own, cell) = (&runs[writer], program.target(&runs[writer]).substitute(&step_back));
    let Store::Array(array) = cell.store else { return Vec::new() };
    let spares_cell = |other: &Run| {
        let (now, widest) = (program.target(other), widest(program, [own, other]));
        let is_apart = |place: &Place| are_apart(&cell, place, widest, own.lanes);
        match now.store {
            Store::Array(id) if id == array => {
                program.statement(other).target().address.is_none()
                    && is_apart(now)
                    && (std::ptr::eq(other, own) || is_apart(&now.substitute(&step_back)))
            }
            Store::Array(id) => !program.may_coincide(id, array),
            Store::Buffer(_) => true,
        }
    };
    let reads = runs.iter().enumerate().flat_map(|(at, run)| {
        let (cell, reader) = (&cell, program.statement(run));
        let found = reader.accesses.iter().zip(&run.places).positions(move |(read, place)| {
            place == cell && may_carry(program.statement(own), reader, read)
        });
        found.map(move |access| (at, access))
    });
    if runs.iter().all(spares_cell) { reads.collect() } else { Vec::new() }
}

/// Whether a read could take from a register what `writer` stored, if that was to the same cell.
pub fn may_carry(writer: &Statement, reader: &Statement, read: &Access) -> bool {
    let is_plain = |statement: &Statement| {
        statement.guard.is_always() && matches!(statement.action, Action::Assign { .. })
    };
    is_plain(writer)
        && is_plain(reader)
        && read.certain
        && read.address.is_none()
        && (read.array, &read.width) == (writer.target().array, &writer.target().width)
}
