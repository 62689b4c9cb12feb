//! How many cells a scalar or a packed tile needs, and where each value goes.

pub mod frame;
pub mod parking;

use itertools::Itertools;

use super::{Leaf, LoopKind, Placed, Schedule};
use crate::isl::{self, Set};
use crate::model::{Aff, ArrayId, Cond, Int, Region};

/// A buffer that is used afresh in each iteration of the first `depth` loops.
#[derive(Clone, Debug)]
pub struct Storage {
    pub depth: usize,
    /// One for each subscript; none for a single cell.
    pub dims: Vec<Dimension>,
    /// Whether it has no more cells than an unrolled or vector loop has lanes.
    pub fits_registers: bool,
    /// Whether the iterations of a parallel loop share it.
    pub shared: bool,
}

#[derive(Clone, Debug)]
pub struct Dimension {
    /// The subscript of the first cell, in the iterations of the outer loops.
    pub start: Aff,
    /// In the parameters.
    pub length: Aff,
}

/// For each dimension of a packed tile, the number of phases that its cells are dealt out to.
#[derive(Clone, Debug)]
pub struct Phases(pub(super) Vec<Int>);

impl Phases {
    /// The subscripts in the tile for those in the array.
    pub fn split(&self, subscripts: &[Aff]) -> Vec<Aff> {
        let split = |(subscript, &count): (&Aff, &Int)| match count {
            1 => vec![subscript.clone()],
            _ => vec![subscript.modulo(count), subscript.floor_div(count)],
        };
        subscripts.iter().zip(&self.0).flat_map(split).collect()
    }

    /// The inverse of [`split`](Self::split).
    pub fn join(&self, subscripts: &[Aff]) -> Vec<Aff> {
        let mut parts = subscripts.iter().cloned();
        let join = |&count: &Int| match count {
            1 => parts.next(),
            _ => Some(parts.next()? + parts.next()? * count),
        };
        self.0.iter().filter_map(join).collect()
    }
}

impl Storage {
    pub(super) fn one_cell() -> Storage {
        Storage { depth: 0, dims: Vec::new(), fits_registers: true, shared: false }
    }

    /// The number of cells, if it is a constant.
    pub fn cells(&self) -> Option<Int> {
        self.dims
            .iter()
            .try_fold(1, |product: Int, dim| product.checked_mul(dim.length.as_constant()?))
    }

    /// The most that any [part](Self::parts) of the schedule needs for a scalar.
    pub fn of(schedule: &Schedule, scalar: ArrayId) -> isl::Result<Storage> {
        let parts = Storage::parts(schedule, scalar)?.into_iter().map(|(_, storage)| storage);
        let most = parts
            .max_by_key(|storage| (!storage.fits_registers, storage.cells().unwrap_or(Int::MAX)));
        Ok(most.unwrap_or_else(Storage::one_cell))
    }

    /// The paths of the subtrees that use up their own values of a scalar, each with its buffer.
    pub fn parts(schedule: &Schedule, scalar: ArrayId) -> isl::Result<Vec<(Vec<usize>, Storage)>> {
        let uses = |leaf: &Leaf| schedule.statement(leaf).touches(scalar);
        let placed = schedule.placed().into_iter().filter(|placed| uses(placed.leaf)).collect_vec();
        if placed.is_empty() || schedule.region.arrays[scalar].rank == 0 {
            return Ok(vec![(Vec::new(), Storage::one_cell())]);
        }
        let (mut parts, mut work) = (Vec::new(), vec![(0, &placed[..])]);
        while let Some((length, users)) = work.pop() {
            let common = common_depth(users);
            let nests = users.chunk_by(|a, b| a.path[common] == b.path[common]).collect_vec();
            if are_apart(schedule, scalar, &nests)? {
                work.extend(nests.into_iter().rev().map(|nest| (common + 1, nest)));
            } else {
                let path = users[0].path[..length].to_vec();
                parts.push((path, Storage::for_all(schedule, scalar, users)?));
            }
        }
        Ok(parts)
    }

    /// Finds the innermost loop that keeps all uses of each cell within one iteration. Only the
    /// cells of one such iteration are live together.
    fn for_all(schedule: &Schedule, scalar: ArrayId, placed: &[Placed]) -> isl::Result<Storage> {
        let (first, common) = (&placed[0], common_depth(placed));
        let leaves = coarse(placed.iter().map(|own| own.leaf).collect(), common);
        let users = cells(schedule, scalar, &leaves);
        let mut depth = first.loops[..common]
            .iter()
            .take_while(|node| !matches!(node.kind, LoopKind::Vector(_)))
            .count();
        // Tiles of a size that is read at run time may be as small as one iteration.
        let finest = |user: &Placed| {
            let rows = user.loops.iter().zip(&user.leaf.rows).map(|(node, row)| match node.kind {
                LoopKind::Tiles(tiles) => user.leaf.offset(tiles),
                _ => row.clone(),
            });
            Leaf { rows: rows.collect(), ..user.leaf.clone() }
        };
        let finest = coarse(placed.iter().map(finest).collect_vec().iter().collect(), common);
        let finest = cells(schedule, scalar, &finest);
        while depth > 0
            && !schedule.footprint(&finest, depth).split(depth).reverse().is_single_valued()?
        {
            depth -= 1;
        }
        let is_parallel = |node: &&super::LoopNode| node.kind == LoopKind::Parallel;
        let within = |depth| -> isl::Result<Storage> {
            let mut storage = Storage::around(&schedule.footprint(&users, depth), depth)?;
            // A remainder has few values, and as it stands it may become a constant.
            if let Some((dim, place)) = storage.dims.last_mut().zip(users[0].1.last())
                && let Some(count) = place.as_remainder()
            {
                *dim = Dimension { start: Aff::default(), length: count.into() };
            }
            let declared = schedule.region.copies.get(&scalar).map(|copy| &copy.lengths);
            let declared = declared.into_iter().flatten().rev();
            for (dim, &length) in storage.dims.iter_mut().rev().zip(declared) {
                if dim.length.as_constant().is_none_or(|found| found > length) {
                    *dim = Dimension { start: Aff::default(), length: length.into() };
                }
            }
            Ok(storage)
        };
        let mut storage = within(depth)?;
        // One heap buffer serves all threads, so each needs cells of its own.
        let parallel = first.loops[..depth].iter().position(is_parallel);
        if let Some(outside) = parallel.filter(|_| !storage.is_small(&schedule.region, scalar)) {
            storage = within(outside)?;
        }
        storage.shared =
            placed.iter().any(|own| own.loops[storage.depth..].iter().any(is_parallel));
        let lanes = placed
            .iter()
            .map(|user| user.loops.iter().filter_map(|node| node.kind.lanes()).product())
            .max();
        storage.fits_registers =
            !storage.shared && storage.cells().is_some_and(|cells| Some(cells) <= lanes);
        Ok(storage)
    }

