//! Why code could not be traced.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use itertools::Itertools;

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("there is no function to run")]
    NoEntry,
    #[error("no function `{0}` is defined")]
    UnknownEntry(String),
    #[error("several functions could be run: choose with --entry among {}", quoted(.0))]
    AmbiguousEntry(Vec<String>),
    #[error(
        "running `{function}` takes a value for {}: add {}",
        quoted(missing),
        missing.iter().map(|name| format!("--arg {name}=N")).join(" ")
    )]
    MissingSize { function: String, missing: Vec<String> },
    #[error(
        "--arg {name} names no numeric argument of `{function}`, and no such global{}",
        hint(known)
    )]
    UnknownArgument { function: String, name: String, known: Vec<String> },
    #[error("--arg {name}={value} does not fit in {bits} bits")]
    OutOfRange { name: String, value: i64, bits: u32 },
    #[error("IR for {target} cannot run on this machine, which is {host}")]
    ForeignTarget { target: String, host: String },
    #[error(
        "the code uses `{0}`, which neither it nor the C and C++ libraries define; llvm-link can join modules"
    )]
    MissingSymbol(String),
    #[error("the code has too many memory accesses to instrument")]
    TooLarge,
    #[error("LLVM cannot run this code: {0}")]
    Llvm(String),
    #[error("the traced code {}{}{}{}", fate(*status), after(last), zeros(*bare), said(stderr))]
    Crash { status: ExitStatus, last: Option<String>, bare: bool, stderr: String },
    #[error(
        "the traced code did not end in {} s{}; if it is not in an endless loop, raise --timeout",
        limit.as_secs_f64(),
        after(last)
    )]
    Timeout { limit: Duration, last: Option<String> },
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn quoted(names: &[String]) -> String {
    let more = if names.len() > 12 { ", ..." } else { "" };
    names.iter().take(12).map(|name| format!("`{name}`")).join(", ") + more
}

fn hint(known: &[String]) -> String {
    if known.is_empty() { String::new() } else { format!("; its arguments are {}", quoted(known)) }
}

fn fate(status: ExitStatus) -> String {
    match status.signal() {
        Some(libc::SIGSEGV | libc::SIGBUS) => "crashed on a bad address or a full stack".into(),
        Some(libc::SIGFPE) => "crashed in an integer division".into(),
        Some(libc::SIGABRT) => "aborted".into(),
        Some(_) => format!("crashed ({status})"),
        None => format!("ended without returning or calling exit ({status})"),
    }
}

fn after(last: &Option<String>) -> String {
    last.as_ref().map(|site| format!(" (last access: {site})")).unwrap_or_default()
}

fn zeros(bare: bool) -> &'static str {
    if bare { "\nIts buffers hold zeros; if it needs other data, call it from a main." } else { "" }
}

fn said(stderr: &str) -> String {
    if stderr.is_empty() { String::new() } else { format!("\nIts stderr ends:\n{stderr}") }
}
