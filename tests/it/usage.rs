//! Options, help, exit statuses, and finding LLVM's tools.

use std::process::Command;

use crate::support::{Run, Scratch, llvm_tool, lxform, repo};

#[test]
fn bad_usage_exits_with_2() {
    let mistakes: [&[&str]; 9] = [
        &["--no-such-option"],
        &["--tile=0"],
        &["--tile=x"],
        &["--function=("],
        &["-pass-remarks=("],
        &["--arg=n"],
        &["--cache=big"],
        &["--auto", "--schedule=reverse L1"],
        &["-", "--", "-DFOR_CLANG"],
    ];
    for bad in mistakes {
        let done = lxform().args(bad).attempt();
        assert_eq!(done.status, Some(2), "{bad:?}");
        assert!(done.stderr.starts_with("error:"), "{bad:?}: {}", done.stderr);
    }
}

#[test]
fn tile_does_not_take_the_input_for_a_size() {
    let ir = lxform().arg("--tile").arg(repo("c-tests/nests/swap_global_const.c")).run().text();
    assert!(ir.contains("@kernel"));
}

#[test]
fn the_version_names_llvm() {
    let llvm = llvm_tool("llvm-config").arg("--version").run().text();
    let number = llvm.trim().trim_end_matches(char::is_alphabetic);
    let version = lxform().arg("--version").run().text();
    assert_eq!(version, format!("lxform {} (LLVM {number})\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn help_is_short_plain_and_has_examples() {
    let help = lxform().arg("-h").env_remove("CLICOLOR_FORCE").run().text();
    assert!(help.contains("Examples:") && !help.contains('\x1b'));
    assert!(help.lines().count() <= 64, "{help}");
}

#[test]
fn bash_completes_an_option() {
    let script = lxform().args(["completions", "bash"]).run().text()
        + "COMP_WORDS=(lxform --inter); COMP_CWORD=1; _lxform lxform --inter lxform; echo $COMPREPLY";
    assert_eq!(Command::new("bash").run_on(script).text(), "--interchange\n");
}

#[test]
fn clang_is_found_without_its_suffix_and_without_a_path() {
    let scratch = Scratch::new();
    let source = scratch.write("a.c", "int f(void) { return 1; }");
    assert!(lxform().arg(&source).env("PATH", scratch.dir()).run().text().contains("@f"));

    // The flag shows that this one ran, and not the one that lxform was built with.
    let real = llvm_tool("clang").get_program().display().to_string();
    let clang = scratch.write("clang", format!("#!/bin/sh\nexec '{real}' -Df=g \"$@\"\n"));
    Command::new("chmod").arg("+x").arg(clang).run();
    assert!(lxform().arg(&source).env("PATH", scratch.dir()).run().text().contains("@g"));
}

#[test]
fn a_wrong_or_missing_tool_is_named() {
    let source = repo("c-tests/nests/swap_global_const.c");
    let old = lxform().arg(&source).env("LXFORM_CLANG", "clang-14").attempt();
    assert_eq!(old.status, Some(1));
    assert!(old.stderr.contains("`clang-14` is version 14, but lxform needs clang 22"));

    let none = lxform().arg("compare").arg(&source).env("LXFORM_OPT", "no-such-opt").attempt();
    assert_eq!(none.status, Some(1));
    assert_eq!(none.stderr, "error: LXFORM_OPT is `no-such-opt`, which does not run as opt\n");
}
