//! A loop optimiser for LLVM IR that keeps results bit for bit.

mod cache;
mod cli;
mod driver;
mod llvm;
mod model;
mod report;

#[doc(hidden)]
pub use cli::main as command_line;
