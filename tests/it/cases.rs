//! Each file in `tests/cases` carries the shell commands that test it, in comments at its top.
//!
//! - `holds: COMMAND` must succeed.
//! - `same: COMMAND` must succeed, and print the same, with `$CC` set to clang and to `lxform cc`.
//!
//! A command runs under bash in an empty folder, with `lxform` on the `PATH`. `$FILE` is a copy of
//! the file, `$CLANG` is the plain compiler, and `$CXX` and `$FC` are `$CC` for C++ and Fortran. To run
//! only some files, set `CASES` to a part of their paths.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::support::{Done, Run, Scratch, lxform, repo};

const PLAIN: [(&str, &str); 3] = [("CC", "clang-22"), ("CXX", "clang++-22"), ("FC", "flang-22")];
const WRAPPED: [(&str, &str); 3] =
    [("CC", "lxform cc"), ("CXX", "lxform c++"), ("FC", "lxform fc")];

fn observe(source: &Path, command: &str, compilers: [(&str, &str); 3]) -> Done {
    let scratch = Scratch::new();
    let work = scratch.path("work");
    fs::create_dir(&work).unwrap();
    for file in [source, &repo("c-tests/nests/check.h"), &repo("c-tests/kernels/bench.h")] {
        fs::copy(file, work.join(file.file_name().unwrap())).unwrap();
    }
    let bin = Path::new(lxform().get_program()).parent().unwrap().to_owned();
    let usual = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([bin].into_iter().chain(env::split_paths(&usual))).unwrap();
    let mut bash = Command::new("timeout");
    bash.args(["300", "bash", "-c", command]).current_dir(work).envs(compilers);
    bash.env("PATH", path).env("FILE", source.file_name().unwrap()).env("CLANG", PLAIN[0].1);
    bash.attempt()
}

fn fault(source: &Path, kind: &str, command: &str) -> Option<String> {
    let found = observe(source, command, WRAPPED);
    let expected = (kind == "same").then(|| observe(source, command, PLAIN));
    let problem = match expected {
        Some(plain) if plain.status != Some(0) => format!("fails with clang: {}", plain.stderr),
        _ if found.status != Some(0) => format!("fails: {}{}", found.text(), found.stderr),
        Some(plain) if plain.stdout != found.stdout => {
            format!("prints {:?}, and with clang {:?}", found.text(), plain.text())
        }
        _ => return None,
    };
    Some(format!("{}: `{command}` {problem}", source.display()))
}

fn hold(folder: &str) {
    let line = regex::Regex::new(r"(?m)^(?://|;|!) (same|holds): (.*)$").unwrap();
    let wanted = env::var("CASES").unwrap_or_default();
    let mut faults = Vec::new();
    for entry in fs::read_dir(repo("tests/cases").join(folder)).unwrap() {
        let source = entry.unwrap().path();
        let text = fs::read_to_string(&source).unwrap();
        assert!(line.is_match(&text), "{} has no command", source.display());
        if source.to_string_lossy().contains(&wanted) {
            let commands = line.captures_iter(&text);
            faults.extend(commands.filter_map(|found| fault(&source, &found[1], &found[2])));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn results() {
    hold("results");
}

#[test]
fn contracts() {
    hold("contracts");
}

#[test]
fn builds() {
    hold("builds");
}

#[test]
fn plans() {
    hold("plans");
}

#[test]
fn teaching() {
    hold("teaching");
}

#[test]
fn doubts() {
    hold("doubts");
}

#[test]
fn whole() {
    hold("whole");
}
