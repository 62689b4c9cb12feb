//! The shape of one cache level.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most lines a level may hold: 4 GiB of 64-byte lines.
pub const MAX_LINES: u64 = 1 << 26;
/// The longest line, in bytes.
pub const MAX_LINE_BYTES: u64 = 1 << 32;

/// Why no cache has the shape that was asked for.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GeometryError {
    #[error("a cache needs at least one set, and at least one line in each")]
    Empty,
    #[error("a line of {0} bytes is not a power of two")]
    OddLine(u64),
    #[error("lines of more than {MAX_LINE_BYTES} bytes cannot be simulated")]
    LongLine,
    #[error("a cache of more than {MAX_LINES} lines cannot be simulated")]
    TooManyLines,
    #[error("{size} bytes is not a whole number of sets of {ways} lines of {line} bytes")]
    Ragged { size: u64, ways: u64, line: u64 },
}

/// One level of a cache: `sets` sets of `ways` lines. The number of sets need not be a power of two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Level {
    sets: u64,
    ways: u64,
    line_bytes: u64,
}

impl Level {
    /// Cache Lab's cache: s=5, E=1, b=5.
    pub const CACHE_LAB: Self = Self::known(1 << 10, 1, 32);

    /// A shape written in this program, and checked by its tests.
    pub(super) const fn known(size: u64, ways: u64, line_bytes: u64) -> Self {
        Self { sets: size / ways / line_bytes, ways, line_bytes }
    }

    pub fn new(sets: u64, ways: u64, line_bytes: u64) -> Result<Self, GeometryError> {
        if sets == 0 || ways == 0 {
            Err(GeometryError::Empty)
        } else if !line_bytes.is_power_of_two() {
            Err(GeometryError::OddLine(line_bytes))
        } else if line_bytes > MAX_LINE_BYTES {
            Err(GeometryError::LongLine)
        } else if sets.saturating_mul(ways) > MAX_LINES {
            Err(GeometryError::TooManyLines)
        } else {
            Ok(Self { sets, ways, line_bytes })
        }
    }

    /// Cache Lab's notation: 2^`s` sets of `e` lines of 2^`b` bytes.
    pub fn from_bits(s: u64, e: u64, b: u64) -> Result<Self, GeometryError> {
        let power = |bits: u64| (bits < 64).then(|| 1 << bits);
        let sets = power(s).ok_or(GeometryError::TooManyLines)?;
        Self::new(sets, e, power(b).ok_or(GeometryError::LongLine)?)
    }

    /// A data sheet's notation: capacity, associativity and line size.
    pub fn from_size(size: u64, ways: u64, line: u64) -> Result<Self, GeometryError> {
        let set_bytes = Self::new(1, ways, line)?.size();
        if !size.is_multiple_of(set_bytes) {
            return Err(GeometryError::Ragged { size, ways, line });
        }
        Self::new(size / set_bytes, ways, line)
    }

    /// The capacity in bytes.
    pub fn size(&self) -> u64 {
        self.lines() * self.line_bytes
    }

    pub fn sets(&self) -> u64 {
        self.sets
    }

    pub fn ways(&self) -> u64 {
        self.ways
    }

    pub fn line_bytes(&self) -> u64 {
        self.line_bytes
    }

    /// How many lines the level holds.
    pub fn lines(&self) -> u64 {
        self.sets * self.ways
    }

    /// The number of the memory line that holds `address`.
    #[inline]
    pub fn line_of(&self, address: u64) -> u64 {
        address >> self.line_bytes.trailing_zeros()
    }

    /// The set that memory line number `line` maps to.
    #[inline]
    pub fn set_of_line(&self, line: u64) -> usize {
        let mask = self.sets - 1;
        (if self.sets & mask == 0 { line & mask } else { line % self.sets }) as usize
    }

    /// The same capacity in a single set.
    pub fn fully_associative(&self) -> Self {
        Self { sets: 1, ways: self.lines(), line_bytes: self.line_bytes }
    }
}

/// Prints as `--cache` reads it: `32K:8:64`.
impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let size = self.size();
        let (shift, unit) = [(30, "G"), (20, "M"), (10, "K")]
            .into_iter()
            .find(|&(shift, _)| size.trailing_zeros() >= shift)
            .unwrap_or((0, ""));
        write!(f, "{}{unit}:{}:{}", size >> shift, self.ways, self.line_bytes)
    }
}
