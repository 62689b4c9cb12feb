//! The programs in `c-tests/nests`: each prints the same after lxform, and is interchanged or not as
//! its header expects.

use std::fs;
use std::path::PathBuf;

use crate::support::{RAW, Run, ir_of_file, lxform, output_of, repo};

fn programs(prefix: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(repo("c-tests/nests")).unwrap().map(|entry| entry.unwrap().path());
    let is_wanted = |name: &str| name.starts_with(prefix) && name.ends_with(".c");
    let mut paths: Vec<_> =
        paths.filter(|path| is_wanted(path.file_name().unwrap().to_str().unwrap())).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths
}

/// Each program meets two modes, from two levels; neighbours in the list meet the others.
#[test]
fn every_program_prints_the_same() {
    let levels = [RAW, &["-O1", "-g"], &["-O0"], &["-O2"]];
    let modes = [
        ["--auto --force", "--interchange --tile=3 --force"],
        ["--interchange --force", "--fuse --distribute --force"],
        ["--auto", "--fuse --tile --force"],
    ];
    let mut changed = 0;
    for (number, program) in programs("").iter().enumerate() {
        let mut expected = None;
        for (nth, mode) in modes[number % modes.len()].iter().enumerate() {
            let before = ir_of_file(program, levels[(number + nth) % levels.len()]);
            let mut lxform = lxform();
            lxform.args(mode.split(' ')).args(["--function=kernel", "-pass-remarks-missed=."]);
            let done = lxform.arg("-pass-remarks-analysis=lxform").run_on(&before);
            assert!(!done.stderr.contains("fault in lxform"), "{program:?}: {}", done.stderr);
            if done.stderr.contains("Schedule: ") {
                changed += 1;
                let expected = expected.get_or_insert_with(|| output_of(&before, &["-O0"]));
                assert_eq!(&output_of(done.stdout, &["-O1"]), expected, "{program:?} {mode}");
            }
        }
    }
    assert!(changed >= 40, "only {changed} runs changed a loop");
}

fn is_interchanged(program: &PathBuf, flags: &[&str]) -> bool {
    let mut lxform = lxform();
    lxform.args(["--interchange", "--function=kernel", "-pass-remarks=loop-interchange"]);
    lxform.args(flags).run_on(ir_of_file(program, RAW)).stderr.contains("Loop interchanged")
}

#[test]
fn loops_that_should_be_swapped_are() {
    let mut missed = programs("swap_");
    missed.retain(|path| !is_interchanged(path, &[]));
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn loops_that_must_keep_their_order_do_even_under_force() {
    let mut swapped = programs("keep_");
    swapped.retain(|path| is_interchanged(path, &["--force"]));
    // One is swapped behind a test that its bound is not written, and the other with a flag for each
    // column. `every_program_prints_the_same` runs both.
    let names: Vec<_> = swapped.iter().map(|path| path.file_stem().unwrap()).collect();
    assert_eq!(names, ["keep_bound_in_memory", "keep_inner_break"]);
}
