//! What lets LLVM turn the branches of a scalar loop into selects, and so vectorise it.

use itertools::Itertools;

use super::statement::Instance;
use super::{Emitter, Written};
use crate::contracts;
use crate::lower::{Code, For, Place, Run, Store};
use crate::model::{ArrayKind, Cond, Int, Operation};

/// The scalar instances that run whenever this code does.
fn sure(code: &[Code]) -> impl Iterator<Item = &Run> + Clone {
    code.iter().filter_map(Code::as_run).filter(|run| run.mask == Cond::TRUE && run.lanes.is_none())
}

impl Emitter<'_> {
    /// Starts afresh each scalar that lives within one iteration, and is assigned under tests. LLVM
    /// cannot see that some test always passes, and would carry the value from the last iteration.
    pub(super) fn clear_privates(&self, new: &For) {
        let region = &self.program.region;
        let guarded =
            sure(&new.body).filter(|run| !region.statements[run.statement].guard.is_always());
        let targets = guarded.filter_map(|run| {
            let statement = &region.statements[run.statement];
            let (scalar, place) = (statement.target().array, &run.places[statement.target_index()]);
            let (Store::Buffer(buffer), ArrayKind::Scalar { live_out: false, .. }) =
                (place.store, &region.arrays[scalar].kind)
            else {
                return None;
            };
            let mut users = region.statements.iter().filter(|(_, user)| user.touches(scalar));
            let is_here = |id| {
                sure(&new.body).any(|other| other.statement == id && other.counters == run.counters)
            };
            let is_private = place.subscripts.is_empty()
                && region.arrays[scalar].rank == statement.depth()
                && !region.copies.contains_key(&scalar)
                && users.all(|(id, _)| is_here(id));
            is_private.then_some(buffer)
        });
        for buffer in targets.unique() {
            let cell = self.module.int(8 * self.program.buffers[buffer].unit as u32);
            self.builder.store(cell.zero(), self.buffers[&buffer]).aligned(1);
        }
    }

    /// Makes, before the tests of a statement, those of its loads that lie amid cells which its
    /// `siblings` are sure to touch. Few targets can load narrow elements under a mask.
    pub(super) fn load_early(&mut self, instance: &mut Instance, siblings: &[Code]) -> Written<()> {
        let (run, statement, region) = (instance.run, instance.statement, &self.program.region);
        let touched = sure(siblings).flat_map(|other| {
            let accesses = region.statements[other.statement].accesses.iter().zip(&other.places);
            accesses.filter(|(access, _)| {
                access.certain && access.address.is_none() && access.width == 1.into()
            })
        });
        let touched = touched.map(|(_, place)| place).collect_vec();
        for (id, node) in &statement.nodes {
            let Operation::Read(at) = node.operation else { continue };
            let (access, place) = (&statement.accesses[at], &run.places[at]);
            let mut gaps = touched.iter().filter_map(|other| gap(place, other));
            if !access.certain
                && access.address.is_none()
                && access.width == 1.into()
                && matches!(place.store, Store::Array(_))
                && gaps.clone().any(|gap| gap <= 0)
                && gaps.any(|gap| gap >= 0)
                && contracts::may_load_extra(self.function)
            {
                self.node(instance, id)?;
            }
        }
        Ok(())
    }
}

/// The cells from one place to another in the same row.
fn gap(from: &Place, to: &Place) -> Option<Int> {
    let ((ours, row), (theirs, other_row)) =
        from.subscripts.split_last().zip(to.subscripts.split_last())?;
    (theirs.clone() - ours.clone())
        .as_constant()
        .filter(|_| from.store == to.store && row == other_row)
}
