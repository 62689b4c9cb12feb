//! Filters over pixels whose channels lie side by side. A row of them is one run of numbers.

use super::cost::pivot;
use super::draft::{Draft, Keep, Mechanism};
use super::{borders, vectors};
use crate::isl;
use crate::model::{Access, Int};
use crate::schedule::{Leaf, Node, Step};

/// The most channels in a pixel.
const CHANNELS: f64 = 8.0;

/// Makes one loop of those over pixels and channels, and runs its iterations as lanes.
pub fn all(draft: &mut Draft, root: &Node) -> isl::Result<bool> {
    let mut any = false;
    for name in draft.names() {
        let Some((path, pixels)) = draft.lookup(&name).filter(|(_, it)| it.is_plain()) else {
            continue;
        };
        let [Node::Loop(channels)] = &pixels.body[..] else { continue };
        let (leaves, depth) = (pixels.leaves(), path.len() - 1);
        let is_ours = root.leaves().iter().any(|it| it.statement == leaves[0].statement);
        let Some(bytes) = vectors::lane_bytes(draft, &leaves).filter(|_| is_ours) else { continue };
        if !channels.is_innermost()
            && leaves.iter().all(|leaf| is_one_run(draft, leaf, depth))
            && !draft.is_hinted(&leaves, |hints| hints.no_vectorize)
            && !draft.schedule.carries(&leaves, depth)?
            && !draft.schedule.carries(&leaves, depth + 1)?
        {
            let lanes = Int::from(4 * draft.model.machine.lanes(bytes));
            any |= draft.consider(Mechanism::RegisterTile, &pixels, Keep::Always, |draft| {
                draft.apply(Step::Collapse(name.clone(), channels.name.clone()))?;
                borders::split(draft, &name)?;
                draft.apply(Step::Vectorize(name.clone(), lanes))
            })?;
        }
    }
    Ok(any)
}

/// Whether the loops at `depth` and the next take each access along neighbouring elements, or nowhere.
fn is_one_run(draft: &Draft, leaf: &Leaf, depth: usize) -> bool {
    let (region, model) = (&draft.schedule.region, draft.model);
    let Some((pixel, channel)) = pivot(&leaf.rows[depth]).zip(pivot(&leaf.rows[depth + 1])) else {
        return false;
    };
    let Some(count) = model.known_extent(leaf.statement, channel).filter(|&it| it <= CHANNELS)
    else {
        return false;
    };
    let is_dense = |access: &Access| {
        let straight = access.straightened(pixel);
        let [far, near] = [pixel, channel].map(|it| model.step_bytes(region, &straight, it));
        far == count * near && (near == 0.0 || straight.is_contiguous_in(channel))
    };
    model.extent(leaf.statement, pixel) >= 64.0
        && region.in_memory(draft.statement(leaf)).all(is_dense)
}
