//! The `lxform` command.

fn main() {}
