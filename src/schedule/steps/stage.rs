//! Splits a statement into its loads and the rest, so that values can be held between the two.

use itertools::Itertools;

use super::Done;
use crate::deps::End;
use crate::isl::{self, Map};
use crate::model::*;
use crate::schedule::{Leaf, LoopKind, LoopNode, Node as Tree, Schedule, StepError};

/// The most iterations whose loads may run ahead together.
pub const MOST_STAGED: Int = 64;

impl Region {
    /// The reads that `stage` splits off a statement: all that surely happen, but for those of the
    /// cell that it writes.
    pub fn stageable(&self, id: StmtId) -> Vec<usize> {
        let statement = &self.statements[id];
        let is_plain =
            matches!(statement.action, Action::Assign { .. }) && statement.guard.is_always();
        let loaded = statement.nodes.values().filter_map(|node| match node.operation {
            Operation::Read(access) if is_plain => Some(access),
            _ => None,
        });
        let can_move = |&at: &usize| {
            let access = &statement.accesses[at];
            self.arrays[access.array].memory().is_some()
                && access.certain
                && access.address.is_none()
                && access.width.as_constant().is_some()
                && !access.same_cells(statement.target())
        };
        loaded.filter(can_move).unique().take(26).collect()
    }
}

impl Schedule {
    /// `S1: b[j] = f(a[j])` becomes `S1a: v = a[j]; S1: b[j] = f(v)`. With a count, the innermost
    /// loop goes in groups of that many iterations, which do all their loads first.
    pub(in crate::schedule) fn stage(&mut self, name: StmtLabel, count: Option<Int>) -> Done {
        let id = self.find_statement(name)?;
        let reads = self.region.stageable(id);
        if reads.is_empty() {
            return Err(StepError::NothingToStage(name));
        } else if count.is_some_and(|count| !(1..=MOST_STAGED).contains(&count)) {
            return Err(StepError::Size(format!("a group of {name}"), MOST_STAGED));
        }
        let mut cell = (0..self.region.statements[id].depth()).map(Aff::var).collect_vec();
        if let Some(count) = count {
            self.drop_idle_loops(id)?;
            cell = self.grouped_cell(id, count)?.unwrap_or(cell);
        }
        let loads = self.split_loads(id, &reads, &cell)?;
        let Some(count) = count else { return Ok(()) };
        for path in self.innermost_loops(loads[0]) {
            let name = self.loop_at(&path).name;
            self.open_loop(name)?;
            if !self.loop_at(&path).is_innermost() {
                return Err(StepError::NotInnermost(name));
            }
            group(self.loop_at_mut(&path), &loads, count);
        }
        Ok(())
    }

    /// The paths of the loops that directly hold a statement.
    fn innermost_loops(&self, id: StmtId) -> Vec<Vec<usize>> {
        let ours = self.placed().into_iter().filter(|placed| placed.leaf.statement == id);
        let paths = ours.map(|placed| placed.path[..placed.loops.len()].to_vec());
        paths.filter(|path| !path.is_empty()).unique().collect()
    }

    /// Removes the innermost loops that have one iteration, as `map` may leave behind.
    fn drop_idle_loops(&mut self, id: StmtId) -> isl::Result<()> {
        for mut path in self.innermost_loops(id).into_iter().rev() {
            while let ([Tree::Leaf(leaf)], 2..) = (self.body(&path), path.len()) {
                let shorter = Leaf { rows: leaf.rows[..path.len() - 1].to_vec(), ..leaf.clone() };
                let node = self.loop_at(&path);
                let is_plain = node.kind == LoopKind::Sequential && node.packs.is_empty();
                if !is_plain || !self.tells_apart(&shorter, &shorter.rows)? {
                    break;
                }
                self.replace(&path, [Tree::Leaf(shorter)]);
                path.pop();
            }
        }
        Ok(())
    }

