//! Translating the addresses of one run into those of every run.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::heap::{Class, Heap};
use super::placement::{Layout, PAGE};
use super::probe::Variable;
use crate::cache::ArrayId;

/// Where the stack ends, and where memory that libraries own starts.
const STACK_TOP: u64 = 0x7fff_0000_0000;
const LIBRARY_BASE: u64 = 0x7f00_0000_0000;
/// Libraries' memory is laid out in the order it is first touched, in pieces of `malloc`'s alignment.
const GRANULE: u64 = 16;
/// Heap blocks smaller than this, and those after the first `MAX_BLOCKS`, count as one array.
const MIN_BLOCK_BYTES: u64 = 256;
const MAX_BLOCKS: usize = 256;

const STACK: ArrayId = ArrayId(0);
const SMALL_BLOCKS: ArrayId = ArrayId(1);
const LIBRARY: ArrayId = ArrayId(2);

/// What kind of memory an array is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    /// What a pointer argument of a bare function points to.
    Buffer,
    Global,
    Stack,
    Heap,
    /// Many things under one name: small heap blocks, or memory that a library owns.
    Mixed,
}

/// A piece of memory that accesses are charged to.
#[derive(Debug, Clone)]
pub struct Array {
    /// Unique among the arrays that were touched. A heap block is named after the pointer that
    /// most of its accesses go through.
    pub name: String,
    pub storage: Storage,
    /// Where offset 0 is in the trace; for a local, in its last call.
    pub address: u64,
    pub bytes: u64,
    /// The size of the scalars that most accesses move; 0 if unknown.
    pub element_bytes: u32,
    /// The lengths of its dimensions, outermost first, if its type has them.
    pub shape: Vec<u64>,
}

/// The bytes of a buffer that a run touches, before and after its pointer.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extent {
    pub before: u64,
    pub after: u64,
}

/// A range of real addresses that translate alike.
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u64,
    pub length: u64,
    /// What to add for the address in the trace.
    pub shift: u64,
    /// The real address of the array's offset 0.
    pub origin: u64,
    pub array: ArrayId,
    pub on_stack: bool,
}

impl Span {
    #[inline(always)]
    pub fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.length
    }
}

/// The live objects of a running program.
pub struct Memory {
    pub arrays: Vec<Array>,
    /// Set whenever a span that was handed out stops being true.
    pub object_died: bool,
    /// By real start; a heap block has its class.
    objects: BTreeMap<u64, (Span, Option<Class>)>,
    stack: Span,
    layout: Layout,
    heap: Option<Heap>,
    blocks: usize,
    granules: FxHashMap<u64, u64>,
}

impl Memory {
    pub fn new(layout: Layout) -> Self {
        let (objects, stack, granules) = Default::default();
        let arrays = Vec::new();
        let mut memory = Self {
            arrays,
            object_died: false,
            objects,
            stack,
            layout,
            heap: None,
            blocks: 0,
            granules,
        };
        memory.add_array(&unshaped("(stack)"), Storage::Stack, 0, 0);
        memory.add_array(&unshaped("(heap)"), Storage::Mixed, 0, 0);
        memory.add_array(&unshaped("(library)"), Storage::Mixed, 0, 0);
        memory
    }

    pub fn set_stack(&mut self, near_top: u64, length: u64) {
        let top = near_top.next_multiple_of(PAGE);
        let (start, shift) = (top.wrapping_sub(length), STACK_TOP.wrapping_sub(top));
        self.stack = Span { start, length, shift, origin: start, array: STACK, on_stack: true };
    }

    /// A buffer whose mapping is at `start`, and whose pointer is `lead` bytes into that.
    pub fn add_buffer(
        &mut self,
        name: &Variable,
        start: u64,
        length: u64,
        lead: u64,
        used: Extent,
    ) {
        let before = used.before.next_multiple_of(self.layout.slot());
        let address = self.layout.array(before + used.after) + before;
        let array = self.add_array(name, Storage::Buffer, address, used.after);
        let origin = start.wrapping_add(lead);
        let shift = address.wrapping_sub(origin);
        self.insert(Span { start, length, shift, origin, array, on_stack: false }, None);
    }

