//! What lxform tells its user, as plain data and the ways to print it.

pub mod build;
pub mod compare;
pub mod explain;
pub mod html;
