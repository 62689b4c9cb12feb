//! Prefetches, for the two orders of access that hardware does not foresee.

use itertools::Itertools;

use super::{Emitter, Written};
use crate::lower::{Code, For, LANE, Place, Run, Store};
use crate::model::{Aff, Cond, Int, one_var};

/// The further cells by which a prefetch runs ahead, since short rows alone would give it no time.
const LEAD: Int = 512;

impl Emitter<'_> {
    /// Asks for the lines of a register tile's first and last lane, as they will be in the next tile.
    pub(super) fn prefetch_next_tile(&mut self, run: &Run, lanes: u32) -> Written<()> {
        let Some(var) = run.fetch_along else { return Ok(()) };
        let next = run.places[0].substitute(&one_var(var, Aff::var(var) + 1));
        [0, lanes - 1].into_iter().try_for_each(|lane| {
            self.prefetch(&next.substitute(&one_var(LANE, Int::from(lane).into())))
        })
    }

    /// Jammed sums walk several rows in step, which within one page look like no stream at all. One
    /// address that moves as fast as all of them together covers the rows that come next.
    pub(super) fn prefetch_next_rows(&mut self, node: &For) -> Written<()> {
        let runs: Vec<_> =
            node.body.iter().map(Code::as_run).collect::<Option<_>>().unwrap_or_default();
        for copies in runs.chunk_by(|a, b| a.statement == b.statement) {
            let (first, last) = (copies[0], copies[copies.len() - 1]);
            let statement = &self.program.region.statements[first.statement];
            // A prefetch would keep LLVM from vectorising a loop that it could.
            if first.lanes.is_some()
                || last.mask != Cond::TRUE
                || statement.reduction.is_some()
                || first.places[statement.target_index()].uses(node.var)
            {
                continue;
            }
            let count = copies.len() as Int;
            let pairs = first.places.iter().zip(&last.places).unique();
            for ahead in pairs.filter_map(|(top, bottom)| next_rows([top, bottom], count, node)) {
                self.prefetch(&ahead)?;
            }
        }
        Ok(())
    }

    /// A row of a table is left out, since its pointer may not exist.
    fn prefetch(&mut self, place: &Place) -> Written<()> {
        if matches!(place.store, Store::Array(id) if self.tables.contains_key(&id)) {
            return Ok(());
        }
        let [read, second_cache, data] = [0, 2, 1].map(|flag| self.module.int(32).constant(flag));
        let address = self.address(place, false)?;
        let operands = [address, read, second_cache, data];
        self.builder.intrinsic("llvm.prefetch", &[address.ty()], &operands);
        Ok(())
    }
}

/// The cell to ask for, if `node` walks along `count` neighbouring rows from `top` to `bottom`.
fn next_rows([top, bottom]: [&Place; 2], count: Int, node: &For) -> Option<Place> {
    let ([.., row, column], [.., last_row, last_column]) =
        (&top.subscripts[..], &bottom.subscripts[..])
    else {
        return None;
    };
    let is_walk = matches!(top.store, Store::Array(_))
        && count > 1
        && (last_row.clone() - row.clone()).as_constant() == Some(count - 1)
        && !row.uses(node.var)
        && column == last_column
        && column.slope(node.var) == Some(1);
    let outer = top.subscripts[..top.subscripts.len() - 2].iter().cloned();
    let subscripts = outer.chain([row.clone() + count, column.clone() * count + LEAD]).collect();
    is_walk.then_some(Place { store: top.store, subscripts })
}
