//! Steps that keep the order, and say how loops are to run.

use std::rc::Rc;

use itertools::Itertools;
use num_integer::Integer;

use super::Done;
use crate::deps::End;
use crate::isl::Set;
use crate::model::{
    Access, Aff, Assumption, Atom, Int, LoopLabel, PARAM_LIMIT, Premise, StmtLabel,
};
use crate::schedule::{
    Count, Leaf, LoopKind, LoopNode, Node, Phases, Schedule, StepError, Storage,
};

impl Schedule {
    pub(in crate::schedule) fn mark(&mut self, name: LoopLabel, kind: LoopKind) -> Done {
        let path = self.open_loop(name)?;
        self.loop_at_mut(&path).kind = kind;
        Ok(())
    }

    pub(in crate::schedule) fn parallel(&mut self, name: LoopLabel, least_work: Int) -> Done {
        let path = self.open_loop(name)?;
        let node = self.loop_at_mut(&path);
        (node.kind, node.least_work) = (LoopKind::Parallel, least_work);
        Ok(())
    }

    pub(in crate::schedule) fn pack(
        &mut self,
        name: LoopLabel,
        statement: StmtLabel,
        read: usize,
    ) -> Done {
        let (path, id) = (self.open_loop(name)?, self.find_statement(statement)?);
        let refuse = |why| StepError::Unpackable(statement, why);
        let accesses = &self.region.statements[id].accesses;
        let access = read
            .checked_sub(1)
            .and_then(|nth| accesses.iter().positions(|access| !access.is_write).nth(nth));
        let access = access.ok_or_else(|| refuse("there is no read with that number"))?;
        let described = &accesses[access];
        if !self.loop_at(&path).leaves().iter().any(|leaf| leaf.statement == id) {
            return Err(StepError::NotInside(statement, name));
        } else if !described.certain {
            return Err(refuse("whether it happens, or where, depends on data"));
        } else if described.origin.is_none() || described.width.as_constant() != Some(1) {
            return Err(refuse("it is not one whole element of an array"));
        }
        let end = End { statement: id, access };
        if self.loops().iter().any(|(other, node)| {
            node.packs.contains(&end) && (other.starts_with(&path) || path.starts_with(other))
        }) {
            return Err(refuse("it is packed already"));
        }
        self.loop_at_mut(&path).packs.push(end);
        Ok(())
    }

    /// The first read that a loop packs before this one, of the same cells at the same times. They
    /// share a tile.
    pub fn packed_with(&self, node: &LoopNode, read: End) -> Option<End> {
        let earlier = &node.packs[..node.packs.iter().position(|&own| own == read)?];
        let describe = |end: End| {
            let statement = &self.region.statements[end.statement];
            let access = &statement.accesses[end.access];
            let leaves = node.leaves().into_iter().filter(|leaf| leaf.statement == end.statement);
            let leaves = leaves.map(|leaf| (&leaf.filter, &leaf.rows)).collect_vec();
            (access.array, &access.subscripts, &statement.loops, &statement.domain, leaves)
        };
        earlier.iter().copied().find(|&other| describe(other) == describe(read))
    }

    /// How a packed read's cells are dealt out, so that vector lanes meet neighbours, and so that
    /// rows which it steps over take no room.
    pub fn packed_phases(&self, path: &[usize], read: End) -> Phases {
        let access = &self.region.statements[read.statement].accesses[read.access];
        let placed = self.placed();
        let ours = placed.iter().filter(|placed| {
            placed.path.starts_with(path) && placed.leaf.statement == read.statement
        });
        let mut rows = ours.flat_map(|placed| placed.loops.iter().zip(&placed.leaf.rows));
        let stride =
            rows.find(|(node, _)| matches!(node.kind, LoopKind::Vector(_))).and_then(|(_, row)| {
                let counters = 0..self.region.statements[read.statement].depth();
                access.row_stride(counters.filter(|&counter| row.uses(counter)).exactly_one().ok()?)
            });
        let step = |subscript: &Aff| {
            let moving = subscript.terms().filter(|(atom, _)| !matches!(atom, Atom::Param(_)));
            moving.fold(0, |step: Int, (_, factor)| step.gcd(&factor))
        };
        let outer = access.subscripts.iter().dropping_back(1).map(step);
        Phases(outer.chain([stride.unwrap_or(1)]).map(|count| count.max(1)).collect())
    }

