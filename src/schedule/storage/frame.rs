//! Where a schedule's buffers live, so that together they stay within one cap on the stack.
//!
//! Buffers that are never live together share a slot. Past the cap, the largest go on the heap.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::deps::End;
use crate::model::{ArrayId, Int};
use crate::schedule::{LoopKind, Placed, Schedule, Storage};

/// What a buffer holds, for the leaves below a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Scalar(ArrayId),
    Pack(End),
}

/// Where a buffer is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// It is so small that LLVM keeps it in registers, or spills it.
    Registers,
    /// The stack slot with this number.
    Slot(usize),
    Heap,
}

/// The home of each buffer of a schedule.
#[derive(Clone, Debug)]
pub struct Frame {
    allocations: Vec<Allocation>,
    bytes: Int,
}

#[derive(Clone, Debug)]
struct Allocation {
    contents: Contents,
    path: Vec<usize>,
    bytes: Int,
    /// The positions of the leaves from its first use to its last.
    life: RangeInclusive<usize>,
    /// Whether each thread of a parallel loop has its own.
    is_private: bool,
    home: Home,
}

impl Frame {
    /// `buffers` has the path and shape of each.
    pub fn new(schedule: &Schedule, buffers: &[(Contents, &[usize], &Storage)]) -> Frame {
        let placed = schedule.placed();
        let allocation = |&(contents, path, storage): &(Contents, &[usize], &Storage)| {
            Allocation::new(schedule, &placed, contents, path, storage)
        };
        let allocations = buffers.iter().filter_map(allocation);
        let allocations =
            allocations.sorted_by_key(|allocation| Reverse(allocation.bytes)).collect();
        let mut frame = Frame { allocations, bytes: 0 };
        loop {
            frame.share_slots();
            let may_leave = |allocation: &&mut Allocation| {
                matches!(
                    (allocation.contents, allocation.home),
                    (Contents::Scalar(_), Home::Slot(_))
                ) && !allocation.is_private
            };
            match frame.allocations.iter_mut().find(may_leave) {
                Some(largest) if frame.bytes > Storage::FRAME_BYTES => largest.home = Home::Heap,
                _ => return frame,
            }
        }
    }

    /// Gives each buffer on the stack, largest first, the first slot that is free throughout its life.
    fn share_slots(&mut self) {
        let mut slots: Vec<Vec<&Allocation>> = Vec::new();
        for allocation in
            self.allocations.iter_mut().filter(|allocation| allocation.home != Home::Heap)
        {
            let is_free =
                |slot: &Vec<&Allocation>| slot.iter().all(|other| other.can_share(allocation));
            let slot = slots.iter().position(is_free).unwrap_or(slots.len());
            slots.resize(slots.len().max(slot + 1), Vec::new());
            allocation.home = Home::Slot(slot);
            slots[slot].push(allocation);
        }
        self.bytes = slots.iter().map(|slot| slot[0].bytes).sum();
    }

    pub fn home(&self, contents: Contents, path: &[usize]) -> Home {
        let holds =
            |allocation: &&Allocation| allocation.contents == contents && allocation.path == path;
        self.allocations.iter().find(holds).map_or(Home::Registers, |allocation| allocation.home)
    }

    /// Whether the slots are within the cap. Packed tiles and threads' buffers cannot leave them.
    pub fn fits(&self) -> bool {
        self.bytes <= Storage::FRAME_BYTES
    }

    pub fn uses_heap(&self) -> bool {
        self.allocations.iter().any(|allocation| allocation.home == Home::Heap)
    }
}

impl Allocation {
    /// Nothing for a buffer in registers.
    fn new(
        schedule: &Schedule,
        placed: &[Placed],
        contents: Contents,
        path: &[usize],
        storage: &Storage,
    ) -> Option<Allocation> {
        let statements = &schedule.region.statements;
        let array = match contents {
            Contents::Scalar(scalar) => scalar,
            Contents::Pack(read) => statements[read.statement].accesses[read.access].array,
        };
        // A packed tile is filled at the start of each iteration of its loop.
        let is_user = |leaf: &&Placed| {
            let mut accesses = statements[leaf.leaf.statement].accesses.iter();
            leaf.path.starts_with(path)
                && (contents != Contents::Scalar(array) || accesses.any(|used| used.array == array))
        };
        let (first, last) = (placed.iter().find(is_user)?, placed.iter().rfind(is_user)?);
        // Its values last through the loops that are inside the first `depth`.
        let is_beside = |user: &Placed, leaf: &Placed| {
            leaf.path.starts_with(&user.path[..user.path.len().min(storage.depth + 1)])
        };
        let start = placed.iter().position(|leaf| is_beside(first, leaf))?;
        let end = placed.iter().rposition(|leaf| is_beside(last, leaf))?;

        let unit = schedule.region.arrays[array].unit();
        let is_small =
            contents != Contents::Scalar(array) || storage.is_small(&schedule.region, array);
        let mut around = first.loops.iter().take(storage.depth);
        (!(storage.fits_registers && is_small)).then(|| Allocation {
            contents,
            path: path.to_vec(),
            bytes: storage.cells().unwrap_or(Int::MAX).saturating_mul(unit),
            life: start..=end,
            is_private: around.any(|node| node.kind == LoopKind::Parallel),
            home: if is_small { Home::Slot(0) } else { Home::Heap },
        })
    }

    /// A thread's slots are in another frame than its caller's.
    fn can_share(&self, other: &Allocation) -> bool {
        self.is_private == other.is_private
            && (self.life.end() < other.life.start() || other.life.end() < self.life.start())
    }
}
