//! Stage 3: which iterations run each block, in loops that counters or data end.

mod counters;
pub mod domains;
pub mod open;
mod sections;
