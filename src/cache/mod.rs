//! The cache simulator. It knows addresses, and nothing of where they come from.
//!
//! | To get | Use |
//! |---|---|
//! | Hit, miss or eviction in one level, as fast as possible | [`Cache`] |
//! | Counts for a hierarchy, as fast as possible | [`Counter`] |
//! | Each access's outcome in a hierarchy; on request its class and a [`Profile`] | [`Simulator`] |
//! | The same under any [`Policy`], including the one that must see the future | [`Simulation`] |
//!
//! Stores allocate as loads do. A level sees the misses of the level before it and nothing else:
//! there are no write-backs and no prefetches.

mod access;
mod breakdown;
mod counter;
mod geometry;
pub mod lackey;
mod level;
mod linked;
#[cfg(test)]
mod model;
mod optimal;
mod packed;
mod profile;
mod simulation;
mod simulator;
mod spec;

pub use access::{Access, ArrayId, Kind, Origin, SiteId};
pub use breakdown::{Breakdown, Names, Topic, table};
pub use counter::Counter;
pub use geometry::Level;
pub use level::{Cache, Counts, Outcome, Policy};
pub use profile::{Profile, Tally, Verdict};
pub use simulation::Simulation;
pub use simulator::{Config, Detail, LevelResult, Simulator, Touch};
pub use spec::CacheSpec;
