//! Keeps buffers on the stack: a proposal that needs long ones is made again within strips.

use itertools::Itertools;

use super::cost::pivot;
use super::draft::Draft;
use super::site::{Proposal, Site, Strategy};
use crate::isl;
use crate::model::{Int, LoopLabel};
use crate::schedule::{Legal, Step, Storage};

/// Strips are multiples of these, so that register tiles of the usual shapes fill them.
const ROWS: Int = 12;
const COLUMNS: Int = 96;

/// The proposals of `strategy` for `site`, within strips of the loops that make the buffers of
/// `legal` long.
pub fn proposals<'a>(
    site: &Site<'a, '_>,
    strategy: Strategy,
    legal: &Legal,
) -> isl::Result<Vec<Proposal<'a>>> {
    let (loops, bytes) = long_loops(site, legal);
    let down_to = |size: Int, step: Int| (size / step).max(1) * step;
    let sizes = match loops.len() {
        0 => return Ok(Vec::new()),
        1 if bytes * COLUMNS > Storage::STACK_BYTES => {
            vec![down_to(Storage::STACK_BYTES / bytes, 8)]
        }
        1 => vec![down_to(Storage::STACK_BYTES / bytes, COLUMNS)],
        more => {
            let rows = down_to(Storage::STACK_BYTES / bytes / COLUMNS, ROWS);
            [vec![1; more - 2], vec![rows, COLUMNS]].concat()
        }
    };
    let tile = |draft: &mut Draft| draft.apply(Step::Tile(loops.into_iter().zip(sizes).collect()));
    let Some(strips) = site.draft.with(tile)? else { return Ok(Vec::new()) };
    Site::named(&strips, site.node.name).map_or(Ok(Vec::new()), |site| site.proposals(strategy))
}

/// The loops of `site` along which the long buffers extend, outermost first, and the bytes that one
/// of their iterations adds.
fn long_loops(site: &Site, legal: &Legal) -> (Vec<LoopLabel>, Int) {
    /// A dimension of at most this many cells stays whole.
    const SHORT: Int = 16;
    let (region, placed) = (&site.draft.schedule.region, site.draft.schedule.placed());
    let (mut loops, mut bytes) = (Vec::new(), 0);
    for cells in legal.storage().iter().filter(|cells| !cells.storage.fits_registers) {
        let Some((user, access)) = placed.iter().find_map(|user| {
            let mut accesses = site.draft.statement(user.leaf).accesses.iter();
            let access = accesses.find(|access| access.array == cells.scalar)?;
            user.path.starts_with(&site.path).then_some((user, access))
        }) else {
            continue;
        };
        let mut each = region.arrays[cells.scalar].unit();
        for (subscript, dim) in access.subscripts.iter().zip(&cells.storage.dims) {
            let scans = |&depth: &usize| pivot(&user.leaf.rows[depth]) == pivot(subscript);
            match (dim.length.as_constant(), (site.depth..user.loops.len()).rfind(scans)) {
                (Some(length @ ..=SHORT), _) | (Some(length), None) => each *= length,
                (_, depth) => loops.extend(depth.map(|at| (at, user.loops[at].name))),
            }
        }
        bytes += each;
    }
    // Of loops side by side only one can be tiled together with those around them.
    let nested = loops.into_iter().sorted().dedup_by(|a, b| a.0 == b.0);
    (nested.map(|(_, name)| name).collect(), bytes.max(1))
}
