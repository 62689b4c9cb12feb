//! The heap that traces show: laid out like glibc's, but the same on every run and machine.

use rustc_hash::FxHashMap;

use super::placement::PAGE;

/// glibc's bookkeeping before a block, and its least alignment.
const HEADER: u64 = 16;
/// From this size on, glibc gives a block pages of its own.
const OWN_PAGES: u64 = 128 << 10;

/// Blocks that can stand in for each other: the room they take, and their alignment.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class(u64, u64);

impl Class {
    pub fn of(size: u64, alignment: u64) -> Self {
        // Of the header, half overlaps the end of the block before.
        let room = (size + HEADER / 2).next_multiple_of(HEADER).max(2 * HEADER);
        Self(room, alignment.next_power_of_two().max(HEADER))
    }
}

pub struct Heap {
    next: u64,
    freed: FxHashMap<Class, Vec<u64>>,
}

impl Heap {
    pub fn new(start: u64) -> Self {
        Self { next: start + HEADER, freed: FxHashMap::default() }
    }

    /// The block of this class that was freed last, or else a new one.
    pub fn allocate(&mut self, class @ Class(room, alignment): Class) -> u64 {
        self.freed.get_mut(&class).and_then(Vec::pop).unwrap_or_else(|| {
            if room >= OWN_PAGES {
                self.next = (self.next - HEADER).next_multiple_of(PAGE) + HEADER;
            }
            let address = self.next.next_multiple_of(alignment);
            self.next = address + room;
            address
        })
    }

    pub fn free(&mut self, address: u64, class: Class) {
        self.freed.entry(class).or_default().push(address);
    }
}