    /// The buffer for a read that the loop at `path` packs, if that loop holds the read.
    pub fn packed_box(&self, path: &[usize], read: End) -> Result<Option<Storage>, StepError> {
        let statement = &self.region.statements[read.statement];
        let access = &statement.accesses[read.access];
        let leaves =
            self.loop_at(path).leaves().into_iter().filter(|leaf| leaf.statement == read.statement);
        let cell = self.packed_phases(path, read).split(&access.subscripts);
        let users = leaves.map(|leaf| (leaf, &cell[..])).collect_vec();
        if users.is_empty() {
            return Ok(None);
        }
        let storage = Storage::around(&self.footprint(&users, path.len()), path.len())?;
        let too_large = StepError::Unpackable(
            statement.name,
            "one iteration may read more than 256 KiB; tile it",
        );
        let most = Storage::FRAME_BYTES / self.region.arrays[access.array].unit();
        storage.cells().is_some_and(|cells| cells <= most).then_some(Some(storage)).ok_or(too_large)
    }

    pub(in crate::schedule) fn cutoff(&mut self, least: &[(Count, Int)]) -> Done {
        for (count, least) in least {
            let sets: Vec<_> = match count {
                Count::Instances(name) => {
                    let statement = &self.region.statements[self.find_statement(*name)?];
                    let domain = Set::of(statement);
                    (0..statement.depth()).map(|depth| domain.image(&[Aff::var(depth)])).collect()
                }
                Count::Iterations(loops) => loops
                    .iter()
                    .map(|&factor| self.find(factor).map(|path| self.values(&path)))
                    .try_collect()?,
            };
            let extent =
                |values: &Set| values.bounds(&Aff::var(0)).map(|[first, last]| last - first + 1);
            self.cutoffs.push((sets.iter().map(extent).try_collect()?, *least));
        }
        Ok(())
    }

    /// Assumes that a loop of the source takes at most so many values, and tells its statements.
    pub(in crate::schedule) fn limit(&mut self, name: LoopLabel, most: Int) -> Done {
        let path = self.open_loop(name)?;
        let source =
            self.loop_at(&path).source.ok_or_else(|| StepError::UnknownLoop(name.to_string()))?;
        if !(1..=PARAM_LIMIT).contains(&most) {
            return Err(StepError::Size(format!("the limit of {name}"), PARAM_LIMIT));
        } else if self.region.loops[source].running.is_some() {
            return Err(StepError::EndedByData(name));
        }
        let region = Rc::make_mut(&mut self.region);
        let counter = Aff::var(region.loops[source].depth);
        let inside = region.statements.values_mut().filter(|own| own.loops.contains(&source));
        let inside = inside.collect_vec();
        let each = inside.iter().map(|own| Set::of(own).image(std::slice::from_ref(&counter)));
        let values = Set::union_of(1, each);
        let [first, last] = values.coalesce().bounds(&Aff::var(0))?;
        let end = first + (most - 1);
        for statement in inside {
            statement.domain = statement.domain.clone().and(counter.clone().at_most(end.clone()));
        }
        region.assumptions.push(Assumption::Holds(Premise::Limit, last.at_most(end)));
        Ok(())
    }

    /// Later steps may undo what a mark needs, so this runs after each.
    pub(in crate::schedule) fn check_marks(&self) -> Done {
        for (path, node) in self.loops() {
            match node.kind {
                LoopKind::Vector(_) => {
                    let is_scalar = |leaf: &&Leaf| !self.has_vector_form(leaf);
                    if let Some(leaf) = node.leaves().into_iter().find(is_scalar) {
                        return Err(StepError::NotVectorisable(self.statement(leaf).name));
                    }
                }
                LoopKind::Idiom if !self.is_idiom(node) => {
                    return Err(StepError::NoIdiom(node.name));
                }
                LoopKind::Dot if !self.has_only_dot_products(node, path.len() - 1) => {
                    return Err(StepError::NoDotProduct(node.name));
                }
                LoopKind::Parallel => self.check_threads(&path, node)?,
                _ => {}
            }
            let is_tiles =
                |length| matches!(self.loop_at(&path[..length]).kind, LoopKind::Tiles(_));
            if let Some(read) = node.packs.first().filter(|_| (1..=path.len()).any(is_tiles)) {
                let name = self.region.statements[read.statement].name;
                return Err(StepError::Unpackable(name, "its tile's size is read at run time"));
            }
        }
        Ok(())
    }

