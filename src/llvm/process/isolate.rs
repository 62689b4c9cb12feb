//! Running work in a child process, so that a crash in LLVM becomes a message.
//!
//! LLVM's readers trust their input: damaged bitcode can make them fault, abort or ask for all of
//! memory, and nothing in the same process can recover from that.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;

use super::signals::{ORPHANED, Signals};
use super::{checked, end_as, ended, fork, limit, litter, nameless_file, send};

/// In a child, a file that its parent reads once it has ended. It is empty except [`during`]
/// risky work, when it holds a verdict, a NUL, and what has been written to stderr since.
static LAST_WORDS: Mutex<Option<File>> = Mutex::new(None);

/// How a child failed to return.
#[derive(Debug, thiserror::Error)]
pub enum Crash {
    #[error("{verdict}{}{}", if stderr.is_empty() { "" } else { "\n" }, stderr)]
    During { verdict: String, stderr: String },
    #[error("lxform was killed, perhaps for lack of memory")]
    Killed,
    #[error("lxform crashed ({0}); this is a bug, unless the input is damaged")]
    Signal(ExitStatus),
    #[error("cannot start a process: {0}")]
    Os(#[from] io::Error),
}

/// Runs `work`, which must not unwind, in a copy of this process, and ends as it does. If it
/// crashes, `report` gives the status. Returns only if no process can be started.
///
/// A supervisor stands between the two, and clears the [`litter`] however the run ends. It is a
/// process of its own so that it outlives a `kill -9`, and has no children but the run's.
pub fn supervise(work: impl FnOnce() -> u8, report: impl FnOnce(Crash) -> u8) -> io::Error {
    let attempt = || -> io::Result<Infallible> {
        let signals = Signals::catch()?;
        let supervisor = fork(ORPHANED, || in_child(&signals, work).unwrap_or_else(report))?;
        loop {
            if let Some(request) = signals.next_request()? {
                send(supervisor, request);
            }
            if let Some(status) = ended(supervisor)? {
                end_as(status);
            }
        }
    };
    let Err(error) = attempt();
    error
}

fn in_child(signals: &Signals, work: impl FnOnce() -> u8) -> Result<u8, Crash> {
    litter::take_charge()?;
    let mut words = nameless_file()?;
    let childs_words = words.try_clone()?;
    let child = fork(libc::SIGKILL, || {
        signals.usual().restore();
        if let Ok(mut slot) = LAST_WORDS.lock() {
            *slot = Some(childs_words);
        }
        work()
    })?;
    let status = loop {
        if let Some(request) = signals.next_request()? {
            send(child, libc::SIGKILL);
            litter::clear();
            end_as(ExitStatus::from_raw(request));
        }
        if let Some(status) = ended(child)? {
            break status;
        }
    };
    litter::clear();
    if let Some((verdict, stderr)) = take(&mut words)?.split_once('\0') {
        return Err(Crash::During { verdict: verdict.into(), stderr: stderr.trim().into() });
    }
    match status.code() {
        Some(code) => Ok(u8::try_from(code).unwrap_or(1)),
        None if status.signal() == Some(libc::SIGKILL) => Err(Crash::Killed),
        None => Err(Crash::Signal(status)),
    }
}

/// Runs `work` with at most `memory` bytes of data. If it ends the process, [`supervise`] reports
/// `verdict`. Outside a child, this only runs `work`.
pub fn during<T>(verdict: &str, memory: u64, work: impl FnOnce() -> T) -> io::Result<T> {
    let words = LAST_WORDS.lock().ok().and_then(|slot| slot.as_ref().map(File::try_clone));
    let Some(mut words) = words.transpose()? else { return Ok(work()) };
    let stderr = io::stderr().as_fd().try_clone_to_owned()?;
    write!(words, "{verdict}\0")?;
    send_stderr_to(words.as_raw_fd())?;
    let usual = limit(libc::RLIMIT_DATA, |usual| usual.min(memory))?;

    let result = work();

    limit(libc::RLIMIT_DATA, |_| usual)?;
    send_stderr_to(stderr.as_raw_fd())?;
    if let Some((_, warnings)) = take(&mut words)?.split_once('\0') {
        io::stderr().write_all(warnings.as_bytes())?;
    }
    Ok(result)
}

/// Whether stdout is a pipe or socket that nobody reads any more.
pub fn stdout_is_closed() -> bool {
    let mut stdout = libc::pollfd { fd: libc::STDOUT_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one `pollfd`.
    unsafe { libc::poll(&raw mut stdout, 1, 0) };
    stdout.revents & (libc::POLLERR | libc::POLLHUP) != 0
}

/// Reads the whole file, and empties it.
fn take(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    file.set_len(0)?;
    file.rewind()?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn send_stderr_to(file: RawFd) -> io::Result<()> {
    // SAFETY: descriptor 2 stays open throughout.
    checked(unsafe { libc::dup2(file, libc::STDERR_FILENO) }).map(drop)
}
