//! Getting IR from source.
//!
//! Each compiler is asked for IR with alias information and the source's names, as it stands before
//! LLVM's first pass.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;

use super::Tool;
use super::jobs::Listing;
use crate::input::ledger;
use crate::llvm::process::{self, litter};

/// clang's flags for such IR.
pub const BEST_IR: [&str; 5] =
    ["-O2", "-Xclang", "-disable-llvm-passes", "-g", "-fno-discard-value-names"];

#[derive(Clone, Copy)]
enum Language {
    /// With C++.
    C,
    Fortran,
    Rust,
}

impl Language {
    fn of(path: &Path) -> Option<Self> {
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "c" | "i" | "cc" | "cp" | "cpp" | "cxx" | "c++" | "ii" => Self::C,
            "f" | "for" | "fpp" | "f90" | "f95" | "f03" | "f08" => Self::Fortran,
            "rs" => Self::Rust,
            _ => return None,
        })
    }
}

/// Whether the file's name marks it as C, C++, Fortran or Rust.
pub fn is_source(path: &Path) -> bool {
    Language::of(path).is_some()
}

/// Compiles `source`, which is C unless its name says otherwise, to bitcode. `flags` override the
/// defaults, and diagnostics go to stderr. The files that were read go in the [`ledger`].
pub fn bitcode_of(source: &Path, flags: &[OsString]) -> Result<Vec<u8>> {
    ledger::note(source);
    let response_files = flags.iter().filter_map(|flag| flag.as_bytes().strip_prefix(b"@"));
    response_files.for_each(note);
    match Language::of(source).unwrap_or(Language::C) {
        Language::C => of_c(source, flags),
        Language::Fortran => of_fortran(source, flags),
        Language::Rust => of_rust(source, flags),
    }
}

fn of_c(source: &Path, flags: &[OsString]) -> Result<Vec<u8>> {
    let mut clang = Command::new(Tool::Clang.find()?);
    clang.args(BEST_IR).args(flags).args(["-c", "-emit-llvm", "-o", "-"]);
    noting_headers(&mut clang, |clang| compile("clang", clang, source))
}

/// Has `run` run clang, and enters the headers that it reads in the [`ledger`].
pub fn noting_headers<T>(
    clang: &mut Command,
    run: impl FnOnce(&mut Command) -> Result<T>,
) -> Result<T> {
    let (mut headers, mut list) = (process::inherited_file()?, Vec::new());
    let path = PathBuf::from(format!("/proc/self/fd/{}", headers.as_raw_fd()));
    // Unlike `-MD`, this list cannot get in the way of the user's flags.
    if path.exists() {
        clang.env("CC_PRINT_HEADERS", "1").env("CC_PRINT_HEADERS_FILE", path);
    }
    let result = run(clang);
    headers.read_to_end(&mut list)?;
    list.split(|&byte| byte == b'\n').for_each(note);
    result
}

fn of_fortran(source: &Path, flags: &[OsString]) -> Result<Vec<u8>> {
    let program = Tool::Flang.find()?;
    let modules = litter::scratch_dir().context("cannot make a temporary directory")?;
    let flang = || {
        let mut flang = Command::new(&program);
        // flang has no `-disable-llvm-passes`, and at `-O0` it calls its runtime for `sum`.
        flang.args(["-O2", "-g", "-mllvm", "-opt-bisect-limit=0"]);
        flang.args(["-mllvm", "-opt-bisect-verbose=false"]).args(flags);
        if !has_flag(flags, &["-J", "-module-dir"]) {
            flang.arg("-module-dir").arg(modules.path());
        }
        flang
    };
    let bitcode = compile("flang", flang().args(["-c", "-emit-llvm", "-o", "-"]), source)?;
    // `-E` leaves `INCLUDE` lines as they are, and the driver lets no other action be chosen.
    static READ: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m-u) -> file (.+?)(?: replaces \[\d+\.\.\d+\] \(\d+ bytes\))?$")
    });
    let listing = flang().args(["-###", "-E"]).arg(as_argument(source)).output()?.stderr;
    for job in Listing::parse(&listing).jobs {
        let origins = job.with_action("-E", "-fdebug-dump-provenance").output()?.stdout;
        READ.captures_iter(&origins).for_each(|found| note(&found[1]));
    }
    Ok(bitcode)
}

fn of_rust(source: &Path, flags: &[OsString]) -> Result<Vec<u8>> {
    static MAIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(pub )?fn main\b"));
    let is_program = MAIN.is_match(&fs::read(source)?);
    let scratch = litter::scratch_dir().context("cannot make a temporary directory")?;
    let stem = source.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let defaults = [
        ("--edition", "2021"),
        ("--crate-name", &name),
        ("--crate-type", if is_program { "bin" } else { "lib" }),
    ];
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["-Copt-level=3", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "-Cdebuginfo=2"]);
    // Otherwise a small function gets no code until another crate calls it.
    rustc.args((!is_program).then_some("-Clink-dead-code"));
    for (option, value) in defaults.into_iter().filter(|(option, _)| !has_flag(flags, &[option])) {
        rustc.args([option, value]);
    }
    let rules = scratch.path().join("rules");
    rustc.args(flags).arg(format!("--emit=llvm-bc=-,dep-info={}", rules.display()));
    let bitcode = compile("rustc", rustc.arg("--out-dir").arg(scratch.path()), source)?;
    let rules = fs::read_to_string(rules).unwrap_or_default();
    let files = rules.lines().filter_map(|rule| rule.strip_suffix(':'));
    files.for_each(|file| note(file.replace(r"\ ", " ").as_bytes()));
    Ok(bitcode)
}

fn compile(name: &str, compiler: &mut Command, source: &Path) -> Result<Vec<u8>> {
    let output = compiler.arg(as_argument(source)).stderr(Stdio::inherit()).output();
    let output =
        output.with_context(|| format!("cannot run {}", compiler.get_program().display()))?;
    ensure!(output.status.success(), "{name} could not compile {}", source.display());
    Ok(output.stdout)
}

/// The compilers have no one way to end their options, and read `@name` as a file of more of them.
pub fn as_argument(source: &Path) -> PathBuf {
    let like_option = matches!(source.as_os_str().as_bytes(), [b'-' | b'@', ..]);
    Path::new(if like_option { "." } else { "" }).join(source)
}

fn has_flag(flags: &[OsString], options: &[&str]) -> bool {
    flags
        .iter()
        .any(|flag| options.iter().any(|option| flag.as_bytes().starts_with(option.as_bytes())))
}

fn note(path: &[u8]) {
    ledger::note(OsStr::from_bytes(path).as_ref());
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}
