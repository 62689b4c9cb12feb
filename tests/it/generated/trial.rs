//! Runs kernels before and after lxform, and compares what they do.

use std::collections::BTreeSet;
use std::fmt;
use std::process::Command;

use regex::Regex;

use super::kernel::Kernel;
use super::source;
use crate::support::{RAW, Run, Scratch, llvm_tool, lxform, repo};

/// A cache so small that tiles end within the sizes that are run.
const SMALL: &str = "--cache=1K:2:64,8K:4:64,32K:8:64";

/// Stands for those of each kernel's own steps that lxform accepts.
const SCHEDULED: &[&str] = &["--schedule=@steps"];

pub const MODES: [&[&str]; 17] = [
    &["--auto", "--force"],
    &["--interchange", "--tile=3", "--force"],
    &["--auto", "--force", SMALL],
    &["--interchange", "--force"],
    &["--auto", "--parallel", "--force", SMALL],
    &["--tile=4,2", "--force"],
    &["--auto"],
    &["--fuse", "--tile=5", "--force"],
    &["--interchange", "--distribute", "--force"],
    &["--auto", "--tile", "--force", SMALL],
    &["--distribute", "--tile=2", "--force"],
    &["--interchange", "--fuse", "--tile", "--force", SMALL],
    &["--interchange"],
    SCHEDULED,
    &["--auto", "--force"],
    SCHEDULED,
    &["--auto", "--force", SMALL],
];

const LEVELS: [&[&str]; 5] =
    [RAW, &["-O1", "-g"], &["-O0"], &["-O2", "-fno-vectorize", "-fno-unroll-loops"], &["-O2"]];

/// How the IR is made, transformed and compiled.
#[derive(Clone, Copy)]
pub struct Setting {
    level: &'static [&'static str],
    target: &'static [&'static str],
    mode: &'static [&'static str],
    /// An optimiser acts on the flags and metadata that `-O0` ignores, but takes longer.
    back_end: &'static str,
}

impl Setting {
    /// The lengths of the lists share no factor, so consecutive numbers meet every combination.
    pub fn nth(number: u64) -> Setting {
        let number = number as usize;
        Setting {
            level: LEVELS[number % LEVELS.len()],
            target: if number.is_multiple_of(2) { &["-march=native"] } else { &[] },
            mode: MODES[number % MODES.len()],
            back_end: if number % 7 == 1 { "-O2" } else { "-O0" },
        }
    }

    /// How many kernels a batch of `size` gets. A schedule takes a run of lxform for each step.
    pub fn kernels(self, size: usize) -> usize {
        if self.mode == SCHEDULED { size.div_ceil(3) } else { size }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (front, mode) = ([self.level, self.target].concat().join(" "), self.mode.join(" "));
        write!(out, "clang {front} | lxform {mode} | clang {}", self.back_end)
    }
}

/// What went wrong, and with which kernel if that is known.
pub struct Fault {
    pub kernel: Option<usize>,
    pub kind: &'static str,
    pub detail: String,
}

/// A directory with the compiled harness.
pub struct Bench(Scratch);

impl Bench {
    pub fn new() -> Bench {
        let bench = Bench(Scratch::new());
        let harness = repo("tests/it/generated/harness.c");
        bench.clang().args(["-O3", "-march=native", "-c"]).arg(harness).run();
        bench
    }

    fn clang(&self) -> Command {
        let mut clang = llvm_tool("clang");
        clang.current_dir(self.0.dir()).arg("-w");
        clang
    }

    fn lxform(&self) -> Command {
        let mut lxform = std::env::var_os("LXFORM").map_or_else(lxform, Command::new);
        lxform.current_dir(self.0.dir()).args(["before.ll", "-o", "after.ll"]);
        lxform
    }