    /// Subscripts for a held value that end in its group and its place there, if some tell all
    /// instances apart. The place is a constant in written-out code, so each value gets a register.
    fn grouped_cell(&self, id: StmtId, count: Int) -> isl::Result<Option<Vec<Aff>>> {
        let ours = self.placed().into_iter().filter(|placed| placed.leaf.statement == id);
        let Ok(Some(row)) = ours.map(|placed| placed.leaf.rows.last().cloned()).all_equal_value()
        else {
            return Ok(None);
        };
        let whole = Leaf::new(id, Cond::TRUE, Vec::new());
        let counters = 0..self.region.statements[id].depth();
        let unused = counters.clone().filter(|&counter| !row.uses(counter)).collect_vec();
        let pivot = counters.clone().rfind(|&counter| row.coefficient(counter).abs() == 1);
        for kept in [unused, counters.filter(|&counter| Some(counter) != pivot).collect()] {
            let place = [row.floor_div(count), row.modulo(count)];
            let cell = kept.into_iter().map(Aff::var).chain(place).collect_vec();
            if self.tells_apart(&whole, &cell)? {
                return Ok(Some(cell));
            }
        }
        Ok(None)
    }

    fn tells_apart(&self, leaf: &Leaf, rows: &[Aff]) -> isl::Result<bool> {
        let depth = self.statement(leaf).depth();
        Map::function(depth, rows).on(&self.domain(leaf)).reverse().is_single_valued()
    }

    /// Puts a statement for each read just before `id`, which renumbers the later ones.
    fn split_loads(
        &mut self,
        id: StmtId,
        reads: &[usize],
        cell: &[Aff],
    ) -> isl::Result<Vec<StmtId>> {
        let mut region = (*self.region).clone();
        let load =
            |(&access, letter)| load(&mut region, End { statement: id, access }, letter, cell);
        let loads = reads.iter().zip(b'a'..=b'z').map(load).collect();
        self.insert_before(region, id, loads, reads)
    }
}

/// The statement that loads a read into a new scalar, from which its user then takes it.
fn load(region: &mut Region, read: End, letter: u8, cell: &[Aff]) -> Statement {
    let user = region.statements[read.statement].clone();
    let node = user.nodes.values().find(|node| node.operation == Operation::Read(read.access));
    let source = &user.accesses[read.access];
    let array = &region.arrays[source.array];
    let bytes = (array.unit() * source.width.constant()) as u32;
    let scalar = region.add_scalar(format!("{}_held", array.name), cell.len(), bytes);
    let held = Access { subscripts: cell.to_vec(), ..Access::scalar(scalar, false) };
    region.remap(read, &held);
    user.copying(letter, node.expect("a stageable read has a node"), source, &held)
}

/// Makes the loop go over groups that start at multiples of `count`: one written-out loop for each
/// load, and one for everything else.
fn group(loop_node: &mut LoopNode, loads: &[StmtId], count: Int) {
    for leaf in loop_node.leaves_mut() {
        let row = leaf.rows.pop().unwrap_or_default();
        leaf.rows.extend([row.floor_div(count), 0.into(), row.modulo(count)]);
    }
    let turn = |node: &Tree| {
        let statement = node.leaves()[0].statement;
        loads.iter().position(|&load| load == statement).unwrap_or(loads.len())
    };
    let name = loop_node.name.derived(Derivation::Unrolled);
    let turns = std::mem::take(&mut loop_node.body).into_iter().sorted_by_key(turn).chunk_by(turn);
    let turns = turns.into_iter().map(|(_, nodes)| unrolled(name, count, nodes.collect()));
    loop_node.body = vec![unrolled(name, 1, turns.collect())];
}

/// A loop that is written out. One of a single iteration makes all in it one block of code.
pub(super) fn unrolled(name: LoopLabel, count: Int, body: Vec<Tree>) -> Tree {
    Tree::Loop(LoopNode { kind: LoopKind::Unrolled(count), ..LoopNode::new(name, None, body) })
}
