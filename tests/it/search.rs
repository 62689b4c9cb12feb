//! The search: what it never loses, what its plans depend on, and how a user sees and keeps them.

use std::fs;
use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use regex::Regex;

use crate::support::{RAW, Run, Scratch, ir_of, llvm_tool, lxform, repo};

const TARGET: [&str; 2] = ["--target=x86_64-linux-gnu", "-march=x86-64-v3"];

/// Nests over the arrays `A`, `B` and `C`, with the sizes `N` and `M`.
const NESTS: [&str; 6] = [
    "FOR(i, N) FOR(j, N) FOR(k, M) C[i * N + j] += A[i * M + k] * B[k * N + j];",
    "FOR(j, M) FOR(i, N) C[j] += A[i * M + j];",
    "FOR(i, N) FOR(j, M) C[j * N + i] = A[i * M + j];",
    "FOR(i, N) { float s = 0; FOR(j, M) s += A[i * M + j] * B[j]; C[i] = s; }",
    "FOR(i, 3) FOR(j, 2) C[2 * i + j] = A[3 * j + i];",
    "FOR(i, N) C[i] = A[i] + B[i];",
];

/// The steps for each of these nests, when they stand side by side with data of their own. Loops and
/// statements are numbered through the function, so their numbers are left out.
fn plans(nests: &[usize]) -> Vec<String> {
    let own = |text: &str, at: usize| {
        Regex::new(r"\b[ABCNM]\b").unwrap().replace_all(text, format!("${{0}}{at}")).into_owned()
    };
    let each = |text: &dyn Fn(usize) -> &'static str| -> Vec<_> {
        nests.iter().enumerate().map(|(at, &nest)| own(text(nest), at)).collect()
    };
    let source = format!(
        "#define FOR(i, end) for (int i = 0; i < end; i++)\nvoid kernel({}) {{\n{}\n}}",
        each(&|_| "int N, int M, float *A, float *B, float *C").join(", "),
        each(&|nest| NESTS[nest]).join("\n")
    );
    let ir = ir_of(&source, &[RAW, &TARGET].concat());
    let remarks = lxform().args(["--auto", "-pass-remarks-analysis=lxform"]).run_on(ir).stderr;
    let numbers = Regex::new(r"version [^;]*; |\b([LS])\d+|\b(t|s)_\d+").unwrap();
    let plan = |at: usize| {
        let own = remarks.lines().filter(|line| line.contains(&format!("<stdin>:{}:", at + 3)));
        let steps = own.filter_map(|line| Some(line.split_once("Schedule: ")?.1));
        steps.map(|steps| numbers.replace_all(steps, "$1$2")).collect()
    };
    (0..nests.len()).map(plan).collect()
}

#[test]
fn a_plan_does_not_depend_on_unrelated_neighbours() {
    let alone: Vec<_> = (0..NESTS.len()).map(|nest| plans(&[nest]).remove(0)).collect();
    assert_eq!(alone.iter().filter(|plan| !plan.is_empty()).count(), 4, "{alone:#?}");
    let config = ProptestConfig { cases: 8, failure_persistence: None, ..Default::default() };
    proptest!(config, |(nests in prop::collection::vec(0..NESTS.len(), 2..5))| {
        let expected: Vec<_> = nests.iter().map(|&nest| alone[nest].clone()).collect();
        prop_assert_eq!(plans(&nests), expected);
    });
}

/// The instructions that a program executes in `kernel`, and what it prints.
fn executed(program: &Path) -> (f64, String) {
    let mut valgrind = Command::new("valgrind");
    valgrind.args([
        "--tool=callgrind",
        "--toggle-collect=kernel",
        "--callgrind-out-file=/dev/null",
    ]);
    let done = valgrind.arg(program).run();
    let count = &Regex::new(r"Collected : (\d+)").unwrap().captures(&done.stderr).unwrap()[1];
    (count.parse().unwrap(), done.text())
}

/// Short sizes, rare tests, and loops that LLVM already does well.
fn hazards_cost_no_instructions(cpu: &str) {
    let (scratch, rounds) = (Scratch::new(), Regex::new(r"round < \d+").unwrap());
    let folder = repo("c-tests/hazards");
    for source in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&source).unwrap();
        let once = scratch.write("once.c", rounds.replace(&text, "round < 1").as_bytes());
        let mut wrapper = lxform();
        wrapper.arg("cc");
        let builds = [(llvm_tool("clang"), "plain"), (wrapper, "changed")];
        let [plain, changed] = builds.map(|(mut compiler, name)| {
            compiler.args(["-O3", cpu, "-lm", "-I"]).arg(&folder).arg(&once);
            compiler.arg("-o").arg(scratch.path(name)).run();
            scratch.path(name)
        });
        if fs::read(&plain).unwrap() != fs::read(&changed).unwrap() {
            let [before, after] = [&plain, &changed].map(|program| executed(program));
            assert_eq!(before.1, after.1, "{source:?}");
            assert!(0.0 < after.0 && after.0 < 1.1 * before.0, "{source:?}: {before:?}, {after:?}");
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn hazards_cost_no_instructions_on_the_baseline() {
    hazards_cost_no_instructions("-march=x86-64");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn hazards_cost_no_instructions_with_wide_vectors() {
    hazards_cost_no_instructions("-march=x86-64-v3");
}

const COLUMN_SUMS: &str = "void kernel(int n, int m, float *restrict sums, const float *a) {
  for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) sums[j] += a[i * m + j];
}";

