//! The storage check for values that wait in cells of an array which are yet to be written.
//!
//! Within a tile that is spelt out, a loaded value may leave its register for the cell that some later
//! instance, its host, writes. That changes no result if the host is sure to write the whole cell, if
//! nothing else in the tile touches the cell before it does, and if the cell holds one value at a time.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};

use crate::deps::End;
use crate::isl;
use crate::model::{Action, Aff, Cond, Int, StmtId};
use crate::schedule::{Instances, Leaf, LoopNode, Move, Schedule, Spot, StepError, Transfer};

/// A statement, at some offsets from the corner of a tile.
type Point = (StmtId, Vec<Int>);

impl Schedule {
    /// The copies for the `park` and `unpark` among some moves, which run each instance once.
    pub fn transfers(&self, moves: &[Move]) -> Result<Vec<Transfer>, StepError> {
        let mut spots = HashMap::<Point, Spot>::new();
        for (position, run) in moves.iter().filter_map(Move::as_run).enumerate() {
            for (statement, offsets) in self.points(run)? {
                let lanes = offsets.iter().zip(&run.offsets).map(|(at, range)| at - range.start());
                let spot = Spot { statement, position, lanes: lanes.collect() };
                spots.insert((statement, offsets), spot);
            }
        }
        let name = |(id, offsets): &Point| {
            format!("{}[{}]", self.region.statements[*id].name, offsets.iter().join(","))
        };
        let fail = |what: String| Err(StepError::Sequence(what));
        let (mut transfers, mut before) = (Vec::new(), 0);
        let mut parked = Vec::<(Point, Point)>::new();
        for one in moves {
            let transfer = |(value, host): &(Point, Point), is_return| Transfer {
                before,
                value: spots[value].clone(),
                host: spots[host].clone(),
                is_return,
            };
            match one {
                Move::Run(run) => {
                    for (point, (value, host)) in iproduct!(self.points(run)?, &parked) {
                        if point == *host {
                            return fail(format!(
                                "runs {} while {} is parked there",
                                name(host),
                                name(value)
                            ));
                        } else if self.uses(&point, value) {
                            return fail(format!(
                                "runs {} while {} is parked",
                                name(&point),
                                name(value)
                            ));
                        }
                    }
                    before += 1;
                }
                Move::Park(values, hosts) => {
                    let (values, hosts) = (self.points(values)?, self.points(hosts)?);
                    if values.len() != hosts.len() {
                        return fail(format!("has `{one}`, whose two boxes differ in size"));
                    }
                    for (value, host) in values.into_iter().zip(hosts) {
                        let mut later = spots.iter().filter(|(_, spot)| spot.position >= before);
                        let is_held = spots[&value].position < before
                            && later.any(|(point, _)| self.uses(point, &value))
                            && parked.iter().all(|(other, _)| *other != value);
                        if !is_held {
                            return fail(format!(
                                "parks {}, which is in no register",
                                name(&value)
                            ));
                        } else if spots[&host].position < before
                            || parked.iter().any(|(_, other)| *other == host)
                        {
                            return fail(format!("parks in {}, whose cell is in use", name(&host)));
                        }
                        let stay = (value, host);
                        transfers.push(transfer(&stay, false));
                        parked.push(stay);
                    }
                }
                Move::Unpark(values) => {
                    for value in self.points(values)? {
                        let Some(at) = parked.iter().position(|(other, _)| *other == value) else {
                            return fail(format!("unparks {}, which is not parked", name(&value)));
                        };
                        transfers.push(transfer(&parked.swap_remove(at), true));
                    }
                }
            }
        }
        Ok(transfers)
    }

    fn points(&self, instances: &Instances) -> Result<Vec<Point>, StepError> {
        let names = instances.statements.iter();
        let ids: Vec<_> = names.map(|&name| self.find_statement(name)).try_collect()?;
        let offsets = instances.offsets.iter().cloned().multi_cartesian_product();
        Ok(iproduct!(offsets, ids).map(|(offsets, id)| (id, offsets)).collect())
    }

