//! What cargo must be told, so that it rebuilds a crate whenever lxform would compile it otherwise.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result};

use super::Compiler;
use super::arguments::Arguments;
use crate::driver::{Options, flags};
use crate::toolchain::banner;

/// cargo does not notice that a wrapper has been set or unset, but rebuilds everything when the
/// answer to `rustc -vV` changes. It also hashes that answer into symbol names, line by line. So an
/// answer without its last newline brings a rebuild, and changes no symbol.
pub fn answer_for_version(compiler: &Compiler, args: &[OsString]) -> Option<ExitStatus> {
    if args != ["-vV"] || !is_run_by_cargo() {
        return None;
    }
    let banner = banner(compiler.uncached().args(args))?;
    write!(io::stdout(), "{}", banner.strip_suffix('\n')?).ok().map(|()| ExitStatus::default())
}

/// cargo sets no variable of its own when it asks for the version.
fn is_run_by_cargo() -> bool {
    let parent = fs::read_to_string(format!("/proc/{}/comm", std::os::unix::process::parent_id()));
    parent.is_ok_and(|name| name.starts_with("cargo"))
}

/// Adds lxform, its options and their schedule to the list of what the crate was made from.
pub fn add_dependencies(seen: &Arguments, options: &Options) -> Result<()> {
    let Some(path) = dep_info(seen) else { return Ok(()) };
    let Ok(text) = fs::read_to_string(&path) else { return Ok(()) };
    let (first_rule, rest) = text.split_once('\n').unwrap_or((&text, ""));

    let files = env::current_exe().into_iter().chain(options.schedule_file.clone());
    let files = files.filter_map(|file| path::absolute(file).ok());
    let files: String =
        files.map(|file| format!(" {}", file.to_string_lossy().replace(' ', r"\ "))).collect();
    let escape = |text: String| text.replace('\\', r"\\").replace('\n', r"\n").replace('\r', r"\r");
    let value = env::var(flags::VARIABLE).map(|value| format!("={}", escape(value)));
    let variable = format!("# env-dep:{}{}", flags::VARIABLE, value.unwrap_or_default());
    fs::write(&path, format!("{first_rule}{files}\n{rest}\n{variable}\n"))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Whether no other crate of this build has yet said that lxform cannot serve it.
pub fn is_first_to_warn(seen: &Arguments) -> bool {
    let mark = out_dir(seen).map(|folder| File::create_new(folder.join("lxform-has-warned")));
    !matches!(mark, Some(Err(error)) if error.kind() == io::ErrorKind::AlreadyExists)
}

fn dep_info(seen: &Arguments) -> Option<PathBuf> {
    let name = seen.value("--crate-name")?;
    let suffix = seen.codegen("extra-filename").unwrap_or_default();
    Some(out_dir(seen)?.join(format!("{}{suffix}.d", name.display())))
}

/// The folder for the outputs, if it is cargo that runs this compilation.
fn out_dir(seen: &Arguments) -> Option<PathBuf> {
    env::var_os("CARGO_CRATE_NAME")?;
    seen.value("--out-dir").map(|folder| Path::new(&folder).into())
}
