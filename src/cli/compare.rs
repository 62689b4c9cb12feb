//! `lxform compare`: lxform's loop interchange beside opt's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{input, output};
use crate::driver::{self, Options};
use crate::report::compare::{Comparison, Row, rows};
use crate::toolchain::{Tool, opt};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// LLVM IR with debug locations, or C or C++ source
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The form of the answer
    #[arg(long, value_parser = ["text", "json"], default_value = "text")]
    format: String,
    /// Write here, not to stdout
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Flags for clang, when the inputs are source
    #[arg(last = true, value_name = "CLANG FLAGS")]
    clang_flags: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<()> {
    let opt = Tool::Opt.find()?;
    let mut nests = Vec::new();
    for path in &args.inputs {
        nests.extend(compare(path, &args.clang_flags, &opt)?);
    }
    let comparison = Comparison::new(nests);
    let text = match args.format.as_str() {
        "json" => serde_json::to_string_pretty(&comparison)? + "\n",
        _ => comparison.to_string(),
    };
    output::write(args.output.as_deref(), text.as_bytes())
}

fn compare(path: &Path, clang_flags: &[OsString], opt: &Path) -> Result<Vec<Row>> {
    let name = path.display().to_string();
    let module = input::load(Some(path), clang_flags)?;
    // opt would skip these functions.
    module.functions().iter().for_each(|function| function.remove_attribute("optnone"));
    let (sites, bitcode) = (module.sites(), module.to_bitcode());

    let mut theirs = Vec::new();
    for pipeline in opt::PIPELINES {
        theirs.push((pipeline, opt::interchange(opt, pipeline, &bitcode).context(name.clone())?));
    }
    let options = Options { interchange: true, ..Options::default() };
    let ours = driver::optimise(&module, &options).context(name.clone())?.remarks;
    Ok(rows(&name, &sites, &ours, &theirs))
}
