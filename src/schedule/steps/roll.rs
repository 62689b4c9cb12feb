//! Keeps what a dynamic program reads of its table in one rolling row and two variables.
//!
//! Rows that take turns are overwritten too soon for any other order, and the diagonals of a whole
//! table are scattered. A rolling row has neither fault.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};

use super::Done;
use super::copies::{access, together};
use crate::deps::{End, Kind};
use crate::isl::{self, Set};
use crate::model::*;
use crate::schedule::{Node as Tree, Schedule};

/// How many rows and columns back a cell's value was computed.
type Lag = [Int; 2];
const OWN: Lag = [0, 0];
const LEFT: Lag = [0, 1];
const ABOVE: Lag = [1, 0];
const CORNER: Lag = [1, 1];

/// A read that finds the value of a neighbouring iteration.
struct Neighbour {
    read: End,
    lag: Lag,
    /// The instances that have no such neighbour, and read the table as before.
    border: Set,
}

impl Schedule {
    /// Within the named innermost loop, `t[i][j] = f(t[i][j - 1], t[i - 1][j], t[i - 1][j - 1])` becomes
    /// `cell = f(left, row[j], corner); corner = row[j]; row[j] = left = cell`. The table gets only the
    /// values that are still read from it. The row has at most `most` cells.
    pub(in crate::schedule) fn roll(&mut self, name: LoopLabel, array: ArrayId, most: Int) -> Done {
        if let Some(columns) = self.loop_at(&self.open_loop(name)?).source {
            self.join_stores(columns, array)?;
        }
        let (columns, ends) = self.replaceable(name, array, most)?;
        let refuse = |why| self.not_replaceable(array, name, why);
        let (old, depth) = (self.region.clone(), self.region.loops[columns].depth);
        let (writes, reads): (Vec<End>, Vec<End>) =
            ends.iter().partition(|&&end| access(&old, end).is_write);
        let inside = old.statements.iter().filter(|(_, own)| own.loops.contains(&columns));
        let inside = inside.collect_vec();
        let is_plain = inside.iter().all(|(_, own)| own.depth() == depth + 1)
            && inside.iter().map(|(_, own)| &own.domain).all_equal();
        let (&[write], Some(&(last, _)), 1.., true) = (&writes[..], inside.last(), depth, is_plain)
        else {
            return Err(refuse(
                "that is no innermost loop of a nest with one store to it, and no tests of counters",
            ));
        };
        let writer = &old.statements[write.statement];
        let neighbours =
            reads.into_iter().filter_map(|read| self.neighbour(write, read).transpose());
        let neighbours: Vec<Neighbour> = neighbours.try_collect()?;
        if !neighbours.iter().any(|own| own.lag == ABOVE) || !agree(&old, writer, &neighbours)? {
            return Err(refuse("its reads are not those of neighbouring cells"));
        }

        let mut region = (*old).clone();
        let room = region.reserve(&[(write.statement, &[Aff::var(depth)])], most)?;
        let (first, lengths) = room.ok_or_else(|| refuse("it does not fit in so many cells"))?;
        let counters = |count: usize| (0..count).map(Aff::var).collect_vec();
        let column = Aff::var(depth) - first[0].clone();
        let carriers = [
            (OWN, "cell", depth + 1, vec![]),
            (LEFT, "left", depth, vec![]),
            (CORNER, "corner", depth, vec![]),
            (ABOVE, "row", depth - 1, lengths),
        ];
        let carriers = BTreeMap::from(carriers.map(|(lag, purpose, private, lengths)| {
            let subscripts = [counters(private), vec![column.clone(); lengths.len()]].concat();
            let copy = region.add_copy(array, purpose, private, lengths);
            (lag, Access { subscripts, ..Access::scalar(copy, false) })
        }));

        let mut fills = BTreeMap::<StmtId, Vec<Statement>>::new();
        for (Neighbour { read, lag, border }, letter) in neighbours.iter().zip(b'a'..=b'v') {
            if !border.is_empty()? {
                let from = &Access { certain: true, ..access(&old, *read).clone() };
                if !access(&old, *read).certain && !region.assume_readable(*read, border)? {
                    return Err(refuse("a test of data may skip the load of a cell at its border"));
                }
                let fill = writer.moving(letter, from, &carriers[lag], border.to_cond()?);
                fills.entry(read.statement).or_default().push(fill);
            }
            region.remap(*read, &carriers[lag]);
        }
        let cell = &carriers[&OWN];
        region.remap(write, cell);
        region.statements[write.statement].reduction = None;
        let store =
            writer.moving(b'w', cell, writer.target(), self.needed(write, &neighbours)?.to_cond()?);
        let saves = [(b'x', ABOVE, CORNER), (b'y', OWN, ABOVE), (b'z', OWN, LEFT)].into_iter();
        let saves = saves.filter(|(.., to)| neighbours.iter().any(|own| own.lag == *to));
        let saves = saves.map(|(letter, from, to)| {
            writer.moving(letter, &carriers[&from], &carriers[&to], writer.domain.clone())
        });
        let added = [(last, 1, saves.collect()), (write.statement, 1, vec![store])].into_iter();
        let added = added.chain(fills.into_iter().map(|(id, fills)| (id, 0, fills)));
        self.expanded.extend(carriers.values().map(|carrier| carrier.array));
        self.insert_beside(region, added.collect())?;
        self.mark_fills(&[LEFT, ABOVE, CORNER].map(|lag| carriers[&lag].array));
        Ok(())
    }

