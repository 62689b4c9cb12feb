//! What the instrumented code can report. An event's tag is an index into a table of probes.

use std::fmt;

use crate::cache::{Kind, SiteId};
use crate::model::Location;

/// An instruction that touches memory.
#[derive(Debug, Clone)]
pub struct Site {
    pub function: String,
    pub location: Option<Location>,
    /// The variable that its address derives from, if that has a name.
    pub pointer: Option<String>,
    /// The size of the scalars that it moves; 0 for a block of bytes.
    pub element_bytes: u32,
}

/// Prints the source line, or the function where the IR has no lines.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.location {
            Some(Location { file, line, .. }) => write!(f, "{file}:{line}"),
            None => f.write_str(&self.function),
        }
    }
}

/// A named piece of memory, as the IR declares it.
#[derive(Debug, Clone)]
pub struct Variable {
    pub name: String,
    /// The lengths of its dimensions, outermost first, if its type has them.
    pub shape: Vec<u64>,
}

/// The meaning of an event's address and size.
#[derive(Debug, Clone)]
pub enum Probe {
    /// A lane that is masked off.
    Nothing,
    /// The top of the stack, and its size.
    Stack,
    /// The alignment of the allocation that follows.
    Alignment,
    Allocate,
    Free,
    /// A load, store or atomic update. `lane_bytes` is 0 unless it is of a vector.
    Access {
        kind: Kind,
        site: SiteId,
        lane_bytes: u32,
    },
    /// A block that was read to fill the block of the next event.
    CopyFrom(SiteId),
    /// A block that was read.
    Read(SiteId),
    /// A block that was written.
    Fill(SiteId),
    Global {
        variable: Variable,
        alignment: u64,
        writable_array: bool,
    },
    Local(Variable),
    /// The mapping behind the pointer argument that is this many after the first.
    Buffer(Variable, usize),
    /// A call of a function that nothing defines.
    Missing(String),
}

impl Probe {
    /// The kind, site and lane size of the accesses that the probe stands for, if it does.
    pub fn access(&self) -> Option<(Kind, SiteId, u32)> {
        match *self {
            Self::Access { kind, site, lane_bytes } => Some((kind, site, lane_bytes)),
            Self::CopyFrom(site) | Self::Read(site) => Some((Kind::Load, site, 0)),
            Self::Fill(site) => Some((Kind::Store, site, 0)),
            _ => None,
        }
    }
}

/// The probes of one instrumented module.
pub struct Probes {
    pub table: Vec<Probe>,
    pub sites: Vec<Site>,
}

impl Probes {
    pub const NOTHING: u32 = 0;
    pub const STACK: u32 = 1;
    pub const ALIGNMENT: u32 = 2;
    pub const ALLOCATE: u32 = 3;
    pub const FREE: u32 = 4;

    pub fn new() -> Self {
        let table =
            vec![Probe::Nothing, Probe::Stack, Probe::Alignment, Probe::Allocate, Probe::Free];
        Self { table, sites: Vec::new() }
    }

    /// Returns the probe's tag.
    pub fn add(&mut self, probe: Probe) -> u32 {
        self.table.push(probe);
        self.table.len() as u32 - 1
    }

    pub fn add_site(&mut self, site: Site) -> SiteId {
        self.sites.push(site);
        SiteId(self.sites.len() as u32 - 1)
    }
}
