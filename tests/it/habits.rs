//! The programs of `c-tests/habits` are described whole, and print the same after every kind of plan.

use regex::Regex;

use crate::support::{RAW, Run, ir_of_file, lxform, output_of, repo};

fn keeps_its_results(name: &str) {
    let before = ir_of_file(repo("c-tests/habits").join(name), RAW);
    let expected = output_of(&before, &["-O0"]);
    let defined = Regex::new(r"(?m)^define .*@(kernel_\w+)\(").unwrap();
    // A step on a loop that is in no region is an error.
    let kernels =
        defined.captures_iter(&before).map(|found| format!("{}: rebuild L1\n", &found[1]));
    let rebuild = format!("--schedule={}", kernels.collect::<String>());
    let modes = [&[&*rebuild][..], &["--interchange", "--force"], &["--auto", "--force"]];
    for (mode, level) in modes.into_iter().zip(["-O1", "-O0", "-O2"]) {
        let after = lxform().args(mode).arg("--function=^(kernel|near)_").run_on(&before).text();
        assert!(after.contains("lxform") || mode[0] == "--interchange", "{mode:?} did nothing");
        assert_eq!(output_of(after, &[level]), expected, "{mode:?}");
    }
}

#[test]
fn counters_in_memory() {
    keeps_its_results("counters_in_memory.c");
}

#[test]
fn flat_counters() {
    keeps_its_results("flat_counters.c");
}

#[test]
fn small_arrays() {
    keeps_its_results("small_arrays.c");
}

#[test]
fn invariants() {
    keeps_its_results("invariants.c");
}

#[test]
fn exchanged_fields() {
    keeps_its_results("exchanged_fields.c");
}

#[test]
fn triangles() {
    keeps_its_results("triangles.c");
}

#[test]
fn odd_loops() {
    keeps_its_results("odd_loops.c");
}

#[test]
fn maxima() {
    keeps_its_results("maxima.c");
}

#[test]
fn bounded_indices() {
    keeps_its_results("bounded_indices.c");
}

#[test]
fn windows() {
    keeps_its_results("windows.c");
}
