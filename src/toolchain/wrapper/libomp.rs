//! Offering the OpenMP runtime to a link, for the loops that `--parallel` has put on threads.
//!
//! `-fopenmp` would also wake the source's own pragmas, and `-L` would change where other libraries
//! come from. So the library is named by its path, and the linker keeps it only if it is needed.

use std::env::consts::ARCH;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::arguments::Arguments;
use super::{Compiler, say};
use crate::driver::Options;
use crate::toolchain::jobs::Listing;
use crate::toolchain::{LLVM_BINDIR, banner};

const SHARED: &str = "libomp.so";
const STATIC: &str = "libomp.a";

/// `args`, with the runtime if they link. If there is none, `options` lose their threads.
pub fn for_driver(compiler: &Compiler, args: &[OsString], options: &mut Options) -> Vec<OsString> {
    let mut args = args.to_vec();
    if !options.uses_threads() {
        return args;
    }
    let answer = compiler.uncached().arg("-###").args(&args).stdin(Stdio::null()).output();
    let listing = Listing::parse(&answer.map(|output| output.stderr).unwrap_or_default());
    let Some(link) = listing.jobs.iter().find(|job| job.links() && !job.has("-lomp")) else {
        return args;
    };
    let name = if link.has("-static") { STATIC } else { SHARED };
    let asked = || {
        let question = format!("-print-file-name={name}");
        let path = PathBuf::from(banner(compiler.uncached().arg(question).args(&args))?.trim());
        path.is_absolute().then(|| fs::canonicalize(path).ok())?
    };
    let runtime = match own(name) {
        Some(own) if listing.target.as_deref().is_some_and(is_native) => Some(own),
        own => asked().filter(|found| Some(found) != own.as_ref()),
    };
    match (runtime, args.iter().position(|arg| arg == "--")) {
        (Some(runtime), None) => args.push(if_needed(&runtime)),
        // Only files may follow, and a linker cannot tell ahead of them what they need.
        (Some(runtime), Some(end)) => args.insert(end, format!("-Wl,{}", runtime.display()).into()),
        (None, _) if listing.jobs.len() > 1 => do_without(name, options),
        (None, _) => {}
    }
    args
}

/// What rustc needs to link the runtime. If there is none, `options` lose their threads.
pub fn for_rustc(seen: &Arguments, options: &mut Options) -> Option<OsString> {
    if !options.uses_threads() {
        return None;
    }
    let native = seen.value("--target").is_none_or(|target| is_native(&target.to_string_lossy()));
    let fixed = seen.codegen("target-feature").is_some_and(|list| list.contains("+crt-static"));
    let name = if fixed { STATIC } else { SHARED };
    let Some(runtime) = own(name).filter(|_| native) else {
        do_without(name, options);
        return None;
    };
    Some([OsString::from("-Clink-arg="), if_needed(&runtime)].into_iter().collect())
}

/// The runtime of the LLVM that lxform was built with.
fn own(name: &str) -> Option<PathBuf> {
    fs::canonicalize(Path::new(LLVM_BINDIR).join("../lib").join(name)).ok()
}

fn is_native(target: &str) -> bool {
    target.starts_with(ARCH) && target.ends_with("-linux-gnu")
}

fn if_needed(library: &Path) -> OsString {
    format!("-Wl,--push-state,--as-needed,{},--pop-state", library.display()).into()
}

fn do_without(name: &str, options: &mut Options) {
    if std::mem::take(&mut options.parallel) {
        say(format_args!("warning: loops stay on one thread, because this target has no {name}"));
    }
}
