//! Runs `llvm-ir/`, a suite for LLVM's lit and FileCheck.

use std::env;
use std::ffi::OsString;

use crate::support::{Run, Scratch, llvm_tool, lxform, repo};

fn lit(folder: &str) {
    let (scratch, usual) = (Scratch::new(), env::var_os("PATH").unwrap_or_default());
    let path = [env!("LXFORM_LLVM_BINDIR").into()].into_iter().chain(env::split_paths(&usual));
    let mut lit = llvm_tool("lit");
    for (name, value) in [("lxform", lxform().get_program()), ("output", scratch.dir().as_os_str())]
    {
        lit.arg(OsString::from_iter([format!("-D{name}=").as_ref(), value]));
    }
    lit.args(["-v", "-j1"]).arg(repo("llvm-ir").join(folder));
    lit.env("PATH", env::join_paths(path).unwrap()).run();
}

#[test]
fn stages() {
    lit("stages");
}

#[test]
fn strategies() {
    lit("strategies");
}

#[test]
fn order() {
    lit("order");
}

#[test]
fn each_strategy_has_a_file_and_the_documented_one_is_quoted_whole() {
    let stems = |folder| -> Vec<String> {
        let paths = std::fs::read_dir(repo(folder)).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| path.file_stem().unwrap().to_str().unwrap().into()).collect()
    };
    let (mut strategies, files) = (stems("src/search/strategies"), stems("llvm-ir/strategies"));
    strategies.retain(|name| name != "mod" && !files.iter().any(|file| file.starts_with(name)));
    assert!(strategies.is_empty(), "llvm-ir/strategies has no file for {strategies:?}");

    let [page, code] = ["docs/architecture.md", "src/search/strategies/shared_calls.rs"]
        .map(|path| std::fs::read_to_string(repo(path)).unwrap());
    assert!(
        page.contains(&code[code.find("pub fn propose").unwrap()..]),
        "the page is out of date"
    );
}
