//! Writes the text of schedules.

use std::fmt;
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::isl::Algorithm;
use crate::model::Int;
use crate::schedule::operands::Operands;
use crate::schedule::{Count, Instances, Move, Sequence, Side, Size, Step, StepOf};

/// The line that gives these steps to one function, if there are any.
pub fn text<'a>(function: &str, steps: impl IntoIterator<Item = &'a Step>) -> Option<String> {
    let steps = steps.into_iter().join("; ");
    (!steps.is_empty()).then(|| format!("{}: {steps}", quoted(function)))
}

/// A function's name as a schedule spells it.
pub fn quoted(name: &str) -> String {
    let is_word =
        name.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.$".contains(letter));
    if is_word { name.into() } else { format!("\"{name}\"") }
}

/// Prints as [`parse`](super::parse) reads it.
impl<N: Operands> fmt::Display for StepOf<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Interchange(names) => write!(f, "interchange {}", names.iter().join(" ")),
            Self::Reverse(name) => write!(f, "reverse {name}"),
            Self::Skew { name, by } => write!(f, "skew {name} {}", sized(by)),
            Self::Matrix { loops: names, rows } => {
                write!(f, "matrix {} = {rows:?}", names.iter().join(" "))
            }
            Self::Tile(sizes) => write!(f, "tile {}", sized(sizes)),
            Self::TileAtRunTime(sizes) => {
                f.write_str("tile")?;
                sizes.iter().try_for_each(|(name, size)| match size {
                    Size::Fixed(size) => write!(f, " {name}={size}"),
                    Size::Named(size) => write!(f, " {name}={size}"),
                })
            }
            Self::Search(Algorithm::Pluto) => f.write_str("pluto"),
            Self::Search(Algorithm::Feautrier) => f.write_str("feautrier"),
            Self::Distribute { name, groups } => {
                write!(f, "distribute {name}")?;
                groups.iter().try_for_each(|group| write!(f, " ({})", group.iter().join(" ")))
            }
            Self::Fuse(names) => write!(f, "fuse {}", names.iter().join(" ")),
            Self::Shift { name, by } => write!(f, "shift {name}={by}"),
            Self::Peel { name, count } => write!(f, "peel {name}={count}"),
            Self::UnrollJam { name, copies: count } => write!(f, "unroll-jam {name}={count}"),
            Self::Vectorize { name, lanes: count } => write!(f, "vectorize {name}={count}"),
            Self::VectorizeExcept { name, lanes: count, serial } => {
                write!(f, "vectorize {name}={count} except {}", serial.iter().join(" "))
            }
            Self::Detach(name) => write!(f, "detach {name}"),
            Self::Specialize { name, sizes } => write!(f, "specialize {name} {}", sized(sizes)),
            Self::Privatize { name, array, most } => write!(f, "privatize {name} {array}={most}"),
            Self::Roll { name, array, most } => write!(f, "roll {name} {array}={most}"),
            Self::Speculate(name) => write!(f, "speculate {name}"),
            Self::Limit { name, most } => write!(f, "limit {name}={most}"),
            Self::Parallel { name, least_work: 0 } => write!(f, "parallel {name}"),
            Self::Parallel { name, least_work } => write!(f, "parallel {name}={least_work}"),
            Self::Expand { scalar, home: None } => write!(f, "expand {scalar}"),
            Self::Expand { scalar, home: Some(home) } => write!(f, "expand {scalar} into {home}"),
            Self::Pack { name, statement, read } => write!(f, "pack {name} {statement}.{read}"),
            Self::Collapse { outer, inner } => write!(f, "collapse {outer} {inner}"),
            Self::Interior(name) => write!(f, "interior {name}"),
            Self::SplitIteration(name) => write!(f, "split {name}"),
            Self::SplitBulk { name, statement, side: Side::First } => {
                write!(f, "split {name} {statement} first")
            }
            Self::SplitBulk { name, statement, side: Side::Last } => {
                write!(f, "split {name} {statement} last")
            }
            Self::Stage { statement: name, group: None } => write!(f, "stage {name}"),
            Self::Stage { statement: name, group: Some(count) } => {
                write!(f, "stage {name}={count}")
            }
            Self::Sequence { sizes, orders: sequences } => {
                let text = |sequence: &Sequence<N>| {
                    let moves = format!("({})", sequence.moves.iter().join(" "));
                    sequence.tiles.iter().map(N::Set::to_string).chain([moves]).join(" ")
                };
                write!(f, "sequence {} {}", sized(sizes), sequences.iter().map(text).join(" else "))
            }
            Self::Align(name) => write!(f, "align {name}"),
            Self::Dot(name) => write!(f, "dot {name}"),
            Self::Idiom(name) => write!(f, "idiom {name}"),
            Self::Rebuild(name) => write!(f, "rebuild {name}"),
            Self::Cutoff(least) => write!(f, "cutoff {}", sized(least)),
            Self::Otherwise(name) => write!(f, "otherwise {name}"),
            Self::Version(names) => write!(f, "version {}", names.iter().join(" ")),
            Self::Map(text) => write!(f, "map {text}"),
        }
    }
}

fn sized(sizes: &[(impl fmt::Display, Int)]) -> String {
    sizes.iter().map(|(name, size)| format!("{name}={size}")).join(" ")
}

impl<N: Operands> fmt::Display for Count<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Count::Instances(statement) => write!(f, "{statement}"),
            Count::Iterations(loops) => write!(f, "{}", loops.iter().format("*")),
        }
    }
}

impl<N: Operands> fmt::Display for Move<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Move::Run(instances) => write!(f, "{instances}"),
            Move::Park(values, hosts) => write!(f, "park {values} in {hosts}"),
            Move::Unpark(values) => write!(f, "unpark {values}"),
        }
    }
}

impl<N: Operands> fmt::Display for Instances<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let range = |offsets: &RangeInclusive<Int>| {
            [offsets.start(), offsets.end()].iter().dedup().join("-")
        };
        write!(
            f,
            "{}[{}]",
            self.statements.iter().join("+"),
            self.offsets.iter().map(range).join(",")
        )
    }
}
