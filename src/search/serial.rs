//! Vectors for a loop in which some statements must take their iterations one by one.

use itertools::Itertools;

use super::draft::{Abandoned, Draft, Trial};
use crate::isl;
use crate::model::{Int, LoopLabel, StmtId};
use crate::schedule::{Leaf, Node, Step};

impl Draft<'_> {
    /// The statements of the loop at `path` that cannot be vectors along it: those with no vector
    /// form, and those in or amid a cycle of dependences that it carries. There is no answer if one
    /// of them is in an inner loop, or if they are all that it holds.
    pub fn serial(&self, path: &[usize]) -> isl::Result<Option<Vec<StmtId>>> {
        let (loop_node, depth) = (self.schedule.loop_at(path), path.len() - 1);
        let leaves = loop_node.leaves();
        let mut is_serial = leaves.iter().map(|&leaf| self.lanes(&[leaf]).is_none()).collect_vec();
        if self.schedule.carries(&leaves, depth)? {
            for cycle in self.schedule.components(&leaves, depth, |_, _| false)? {
                let members = cycle.iter().map(|&at| leaves[at]).collect_vec();
                if self.schedule.carries(&members, depth)? {
                    is_serial[cycle[0]..=cycle[cycle.len() - 1]].fill(true);
                }
            }
        }
        let serial = leaves.iter().zip(is_serial).filter(|(_, is_serial)| *is_serial);
        let serial = serial.map(|(&leaf, _)| leaf).collect_vec();
        let is_direct = |leaf: &&Leaf| {
            loop_node.body.iter().any(|node| matches!(node, Node::Leaf(own) if own == *leaf))
        };
        Ok((serial.len() < leaves.len() && serial.iter().all(is_direct))
            .then(|| serial.iter().map(|leaf| leaf.statement).collect()))
    }

    /// The lanes that one register gives the statements of a loop that are not `serial`.
    pub fn lanes_beside(&self, leaves: &[&Leaf], serial: &[StmtId]) -> Option<u32> {
        let wide = leaves.iter().copied().filter(|leaf| !serial.contains(&leaf.statement));
        self.lanes(&wide.collect_vec())
    }

    /// Vectorises a loop by so many registers, all but its `serial` statements.
    pub fn vectorize(&mut self, name: LoopLabel, registers: u32, serial: &[StmtId]) -> Trial {
        let lanes = self.lanes_beside(&self.lookup(name)?.1.leaves(), serial);
        let count = Int::from(registers * lanes.ok_or(Abandoned::Inapplicable)?);
        let names = serial.iter().map(|&id| self.schedule.region.statements[id].name);
        self.apply(match names.unique().collect_vec() {
            names if names.is_empty() => Step::Vectorize { name, lanes: count },
            names => Step::VectorizeExcept { name, lanes: count, serial: names },
        })
    }
}
