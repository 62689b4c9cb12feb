//! Stage 5: the arrays, their shapes and subscripts, and whether they overlap.

pub mod arrays;
pub mod blocks;
pub mod borders;
mod bounds;
pub mod gaps;
mod indices;
pub mod lengths;
pub mod lookups;
pub mod overlap;
pub mod rows;
pub mod shape;
mod strided;
mod triangles;
