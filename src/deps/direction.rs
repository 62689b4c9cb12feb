//! Distance and direction vectors. They are for people: the legality check reads the exact pairs.

use super::{Dependence, sink_counters};
use crate::isl::{self, Set};
use crate::model::{Aff, Cond, Int, LoopId, Region};

/// The signs that a distance takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Direction {
    pub forward: bool,
    pub same: bool,
    pub backward: bool,
}

/// How many iterations of one loop the sink comes after the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub direction: Direction,
    /// If it is the same for all pairs.
    pub distance: Option<Int>,
}

/// The pairs of a dependence that one loop carries, or that none does.
#[derive(Clone, Debug)]
pub struct Vector {
    /// The loops around both ends, outermost first.
    pub loops: Vec<LoopId>,
    pub carrier: Option<LoopId>,
    /// One for each loop.
    pub entries: Vec<Entry>,
}

impl Direction {
    /// `<` if the source is in an earlier iteration, as in Allen and Kennedy.
    pub fn symbol(self) -> &'static str {
        match (self.forward, self.same, self.backward) {
            (true, false, false) => "<",
            (true, true, false) => "<=",
            (false, _, false) => "=",
            (false, true, true) => ">=",
            (false, false, true) => ">",
            (true, false, true) => "<>",
            (true, true, true) => "*",
        }
    }
}

impl Entry {
    fn of(pairs: &Set, distance: &Aff) -> isl::Result<Entry> {
        let (least, greatest) = (pairs.least(distance)?, pairs.greatest(distance)?);
        let direction = Direction {
            forward: greatest.is_none_or(|distance| distance > 0),
            same: pairs.meets(&distance.clone().equals(0))?,
            backward: least.is_none_or(|distance| distance < 0),
        };
        Ok(Entry { direction, distance: least.filter(|_| least == greatest) })
    }
}

impl Dependence {
    /// One vector for each loop that carries some pair, outermost first, and one for the pairs within
    /// an iteration.
    pub fn vectors(&self, region: &Region) -> isl::Result<Vec<Vector>> {
        let (s, t) = (self.source.statement, self.sink.statement);
        let counters = sink_counters(&region.statements[s], &region.statements[t]);
        let loops = &region.statements[s].loops[..region.common_depth(s, t)];
        let rows = loops.iter().map(|&id| region.loops[id].row());
        let distances: Vec<_> = rows.map(|row| row.at(&counters) - row).collect();
        let mut vectors = Vec::new();
        for level in 0..=loops.len() {
            let outer = distances[..level].iter().map(|distance| distance.clone().equals(0));
            let own = distances.get(level).map(|distance| distance.clone().at_least(1));
            let pairs = self.pairs.such_that(&Cond::all(outer.chain(own)));
            if !pairs.is_empty()? {
                let entries = distances.iter().map(|distance| Entry::of(&pairs, distance));
                vectors.push(Vector {
                    loops: loops.to_vec(),
                    carrier: loops.get(level).copied(),
                    entries: entries.collect::<isl::Result<_>>()?,
                });
            }
        }
        Ok(vectors)
    }
}
