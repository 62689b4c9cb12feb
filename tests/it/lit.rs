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
