//! Strip-mining and what is built on it: tiles, unroll-and-jam, and vectors.

use itertools::Itertools;

use super::{Done, lower_bound};
use crate::model::{Aff, Int, PARAM_LIMIT};
use crate::schedule::{Band, BandKind, Node, Schedule, StepError};

/// The most copies or lanes of one loop.
const MOST_LANES: Int = 256;

impl Schedule {
    /// `for i for j` becomes `for it for jt for i for j`, with the tile loops in the order named.
    pub(in crate::schedule) fn tile(&mut self, sizes: &[(String, Int)]) -> Done {
        if let Some((name, _)) = sizes.iter().find(|(_, size)| !(1..=PARAM_LIMIT).contains(size)) {
            return Err(StepError::Size(format!("a tile of {name}"), PARAM_LIMIT));
        }
        let paths: Vec<_> = sizes.iter().map(|(name, _)| self.open_loop(name)).try_collect()?;
        let origins: Vec<_> =
            paths.iter().map(|path| lower_bound(&self.values(path))).try_collect()?;
        let names = paths.iter().map(|path| format!("{}t", self.band(path).name)).collect_vec();
        let (top, depths) = self.nest(&sizes.iter().map(|(name, _)| name).collect_vec())?;
        let (base, mut points) = (top.len() - 1, self.band(&top).clone());
        for leaf in points.leaves_mut() {
            let each = depths.iter().zip(&origins).zip(sizes);
            let tiles = each.map(|((&depth, origin), (_, size))| {
                (leaf.rows[depth].clone() - origin.clone()).floor_div(*size)
            });
            leaf.rows.splice(base..base, tiles.collect_vec());
        }
        let wrap = |inner, name| Node::Loop(Band::new(name, None, vec![inner]));
        self.replace(&top, [names.into_iter().rev().fold(Node::Loop(points), wrap)]);
        Ok(())
    }

    /// The loop goes over strips, and the iterations within a strip move inside all other loops.
    pub(in crate::schedule) fn jam(&mut self, name: &str, kind: BandKind) -> Done {
        let path = self.open_loop(name)?;
        let count = kind.lanes().filter(|count| (1..=MOST_LANES).contains(count));
        let count =
            count.ok_or_else(|| StepError::Size(format!("a strip of {name}"), MOST_LANES))?;
        let origin = lower_bound(&self.values(&path))?;
        let band = self.band_mut(&path);
        let suffix = if matches!(kind, BandKind::Vector(_)) { "v" } else { "u" };
        let lanes = Band { kind, ..Band::new(format!("{}{suffix}", band.name), None, Vec::new()) };
        let strip = Strip { depth: path.len() - 1, origin, count, lanes };
        band.body = strip.sink(std::mem::take(&mut band.body), path.len())?;
        Ok(())
    }
}

struct Strip {
    depth: usize,
    origin: Aff,
    count: Int,
    lanes: Band,
}

impl Strip {
    /// Unrolled copies go around each run of statements; a vector goes around each statement.
    fn sink(&self, nodes: Vec<Node>, depth: usize) -> Result<Vec<Node>, StepError> {
        let is_vector = matches!(self.lanes.kind, BandKind::Vector(_));
        let (mut result, mut joins) = (Vec::new(), false);
        for mut node in nodes {
            match &mut node {
                Node::Loop(band) if is_vector && matches!(band.kind, BandKind::Vector(_)) => {
                    return Err(StepError::Finished(band.name.clone()));
                }
                Node::Loop(band) if is_vector || band.kind.lanes().is_none() => {
                    band.body = self.sink(std::mem::take(&mut band.body), depth + 1)?;
                    result.push(node);
                    joins = false;
                }
                _ => {
                    for leaf in node.leaves_mut() {
                        let offset = leaf.rows[self.depth].clone() - self.origin.clone();
                        leaf.rows[self.depth] = offset.floor_div(self.count);
                        leaf.rows.insert(depth, offset.modulo(self.count));
                    }
                    match result.last_mut() {
                        Some(Node::Loop(run)) if joins => run.body.push(node),
                        _ => result.push(Node::Loop(self.lanes.around(vec![node]))),
                    }
                    joins = !is_vector;
                }
            }
        }
        Ok(result)
    }
}