    /// The line of a schedule with each of the kernel's steps that is accepted after those before.
    fn schedule(&self, at: usize, kernel: &Kernel) -> Result<String, Fault> {
        let (mut accepted, advice) = (String::new(), Regex::new(r"expand \w+").unwrap());
        for step in source::steps(kernel) {
            let mut steps = format!("{accepted}{step}; ");
            loop {
                let done = self
                    .lxform()
                    .args([format!("--function=^k{at}$"), format!("--schedule=k{at}: {steps}")])
                    .attempt();
                let is_fault =
                    ["fault in lxform", "panicked", "signal"].map(|it| done.stderr.contains(it));
                match (done.status, advice.find(&done.stderr)) {
                    (Some(0), _) => accepted = steps,
                    (status, _) if status != Some(1) || is_fault.contains(&true) => {
                        let detail = format!("{steps}\n{}", done.stderr);
                        return Err(Fault { kernel: Some(at), kind: "lxform failed", detail });
                    }
                    (_, Some(expand)) if !steps.contains(&format!("{};", expand.as_str())) => {
                        steps = format!("{}; {steps}", expand.as_str());
                        continue;
                    }
                    _ => {}
                }
                break;
            }
        }
        Ok(if accepted.is_empty() { accepted } else { format!("k{at}: {accepted}\n") })
    }

    /// The number of kernels that were transformed, if all do what they did before.
    pub fn try_out(&self, kernels: &[Kernel], setting: Setting) -> Result<usize, Fault> {
        let fault = |kernel, kind, detail| Err(Fault { kernel, kind, detail });
        self.0.write("unit.c", source::unit(kernels));
        // LLVM may fuse `llvm.fmuladd` in one place and not another, unless the target always does.
        let contract = if setting.target.is_empty() { "off" } else { "on" };
        let mut clang = self.clang();
        clang.args(setting.level).args(setting.target).arg(format!("-ffp-contract={contract}"));
        clang.args(["-S", "-emit-llvm", "unit.c", "-o", "before.ll"]).run();

        if setting.mode == SCHEDULED {
            let each = kernels.iter().enumerate().map(|(at, kernel)| self.schedule(at, kernel));
            let steps: String = each.collect::<Result<_, _>>()?;
            if steps.is_empty() {
                return Ok(0);
            }
            self.0.write("steps", steps);
        }
        let done =
            self.lxform().args(setting.mode).arg("-pass-remarks-output=remarks.yaml").attempt();
        if done.status != Some(0) {
            return fault(None, "lxform failed", done.stderr);
        }
        let remarks = self.0.read("remarks.yaml");
        let mut transformed = BTreeSet::new();
        for remark in remarks.split("--- !") {
            let field = |key| remark.lines().find_map(|it| it.strip_prefix(key)).map(str::trim);
            let kernel = field("Function:").and_then(|name| name[1..].parse().ok());
            if remark.contains("fault in lxform") {
                return fault(kernel, "lxform reported a fault", remark.into());
            }
            transformed.extend(kernel.filter(|_| field("Name:") == Some("Schedule")));
        }
        if transformed.is_empty() {
            return Ok(0);
        }

        let before = self.hashes("before.ll", "-O0").expect("clang compiles its own IR");
        assert_eq!(before.len(), kernels.len(), "an original failed:\n{}", self.0.read("unit.c"));
        let after = match self.hashes("after.ll", setting.back_end) {
            Ok(after) => after,
            Err(message) => return fault(None, "the output does not compile", message),
        };
        let Some(at) = (0..kernels.len()).find(|&at| after.get(at) != before.get(at)) else {
            return Ok(transformed.len());
        };
        let kind =
            if at < after.len() { "the result changed" } else { "the output crashed or hung" };
        let plans = remarks.split("--- !").filter(|it| it.contains(&format!(" k{at}\n")));
        fault(Some(at), kind, plans.filter(|it| it.contains("Schedule: ")).collect())
    }

    /// One line for each kernel that ran to its end.
    fn hashes(&self, ir: &str, level: &str) -> Result<Vec<String>, String> {
        let threads = self.0.read(ir).contains("__kmpc_").then_some("-fopenmp");
        let mut clang = self.clang();
        let done = clang.args([level, ir, "harness.o", "-lm", "-o", "run"]).args(threads).attempt();
        if done.status != Some(0) {
            return Err(done.stderr);
        }
        let mut program = Command::new(self.0.path("run"));
        program.env("OMP_NUM_THREADS", "3").env("OMP_WAIT_POLICY", "passive");
        Ok(program.attempt().text().lines().map(str::to_owned).collect())
    }
}