    /// The most bytes on the stack in all of a region's buffers together.
    pub const FRAME_BYTES: Int = 256 << 10;
    /// The most bytes in a scalar's buffer on the stack.
    pub const STACK_BYTES: Int = 64 << 10;

    /// Whether a scalar's buffer may go on the stack. A copy of an array may take all the room.
    pub fn is_small(&self, region: &Region, scalar: ArrayId) -> bool {
        let is_copy = region.copies.contains_key(&scalar);
        let most = if is_copy { Self::FRAME_BYTES } else { Self::STACK_BYTES };
        let unit = region.arrays[scalar].unit();
        !self.shared && self.cells().is_some_and(|cells| cells.saturating_mul(unit) <= most)
    }

    /// The least box around a [`footprint`](Schedule::footprint).
    pub fn around(footprint: &Set, depth: usize) -> isl::Result<Storage> {
        let mut dims = Vec::new();
        for dim in depth..footprint.dims()? {
            let kept = (0..depth).chain([dim]).map(Aff::var).collect_vec();
            let along = footprint.image(&kept).coalesce().split(depth);
            let fixed = along.fixed_box()?.and_then(|dims| dims.into_iter().next());
            dims.push(match fixed {
                Some((start, length)) => Dimension { start, length: length.into() },
                None if along.is_single_valued()? => {
                    Dimension { start: Aff::default(), length: 1.into() }
                }
                None => {
                    let [start, last] = footprint.bounds(&Aff::var(dim))?;
                    Dimension { length: (last - start.clone() + 1).maximum(1.into()), start }
                }
            });
        }
        Ok(Storage { depth, dims, fits_registers: false, shared: false })
    }
}

/// Whether these are several nests, split from one, and no two use one cell of the scalar.
fn are_apart(schedule: &Schedule, scalar: ArrayId, nests: &[&[Placed]]) -> isl::Result<bool> {
    if nests
        .iter()
        .flat_map(|nest| nest.iter().map(|user| user.leaf.statement).unique())
        .all_unique()
    {
        return Ok(false);
    }
    let mut taken = Set::empty(schedule.region.arrays[scalar].rank);
    for nest in nests {
        let users = cells(schedule, scalar, nest.iter().map(|own| own.leaf));
        let cells = schedule.footprint(&users, 0);
        if !cells.intersect(&taken).is_empty()? {
            return Ok(false);
        }
        taken = taken.union(&cells);
    }
    Ok(true)
}

/// The number of loops around all of these.
fn common_depth(placed: &[Placed]) -> usize {
    placed.iter().map(|other| placed[0].common_depth(other)).min().unwrap_or(0)
}

/// Each leaf, with each of the subscripts that it gives a scalar.
fn cells<'a>(
    schedule: &'a Schedule,
    scalar: ArrayId,
    leaves: impl IntoIterator<Item = &'a Leaf>,
) -> Vec<(&'a Leaf, &'a [Aff])> {
    let of = |leaf: &'a Leaf| {
        let accesses = schedule.statement(leaf).accesses.iter();
        let own = accesses.filter(move |access| access.array == scalar);
        own.map(|access| &access.subscripts[..]).unique().map(move |cell| (leaf, cell))
    };
    leaves.into_iter().flat_map(of).collect()
}

/// Many leaves that differ only inside the first `depth` loops count as their whole statement, which
/// has all their instances and is far quicker to reason about.
fn coarse(leaves: Vec<&Leaf>, depth: usize) -> Vec<Leaf> {
    const MANY: usize = 8;
    let kinds =
        leaves.iter().map(|leaf| (leaf.statement, &leaf.rows[..depth])).unique().collect_vec();
    if leaves.len() < MANY + kinds.len() {
        return leaves.into_iter().cloned().collect();
    }
    let whole = |(statement, rows): (_, &[Aff])| Leaf::new(statement, Cond::TRUE, rows.into());
    kinds.into_iter().map(whole).collect()
}

impl Schedule {
    /// The iterations of the first `depth` loops, each followed by the cells that it touches.
    pub fn footprint(&self, users: &[(&Leaf, &[Aff])], depth: usize) -> Set {
        let of = |&(leaf, cell): &(&Leaf, &[Aff])| {
            self.domain(leaf).image(&[&leaf.rows[..depth], cell].concat())
        };
        users
            .iter()
            .map(of)
            .reduce(|all, one| all.union(&one))
            .unwrap_or_else(|| Set::empty(depth))
            .coalesce()
    }
}
