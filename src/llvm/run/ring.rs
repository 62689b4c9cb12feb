//! What passes between the running code and its listener.

use std::io::{self, Read, Write};
use std::ptr::null_mut;

/// The most events in a batch.
pub const BATCH: usize = 1 << 14;
/// How many batches may await the listener.
pub const SLOTS: usize = 16;

/// An address, a size, and a tag that says what happened to them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Event {
    pub address: u64,
    /// The size, shifted left by [`Self::TAG_BITS`], and the tag.
    pub(super) word: u64,
}

impl Event {
    pub const TAG_BITS: u32 = 24;

    /// The second argument of [`RECORD`](super::RECORD).
    pub fn word(tag: u32, size: u64) -> u64 {
        size << Self::TAG_BITS | u64::from(tag)
    }

    #[inline(always)]
    pub fn tag(self) -> u32 {
        self.word as u32 & ((1 << Self::TAG_BITS) - 1)
    }

    #[inline(always)]
    pub fn size(self) -> u64 {
        self.word >> Self::TAG_BITS
    }
}

/// What the child says over its socket. The listener answers each batch with one byte.
pub enum Message {
    /// The code is compiled and about to run.
    Started,
    /// The next slot holds this many events.
    Batch(usize),
    Exited(i32),
}

impl Message {
    pub fn send(&self, to: &mut impl Write) -> io::Result<()> {
        let (kind, value) = match *self {
            Self::Started => (0, 0),
            Self::Batch(length) => (1, length as i32),
            Self::Exited(status) => (2, status),
        };
        let [a, b, c, d] = value.to_ne_bytes();
        to.write_all(&[kind, a, b, c, d])
    }

    pub fn receive(from: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; 5];
        from.read_exact(&mut bytes)?;
        let [kind, value @ ..] = bytes;
        match (kind, i32::from_ne_bytes(value)) {
            (0, _) => Ok(Self::Started),
            (1, length) if length as usize <= BATCH => Ok(Self::Batch(length as usize)),
            (2, status) => Ok(Self::Exited(status)),
            _ => Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// Room for [`SLOTS`] batches, in memory that stays shared across `fork`.
pub struct Ring(*mut Event);

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Ring {}

impl Ring {
    const BYTES: usize = SLOTS * BATCH * size_of::<Event>();

    pub fn new() -> io::Result<Self> {
        let (access, kind) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANON);
        // SAFETY: a new mapping, wherever the system likes.
        match unsafe { libc::mmap(null_mut(), Self::BYTES, access, kind, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self(start.cast())),
        }
    }

    /// Batch number `index`, which the child has announced and the listener not yet answered.
    pub fn batch(&self, index: usize, length: usize) -> &[Event] {
        // SAFETY: the slot is inside the mapping, and any bits make an event.
        unsafe { std::slice::from_raw_parts(self.0.add(index % SLOTS * BATCH), length.min(BATCH)) }
    }

    /// Stores batch number `index`, whose slot the listener has finished with.
    pub fn store(&mut self, index: usize, events: &[Event]) {
        // SAFETY: the slot is inside the mapping, and `events` is not.
        unsafe {
            let slot = self.0.add(index % SLOTS * BATCH);
            slot.copy_from_nonoverlapping(events.as_ptr(), events.len().min(BATCH));
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every borrow of it has ended.
        unsafe { libc::munmap(self.0.cast(), Self::BYTES) };
    }
}
