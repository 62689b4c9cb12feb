//! A loop optimiser for LLVM IR that keeps results bit for bit.
//!
//! The library is one function, [`optimise`], which takes the options of the `lxform` command.
//!
//! ```
#![doc = include_str!("../examples/interchange.rs")]
//! ```

mod api;
mod cache;
mod cli;
mod deps;
mod driver;
mod input;
mod lab;
mod llvm;
mod model;
mod plugin;
mod emit;
mod isl;
mod llvm;
mod lower;
mod model;
mod recover;
mod report;
mod toolchain;
mod trace;
mod schedule;

pub use api::{Error, Optimised, Options, Remark, optimise};
#[doc(hidden)]
pub use cli::main as command_line;
