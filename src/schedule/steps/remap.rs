//! Storage maps: what all steps that keep values in other cells are made of.
//!
//! An access's array and subscripts are its map from instances to cells. Such a step adds a scalar,
//! gives some accesses a new map, and inserts statements that move values between the old cells and
//! the new. The result is a region like any other, whose dependences are found afresh. So the legality
//! check needs no notion of storage, and the validator compares that region with the source's.

use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;

use crate::deps::{Dependences, End};
use crate::isl;
use crate::model::*;
use crate::schedule::{Leaf, Node as Tree, Schedule};

impl Region {
    /// A new scalar whose values end with the region. Its name may get a number.
    pub(super) fn add_scalar(&mut self, name: String, rank: usize, bytes: u32) -> ArrayId {
        let name = unique(name, |name| self.arrays.values().any(|array| array.name == name));
        self.arrays.push(Array { name, rank, kind: ArrayKind::Scalar { bytes, live_out: false } })
    }

    /// Sends an access to `cell`. It remains a read or a write, and a may-write remains one.
    pub(super) fn remap(&mut self, end: End, cell: &Access) {
        let statement = &mut self.statements[end.statement];
        let old = &mut statement.accesses[end.access];
        *old = Access { is_write: old.is_write, certain: old.certain, ..cell.clone() };
        if self.copies.contains_key(&cell.array) {
            // An address that comes from a copy moves with counters that the array did not.
            statement.accesses.iter_mut().for_each(|access| access.strides.clear());
        }
    }
}

impl Statement {
    /// A statement in the same loops that copies one value, of the type that this one assigns.
    pub(super) fn moving(&self, letter: u8, from: &Access, to: &Access, domain: Cond) -> Self {
        let Action::Assign { value, .. } = self.action else { unreachable!("a plain access") };
        Statement { domain, ..self.copying(letter, &self.nodes[value], from, to) }
    }

    /// A statement with the same instances that copies one value, of the type of `like`.
    pub(super) fn copying(&self, letter: u8, like: &Node, from: &Access, to: &Access) -> Self {
        let mut nodes = cranelift_entity::PrimaryMap::new();
        let value = nodes.push(Node { operation: Operation::Read(0), ..like.clone() });
        let accesses = [(from, false), (to, true)];
        Statement {
            name: self.name.piece(letter),
            action: Action::Assign { target: 1, value },
            accesses: accesses.map(|(own, is_write)| Access { is_write, ..own.clone() }).into(),
            reduction: None,
            reassociates: false,
            fill: None,
            guard: Guard::ALWAYS,
            nodes,
            ..self.clone()
        }
    }
}

impl Schedule {
    /// Takes a region that computes the same values, and whose statements the tree already has.
    pub(super) fn adopt(&mut self, region: Region) -> isl::Result<()> {
        self.deps = Rc::new(Dependences::of(&region)?);
        self.region = Rc::new(region);
        Ok(())
    }

    /// Puts each list of statements in the loops of another: before it for 0, and after it for 1. Of two
    /// lists for one place, the earlier ends up further from it.
    pub(super) fn insert_beside(
        &mut self,
        mut region: Region,
        lists: Vec<(StmtId, usize, Vec<Statement>)>,
    ) -> isl::Result<()> {
        let by_statement = lists.into_iter().into_group_map_by(|&(id, ..)| id);
        for (id, lists) in by_statement.into_iter().sorted_by_key(|&(id, _)| Reverse(id)) {
            let mut group = vec![region.statements[id].clone()];
            for (_, side, list) in lists.into_iter().rev() {
                let at = side * group.len();
                group.splice(at..at, list);
            }
            region.statements[id] = group.remove(group.len() - 1);
            self.splice(&mut region, id, group, &[]);
        }
        self.adopt(region)
    }

    /// Adopts `region` with `added` statements just before `id`, whose scalars may have buffers. They
    /// take over the packing of its `reads`.
    pub(super) fn insert_before(
        &mut self,
        mut region: Region,
        id: StmtId,
        added: Vec<Statement>,
        reads: &[usize],
    ) -> isl::Result<Vec<StmtId>> {
        let ids = self.splice(&mut region, id, added, reads);
        self.adopt(region)?;
        Ok(ids)
    }

    /// The same for the tree and `region`, which is yet to be adopted.
    fn splice(
        &mut self,
        region: &mut Region,
        id: StmtId,
        added: Vec<Statement>,
        reads: &[usize],
    ) -> Vec<StmtId> {
        let at = id.as_u32();
        let ids = (at..at + added.len() as u32).map(StmtId::from_u32).collect_vec();
        let targets = added.iter().map(|statement| statement.target().array);
        self.expanded.extend(targets.filter(|&target| region.arrays[target].is_scalar()));
        let mut statements = region.statements.values().cloned().collect_vec();
        statements.splice(at as usize..at as usize, added);
        region.statements = statements.into_iter().collect();
        renumber(&mut self.roots, id, &ids, reads);
        ids
    }
}

/// Gives each leaf of `id` its loads, and moves leaves and packs to their new numbers.
fn renumber(nodes: &mut Vec<Tree>, id: StmtId, loads: &[StmtId], reads: &[usize]) {
    let moved = |old: StmtId| {
        StmtId::from_u32(old.as_u32() + if old >= id { loads.len() as u32 } else { 0 })
    };
    for mut node in std::mem::take(nodes) {
        match &mut node {
            Tree::Leaf(leaf) => {
                let ours = loads.iter().filter(|_| leaf.statement == id);
                nodes.extend(ours.map(|&statement| Tree::Leaf(Leaf { statement, ..leaf.clone() })));
                leaf.statement = moved(leaf.statement);
            }
            Tree::Loop(loop_node) => {
                for pack in &mut loop_node.packs {
                    let staged = reads.iter().position(|&read| read == pack.access);
                    (pack.statement, pack.access) = match staged {
                        Some(nth) if pack.statement == id => (loads[nth], 0),
                        _ => (moved(pack.statement), pack.access),
                    };
                }
                renumber(&mut loop_node.body, id, loads, reads);
            }
        }
        nodes.push(node);
    }
}
