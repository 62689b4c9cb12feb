//! How a run ends: with a status and at most a message, never with a signal or a backtrace.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe, PanicHookInfo};

use anyhow::Result;

use crate::llvm::process::isolate;

/// A mistake in the command line that the parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub &'static str);

/// Runs `work` in a child process, and ends with its status. Returns only if there can be no child.
pub fn contained(work: impl FnOnce() -> Result<u8>) -> u8 {
    let report = |crash: isolate::Crash| failure(&crash.into());
    report(isolate::supervise(|| status_of(work), report).into())
}

/// Runs `work`, reports its error or panic, and returns the exit status.
pub fn status_of(work: impl FnOnce() -> Result<u8>) -> u8 {
    panic::set_hook(Box::new(report_panic));
    match panic::catch_unwind(AssertUnwindSafe(work)) {
        Ok(result) => result.unwrap_or_else(|error| failure(&error)),
        Err(payload) => {
            u8::from(!payload.downcast_ref::<String>().is_some_and(|message| unread(message)))
        }
    }
}

fn failure(error: &anyhow::Error) -> u8 {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    if causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe) && isolate::stdout_is_closed()
    {
        return 0;
    }
    let _ = writeln!(io::stderr(), "error: {error:#}");
    if error.is::<Usage>() { 2 } else { 1 }
}

fn report_panic(info: &PanicHookInfo) {
    let message = info.payload_as_str().unwrap_or_default();
    if unread(message) {
        return;
    }
    let place = info.location().map(|location| format!(" at {location}")).unwrap_or_default();
    let _ = writeln!(
        io::stderr(),
        "error: internal error{place}: {message}\nThis is a bug in lxform; please report it, with the input."
    );
    let backtrace = std::backtrace::Backtrace::capture();
    if backtrace.status() == std::backtrace::BacktraceStatus::Captured {
        let _ = write!(io::stderr(), "{backtrace}");
    }
}

/// Whether a panic is only `print!` finding that its reader has gone, as under `| head`.
fn unread(message: &str) -> bool {
    message.starts_with("failed printing to stdout") && isolate::stdout_is_closed()
}
