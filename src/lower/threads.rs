//! What parallel loops need beyond their code: when to fork, and which buffers each thread owns.

use std::collections::{BTreeMap, BTreeSet};

use super::{BufferId, Code, For, ForLabel, Program, Store};
use crate::model::{Aff, Int};
use crate::schedule::Legal;

#[derive(Clone, Debug, Default)]
pub struct Threads {
    /// For each parallel loop, the least statement instances that are worth a fork.
    least_work: BTreeMap<ForLabel, Int>,
    /// The buffers of scalars whose values outlive the iterations of every loop.
    lasting: BTreeSet<BufferId>,
}

impl Threads {
    pub(super) fn of(legal: &Legal, program: &Program) -> Threads {
        let loops = legal.schedule().loops().into_iter();
        let lasting = program
            .scalars
            .iter()
            .zip(legal.storage())
            .filter(|scalar| scalar.1.storage.depth == 0);
        Threads {
            least_work: loops
                .map(|(_, node)| (ForLabel::Scheduled(node.name), node.least_work))
                .collect(),
            lasting: lasting.map(|(&(_, buffer), _)| buffer).collect(),
        }
    }
}

impl Program {
    /// The statement instances below which a parallel loop stays on the calling thread.
    pub fn least_work(&self, for_loop: &For) -> Int {
        self.threads.least_work.get(&for_loop.name).copied().unwrap_or(0)
    }

    /// The buffers of which each thread in a parallel loop has its own: those on the stack that its
    /// iterations fill afresh. For all others, the legality check has shown that iterations do not meet.
    pub fn private_buffers(&self, for_loop: &For) -> BTreeSet<BufferId> {
        let written = for_loop.walk().filter_map(|code| match code {
            Code::Run(run) => Some(self.target(run).store),
            Code::Block { target, .. } => Some(target.store),
            Code::For(_) | Code::If { .. } => None,
        });
        let ended = for_loop.walk().filter_map(|code| match code {
            Code::For(inner) => self.ends_unless(inner),
            _ => None,
        });
        written
            .filter_map(|store| if let Store::Buffer(id) = store { Some(id) } else { None })
            .filter(|id| !self.buffers[*id].on_heap && !self.threads.lasting.contains(id))
            .chain(ended)
            .collect()
    }
}

impl For {
    /// Whether all iterations do the same work: no bound or test inside depends on the counter.
    pub fn is_even(&self) -> bool {
        let varies = |aff: &Aff| aff.uses(self.var);
        !self.walk().any(|code| match code {
            Code::For(for_loop) => varies(&(for_loop.last.clone() - for_loop.first.clone())),
            Code::If { cond, .. } => cond.uses(self.var),
            Code::Run(run) => run.mask.uses(self.var),
            Code::Block { count, .. } => varies(count),
        })
    }
}
