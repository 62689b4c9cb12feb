//! Tests of lxform as its users meet it. They are one binary, so that LLVM is linked once.

mod support;

mod cc;
mod compare;
mod docs;
mod files;
mod plugin;
mod remarks;
mod usage;
