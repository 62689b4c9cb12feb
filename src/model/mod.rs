//! A loop region as plain data.

pub use crate::report::remark::Location;
