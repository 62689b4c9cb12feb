//! What the simulator is fed.

/// What an access does to memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Load,
    Store,
    /// A load and then a store of the same bytes.
    Modify,
}

impl Kind {
    /// The letter that stands for this kind in a trace.
    pub fn letter(self) -> char {
        match self {
            Self::Load => 'L',
            Self::Store => 'S',
            Self::Modify => 'M',
        }
    }
}

/// One record of a trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Access {
    pub kind: Kind,
    pub address: u64,
    pub size: u32,
}

/// A piece of memory that misses are charged to. Whoever makes the trace numbers them from 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ArrayId(pub u32);

/// An instruction that misses are charged to. Whoever makes the trace numbers them from 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub u32);

/// Whom a [`Profile`](super::Profile) charges for an access.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin {
    pub array: ArrayId,
    pub site: SiteId,
    /// Bytes from the start of the array.
    pub offset: u64,
    /// The size of each element that a vector access covers; 0 for any other access.
    pub lane_bytes: u32,
}
