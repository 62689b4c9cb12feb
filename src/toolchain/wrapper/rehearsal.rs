//! What lxform would do inside clang, found without the passes and the code generation that follow.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};

use super::Compiler;
use super::arguments::Arguments;
use super::service::ration;
use crate::driver::{self, Options};
use crate::llvm::Module;
use crate::remark::Remark;
use crate::toolchain::Tool;

/// The remarks on one compilation with these flags, and these inputs besides any that they name.
/// This process gets the limits of one that answers the relay.
pub fn rehearse(
    is_cxx: bool,
    [flags, inputs]: [&[OsString]; 2],
    options: &Options,
) -> Result<Vec<Remark>> {
    let seen = Arguments::of_driver(flags);
    let level = seen.level();
    ensure!(
        !["0", "g", "s", "z"].contains(&level.as_str()),
        "it is not built for speed, with -O1 or above"
    );
    let driver = if is_cxx { Compiler::cxx_beside } else { Compiler::driver };
    let compiler = driver(Tool::Clang.find()?);
    let mut clang = compiler.uncached();
    clang.args(flags).args(["-w", "-g", "-fno-discard-value-names"]);
    clang.args(["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes"]);
    let output = clang.args(["-o", "-", "--"]).args(inputs).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {compiler}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    let complaint = said.lines().find(|line| line.contains("error"));
    ensure!(output.status.success(), "{}", complaint.unwrap_or("the compiler failed"));

    let unswitches = !["", "1", "2"].contains(&level.as_str());
    let options = seen.restrict(Options { unswitches, explains: true, ..options.clone() });
    ration(&options, &output.stdout)?;
    let module = Module::parse(&output.stdout, "the module").map_err(|why| anyhow!(why))?;
    Ok(driver::optimise(&module, &options)?.remarks)
}
