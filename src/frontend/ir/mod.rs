//! What the frontend knows of plain IR: blocks, loops, objects, operations and names.

pub mod binding;
pub mod cfg;
pub mod names;
pub mod objects;
pub mod operations;
pub mod span;
