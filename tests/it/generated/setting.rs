//! The ways in which a batch of kernels is compiled.

use std::fmt;

use self::Route::*;
use crate::support::RAW;

/// How the kernels come to lxform.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// As IR, with the options of the mode.
    Ir,
    /// As IR, with those of each kernel's own steps that lxform accepts.
    Steps,
    /// As IR with small constant sizes, which `--tune` needs.
    Tuned,
    /// As C, through `lxform cc`.
    Wrapper,
    /// As C, and back as C.
    Source,
}

/// A cache so small that tiles end within the sizes that are run.
const SMALL: &str = "--cache=1K:2:64,8K:4:64,32K:8:64";

const STEPS: (Route, &[&str]) = (Steps, &["--schedule=@steps"]);

pub const MODES: [(Route, &[&str]); 23] = [
    (Ir, &["--auto", "--force"]),
    (Ir, &["--interchange", "--tile=3", "--force"]),
    STEPS,
    (Wrapper, &["--auto"]),
    (Ir, &["--auto", "--force", SMALL]),
    (Ir, &["--interchange", "--force"]),
    (Ir, &["--auto", "--parallel", "--force", SMALL]),
    STEPS,
    (Ir, &["--tile=4,2", "--force"]),
    (Ir, &["--auto"]),
    (Ir, &["--fuse", "--tile=5", "--force"]),
    (Wrapper, &["--auto", "--force"]),
    STEPS,
    (Ir, &["--interchange", "--distribute", "--force"]),
    (Ir, &["--auto", "--tile", "--force", SMALL]),
    (Ir, &["--distribute", "--tile=2", "--force"]),
    STEPS,
    (Ir, &["--interchange", "--fuse", "--tile", "--force", SMALL]),
    (Tuned, &["--tune", "--cache=256:1:32", "--registers=4"]),
    (Source, &["--auto", "--force", "--emit=c"]),
    (Ir, &["--interchange", "--force", "--check"]),
    STEPS,
    (Ir, &["--auto", SMALL]),
];

const LEVELS: [&[&str]; 7] = [
    RAW,
    &["-O1", "-g"],
    RAW,
    &["-O0"],
    &["-O2", "-fno-vectorize", "-fno-unroll-loops"],
    &["-O2", "-Xclang", "-disable-llvm-passes", "-fno-strict-aliasing"],
    &["-O2"],
];

/// Only an optimiser acts on the flags and metadata that lxform writes.
const BACK_ENDS: [&str; 3] = ["-O2", "-O3", "-O2"];

/// How the IR is made, transformed and compiled.
#[derive(Clone, Copy)]
pub struct Setting {
    pub level: &'static [&'static str],
    is_native: bool,
    pub route: Route,
    pub mode: &'static [&'static str],
    pub back_end: &'static str,
}

impl Setting {
    /// The lengths of the lists share no factor, so consecutive numbers meet every combination.
    pub fn nth(number: u64) -> Setting {
        let number = number as usize;
        let (route, mode) = MODES[number % MODES.len()];
        Setting {
            level: if matches!(route, Wrapper | Source) {
                RAW
            } else {
                LEVELS[number % LEVELS.len()]
            },
            is_native: number.is_multiple_of(2),
            back_end: BACK_ENDS[number % BACK_ENDS.len()],
            route,
            mode,
        }
    }

    /// The flags of every compilation of the source.
    pub fn common(self) -> Vec<&'static str> {
        ["-fopenmp"].into_iter().chain(self.is_native.then_some("-march=native")).collect()
    }

    /// How many kernels a batch of `size` gets. Steps take a run of lxform each, and tuning is slow.
    pub fn kernels(self, size: usize) -> usize {
        match self.route {
            Ir | Wrapper | Source => size,
            Steps => (4 * size).div_ceil(5),
            Tuned => size.div_ceil(5),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [level, common, mode] =
            [self.level, &self.common(), self.mode].map(|all| all.join(" "));
        match self.route {
            Wrapper => write!(out, "LXFORM_FLAGS='{mode}' lxform cc {} {common}", self.back_end),
            Source => write!(out, "lxform {mode} -- {common} | clang {} {common}", self.back_end),
            _ => write!(out, "clang {level} {common} | lxform {mode} | clang {}", self.back_end),
        }
    }
}
