//! What a strategy sees, and how it makes its proposals.

use super::draft::{Draft, Trial};
use super::{Mechanism, Note, Outcome};
use crate::isl;
use crate::model::LoopLabel;
use crate::schedule::{self, Illegal, Legal, LoopNode};

/// Looks at one loop and proposes steps for it. It decides nothing.
pub type Strategy = for<'a> fn(&Site<'a, '_>, &mut Proposals<'a, '_>) -> isl::Result<()>;

/// One loop of a draft.
pub struct Site<'a, 'd> {
    pub draft: &'d Draft<'a>,
    pub path: Vec<usize>,
    pub node: &'d LoopNode,
    /// The number of loops around it.
    pub depth: usize,
}

/// Steps that might pay, and might be legal.
pub struct Proposal<'a> {
    /// With the steps applied.
    pub draft: Draft<'a>,
    pub mechanism: Mechanism,
    /// The loop that a remark about it belongs to.
    pub subject: LoopNode,
}

/// The proposals for one [`Site`].
pub struct Proposals<'a, 'd> {
    base: &'d Draft<'a>,
    list: Vec<Proposal<'a>>,
}

impl<'a, 'd> Site<'a, 'd> {
    /// The loop with this name, if it is still there.
    pub fn named(draft: &'d Draft<'a>, name: LoopLabel) -> Option<Self> {
        let (path, node) =
            draft.schedule.loops().into_iter().find(|(_, node)| node.name == name)?;
        Some(Site { draft, depth: path.len() - 1, path, node })
    }

    /// See [`LoopNode::is_plain`].
    pub fn is_plain(&self) -> bool {
        self.node.is_plain(self.depth)
    }

    /// The loops after this one in the same body.
    pub fn later_loops(&self) -> impl Iterator<Item = &'d LoopNode> + use<'d> {
        let siblings = self.draft.schedule.body(&self.path[..self.depth]);
        siblings[self.path[self.depth] + 1..].iter().filter_map(schedule::Node::as_loop)
    }

    pub fn proposals(&self, strategy: Strategy) -> isl::Result<Vec<Proposal<'a>>> {
        let mut proposals = Proposals { base: self.draft, list: Vec::new() };
        strategy(self, &mut proposals)?;
        Ok(proposals.list)
    }
}

impl<'a> Proposals<'a, '_> {
    /// Proposes the steps that `change` applies to a copy of the draft. Tells whether it applied any.
    pub fn add(
        &mut self,
        mechanism: Mechanism,
        subject: &LoopNode,
        change: impl FnOnce(&mut Draft<'a>) -> Trial,
    ) -> isl::Result<bool> {
        let Some(draft) = self.base.with(change)? else { return Ok(false) };
        if !self.list.iter().any(|known| known.draft.steps == draft.steps) {
            self.list.push(Proposal { draft, mechanism, subject: subject.around(Vec::new()) });
        }
        Ok(true)
    }
}

impl<'a> Proposal<'a> {
    pub fn check(&self) -> isl::Result<Result<Legal, Illegal>> {
        schedule::verdict(&self.draft.schedule)
    }

    pub fn note(&self, outcome: Outcome) -> Note {
        Note::new(self.mechanism, &self.subject, outcome)
    }

    /// Its draft, with a note of the steps since `base`.
    pub fn accept(mut self, base: &Draft, cycles: [f64; 2]) -> Draft<'a> {
        let steps = self.draft.steps[base.steps.len()..].to_vec();
        self.draft.notes.push(self.note(Outcome::Applied(steps, cycles)));
        self.draft
    }
}
