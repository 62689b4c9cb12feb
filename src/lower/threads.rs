//! What parallel loops need beyond their code: when to fork, and which buffers each thread owns.

use std::collections::{BTreeMap, BTreeSet};

use super::{BufferId, Code, For, Program, Store};
use crate::model::{Aff, Int, StmtId};
use crate::schedule::Legal;

#[derive(Clone, Debug, Default)]
pub struct Threads {
    /// For each parallel loop, by name, the least statement instances that are worth a fork.
    least_work: BTreeMap<String, Int>,
    /// The buffers of scalars whose values outlive the iterations of every loop.
    lasting: BTreeSet<BufferId>,
}

impl Threads {
    pub(super) fn of(legal: &Legal, program: &Program) -> Threads {
        let loops = legal.schedule().loops().into_iter();
        let lasting = program.scalars.iter().filter(|(id, _)| legal.storage()[id].depth == 0);
        Threads {
            least_work: loops.map(|(_, band)| (band.name.clone(), band.least_work)).collect(),
            lasting: lasting.map(|&(_, buffer)| buffer).collect(),
        }
    }
}

/// isl may move the statements that run in only the first or last iteration out of a loop. If they
/// share a private buffer with those left inside, the loop must stay on one thread.
pub(super) fn keep_iterations_whole(code: Vec<Code>, program: &Program) -> Vec<Code> {
    fn visit(code: &mut [Code], around: &[Code], program: &Program) {
        for part in code {
            match part {
                Code::For(it) if it.parallel => it.parallel = !is_torn(it, around, program),
                Code::For(it) => {
                    let around = it.body.clone();
                    visit(&mut it.body, &around, program)
                }
                Code::If { yes, no, .. } => {
                    [yes, no].into_iter().for_each(|it| visit(it, around, program))
                }
                Code::Run(_) | Code::Block { .. } => {}
            }
        }
    }
    let mut whole = code.clone();
    visit(&mut whole, &code, program);
    whole
}

fn is_torn(it: &For, around: &[Code], program: &Program) -> bool {
    program.private_buffers(it).into_iter().any(|id| {
        let outside = users(around, id);
        !outside.is_empty() && !outside.is_superset(&users(&it.body, id))
    })
}

/// The statements that use a buffer, other than within parallel loops.
fn users(code: &[Code], id: BufferId) -> BTreeSet<StmtId> {
    let each = code.iter().flat_map(|part| match part {
        Code::For(it) if !it.parallel => users(&it.body, id),
        Code::If { yes, no, .. } => &users(yes, id) | &users(no, id),
        Code::Run(run) if run.places.iter().any(|it| it.store == Store::Buffer(id)) => {
            [run.statement].into()
        }
        _ => BTreeSet::new(),
    });
    each.collect()
}

impl Program {
    /// The statement instances below which a parallel loop stays on the calling thread.
    pub fn least_work(&self, it: &For) -> Int {
        self.threads.least_work.get(&it.name).copied().unwrap_or(0)
    }

    /// The buffers of which each thread in a parallel loop has its own: those on the stack that its
    /// iterations fill afresh. For all others, the judge has shown that iterations do not meet.
    pub fn private_buffers(&self, it: &For) -> BTreeSet<BufferId> {
        let written = it.body.iter().flat_map(Code::walk).filter_map(|code| match code {
            Code::Run(run) => {
                Some(run.places[self.region.statements[run.statement].target_index()].store)
            }
            Code::Block { target, .. } => Some(target.store),
            Code::For(_) | Code::If { .. } => None,
        });
        written
            .filter_map(|store| if let Store::Buffer(id) = store { Some(id) } else { None })
            .filter(|id| !self.buffers[*id].on_heap && !self.threads.lasting.contains(id))
            .collect()
    }
}

impl For {
    /// Whether all iterations do the same work: no bound or test inside depends on the counter.
    pub fn is_even(&self) -> bool {
        let varies = |aff: &Aff| aff.uses(self.var);
        !self.body.iter().flat_map(Code::walk).any(|code| match code {
            Code::For(it) => varies(&(it.last.clone() - it.first.clone())),
            Code::If { cond, .. } => cond.uses(self.var),
            Code::Run(run) => run.mask.uses(self.var),
            Code::Block { count, .. } => varies(count),
        })
    }
}