    /// Lanes can share a call only if no skew gives them different arguments.
    fn has_vector_form(&self, leaf: &Leaf) -> bool {
        let statement = self.statement(leaf);
        let is_skewed = |row: &Aff| (0..statement.depth()).filter(|&at| row.uses(at)).count() > 1;
        statement.lane_bytes().is_some()
            && !(statement.repeated_call().is_some() && leaf.rows.iter().any(is_skewed))
    }

    fn check_threads(&self, path: &[usize], node: &LoopNode) -> Done {
        let mut outer = (1..path.len()).map(|length| self.loop_at(&path[..length]));
        if let Some(outer) = outer.find(|node| node.kind == LoopKind::Parallel) {
            return Err(StepError::NestedParallel(outer.name, node.name));
        }
        let leaves = node.leaves();
        let mut statements = leaves.iter().map(|leaf| self.statement(leaf));
        // Where two iterations may set it, the legality check has a witness to show.
        match statements.find(|statement| self.region.sets_errno(statement)) {
            Some(setter) if !self.carries(&leaves, path.len() - 1)? => {
                Err(StepError::SetsErrno(node.name, setter.name))
            }
            _ => Ok(()),
        }
    }

    /// Whether the loop at `depth`, with any copies that are jammed into it, does nothing but add narrow
    /// products to cells that it neither moves nor otherwise reads.
    pub fn has_only_dot_products(&self, node: &LoopNode, depth: usize) -> bool {
        let (leaves, statements) = (node.leaves(), &self.region.statements);
        let is_sum =
            |array| leaves.iter().any(|leaf| statements[leaf.statement].target().array == array);
        let is_dot_product = |leaf: &&Leaf| {
            let (statement, row) = (&statements[leaf.statement], &leaf.rows[depth]);
            let is_operand = |(at, access): (usize, &Access)| {
                access.address.is_none()
                    && (statement.updates_by(at).is_some() || !is_sum(access.array))
            };
            statement.dot_product().is_some()
                && statement.lane_bytes().is_some()
                && statement.sqrt().is_none()
                && statement.accesses.iter().enumerate().all(is_operand)
                && (0..statement.depth()).all(|at| !row.uses(at) || !statement.target().uses(at))
        };
        node.packs.is_empty() && is_written_out(&node.body) && leaves.iter().all(is_dot_product)
    }

    /// Whether a loop does nothing but fill, or copy, consecutive elements.
    pub fn is_idiom(&self, node: &LoopNode) -> bool {
        let [Node::Leaf(leaf)] = &node.body[..] else { return false };
        let statement = self.statement(leaf);
        let Some((row, outer)) = leaf.rows.split_last() else { return false };
        let Ok(counter) = (0..statement.depth()).filter(|&counter| row.uses(counter)).exactly_one()
        else {
            return false;
        };
        let slope = |access: &Access| {
            let in_memory = self.region.arrays[access.array].memory().is_some();
            access
                .subscripts
                .last()
                .filter(|_| in_memory && access.is_contiguous_in(counter))?
                .slope(counter)
        };
        let has_source = statement.fill.is_some()
            || statement.copied().is_some_and(|source| slope(source) == slope(statement.target()));
        has_source
            && slope(statement.target()).is_some()
            && statement.guard.is_always()
            && row.slope(counter).map(Int::abs) == Some(1)
            && outer.iter().all(|outer| !outer.uses(counter) || !outer.is_linear())
    }
}

/// Whether all loops among these nodes are unrolled.
fn is_written_out(nodes: &[Node]) -> bool {
    let mut loops = nodes.iter().filter_map(Node::as_loop);
    loops.all(|inner| matches!(inner.kind, LoopKind::Unrolled(_)) && is_written_out(&inner.body))
}