    /// Tells the leaves that copy from memory into these scalars that they are edges.
    fn mark_fills(&mut self, carriers: &[ArrayId]) {
        for leaf in self.roots.iter_mut().flat_map(Tree::leaves_mut) {
            let own = &self.region.statements[leaf.statement];
            let is_load =
                own.copied().is_some_and(|from| !self.region.arrays[from.array].is_scalar());
            if is_load && carriers.contains(&own.target().array) {
                (leaf.filter, leaf.edge) = (leaf.filter.clone().and(own.domain.clone()), Some(1));
            }
        }
    }

    /// What a read finds of the writer's neighbouring instances, if it finds just one.
    fn neighbour(&self, write: End, read: End) -> isl::Result<Option<Neighbour>> {
        let region = &self.region;
        let (writer, reader) =
            (&region.statements[write.statement], &region.statements[read.statement]);
        let flow = self.deps.dataflow(region, read)?;
        if !flow.is_exact {
            return Ok(None);
        }
        let domain = Set::of(reader);
        for lag in [ABOVE, CORNER, LEFT, OWN] {
            let (before, mut border) = (lagging(region, writer, lag), domain.clone());
            for origin in
                flow.origins.iter().filter(|origin| origin.writer == Some(write.statement))
            {
                let Some(instance) = &origin.instance else { continue };
                let same = instance
                    .iter()
                    .zip(&before)
                    .map(|(ours, theirs)| ours.clone().equals(theirs.clone()));
                border =
                    border.subtract(&domain.such_that(&Cond::all(same).and(origin.when.clone())));
            }
            let has_one = domain.such_that(&writer.domain.at(&before));
            if !has_one.is_empty()? && border.intersect(&has_one).is_empty()? {
                return Ok(Some(Neighbour {
                    read,
                    lag,
                    border: domain.subtract(&has_one).coalesce(),
                }));
            }
        }
        Ok(None)
    }

    /// The instances of the store that something other than a neighbour may read.
    fn needed(&self, write: End, neighbours: &[Neighbour]) -> isl::Result<Set> {
        let depth = self.region.statements[write.statement].depth();
        let mut needed = self.lasting(write, depth - 2)?;
        for flow in self.deps.list.iter().filter(|flow| {
            (flow.source, flow.kind) == (write, Kind::Flow)
                && self.region.common_depth(write.statement, flow.sink.statement) > depth - 2
        }) {
            let mut pairs = flow.pairs.such_that(&together(depth, depth - 2));
            if let Some(neighbour) = neighbours.iter().find(|own| own.read == flow.sink) {
                pairs = pairs.intersect(&Set::universe(depth).product(&neighbour.border));
            }
            needed = needed.union(&pairs.resized(depth)).coalesce();
        }
        Ok(needed)
    }
}

/// The counters of the instance that is so far back.
fn lagging(region: &Region, statement: &Statement, lag: Lag) -> Vec<Aff> {
    let lags = std::iter::repeat_n(0, statement.depth() - 2).chain(lag);
    let back = |(&id, lag): (&LoopId, Int)| {
        let own = &region.loops[id];
        Aff::var(own.depth) + if own.descends { lag } else { -lag }
    };
    statement.loops.iter().zip(lags).map(back).collect()
}

/// Whether each corner was above in the iteration before, and there are letters to name the fills.
fn agree(region: &Region, writer: &Statement, neighbours: &[Neighbour]) -> isl::Result<bool> {
    let domain = Set::of(writer);
    let has_left = writer.domain.at(&lagging(region, writer, LEFT));
    for (own, other) in iproduct!(neighbours, neighbours) {
        let is_lost =
            own.lag == CORNER && domain.subtract(&own.border).meets(&has_left.negated())?;
        let differs = !access(region, own.read).same_cells(access(region, other.read));
        if is_lost || own.lag == other.lag && differs {
            return Ok(false);
        }
    }
    Ok(neighbours.len() <= ('a'..='v').count())
}
