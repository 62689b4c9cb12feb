//! Where arrays are taken to be.

use crate::cache::CacheSpec;

pub const PAGE: u64 = 4096;
/// The address of the first array.
const BASE: u64 = 0x10_0000;
/// The size of Cache Lab's `A` and `B`, each a static `int[256][256]`.
const LAB_SLOT: u64 = 0x4_0000;

/// The addresses of a bare function's buffers, in the order of its arguments, from their sizes in
/// bytes. Each starts a new page, as large allocations do. Under `cachelab` they are 0x40000 bytes
/// apart or a multiple of that, so that equal offsets share a set, as in the lab.
pub fn place(cache: &CacheSpec, sizes: &[u64]) -> Vec<u64> {
    let mut layout = Layout::new(cache);
    sizes.iter().map(|&size| layout.array(size)).collect()
}

/// Hands out addresses in rising order: buffers, then globals, then the heap.
#[derive(Clone)]
pub struct Layout {
    next: u64,
    cache_lab: bool,
}

impl Layout {
    pub fn new(cache: &CacheSpec) -> Self {
        Self { next: BASE, cache_lab: cache.is_cache_lab() }
    }

    /// The alignment of a buffer.
    pub fn slot(&self) -> u64 {
        if self.cache_lab { LAB_SLOT } else { PAGE }
    }

    pub fn array(&mut self, size: u64) -> u64 {
        self.take(size.max(1).next_multiple_of(self.slot()), self.slot())
    }

    /// Globals are packed as a linker packs them, but for the arrays that the lab would space out.
    pub fn global(&mut self, size: u64, alignment: u64, writable_array: bool) -> u64 {
        if self.cache_lab && writable_array { self.array(size) } else { self.take(size, alignment) }
    }

    /// Where the heap starts: far enough on that one more global does not move it.
    pub fn heap(&self) -> u64 {
        self.next.next_multiple_of(64 << 20)
    }

    fn take(&mut self, size: u64, alignment: u64) -> u64 {
        let address = self.next.next_multiple_of(alignment.max(1));
        self.next = address + size;
        address
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lab_spaces_arrays_by_its_own_arrays_size() {
        let addresses = place(&CacheSpec::cache_lab(), &[4096, 0x4_0001, 0, 4]);
        assert_eq!(addresses, [0x10_0000, 0x14_0000, 0x1c_0000, 0x20_0000]);
    }

    #[test]
    fn other_caches_get_whole_pages() {
        assert_eq!(place(&CacheSpec::default(), &[5000, 8, 8]), [0x10_0000, 0x10_2000, 0x10_3000]);
    }
}
