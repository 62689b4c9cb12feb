//! Tests of lxform as its users meet it. They are one binary, so that LLVM is linked once.

mod support;

mod usage;
