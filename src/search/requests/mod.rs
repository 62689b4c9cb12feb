//! The options that ask for one transformation: `--interchange`, `--fuse`, `--tile`, `--distribute`
//! and `--parallel`. Each is carried out wherever it is legal and has a point.

mod distribute;
mod fuse;
pub mod parallel;
mod tile;

use super::draft::{Draft, Trial};
use super::site::{Proposal, Site, Strategy};
use super::{Goals, Mechanism, Outcome, strategies, strips};
use crate::isl;
use crate::model::LoopLabel;
use crate::schedule::{LoopNode, Node, Schedule};

/// A request must save this share of the time of its own loops.
const WORTHWHILE: f64 = 0.03;

/// When a legal proposal is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    IfFaster,
    Always,
}

/// Carries out all but `--parallel`, which comes last.
pub fn carry_out(draft: &mut Draft, goals: &Goals) -> isl::Result<()> {
    if goals.interchange && !goals.auto {
        for name in draft.nests() {
            draft.request(name, strategies::interchange::propose, Keep::Always)?;
        }
    }
    if goals.fuse {
        fuse::all(draft)?;
    }
    if goals.tile.is_some() {
        tile::all(draft)?;
    }
    if goals.distribute {
        distribute::all(draft)?;
    }
    Ok(())
}

impl<'a> Draft<'a> {
    /// The names of the outermost loops.
    fn nests(&self) -> Vec<LoopLabel> {
        self.schedule.roots.iter().filter_map(Node::as_loop).map(|node| node.name).collect()
    }

    /// Settles the first proposal of a strategy for one loop, within strips if its buffers are long.
    fn request(&mut self, name: LoopLabel, strategy: Strategy, keep: Keep) -> isl::Result<bool> {
        let Some(site) = Site::named(self, name) else { return Ok(false) };
        let mut proposal = site.proposals(strategy)?.into_iter().next();
        if let Some(Ok(legal)) = proposal.as_ref().map(Proposal::check).transpose()?
            && legal.needs_heap()
        {
            proposal = strips::proposals(&site, strategy, &legal)?.into_iter().next();
        }
        proposal.map_or(Ok(false), |proposal| self.settle(proposal, keep))
    }

    /// Settles the steps that `change` applies, on behalf of `node`.
    fn consider(
        &mut self,
        mechanism: Mechanism,
        node: &LoopNode,
        keep: Keep,
        change: impl FnOnce(&mut Self) -> Trial,
    ) -> isl::Result<bool> {
        let Some(draft) = self.with(change)? else { return Ok(false) };
        self.settle(Proposal { draft, mechanism, subject: node.around(Vec::new()) }, keep)
    }

    /// Takes a proposal or leaves it, and notes why. Only threads may have buffers on the heap.
    fn settle(&mut self, proposal: Proposal<'a>, keep: Keep) -> isl::Result<bool> {
        let may_allocate = proposal.mechanism == Mechanism::Parallel && self.model.machine.has_heap;
        let outcome = match proposal.check()? {
            Err(illegal) => Outcome::Illegal(illegal),
            Ok(legal) if legal.needs_heap() && !may_allocate => return Ok(false),
            Ok(_) => {
                let cycles = self.compare(&proposal.draft.schedule)?;
                let pays = cycles[1] < (1.0 - WORTHWHILE) * cycles[0];
                if pays || keep == Keep::Always || self.goals.force {
                    *self = proposal.accept(self, cycles);
                    return Ok(true);
                }
                Outcome::Unprofitable(cycles)
            }
        };
        self.notes.push(proposal.note(outcome));
        Ok(false)
    }

    /// The cycles of the nests that differ, now and in `candidate`.
    fn compare(&self, candidate: &Schedule) -> isl::Result<[f64; 2]> {
        let changed = |ours: &Schedule, theirs: &Schedule| {
            let roots = ours.roots.iter().filter(|root| !theirs.roots.contains(root));
            self.model.cycles(&Schedule { roots: roots.cloned().collect(), ..ours.clone() })
        };
        Ok([changed(&self.schedule, candidate)?, changed(candidate, &self.schedule)?])
    }
}
