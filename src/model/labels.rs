//! The identities of loops and statements within a function.
//!
//! A [`LoopId`](super::LoopId) or [`StmtId`](super::StmtId) indexes one region, and shifts when that
//! is divided or a statement is added. A label survives both, so it is what a step holds. It records
//! where its loop or statement came from, and prints as the name that schedules use.

use std::fmt;

/// A loop of the source, or one that steps have made from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopLabel {
    /// The position of the source's loop in its function, from 1.
    number: u32,
    lineage: Lineage<Derivation>,
}

/// How a step makes one loop from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Derivation {
    Tiles,
    Lanes,
    Unrolled,
    Peeled,
    Bulk,
    /// This dimension of a `map`, from 1.
    Dimension(u16),
    /// This part of a loop that was distributed or split, from 2.
    Part(u16),
}

impl LoopLabel {
    /// The label of the loop at this index among all of its function's.
    pub fn of_source(index: usize) -> LoopLabel {
        LoopLabel { number: index as u32 + 1, lineage: Lineage::EMPTY }
    }

    pub fn derived(self, how: Derivation) -> LoopLabel {
        LoopLabel { lineage: self.lineage.then(how), ..self }
    }

    /// The loop of the source that it was made from.
    pub fn origin(self) -> LoopLabel {
        LoopLabel { lineage: Lineage::EMPTY, ..self }
    }

    /// The loop as it was before it was first divided into parts.
    pub fn undivided(self) -> LoopLabel {
        let whole = self.lineage.iter().take_while(|how| !matches!(how, Derivation::Part(_)));
        whole.fold(self.origin(), LoopLabel::derived)
    }

    /// What its counter has after that of its origin, as `t` in `it`.
    pub fn counter_suffix(self) -> String {
        self.lineage.iter().filter_map(Derivation::letter).collect()
    }

    /// The counter of a loop of the source that has no debug information.
    pub fn anonymous_counter(self) -> String {
        format!("i{}", self.number)
    }
}

impl Derivation {
    fn letter(self) -> Option<char> {
        Some(match self {
            Derivation::Tiles => 't',
            Derivation::Lanes => 'v',
            Derivation::Unrolled => 'u',
            Derivation::Peeled => 'p',
            Derivation::Bulk => 'b',
            Derivation::Dimension(_) => 'm',
            Derivation::Part(_) => return None,
        })
    }
}

impl fmt::Display for LoopLabel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "L{}", self.number)?;
        self.lineage.iter().try_for_each(|how| {
            write!(f, "{}", how.letter().unwrap_or('_'))?;
            match how {
                Derivation::Dimension(number) | Derivation::Part(number) => write!(f, "{number}"),
                _ => Ok(()),
            }
        })
    }
}

/// A statement of the source, or a piece that steps have split off it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StmtLabel {
    /// The position of the source's statement, from 1. Lowering's copies have none.
    number: Option<u32>,
    /// For a statement that only a version has, the number of the version's first loop.
    version: Option<u32>,
    /// A letter for each time that it was split off.
    lineage: Lineage<u8>,
}

impl StmtLabel {
    /// For a statement that no schedule can name.
    pub const NONE: StmtLabel = StmtLabel { number: None, version: None, lineage: Lineage::EMPTY };

    /// The label of the statement at this index among all of its function's.
    pub fn of_source(index: usize) -> StmtLabel {
        StmtLabel { number: Some(index as u32 + 1), ..Self::NONE }
    }

    /// The label of the statement at this index in the version that starts with the loop `first`.
    pub fn of_version(index: usize, first: LoopLabel) -> StmtLabel {
        StmtLabel { version: Some(first.number), ..Self::of_source(index) }
    }

    pub fn piece(self, letter: u8) -> StmtLabel {
        StmtLabel { lineage: self.lineage.then(letter), ..self }
    }
}

impl fmt::Display for StmtLabel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.number, self.version) {
            (None, _) => f.write_str("copy"),
            (Some(number), None) => write!(f, "S{number}"),
            (Some(number), Some(first)) => write!(f, "S{number}_L{first}"),
        }?;
        self.lineage.iter().try_for_each(|letter| write!(f, "{}", char::from(letter)))
    }
}

/// A short list, oldest first, that keeps a label `Copy`. Once it is full, the newest entry gives way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Lineage<T>([Option<T>; GENERATIONS]);

const GENERATIONS: usize = 10;

impl<T: Copy> Lineage<T> {
    const EMPTY: Self = Lineage([None; GENERATIONS]);

    fn then(mut self, entry: T) -> Self {
        self.0[self.iter().count().min(GENERATIONS - 1)] = Some(entry);
        self
    }

    fn iter(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ancestry_does_not_depend_on_how_a_label_prints() {
        let [first, eleventh] = [0, 10].map(LoopLabel::of_source);
        let part = eleventh.derived(Derivation::Peeled).derived(Derivation::Part(2));
        let tiles = part.derived(Derivation::Tiles);
        assert_eq!([first, tiles].map(|label| label.to_string()), ["L1", "L11p_2t"]);
        assert_eq!(tiles.origin(), eleventh);
        assert_eq!(tiles.undivided(), eleventh.derived(Derivation::Peeled));
        assert_eq!(tiles.counter_suffix(), "pt");
    }
}
