//! The edge between schedules as users write them, and steps that hold ids.

pub mod parse;
pub mod print;
pub mod resolve;
