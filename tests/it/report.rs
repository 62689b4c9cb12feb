//! `lxform report`, from each kind of input.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Run, Scratch};

/// A nest of each outcome, at lines 4, 8 and 12.
const SOURCE: &str = "float a[512][512];
__attribute__((const)) float pure(float); float unknown(float);
__attribute__((noinline)) void swapped(void) {
  for (int j = 0; j < 512; j++)
    for (int i = 0; i < 512; i++) a[i][j] += 1;
}
void calls(void) {
  for (int j = 0; j < 512; j++)
    for (int i = 0; i < 512; i++) a[i][j] += unknown(i);
}
__attribute__((noinline)) void plain(void) {
  for (int i = 0; i < 512; i++)
    for (int j = 0; j < 512; j++) a[i][j] += 1;
}
";
const MAIN: &str = "void swapped(void), plain(void); float unknown(float x) { return x; }
int main(void) { swapped(); plain(); plain(); plain(); }";

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a <b>.c", SOURCE);
    scratch.write("main.c", MAIN);
    scratch.write("broken.c", "int f(void) { return missing; }");
    scratch.write("a.o", "the build's own");
    let entry = |file, command| json!({"directory": "..", "file": file, "command": command});
    let entries = json!([
        entry("a <b>.c", "ccache gcc -O2 -Werror -MD -MF a.d -o a.o -c 'a <b>.c'"),
        entry("broken.c", "cc -O2 -c broken.c"),
        entry("main.c", "cc -c main.c"),
    ]);
    scratch
        .write("build/compile_commands.json", format!("\u{feff}{entries:#}").replace('\n', "\r\n"));
    scratch
}

fn report(scratch: &Scratch, paths: &[&str]) -> Value {
    let done = scratch.lxform().args(["report", "--format=json"]).args(paths).run();
    serde_json::from_slice(&done.stdout).unwrap()
}

fn column(report: &Value, field: &str) -> Value {
    report["nests"].as_array().unwrap().iter().map(|nest| nest[field].clone()).collect()
}

#[test]
fn a_database_gives_each_nest_its_outcome_and_leaves_the_build_alone() {
    let scratch = project();
    let report = report(&scratch, &["build"]);
    assert_eq!(column(&report, "function"), json!(["calls", "swapped", "plain"]));
    assert_eq!(column(&report, "outcome"), json!(["declined", "transformed", "kept"]));
    assert_eq!(column(&report, "last_line"), json!([9, 5, 13]));
    assert!(report["nests"][0]["advice"].as_str().unwrap().contains("`unknown` __attribute__"));
    assert!(report["skipped"][0]["reason"].as_str().unwrap().contains("undeclared identifier"));
    assert!(report["skipped"][1]["reason"].as_str().unwrap().contains("-O1"));
    assert!(scratch.read("a.o") == "the build's own" && !scratch.path("a.d").exists());

    let page = scratch.lxform().args(["report", "--format=html", "build"]).run().text();
    assert!(page.contains("a &lt;b&gt;.c:4 in swapped") && !page.contains("<b>"), "{page}");
}

#[test]
fn profiles_and_statistics_rank_saved_remarks() {
    let scratch = project();
    for flag in ["-fprofile-instr-generate=counts", "-fsave-optimization-record"] {
        let mut build = scratch.lxform();
        build.env("LXFORM_FLAGS", "--stats").args(["cc", "-O2", flag, "a <b>.c", "main.c"]).run();
        let mut program = Command::new(scratch.path("a.out"));
        program.current_dir(scratch.dir()).env("LXFORM_STATS", "stats").run();
    }
    let by_counts = report(&scratch, &[".", "counts"]);
    assert_eq!(by_counts["nests"][0]["function"], "plain");
    assert!((by_counts["nests"][0]["share"].as_f64().unwrap() - 0.75).abs() < 0.01, "{by_counts}");

    let by_time = report(&scratch, &[".", "stats", "stats"]);
    assert_eq!(by_time["nests"][0]["run"]["new"], 2, "{by_time}");
    assert!(by_time["nests"][0]["detail"].as_str().unwrap().contains("interchange"));

    let sample = |period, symbol, line| {
        format!(" a.out 1 2.5: {period} cycles: 11a0 {symbol}+0x4 (/a.out)\n  {line}\n")
    };
    let samples =
        [(5, "main", "a <b>.c:13"), (3, "swapped.lxform", "a <b>.c:5"), (2, "main", "main.c:2")];
    scratch
        .write("perf", samples.map(|(period, symbol, line)| sample(period, symbol, line)).concat());
    let by_lines = report(&scratch, &["build", "perf"]);
    assert_eq!(column(&by_lines, "function"), json!(["plain", "swapped", "calls"]));
    assert_eq!(column(&by_lines, "share"), json!([0.5, 0.3, 0.0]));
    assert_eq!(by_lines["elsewhere"], json!([{"function": "main", "share": 0.2}]));
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let scratch = Scratch::new();
    for (text, complaint) in [
        ("hello", "it is not a compilation database"),
        ("{\"version\":1}", "line 1"),
        ("[{}]", "missing field"),
        ("--- !Passed\nPass: [", "cannot read input"),
    ] {
        scratch.write("input", text);
        let done = scratch.lxform().args(["report", "input", "-o", "out"]).attempt();
        assert!(done.status == Some(1) && done.stderr.contains(complaint), "{}", done.stderr);
        assert!(!scratch.path("out").exists());
    }
    scratch.write("input", "\n");
    let done = scratch.lxform().args(["report", "input", "-o", "input"]).attempt();
    assert!(done.stderr.contains("overwrite the input"), "{}", done.stderr);
}
