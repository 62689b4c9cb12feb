//! Stage 4: proves what the other stages need, or makes it a run-time check.

pub mod assumptions;
