//! Exact dependences: the pairs of statement instances that touch one cell, at least one writing.

mod dataflow;
mod direction;

use std::collections::BTreeMap;

pub use direction::{Entry, Vector};
use itertools::iproduct;

use crate::isl::{self, Set};
use crate::model::{Access, Aff, ArrayId, Cond, Region, Statement, StmtId};

/// Which of the two accesses write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A write, then a read.
    Flow,
    /// A read, then a write.
    Anti,
    /// Two writes.
    Output,
}

/// An access of a statement, by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct End {
    pub statement: StmtId,
    pub access: usize,
}

/// All the instances of `source` that come before an instance of `sink` on the same cell.
#[derive(Clone, Debug)]
pub struct Dependence {
    pub source: End,
    pub sink: End,
    pub kind: Kind,
    pub array: ArrayId,
    /// The source's counters, then the sink's.
    pub pairs: Set,
    /// Whether it only orders the updates of a reduction, which any order computes.
    pub is_reduction: bool,
}

/// The dependences of a region. A scalar that is private to a loop has none across that loop.
#[derive(Clone, Debug, Default)]
pub struct Dependences {
    pub list: Vec<Dependence>,
    /// For each pair of statements, and for reductions apart, the union of the list.
    merged: BTreeMap<(StmtId, StmtId, bool), Set>,
}

impl Dependences {
    pub fn of(region: &Region) -> isl::Result<Self> {
        Self::of_arrays(region, |_| true)
    }

    /// The dependences through some of the arrays.
    pub fn of_arrays(region: &Region, wanted: impl Fn(ArrayId) -> bool) -> isl::Result<Self> {
        let mut this = Self::default();
        let statements: Vec<_> = region.statements.iter().collect();
        for (&(s, source), &(t, sink)) in iproduct!(&statements, &statements) {
            let mut ordered = None;
            for ((a, from), (b, to)) in
                iproduct!(source.accesses.iter().enumerate(), sink.accesses.iter().enumerate())
            {
                let kind = match (from.is_write, to.is_write) {
                    _ if from.array != to.array || !wanted(from.array) => continue,
                    (false, false) => continue,
                    (true, false) => Kind::Flow,
                    (false, true) => Kind::Anti,
                    (true, true) => Kind::Output,
                };
                let (same, before) = (same_cell(source, from, sink, to), precedes(region, s, t));
                if same.as_constant() == Some(false) || before.as_constant() == Some(false) {
                    continue;
                }
                let pairs = ordered
                    .get_or_insert_with(|| instances(region, s, t).such_that(&before))
                    .such_that(&same);
                if pairs.is_empty()? {
                    continue;
                }
                let is_reduction = source.updates_by(a).is_some()
                    && source.updates_by(a) == sink.updates_by(b)
                    && from.address.is_some() == to.address.is_some()
                    && !pairs.meets(&start_apart(source, from, sink, to))?;
                this.add(Dependence {
                    source: End { statement: s, access: a },
                    sink: End { statement: t, access: b },
                    array: from.array,
                    pairs: pairs.coalesce(),
                    is_reduction,
                    kind,
                });
            }
        }
        this.merged.values_mut().for_each(|pairs| *pairs = pairs.coalesce());
        Ok(this)
    }

    fn add(&mut self, dependence: Dependence) {
        let key = (dependence.source.statement, dependence.sink.statement, dependence.is_reduction);
        let entry = self.merged.entry(key).and_modify(|all| *all = all.union(&dependence.pairs));
        entry.or_insert_with(|| dependence.pairs.clone());
        self.list.push(dependence);
    }

    /// The pairs of instances that must keep their order.
    pub fn ordering(&self, source: StmtId, sink: StmtId) -> Option<&Set> {
        self.merged.get(&(source, sink, false))
    }

    /// The pairs of updates that may run in either order, but not at once.
    pub fn reductions(&self, source: StmtId, sink: StmtId) -> Option<&Set> {
        self.merged.get(&(source, sink, true))
    }

    /// The pairs of either kind.
    pub fn all(&self, source: StmtId, sink: StmtId) -> impl Iterator<Item = &Set> {
        self.ordering(source, sink).into_iter().chain(self.reductions(source, sink))
    }

    pub fn between(&self, source: StmtId, sink: StmtId) -> impl Iterator<Item = &Dependence> {
        self.list.iter().filter(move |dependence| {
            (dependence.source.statement, dependence.sink.statement) == (source, sink)
        })
    }
}

/// The dimensions that hold the sink's counters in a pair.
pub fn sink_counters(source: &Statement, sink: &Statement) -> Vec<Aff> {
    (0..sink.depth()).map(|depth| Aff::var(source.depth() + depth)).collect()
}

/// All pairs of an instance of `s` and an instance of `t`.
pub fn instances(region: &Region, s: StmtId, t: StmtId) -> Set {
    let (source, sink) = (&region.statements[s], &region.statements[t]);
    let both = source.domain.clone().and(sink.domain.at(&sink_counters(source, sink)));
    Set::new(source.depth() + sink.depth(), &both)
}

/// When an instance of `s` runs before an instance of `t` in the source.
pub fn precedes(region: &Region, s: StmtId, t: StmtId) -> Cond {
    let (source, sink) = (&region.statements[s], &region.statements[t]);
    let common = source.loops[..region.common_depth(s, t)].iter().rev();
    common.fold(Cond::from(s < t), |inner, &id| {
        let row = region.loops[id].row();
        let distance = row.at(&sink_counters(source, sink)) - row;
        Cond::any([distance.clone().at_least(1), distance.equals(0).and(inner)])
    })
}

/// When two accesses start at different cells. Updates that overlap only in part do not commute.
fn start_apart(source: &Statement, from: &Access, sink: &Statement, to: &Access) -> Cond {
    let (counters, last) =
        (sink_counters(source, sink), from.subscripts.last().zip(to.subscripts.last()));
    let wide = last.filter(|_| from.width.as_constant() != Some(1));
    Cond::any(wide.map(|(ours, theirs)| theirs.at(&counters).equals(ours.clone()).negated()))
}

/// When two accesses to one array have a cell in common.
pub fn same_cell(source: &Statement, from: &Access, sink: &Statement, to: &Access) -> Cond {
    let counters = sink_counters(source, sink);
    let both = from.subscripts.iter().zip(&to.subscripts).enumerate();
    Cond::all(both.map(|(dim, (ours, theirs))| {
        let gap = theirs.at(&counters) - ours.clone();
        let widths = [from.width.clone(), to.width.at(&counters)];
        if dim + 1 < from.subscripts.len()
            || widths.iter().all(|width| width.as_constant() == Some(1))
        {
            return gap.equals(0);
        }
        let [ours, theirs] = widths;
        let filled = ours.clone().at_least(1).and(theirs.clone().at_least(1));
        Cond::all([filled, gap.clone().at_most(ours - 1), gap.at_least(-theirs + 1)])
    }))
}
