//! Safe wrappers around LLVM.
