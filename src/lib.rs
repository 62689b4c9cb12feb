//! A loop optimiser for LLVM IR that keeps results bit for bit.
//!
//! The library is one function, [`optimise`], which takes the options of the `lxform` command.
//!
//! ```
#![doc = include_str!("../examples/interchange.rs")]
//! ```

mod api;
mod backend;
mod cache;
mod cli;
mod clock;
mod contracts;
mod deps;
mod driver;
mod explain;
mod frontend;
mod input;
mod isl;
mod lab;
mod llvm;
mod lower;
mod model;
mod plugin;
mod progress;
mod ranking;
mod remark;
mod report;
mod schedule;
mod search;
mod toolchain;
mod trace;
mod tune;

pub use api::{Error, Optimised, Options, Remark, optimise};
#[doc(hidden)]
pub use cli::main as command_line;
