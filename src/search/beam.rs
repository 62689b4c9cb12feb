//! The search of `--auto`: stage by stage, up the loop tree, keeping the few best drafts.
//!
//! At each loop, what its inner loops can gain by themselves competes with the proposals for the
//! loop as a whole, which are made on the untouched subtree. A proposal is estimated first, and its
//! legality is checked only if it would be kept.

use itertools::Itertools;

use super::draft::Draft;
use super::measure::Measure;
use super::site::{Proposal, Site, Strategy};
use super::strategies::STAGES;
use super::{Note, Outcome, strips};
use crate::isl;
use crate::model::LoopLabel;
use crate::schedule::Node;

/// The drafts that are kept, besides the untouched one.
const WIDTH: usize = 3;
const THOROUGH_WIDTH: usize = 8;
/// A proposal must take at most this share of the time of the draft that it was made on.
const WORTHWHILE: f64 = 0.99;
/// No later stage makes up for being this many times slower than the best draft.
const HOPELESS: f64 = 5.0;

/// The result of a search.
pub struct Found<'a> {
    /// Legal drafts, best first.
    pub drafts: Vec<Draft<'a>>,
    pub is_cut_short: bool,
}

#[derive(Clone)]
struct Scored<'a> {
    score: f64,
    draft: Draft<'a>,
}

struct Stage<'m> {
    strategies: &'static [Strategy],
    measure: &'m Measure<'m>,
    width: usize,
}

/// If the budget runs out, the drafts of the stages that were complete are kept.
pub fn search<'a>(start: Draft<'a>, measure: &Measure) -> isl::Result<Found<'a>> {
    /// The isl operations for finishing those drafts.
    const RESERVE: u32 = 2_000_000;
    let width = if start.goals.is_thorough { THOROUGH_WIDTH } else { WIDTH };
    let (mut beam, mut is_cut_short) = (vec![Scored { score: 1.0, draft: start }], false);
    for strategies in STAGES {
        match (Stage { strategies, measure, width }).advance(&beam) {
            Ok(next) => beam = next,
            Err(error) if error.is_internal() || beam[0].draft.steps.is_empty() => {
                return Err(error);
            }
            Err(_) => {
                isl::budget(RESERVE);
                is_cut_short = true;
                break;
            }
        }
    }
    Ok(Found { drafts: beam.into_iter().map(|scored| scored.draft).collect(), is_cut_short })
}

impl Stage<'_> {
    fn advance<'a>(&self, beam: &[Scored<'a>]) -> isl::Result<Vec<Scored<'a>>> {
        let mut next = Vec::new();
        for scored in beam {
            next.extend(self.body(scored, &scored.draft.schedule.roots)?);
        }
        if next[0].draft.goals.force {
            return Ok(best(next, 1));
        }
        // The loops as they stand may suit a later stage best. They also carry the notes on why
        // nothing was done.
        let untouched = next.iter().find(|scored| scored.draft.steps.is_empty()).cloned();
        let mut next = best(next, self.width);
        let limit = HOPELESS * next[0].score;
        next.retain(|scored| scored.score <= limit);
        next.extend(untouched.filter(|_| next.iter().all(|scored| !scored.draft.steps.is_empty())));
        Ok(next)
    }

    /// The best drafts for these siblings. Each loop is tried with the best choice for those after it.
    fn body<'a>(&self, base: &Scored<'a>, nodes: &[Node]) -> isl::Result<Vec<Scored<'a>>> {
        let mut all = vec![base.clone()];
        for node in nodes.iter().rev().filter_map(Node::as_loop) {
            let lead = all.remove(0);
            all.extend(self.subtree(&lead, node.name)?);
            all = self.ranked(all);
        }
        Ok(all)
    }

    /// The best drafts for one loop with all that it holds. Unless steps are forced, `base` is one.
    fn subtree<'a>(&self, base: &Scored<'a>, name: LoopLabel) -> isl::Result<Vec<Scored<'a>>> {
        let Some(site) = Site::named(&base.draft, name) else { return Ok(vec![base.clone()]) };
        let mut all = self.body(base, &site.node.body)?;
        let (mut winners, mut notes) = (Vec::new(), Vec::new());
        for &strategy in self.strategies {
            let mut rejections = Vec::new();
            let proposals = site.proposals(strategy)?;
            match self.choose(base, &site, (strategy, proposals), &mut rejections)? {
                Some(winner) => winners.push(winner),
                None => notes.extend(rejections.into_iter().next()),
            }
        }
        all.iter_mut().for_each(|scored| scored.draft.notes.extend(notes.iter().cloned()));
        if base.draft.goals.force && !winners.is_empty() {
            return Ok(best(winners, 1));
        }
        all.extend(winners);
        Ok(self.ranked(all))
    }

    /// The best of one strategy's proposals that is legal, and that pays or may lead to a gain.
    fn choose<'a>(
        &self,
        base: &Scored<'a>,
        site: &Site<'a, '_>,
        (strategy, proposals): (Strategy, Vec<Proposal<'a>>),
        rejections: &mut Vec<Note>,
    ) -> isl::Result<Option<Scored<'a>>> {
        let scored = |proposal: Proposal<'a>| Ok((self.measure.score(&proposal.draft)?, proposal));
        let proposals: Vec<_> = proposals.into_iter().map(scored).collect::<isl::Result<_>>()?;
        for (score, proposal) in proposals.into_iter().sorted_by(|a, b| a.0.total_cmp(&b.0)) {
            let cycles = [self.measure.cycles(&base.draft)?, self.measure.cycles(&proposal.draft)?];
            // The first step pays for the guard and for the model's error, and later ones may repay it.
            let is_opening = base.draft.steps.is_empty() && cycles[1] < WORTHWHILE * cycles[0];
            if score > WORTHWHILE * base.score && !is_opening && !base.draft.goals.force {
                rejections.push(proposal.note(Outcome::Unprofitable(cycles)));
                continue;
            }
            match proposal.check()? {
                Err(illegal) => rejections.push(proposal.note(Outcome::Illegal(illegal))),
                Ok(legal) if !legal.needs_heap() => {
                    return Ok(Some(Scored { score, draft: proposal.accept(&base.draft, cycles) }));
                }
                Ok(legal) => {
                    let bounded = strips::proposals(site, strategy, &legal)?;
                    let winner = self.choose(base, site, (|_, _| Ok(()), bounded), rejections)?;
                    if winner.is_some() {
                        return Ok(winner);
                    }
                }
            }
        }
        Ok(None)
    }

    /// The best few, and the one that has fewest steps.
    fn ranked<'a>(&self, all: Vec<Scored<'a>>) -> Vec<Scored<'a>> {
        let plainest = all.iter().min_by_key(|scored| scored.draft.steps.len()).cloned();
        let mut kept = best(all, self.width);
        let is_missing =
            |plain: &Scored| kept.iter().all(|scored| scored.draft.steps != plain.draft.steps);
        let missing = plainest.filter(is_missing);
        kept.extend(missing);
        kept
    }
}

/// Of drafts that end in the same loops, the one with the fewest steps counts.
fn best(mut all: Vec<Scored>, count: usize) -> Vec<Scored> {
    let steps = |scored: &Scored| scored.draft.steps.len();
    all.sort_by(|a, b| a.score.total_cmp(&b.score).then(steps(a).cmp(&steps(b))));
    all.dedup_by(|later, first| {
        later.score == first.score && later.draft.schedule.roots == first.draft.schedule.roots
    });
    all.truncate(count);
    all
}
