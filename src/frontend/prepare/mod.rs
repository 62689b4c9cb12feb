//! Stage 1: decides whether a function is worth a look, and simplifies a copy of it.

mod allocations;
mod choices;
mod complex;
pub mod contraction;
mod exits;
pub mod extrema;
mod fields;
mod first_turn;
pub mod flat;
pub mod fortran;
pub mod helpers;
pub mod iterators;
pub mod maxima;
mod moved;
pub mod normalise;
pub mod openmp;
mod positions;
mod ranges;
pub mod references;
pub mod rotation;
pub mod scratch;
mod stepping;
mod windows;