    /// Whether one instance reads what another has loaded.
    fn uses(&self, user: &Point, load: &Point) -> bool {
        let held = self.region.statements[load.0].target().array;
        user.1 == load.1 && self.region.statements[user.0].reads().any(|read| read.array == held)
    }

    /// The tiles that park values, with their paths.
    pub fn parking_tiles(&self) -> Vec<(Vec<usize>, &LoopNode)> {
        self.loops().into_iter().filter(|(_, node)| !node.transfers.is_empty()).collect()
    }

    /// Fails unless each borrowed cell is dead, and the tiles that parked in `earlier` are as they were.
    pub fn check_parking(&self, earlier: &Schedule) -> Result<(), StepError> {
        let (tiles, before) = (self.parking_tiles(), earlier.parking_tiles());
        let is_like =
            |a: &LoopNode, b: &LoopNode| a.transfers == b.transfers && a.leaves() == b.leaves();
        let is_kept =
            |old: &LoopNode| tiles.iter().filter(|(_, new)| is_like(old, new)).count() == 1;
        if !before.iter().all(|(_, old)| is_kept(old)) {
            return Err(StepError::Parked);
        }
        for (path, tile) in &tiles {
            let pairs =
                tile.transfers.iter().map(|copy| [copy.value.statement, copy.host.statement]);
            for [load, host] in pairs.unique() {
                if let Some(why) = self.obstacle(tile, path.len() - 1, [load, host])? {
                    let [load, host] = [load, host].map(|id| self.region.statements[id].name);
                    return Err(StepError::NoParking(load, host, why));
                }
            }
        }
        Ok(())
    }

    /// Why the values of `load` cannot wait in the target of `host`, in a tile within `depth` loops.
    fn obstacle(
        &self,
        tile: &LoopNode,
        depth: usize,
        [load, host]: [StmtId; 2],
    ) -> isl::Result<Option<&'static str>> {
        let region = &self.region;
        let (loader, writer) = (&region.statements[load], &region.statements[host]);
        let (held, cell) = (loader.target(), writer.target());
        let writes = region.accesses();
        let is_staged = loader.copied().is_some()
            && held.certain
            && self.expanded.contains(&held.array)
            && held.subscripts.iter().cloned().eq((0..loader.depth()).map(Aff::var))
            && writes.filter(|access| access.is_write && access.array == held.array).count() == 1;
        if !is_staged {
            return Ok(Some("only a load that `stage` has split off holds a value"));
        }
        let (array, bytes) = (&region.arrays[cell.array], region.arrays[held.array].unit());
        let is_plain = matches!(writer.action, Action::Assign { .. })
            && cell.certain
            && cell.address.is_none()
            && array.memory().is_some();
        if !is_plain || cell.width.as_constant().map(|cells| cells * array.unit()) != Some(bytes) {
            return Ok(Some("that is no store of the value's size that is sure to happen"));
        }
        const IN_USE: &str = "the tile reads or writes those cells before that store";
        if writer.reads().any(|read| read.array == cell.array) {
            return Ok(Some(IN_USE));
        }
        let whole = |id: StmtId| {
            let leaf = tile.leaves().into_iter().find(|leaf| leaf.statement == id)?;
            Some(Leaf::new(id, Cond::TRUE, leaf.rows[..depth].to_vec()))
        };
        let store = End { statement: host, access: writer.target_index() };
        for earlier in self.deps.list.iter().filter(|dependence| dependence.sink == store) {
            if let Some((source, sink)) = whole(earlier.source.statement).zip(whole(host))
                && !self.restrict(&earlier.pairs, &source, &sink, depth).is_empty()?
            {
                return Ok(Some(IN_USE));
            }
        }
        Ok(None)
    }
}
