//! One loop in place of two, in the same order.

use std::rc::Rc;

use itertools::Itertools;

use super::Done;
use super::tile::MOST_LANES;
use crate::isl::Set;
use crate::model::{Access, Aff, LoopId, LoopLabel};
use crate::schedule::{LoopKind, Schedule, StepError};

impl Schedule {
    pub(in crate::schedule) fn collapse(&mut self, outer: LoopLabel, inner: LoopLabel) -> Done {
        let (top, path) = (self.open_loop(outer)?, self.open_loop(inner)?);
        let (values, node) = (self.values(&path), self.loop_at(&path).clone());
        let is_alone =
            path.split_last().is_some_and(|split| split.1 == top) && self.body(&top).len() == 1;
        let is_plain = node.kind == LoopKind::Sequential && node.packs.is_empty();
        let bounds = values.least(&Aff::var(0))?.zip(values.greatest(&Aff::var(0))?);
        let Some((first, last)) =
            bounds.filter(|(first, last)| is_alone && is_plain && last - first < MOST_LANES)
        else {
            return Err(StepError::NotCollapsible(outer, inner));
        };
        let (depth, merged) = (top.len() - 1, self.loop_at_mut(&top));
        merged.body = node.body;
        for leaf in merged.leaves_mut() {
            let within = leaf.rows.remove(depth + 1) - first;
            leaf.rows[depth] = leaf.rows[depth].clone() * (last - first + 1) + within;
        }
        node.source.map_or(Ok(()), |id| self.collapse_scalars(id))
    }

    /// Numbers the cells of the scalars that are private to a loop as its iterations now are, so
    /// that neighbouring lanes have neighbouring cells.
    fn collapse_scalars(&mut self, inner: LoopId) -> Done {
        let region = Rc::make_mut(&mut self.region);
        let depth = region.loops[inner].depth;
        let Some(outer) = depth.checked_sub(1) else { return Ok(()) };
        let own = [outer, depth].map(Aff::var);
        let is_private = |access: &Access| {
            region.arrays[access.array].is_scalar()
                && access.subscripts.get(outer..=depth) == Some(&own[..])
        };
        let mut inside = region
            .statements
            .values_mut()
            .filter(|statement| statement.loops.contains(&inner))
            .collect_vec();
        let each = inside.iter().map(|statement| Set::of(statement).image(&own[1..]));
        let values = Set::union_of(1, each);
        let Some((first, last)) = values.least(&Aff::var(0))?.zip(values.greatest(&Aff::var(0))?)
        else {
            return Ok(());
        };
        for access in inside
            .iter_mut()
            .flat_map(|statement| &mut statement.accesses)
            .filter(|access| is_private(access))
        {
            access.subscripts[outer] = Aff::var(outer) * (last - first + 1) + Aff::var(depth);
            access.subscripts[depth] = 0.into();
        }
        Ok(())
    }
}
