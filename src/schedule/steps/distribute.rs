//! Splitting a loop by statements, and merging loops.

use itertools::Itertools;

use super::Done;
use crate::isl;
use crate::model::{Int, LoopLabel, StmtLabel};
use crate::schedule::{Leaf, Node, Schedule, StepError};

impl Schedule {
    pub(in crate::schedule) fn distribute(
        &mut self,
        name: LoopLabel,
        groups: &[Vec<StmtLabel>],
    ) -> Done {
        let path = self.open_loop(name)?;
        let groups =
            if groups.is_empty() { self.cycles(&path)? } else { self.named_groups(&path, groups)? };
        let whole = Node::Loop(self.loop_at(&path).clone());
        let part = |group: &Vec<usize>| {
            let mut numbers = 0..;
            whole.filter_map(&mut |leaf| {
                numbers.next().filter(|at| group.contains(at)).map(|_| leaf.clone())
            })
        };
        self.replace(&path, groups.iter().filter_map(part));
        Ok(())
    }

    /// The leaves of a loop, by their positions, in the groups that cannot be taken apart.
    pub fn cycles(&self, path: &[usize]) -> isl::Result<Vec<Vec<usize>>> {
        let scalars = |leaf: &Leaf| {
            let arrays = self.statement(leaf).accesses.iter().map(|access| access.array);
            let in_one_cell =
                |id: &_| self.region.arrays[*id].is_scalar() && !self.expanded.contains(id);
            let source = self.loop_at(path).source.map_or(0, |id| self.region.loops[id].depth);
            arrays
                .filter(in_one_cell)
                .filter(|&id| self.region.arrays[id].rank > source)
                .collect_vec()
        };
        let tied = |a: &Leaf, b: &Leaf| scalars(a).iter().any(|scalar| scalars(b).contains(scalar));
        self.components(&self.loop_at(path).leaves(), path.len() - 1, tied)
    }

    /// Statements that no group names follow in a group of their own.
    fn named_groups(
        &self,
        path: &[usize],
        groups: &[Vec<StmtLabel>],
    ) -> Result<Vec<Vec<usize>>, StepError> {
        let (loop_node, mut result) = (self.loop_at(path), Vec::<Vec<usize>>::new());
        for group in groups {
            let mut members = Vec::new();
            for &name in group {
                let statement = self.find_statement(name)?;
                let found = loop_node
                    .leaves()
                    .iter()
                    .positions(|leaf| leaf.statement == statement)
                    .collect_vec();
                let first = found.first().ok_or(StepError::NotInside(name, loop_node.name))?;
                if result.iter().flatten().contains(first) {
                    return Err(StepError::Repeated(name.to_string()));
                }
                members.extend(found);
            }
            result.push(members);
        }
        result.push(
            (0..loop_node.leaves().len())
                .filter(|at| !result.iter().flatten().contains(at))
                .collect(),
        );
        Ok(result)
    }

    /// The later loops join the first, iteration by iteration of equal value.
    pub(in crate::schedule) fn fuse(&mut self, names: &[LoopLabel]) -> Done {
        let paths: Vec<_> = names.iter().map(|&name| self.open_loop(name)).try_collect()?;
        let parent = |path: &[usize]| path[..path.len() - 1].to_vec();
        for ((a, first), (b, second)) in names.iter().zip(&paths).tuple_combinations() {
            if first == second {
                return Err(StepError::Repeated(b.to_string()));
            } else if parent(first) != parent(second) {
                return Err(StepError::NotSiblings(*a, *b));
            }
        }
        let (outer, places) =
            (parent(&paths[0]), paths.iter().map(|path| path[path.len() - 1]).collect_vec());
        let body = paths.iter().flat_map(|path| self.loop_at(path).body.clone()).collect();
        let fused = Node::Loop(self.loop_at(&paths[0]).around(body));
        let (first, last) = places.iter().copied().minmax().into_option().unwrap_or_default();
        // What lies between the loops goes before them, unless it depends on what came earlier.
        let (siblings, mut before, mut after) = (self.body(&outer), Vec::new(), vec![fused]);
        let mut earlier = Vec::new();
        for (at, node) in siblings.iter().enumerate().take(last).skip(first) {
            let mut depends = places.contains(&at);
            for (source, sink) in earlier.iter().cartesian_product(node.leaves()) {
                depends = depends || self.remaining(source, sink, outer.len())?.is_some();
            }
            earlier.extend(node.leaves().into_iter().filter(|_| depends).cloned());
            if !places.contains(&at) {
                if depends { &mut after } else { &mut before }.push(node.clone());
            }
        }
        self.body_mut(&outer).splice(first..=last, before.into_iter().chain(after));
        Ok(())
    }

    pub(in crate::schedule) fn shift(&mut self, name: LoopLabel, by: Int) -> Done {
        let path = self.open_loop(name)?;
        for leaf in self.loop_at_mut(&path).leaves_mut() {
            leaf.rows[path.len() - 1] = leaf.rows[path.len() - 1].clone() + by;
        }
        Ok(())
    }
}
