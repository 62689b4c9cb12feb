//! The cache simulator. It knows addresses, and nothing of where they come from.

mod geometry;
mod spec;

pub use geometry::Level;
pub use spec::CacheSpec;
