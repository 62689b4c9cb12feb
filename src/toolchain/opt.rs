//! Running opt's own loop-interchange.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

use crate::llvm;
use crate::remark::ForeignRemark;

/// The ways to run the pass. Each finds swaps that the other misses: the first has the cleanest
/// loops, and the second has loops that no other pass has rewritten.
pub const PIPELINES: [&str; 2] = [
    "default<O2>",
    "inferattrs,function(sroa,early-cse,simplifycfg,loop(loop-rotate,indvars),simplifycfg,loop(loop-interchange))",
];

/// What loop-interchange says about `bitcode` in `pipeline`.
pub fn interchange(opt: &Path, pipeline: &str, bitcode: &[u8]) -> Result<Vec<ForeignRemark>> {
    let mut input = llvm::process::nameless_file().context("cannot make a temporary file")?;
    input.write_all(bitcode)?;
    input.rewind()?;
    let mut command = Command::new(opt);
    // Without a line size, every loop order costs the same on x86-64.
    command.args(["-enable-loopinterchange", "-cache-line-size=64", "-disable-output"]);
    command.args(["-pass-remarks-output=-", "-pass-remarks-filter=^loop-interchange$"]);
    let output = command.arg(format!("-passes={pipeline}")).stdin(input).output();
    let output = output.with_context(|| format!("cannot run {}", opt.display()))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let complaint = stderr.lines().next().unwrap_or_default();
    ensure!(output.status.success(), "opt failed with {}: {complaint}", output.status);
    llvm::read_remarks(&output.stdout)
        .map_err(|error| anyhow!("cannot read opt's remarks: {error}"))
}
