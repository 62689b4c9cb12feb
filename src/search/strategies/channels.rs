//! Filters over pixels whose channels lie side by side. A row of them is one run of numbers, so the
//! loops over pixels and channels become one, whose iterations run as lanes.

use crate::isl;
use crate::model::{Access, Int};
use crate::schedule::{Leaf, Node, Step};
use crate::search::Mechanism;
use crate::search::cost::pivot;
use crate::search::draft::Draft;
use crate::search::site::{Proposals, Site};

/// The most channels in a pixel.
const CHANNELS: f64 = 8.0;

pub fn propose<'a>(site: &Site<'a, '_>, proposals: &mut Proposals<'a, '_>) -> isl::Result<()> {
    let Site { draft, node: pixels, depth, .. } = *site;
    let ([Node::Loop(channels)], leaves) = (&pixels.body[..], pixels.leaves()) else {
        return Ok(());
    };
    if let Some(lanes) = draft.lanes(&leaves)
        && site.is_plain()
        && !channels.is_innermost()
        && leaves.iter().all(|leaf| is_one_run(draft, leaf, depth, CHANNELS))
        && !draft.schedule.carries(&leaves, depth)?
        && !draft.schedule.carries(&leaves, depth + 1)?
    {
        proposals.add(Mechanism::RegisterTile, pixels, |draft| {
            draft.apply(Step::Collapse { outer: pixels.name, inner: channels.name })?;
            draft.split_borders(pixels.name)?;
            draft.apply(Step::Vectorize { name: pixels.name, lanes: Int::from(4 * lanes) })
        })?;
    }
    Ok(())
}

/// Whether the loops at `depth` and the next take each access along neighbouring elements, or nowhere.
pub fn is_one_run(draft: &Draft, leaf: &Leaf, depth: usize, longest: f64) -> bool {
    let (region, model) = (&draft.schedule.region, draft.model);
    let Some((pixel, channel)) = pivot(&leaf.rows[depth]).zip(pivot(&leaf.rows[depth + 1])) else {
        return false;
    };
    let count = model.known_extent(leaf.source, channel);
    let Some(count) = count.filter(|&count| count <= longest) else { return false };
    let is_dense = |access: &Access| {
        let straight = access.straightened(pixel);
        let [far, near] = [pixel, channel].map(|at| model.step_bytes(region, &straight, at));
        far == count * near && (near == 0.0 || straight.is_contiguous_in(channel))
    };
    region.in_memory(draft.statement(leaf)).all(is_dense)
}
