//! Stage 1: decides whether a function is worth a look, and simplifies a copy of it.

pub mod extrema;
pub mod helpers;
pub mod normalise;
pub mod openmp;
pub mod rotation;
