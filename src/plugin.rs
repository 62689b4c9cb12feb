//! lxform as a pass inside opt or clang.

use anyhow::Result;

use crate::driver::{self, Options, flags};
use crate::llvm::Module;
use crate::llvm::host::{Pass, Tuning, export_pass};
use crate::remark::record::Profile;

struct Lxform;

export_pass!(Lxform);

impl Pass for Lxform {
    fn run(module: &Module, parameters: Option<&str>, tuning: Tuning) -> Result<(), String> {
        transform(module, parameters, tuning).map_err(|error| format!("{error:#}"))
    }
}

fn transform(module: &Module, parameters: Option<&str>, tuning: Tuning) -> Result<()> {
    let options = match parameters.filter(|text| !text.is_empty()) {
        // Inside a compiler, optnone is the user's word or the host's business.
        Some(text) => Options { keep_optnone: true, ..flags::parse(text.split(';').map(as_flag))? },
        None => flags::from_environment()?,
    };
    let sites = if module.host_wants_hotness() { module.sites() } else { Vec::new() };
    let profile = Profile::new(&sites);
    let outcome = driver::optimise(
        module,
        &Options { explains: module.host_reads_remarks(), ..options.within(tuning) },
    )?;
    outcome.remarks.iter().for_each(|remark| module.raise(&profile.record(remark)));
    Ok(())
}

/// A comma would end the pass's name, so in a list `+` stands for it.
fn as_flag(parameter: &str) -> String {
    let list = parameter.starts_with("tile=") || parameter.starts_with("cache=");
    format!("--{}", if list { parameter.replace('+', ",") } else { parameter.to_owned() })
}
