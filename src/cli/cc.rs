//! `lxform cc` and `lxform c++`: clang, with lxform between its front end and its optimiser.

use std::ffi::{OsStr, OsString};
use std::fs::{self, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use regex::Regex;

use super::contain::contained;
use super::output;
use crate::driver::{self, Options, flags};
use crate::remark::Remark;
use crate::remark::record::Profile;
use crate::toolchain::Tool;
use crate::toolchain::jobs::{Job, Listing};
use crate::{input, llvm};

/// Which of clang's two drivers to stand in for.
#[derive(Clone, Copy, Debug)]
pub enum Language {
    C,
    Cxx,
}

/// Does what clang would with `args`, and returns its exit status.
pub fn run(language: Language, args: &[OsString]) -> Result<u8> {
    let path = Tool::Clang.find()?;
    let clang = || {
        let mut clang = Command::new(&path);
        clang.args(matches!(language, Language::Cxx).then_some("--driver-mode=g++"));
        clang
    };
    let cannot_run = || format!("cannot run {}", path.display());

    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    let ask = |args: &[OsString]| {
        let mut ask = clang();
        ask.arg("-###").args(in_colour().then_some("-fcolor-diagnostics")).args(args);
        let answer = ask.env("TMPDIR", scratch.path()).output().with_context(cannot_run)?;
        anyhow::Ok((answer.status, Listing::parse(&answer.stderr)))
    };
    let (mut args, (mut status, mut listing)) = (args.to_vec(), ask(args)?);
    if needs_runtime(&listing) {
        args.extend(runtime_flags(&path));
        (status, listing) = ask(&args)?;
    }
    let args = &args;

    let only_asking = args.iter().any(|arg| arg == "-###");
    if only_asking || !status.success() || !listing.jobs.iter().any(Job::optimises_source) {
        drop(scratch);
        return Err(clang().args(args).exec()).with_context(cannot_run);
    }
    let options = flags::from_environment()?;
    if args.iter().any(|arg| arg.as_encoded_bytes().starts_with(b"-MJ")) {
        // The driver itself writes the compilation database, and only in a real run.
        clang().args(args).stdin(Stdio::null()).output().with_context(cannot_run)?;
    }
    run_jobs(&listing, &options, scratch.path())
}

/// Whether there is a job that links, and the build's objects may start threads.
fn needs_runtime(listing: &Listing) -> bool {
    let links = |job: &Job| !job.is_clang() && job.joined("-L").is_some() && !job.has("-r");
    listing.jobs.iter().any(links) && flags::from_environment().is_ok_and(|it| it.uses_threads())
}

/// What `-fopenmp` gives the linker. That flag itself would also wake the source's own pragmas.
fn runtime_flags(clang: &Path) -> Vec<OsString> {
    let real = fs::canonicalize(clang).unwrap_or_else(|_| clang.into());
    vec!["-L".into(), real.with_file_name("../lib").into(), "-lomp".into()]
}

/// Whether clang would colour its diagnostics, if its stderr were ours.
fn in_colour() -> bool {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    io::stderr().is_terminal()
        && set("NO_COLOR").is_none()
        && set("TERM").is_some_and(|it| it != "dumb")
}

/// As the driver does, goes on after a failure with the jobs that do not need its output.
fn run_jobs(listing: &Listing, options: &Options, scratch: &Path) -> Result<u8> {
    let verbose = listing.jobs.iter().any(|job| job.has("-v"));
    for line in &listing.remarks {
        if verbose || line.contains("warning: ") || line.contains("note: ") {
            eprintln!("{line}");
        }
    }
    let mut status = 0;
    let mut missing: Vec<&OsStr> = Vec::new();
    for job in &listing.jobs {
        if missing.iter().any(|file| job.has(file)) {
            missing.extend(job.value("-o"));
            continue;
        }
        if verbose {
            eprintln!("{}", job.verbose());
        }
        let ended =
            if job.optimises_source() { compile(job, options, scratch)? } else { execute(job)? };
        if ended != 0 {
            status = if status == 0 { ended } else { status };
            missing.extend(job.value("-o"));
            discard(job.value("-o"));
        }
    }
    Ok(status)
}

/// Removes a failed job's output, so that make does not take it for current.
fn discard(output: Option<&OsStr>) {
    if let Some(path) = output.filter(|&path| path != "-" && Path::new(path).is_file()) {
        let _ = fs::remove_file(path);
    }
}

fn execute(job: &Job) -> Result<u8> {
    let mut command = job.command();
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    if !status.success() && (!job.is_clang() || status.code().is_none()) {
        eprintln!("lxform: error: {program} failed with {status} (use -v to see invocation)");
    }
    Ok(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1))
}

fn compile(job: &Job, options: &Options, scratch: &Path) -> Result<u8> {
    let (bitcode, record) = (scratch.join("module.bc"), scratch.join("remarks.yaml"));
    let (front, back) = job.split(&bitcode)?;
    let status = execute(&front)?;
    if status != 0 {
        return Ok(status);
    }
    fs::write(&record, "")?;
    let status = contained(|| transform(job, options, &bitcode, &record).map(|()| 0));
    if status != 0 {
        // A schedule is an order. Anything else is an offer, and the build can do without.
        if options.schedule.is_some() {
            return Ok(status);
        }
        let source = job.args().last().map(|it| it.display().to_string()).unwrap_or_default();
        eprintln!("lxform: warning: compiling {source} with its loops as they are");
    }
    let status = execute(&back)?;
    let yaml = job.value("-opt-record-format").is_none_or(|format| format == "yaml");
    if let Some(file) = job.value("-opt-record-file").filter(|_| yaml && status == 0) {
        let mut file = OpenOptions::new().append(true).open(file)?;
        file.write_all(&fs::read(&record)?)?;
    }
    Ok(status)
}

/// Rewrites `bitcode`, prints the remarks that the job asks for, and saves them in `record`.
fn transform(job: &Job, options: &Options, bitcode: &Path, record: &Path) -> Result<()> {
    let module = input::read(&fs::read(bitcode)?, "clang's output")?;
    let hot = job.has("-fdiagnostics-show-hotness");
    let profile = Profile::new(&if hot { module.sites() } else { Vec::new() });
    let outcome = driver::optimise(&module, options)?;

    let matches =
        |passes: &str, remark: &Remark| Regex::new(passes).is_ok_and(|it| it.is_match(remark.pass));
    let mut records: Vec<_> = outcome.remarks.iter().map(|it| profile.record(it)).collect();
    for record in &records {
        let flag = record.remark.kind.clang_flag();
        let passes = job.joined(&format!("{flag}=")).or(job.has(flag).then_some(""));
        if passes.is_some_and(|passes| matches(passes, record.remark)) {
            eprintln!("{}", record.as_clang_prints());
        }
    }
    if let Some(passes) = job.value("-opt-record-passes") {
        records.retain(|record| matches(&passes.to_string_lossy(), record.remark));
    }
    fs::write(record, llvm::write_remarks(&records, false))?;
    if outcome.changed {
        output::write(Some(bitcode), &module.to_bitcode())?;
    }
    Ok(())
}
