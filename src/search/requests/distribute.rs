//! `--distribute`: one loop for each cycle of dependences, where that frees a part, and then a call
//! for each loop that only fills or copies.

use itertools::Itertools;

use super::Keep;
use crate::isl;
use crate::schedule::{Node, Step};
use crate::search::Mechanism;
use crate::search::draft::Draft;
use crate::search::site::Site;
use crate::search::strategies::fission::{Cycle, cycles};

pub fn all(draft: &mut Draft) -> isl::Result<()> {
    let mut at = 0;
    while let Some(name) = draft.names().get(at).copied() {
        at += 1;
        let before = draft.clone();
        let Some(site) = Site::named(&before, name) else { continue };
        let cycles = cycles(&site)?;
        let is_idiom = |cycle: &Cycle| {
            let body = cycle.leaves.iter().map(|&leaf| Node::Leaf(leaf.clone()));
            before.schedule.is_idiom(&site.node.around(body.collect()))
        };
        let frees =
            !cycles.iter().map(|cycle| cycle.is_ordered).all_equal() || cycles.iter().any(is_idiom);
        if cycles.len() > 1 {
            let keep = if frees { Keep::Always } else { Keep::IfFaster };
            let groups = cycles.into_iter().map(|cycle| cycle.leaves);
            draft.consider(Mechanism::Distribute, site.node, keep, |draft| {
                draft.distribute(name, groups)
            })?;
        }
    }
    for (_, node) in draft.schedule.clone().loops() {
        if draft.schedule.is_idiom(node) {
            let step = Step::Idiom(node.name);
            draft.consider(Mechanism::Idiom, node, Keep::Always, |draft| draft.apply(step))?;
        }
    }
    Ok(())
}
