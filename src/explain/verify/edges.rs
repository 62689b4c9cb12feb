//! Dependence edges, found by following each cell through the source's order.
//!
//! Each access is tied to the cell's last write, and each write to the reads since. All other
//! dependences follow from these. A run of updates by one reduction counts as one write.

use rustc_hash::FxHashMap;

use super::Cell;
use super::points::{Space, cells};
use crate::deps::Kind;
use crate::model::{ArrayId, Fuel, Instance, Region, StmtId, TooLarge};

/// Two instances, by their positions in the source's order.
pub struct Edge {
    pub source: usize,
    pub sink: usize,
    /// The index of the sink's access.
    pub access: usize,
    pub kind: Kind,
    pub cell: Cell,
    /// Whether they may run in either order, though not at once.
    pub commutes: bool,
    pub is_broken: bool,
}

#[derive(Default)]
struct History {
    writers: Vec<usize>,
    readers: Vec<usize>,
    /// The reduction that `writers` are updates of, and what each update must follow.
    reduction: Option<(StmtId, Vec<(usize, Kind)>)>,
}

pub fn find(
    region: &Region,
    space: &Space,
    instances: &[Instance],
    shared: Option<ArrayId>,
) -> Result<Vec<Edge>, TooLarge> {
    let (mut histories, mut edges, mut fuel) =
        (FxHashMap::<Cell, History>::default(), Vec::new(), Fuel::full());
    for (sink, instance) in instances.iter().enumerate() {
        let statement = &region.statements[instance.statement];
        let reduction =
            statement.reduction.as_ref().filter(|_| shared != Some(statement.target().array));
        let (writes, reads): (Vec<_>, Vec<_>) =
            statement.accesses.iter().enumerate().partition(|(_, access)| access.is_write);
        for (at, access) in reads.into_iter().chain(writes) {
            if reduction.is_some_and(|reduction| reduction.read == at) {
                continue;
            }
            let updates =
                reduction.filter(|_| at == statement.target_index()).map(|_| instance.statement);
            for cell in cells(instance, access, &space.params, shared, &mut fuel)? {
                let history = histories.entry(cell.clone()).or_default();
                let (earlier, peer) = history.record(sink, access.is_write, updates);
                fuel.spend(earlier.len())?;
                let ordered = earlier.into_iter().map(|(source, kind)| (source, kind, false));
                let all = ordered.chain(peer.map(|source| (source, Kind::Flow, true)));
                edges.extend(all.filter(|earlier| earlier.0 != sink).map(
                    |(source, kind, commutes)| Edge {
                        source,
                        sink,
                        access: at,
                        kind,
                        cell: cell.clone(),
                        commutes,
                        is_broken: false,
                    },
                ));
            }
        }
    }
    Ok(edges)
}

impl History {
    /// Returns the instances that this access must follow, and the update that it commutes with.
    fn record(
        &mut self,
        instance: usize,
        is_write: bool,
        updates: Option<StmtId>,
    ) -> (Vec<(usize, Kind)>, Option<usize>) {
        let kind = if is_write && updates.is_none() { Kind::Output } else { Kind::Flow };
        if let Some((statement, earlier)) = &self.reduction
            && updates == Some(*statement)
            && self.readers.is_empty()
        {
            let peer = self.writers.last().copied();
            self.writers.push(instance);
            return (earlier.clone(), peer);
        }
        let mut earlier: Vec<_> = self.writers.iter().map(|&writer| (writer, kind)).collect();
        if is_write {
            earlier.extend(self.readers.drain(..).map(|reader| (reader, Kind::Anti)));
            (self.writers, self.reduction) =
                (vec![instance], updates.map(|statement| (statement, earlier.clone())));
        } else {
            self.readers.push(instance);
        }
        (earlier, None)
    }
}
