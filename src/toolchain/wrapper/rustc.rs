//! The way into rustc.
//!
//! Stable rustc has no option for a pass plugin, so the relay comes in through `LD_PRELOAD`. That
//! leaves rustc's arguments, and with them its diagnostics and the crate's hash, as they were.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};

use anyhow::Result;

use super::arguments::Arguments;
use super::cache::{self, Offered};
use super::service::Optimiser;
use super::{Compiler, Unserved, attend, cargo, libomp, plainly, probe, warn_unserved};
use crate::driver::Options;
use crate::llvm::{self, relay};
use crate::toolchain::banner;

const SAMPLE: &str =
    "#![no_std] #[inline(never)] pub fn f(mut n: u32, g: fn()) { while n > 0 { g(); n -= 1 } }";
const SAMPLE_FLAGS: [&str; 6] = ["-O", "--crate-type=lib", "--emit=asm", "-o", "-", "-"];

/// The two libraries that put the relay into rustc.
struct Injection {
    plugin: Offered,
    preload: Offered,
}

pub fn run(compiler: &Compiler, args: &[OsString], mut options: Options) -> Result<ExitStatus> {
    if let Some(status) = cargo::answer_for_version(compiler, args) {
        return Ok(status);
    }
    let seen = Arguments::of_rustc(args);
    let level = seen.codegen("opt-level").or(seen.has("-O").then(|| "3".into()));
    if !matches!(level.as_deref(), Some("1" | "2" | "3")) {
        return plainly(compiler, args);
    }
    options.no_vectors |= seen.codegen("no-vectorize-loops").is_some();
    let mut command = compiler.command();
    command.args(args);
    let mut prepare = || {
        let injection = Injection::new(compiler)?;
        injection.apply(&mut command);
        command.args(libomp::for_rustc(&seen, &mut options));
        Ok::<_, Unserved>((Optimiser::new(options.clone())?, injection))
    };
    let (optimiser, _injection) = match prepare() {
        Ok(prepared) => prepared,
        Err(why) => {
            if cargo::is_first_to_warn(&seen) {
                warn_unserved(compiler, &why);
            }
            return plainly(compiler, args);
        }
    };
    // rustc would reuse machine code that was made under other options.
    if let Some(folder) = seen.codegen("incremental") {
        let own = Path::new(&folder).join(format!("lxform-{}", cache::fingerprint(&options)));
        command.arg(format!("-Cincremental={}", own.display()));
    }
    let status = attend(compiler, command, &optimiser)?;
    if status.success() {
        cargo::add_dependencies(&seen, &options)?;
    }
    Ok(status)
}

impl Injection {
    fn new(compiler: &Compiler) -> Result<Self, Unserved> {
        let banner = banner(compiler.uncached().arg("-vV")).unwrap_or_default();
        let version = banner.lines().find_map(|line| line.strip_prefix("LLVM version: "));
        let major = version.ok_or(Unserved::NoPlugins)?.split('.').next().unwrap_or_default();
        if major.parse() != Ok(llvm::MAJOR) {
            return Err(Unserved::OtherLlvm(major.into()));
        }
        let (plugin, preload) = (Offered::new(&relay::PLUGIN)?, Offered::new(&relay::PRELOAD)?);
        let injection = Self { plugin, preload };
        let loads = cache::passes((&banner, compiler.program()), || {
            let mut command = compiler.uncached();
            injection.apply(&mut command);
            probe(command.args(SAMPLE_FLAGS).current_dir(env::temp_dir()), SAMPLE)
        });
        if loads { Ok(injection) } else { Err(Unserved::NoPlugins) }
    }

    fn apply(&self, rustc: &mut Command) {
        let mut libraries = env::var_os("LD_PRELOAD").unwrap_or_default();
        libraries.push(format!(" {}", self.preload));
        rustc.env("LD_PRELOAD", libraries).env(relay::PLUGIN_PATH, self.plugin.to_string());
    }
}