#[test]
fn a_saved_schedule_gives_the_same_ir() {
    let (scratch, ir) = (Scratch::new(), ir_of(COLUMN_SUMS, RAW));
    let chosen = scratch.lxform().args(["--auto", "--save-schedule=steps"]).run_on(&ir).text();
    assert!(scratch.read("steps").contains("interchange L2 L1"));
    assert!(scratch.lxform().arg("--schedule=@steps").run_on(&ir).text() == chosen);
}

/// Which candidate wins is up to the clock, so this checks only that the fastest is the one kept.
#[test]
fn tuning_by_the_clock_keeps_the_fastest_candidate() {
    let scratch = Scratch::new();
    scratch.write("sums.c", COLUMN_SUMS);
    let mut tune = scratch.lxform();
    tune.args(["sums.c", "--tune=time", "--arg=n=300", "--arg=m=300", "--print=candidates"]);
    let printed = tune.args(["--save-schedule=steps", "-o", "tuned.ll"]).run().stderr;
    let timed = Regex::new(r"(?m)^timed L1 in kernel: (\d+) ns(?: \(--auto\))?: (.*)").unwrap();
    let trials: Vec<(f64, String)> =
        timed.captures_iter(&printed).map(|row| (row[1].parse().unwrap(), row[2].into())).collect();
    assert!(trials.len() > 2 && trials.iter().any(|trial| trial.1 == "the original"), "{printed}");
    let saved = scratch.read("steps");
    let kept = saved.trim_end().strip_prefix("kernel: ").unwrap_or("the original");
    let own = trials.iter().find(|trial| trial.1 == kept).expect(kept).0;
    assert!(trials.iter().all(|trial| own <= 1.03 * trial.0), "{printed}");
}

#[test]
fn a_sum_changes_its_order_only_where_the_source_allows_it() {
    let source = "float kernel(int n, int m, const float *a) {
      float total = 0;
      for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) total += a[i * m + j];
      return total;
    }";
    let remarks = |flags: &[&str], options: &[&str]| {
        let ir = ir_of(source, &[RAW, flags].concat());
        lxform().args(["--auto", "-pass-remarks=."]).args(options).run_on(ir).stderr
    };
    let fast = remarks(&["-ffast-math"], &[]);
    assert!(fast.contains("Loop interchanged") && fast.contains("terms in a new order"), "{fast}");
    assert_eq!(remarks(&[], &[]), "");
    assert!(!remarks(&["-ffast-math"], &["--check"]).contains("Loop interchanged"));
}

/// The remarks on a function, which may use `LIKELY` and `UNLIKELY`.
fn remarks_with_hints(function: &str) -> String {
    let macros = "#define LIKELY(test) __builtin_expect(test, 1)
        #define UNLIKELY(test) __builtin_expect(test, 0)";
    let ir = ir_of(&format!("{macros}\n{function}"), &[RAW, &TARGET].concat());
    lxform().args(["--auto", "-pass-remarks=.", "-pass-remarks-missed=."]).run_on(ir).stderr
}

#[test]
fn a_cold_nest_is_left_alone() {
    let behind = |test: &str| {
        remarks_with_hints(&COLUMN_SUMS.replacen("for", &format!("if ({test}(*a == 0)) for"), 1))
    };
    assert!(behind("LIKELY").contains("Loop interchanged"));
    let after_loop = COLUMN_SUMS.replacen("for", "while (LIKELY(*a++ == 0)); for", 1);
    assert!(remarks_with_hints(&after_loop).contains("Loop interchanged"));
    let cold = behind("UNLIKELY");
    assert!(cold.contains("seldom run") && !cold.contains("Loop interchanged"), "{cold}");
}

#[test]
fn a_test_that_is_known_to_hold_need_not_pay_when_it_fails() {
    let under = |test: &str| {
        remarks_with_hints(&format!(
            "void kernel(int n, const float *level, const float *weight, float *restrict out) {{
              for (int i = 0; i < n; i++)
                if ({test}(level[i] > 0))
                  for (int k = 0; k < n; k++) out[i] += weight[k] / (level[i] + k);
            }}"
        ))
    };
    assert!(under("LIKELY").contains("vectorized") || under("LIKELY").contains("interchanged"));
    assert!(!under("").contains("vectorized") && !under("").contains("interchanged"));
}
