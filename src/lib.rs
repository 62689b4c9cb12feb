//! A loop optimiser for LLVM IR that keeps results bit for bit.

mod cache;
mod cli;
mod llvm;
mod report;

#[doc(hidden)]
pub use cli::main as command_line;
