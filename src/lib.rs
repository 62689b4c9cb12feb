//! A loop optimiser for LLVM IR that keeps results bit for bit.

mod cache;
mod llvm;
