//! Tests of lxform as its users meet it. They are one binary, so that LLVM is linked once.

mod support;

mod cases;
mod cc;
mod compare;
mod csim;
mod docs;
mod emit_c;
#[cfg(target_arch = "x86_64")]
mod everyday;
mod explain;
mod files;
mod generated;
mod grade;
mod habits;
mod kernels;
mod lab;
mod languages;
mod layers;
mod lit;
mod nests;
mod order;
mod page;
mod parallel;
mod plugin;
mod reach;
mod remarks;
mod report;
mod schedules;
mod score;
mod scripts;
mod search;
mod trace;
mod traps;
mod tune;
mod usage;
mod working;