    pub fn add_global(
        &mut self,
        name: &Variable,
        start: u64,
        length: u64,
        alignment: u64,
        spaced: bool,
    ) {
        let address = self.layout.global(length, alignment, spaced);
        let array = self.add_array(name, Storage::Global, address, length);
        self.insert(whole(start, length, address, array), None);
    }

    /// One call's instance of a local; `array` is what earlier calls returned for it.
    pub fn add_local(
        &mut self,
        name: &Variable,
        start: u64,
        length: u64,
        array: Option<ArrayId>,
    ) -> ArrayId {
        let array = array.unwrap_or_else(|| self.add_array(name, Storage::Stack, 0, 0));
        let same = |(old, _): &(Span, _)| old.array == array && old.length == length;
        if !self.objects.get(&start).is_some_and(same) {
            // Another thread's stack is laid out as the heap is.
            let class = (!self.stack.contains(start)).then(|| Class::of(length, 0));
            let address = match class {
                Some(class) => self.heap().allocate(class),
                None => start.wrapping_add(self.stack.shift),
            };
            let known = &mut self.arrays[array.0 as usize];
            (known.address, known.bytes) = (address, known.bytes.max(length));
            self.insert(Span { on_stack: true, ..whole(start, length, address, array) }, class);
        }
        array
    }

    pub fn allocate(&mut self, start: u64, length: u64, alignment: u64) {
        let class = Class::of(length, alignment);
        let address = self.heap().allocate(class);
        let mut span = whole(start, length, address, SMALL_BLOCKS);
        if length >= MIN_BLOCK_BYTES && self.blocks < MAX_BLOCKS {
            self.blocks += 1;
            span.array = self.add_array(&unshaped("heap"), Storage::Heap, address, length);
        } else {
            span.origin = span.shift.wrapping_neg();
        }
        self.insert(span, Some(class));
    }

    pub fn free(&mut self, start: u64) {
        if let Some((span, class)) = self.objects.remove(&start) {
            self.object_died = true;
            if let Some(class) = class {
                self.heap().free(span.start.wrapping_add(span.shift), class);
            }
        }
    }

    /// The span that holds the real `address`.
    pub fn find(&mut self, address: u64) -> Span {
        if let Some((_, &(span, _))) = self.objects.range(..=address).next_back()
            && span.contains(address)
        {
            return span;
        }
        // What is not an object may become one, so these spans hold for one access only.
        if self.stack.contains(address) {
            return Span { length: 0, ..self.stack };
        }
        let (start, next) = (address - address % GRANULE, self.granules.len() as u64);
        let offset = GRANULE * *self.granules.entry(start).or_insert(next);
        Span {
            origin: start.wrapping_sub(offset),
            ..whole(start, 0, LIBRARY_BASE + offset, LIBRARY)
        }
    }

    /// Adds an object, and forgets the dead ones that were in its place.
    fn insert(&mut self, span: Span, class: Option<Class>) {
        if span.length == 0 {
            return;
        }
        let end = span.start.saturating_add(span.length);
        while let Some((&start, (old, _))) = self.objects.range(..end).next_back()
            && start.saturating_add(old.length) > span.start
        {
            self.free(start);
        }
        self.objects.insert(span.start, (span, class));
    }

    fn add_array(
        &mut self,
        variable: &Variable,
        storage: Storage,
        address: u64,
        bytes: u64,
    ) -> ArrayId {
        let Variable { name, shape } = variable.clone();
        self.arrays.push(Array { name, storage, address, bytes, element_bytes: 0, shape });
        ArrayId(self.arrays.len() as u32 - 1)
    }

    fn heap(&mut self) -> &mut Heap {
        self.heap.get_or_insert_with(|| Heap::new(self.layout.heap()))
    }
}

/// The span of an object that is really at `start`, and at `address` in the trace.
fn whole(start: u64, length: u64, address: u64, array: ArrayId) -> Span {
    Span {
        start,
        length,
        shift: address.wrapping_sub(start),
        origin: start,
        array,
        on_stack: false,
    }
}

fn unshaped(name: &str) -> Variable {
    Variable { name: name.to_owned(), shape: Vec::new() }
}
