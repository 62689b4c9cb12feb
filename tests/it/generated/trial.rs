//! Runs kernels before and after lxform, and compares what they do.

use std::collections::BTreeSet;
use std::process::Command;

use regex::Regex;

use super::kernel::Kernel;
use super::setting::{Route, Setting};
use super::source;
use crate::support::{Done, Run, Scratch, llvm_tool, lxform, repo};

/// What went wrong, and with which kernel if that is known.
pub struct Fault {
    pub kernel: Option<usize>,
    pub kind: &'static str,
    pub detail: String,
}

/// How a batch fared.
#[derive(Default)]
pub struct Outcome {
    pub transformed: usize,
    pub faults: Vec<Fault>,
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
        let mut lxform = lxform();
        lxform.current_dir(self.0.dir());
        lxform
    }

    pub fn try_out(&self, kernels: &[Kernel], setting: Setting) -> Outcome {
        self.compare(kernels, setting)
            .unwrap_or_else(|fault| Outcome { transformed: 0, faults: vec![fault] })
    }

    fn compare(&self, kernels: &[Kernel], setting: Setting) -> Result<Outcome, Fault> {
        self.0.write("unit.c", source::unit(kernels));
        let remarks = self.transform(kernels, setting)?;
        let (mut transformed, mut faults) = (BTreeSet::new(), Vec::new());
        let function = Regex::new(r"(?m)^Function: +'?k(\d+)").unwrap();
        let kernel_of = |remark: &str| function.captures(remark)?[1].parse::<usize>().ok();
        for remark in remarks.split("--- !") {
            if remark.contains("fault in lxform") {
                let (kernel, detail) = (kernel_of(remark), remark.into());
                faults.push(Fault { kernel, kind: "lxform reported a fault", detail });
            }
            transformed.extend(kernel_of(remark).filter(|_| remark.contains("Schedule: ")));
        }
        if transformed.is_empty() {
            return Ok(Outcome { transformed: 0, faults });
        }

        let hashes = |file, level| self.hashes(file, level, &transformed);
        let before = hashes("before.ll", "-O0").unwrap_or_else(|fault| panic!("{}", fault.detail));
        if setting.route == Route::Source {
            let mut clang = self.clang();
            clang.args([setting.back_end, "-c", "after.c"]).args(setting.common());
            compiled(clang.attempt())?;
        }
        let is_object = matches!(setting.route, Route::Wrapper | Route::Source);
        let output = if is_object { "after.o" } else { "after.ll" };
        let after = hashes(output, setting.back_end)?;
        let mut plain = None;
        for (nth, &at) in transformed.iter().enumerate() {
            let original = || source::unit(&kernels[at..=at]);
            assert_ne!(before[nth], "failed", "an original failed:\n{}", original());
            // Outside the regions, clang itself may round a multiply-add of constants otherwise.
            let mut is_clangs = || {
                let plain = plain.get_or_insert_with(|| hashes("before.ll", setting.back_end).ok());
                plain.as_ref().is_some_and(|plain| plain[nth] == after[nth])
            };
            if after[nth] != before[nth] && !is_clangs() {
                let kind = match &*after[nth] {
                    "failed" => "the output crashed or hung",
                    _ => "the result changed",
                };
                let own = remarks.split("--- !").filter(|remark| kernel_of(remark) == Some(at));
                let detail = own.filter(|remark| remark.contains("Schedule: ")).collect();
                faults.push(Fault { kernel: Some(at), kind, detail });
            }
        }
        Ok(Outcome { transformed: transformed.len(), faults })
    }

    /// Makes `before.ll`, and from the same source `after.ll`, `after.o` or `after.c`. Returns the
    /// remarks.
    fn transform(&self, kernels: &[Kernel], setting: Setting) -> Result<String, Fault> {
        let mut clang = self.clang();
        clang.args(setting.level).args(setting.common());
        clang.args(["-S", "-emit-llvm", "unit.c", "-o", "before.ll"]).run();
        if setting.route == Route::Steps {
            let each = kernels.iter().enumerate().map(|(at, kernel)| self.schedule(at, kernel));
            let steps: String = each.collect::<Result<_, _>>()?;
            if steps.is_empty() {
                return Ok(String::new());
            }
            self.0.write("steps", steps);
        }
        let mut lxform = self.lxform();
        if setting.route == Route::Wrapper {
            lxform.env("LXFORM_FLAGS", setting.mode.join(" "));
            lxform.args(["cc", setting.back_end, "-w", "-c", "unit.c", "-o", "after.o"]);
            lxform.args(setting.common()).arg("-foptimization-record-file=remarks.yaml");
            lxform.arg("-foptimization-record-passes=lxform");
        } else if setting.route == Route::Source {
            lxform.args(["unit.c", "-o", "after.c", "-pass-remarks-output=remarks.yaml"]);
            lxform.args(setting.mode).args(["--", "-w"]).args(setting.common());
        } else {
            lxform.args(["before.ll", "-o", "after.ll", "-pass-remarks-output=remarks.yaml"]);
            lxform.args(setting.mode);
        }
        match lxform.attempt() {
            done if done.status == Some(0) && !has_failed(&done) => Ok(self.0.read("remarks.yaml")),
            done => Err(Fault { kernel: None, kind: "lxform failed", detail: done.stderr }),
        }
    }

    /// The line of a schedule with each of the kernel's steps that is accepted after those before.
    fn schedule(&self, at: usize, kernel: &Kernel) -> Result<String, Fault> {
        let (mut accepted, advice) = (String::new(), Regex::new(r"expand \w+").unwrap());
        self.0.write("one.ll", only(&self.0.read("before.ll"), &[at].into()));
        for step in source::steps(kernel) {
            let mut steps = format!("{accepted}{step}; ");
            loop {
                let done = self
                    .lxform()
                    .args(["one.ll", "-o", "after.ll", &format!("--function=^k{at}$")])
                    .arg(format!("--schedule=k{at}: {steps}"))
                    .attempt();
                match (done.status, advice.find(&done.stderr)) {
                    (Some(0), _) => accepted = steps,
                    (status, _) if status != Some(1) || has_failed(&done) => {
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

    /// One line for each of these kernels.
    fn hashes(
        &self,
        file: &str,
        level: &str,
        kernels: &BTreeSet<usize>,
    ) -> Result<Vec<String>, Fault> {
        let input = if file.ends_with(".ll") {
            self.0.write("chosen.ll", only(&self.0.read(file), kernels))
        } else {
            self.0.path(file)
        };
        let mut clang = self.clang();
        clang.arg(level).arg(input).args(["harness.o", "-lm", "-Wl,--as-needed", "-fopenmp"]);
        compiled(clang.args(["-o", "run"]).attempt())?;
        let mut program = Command::new(self.0.path("run"));
        program.env("OMP_NUM_THREADS", "3").env("OMP_WAIT_POLICY", "passive");
        let printed = program.args(kernels.iter().map(usize::to_string)).run().text();
        Ok(printed.lines().map(str::to_owned).collect())
    }
}

fn compiled(done: Done) -> Result<(), Fault> {
    let fault = Fault { kernel: None, kind: "the output does not compile", detail: done.stderr };
    (done.status == Some(0)).then_some(()).ok_or(fault)
}

fn has_failed(done: &Done) -> bool {
    ["fault in lxform", "internal error", "lxform: warning", "signal"]
        .iter()
        .any(|sign| done.stderr.contains(sign))
}

/// The IR without the bodies of the other kernels, which would only take time.
fn only(ir: &str, kernels: &BTreeSet<usize>) -> String {
    let (mut kept, mut is_skipping) = (String::new(), false);
    for line in ir.split_inclusive('\n') {
        let name = line.strip_prefix("define ").and_then(|rest| rest.split_once(" @k"));
        match name.and_then(|(_, name)| name.split_once('(')?.0.parse().ok()) {
            Some(at) if !kernels.contains(&at) => {
                kept += &format!("define void @k{at}() {{ ret void }}\n");
                is_skipping = true;
            }
            _ if is_skipping => is_skipping = line != "}\n",
            _ => kept += line,
        }
    }
    kept
}
