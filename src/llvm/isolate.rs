//! Running work in a child process, so that a crash in LLVM becomes a message.
//!
//! LLVM's readers trust their input: damaged bitcode can make them fault, abort or ask for all of
//! memory, and nothing in the same process can recover from that.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;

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

/// Runs `work` in a copy of this process, and returns the status that it returns.
///
/// The process must have no other thread, and `work` must not unwind.
pub fn in_child(work: impl FnOnce() -> u8) -> Result<u8, Crash> {
    let mut words = nameless_file()?;
    let childs_words = words.try_clone()?;
    // SAFETY: with one thread, no lock is held in the copy. An inherited "ignore" for SIGCHLD
    // would discard the child's status.
    let child = unsafe {
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::fork()
    };
    if child == 0 {
        // SAFETY: takes no pointer. Whoever kills the parent means to end the work too.
        #[cfg(target_os = "linux")]
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL)
        };
        if let Ok(mut slot) = LAST_WORDS.lock() {
            *slot = Some(childs_words);
        }
        std::process::exit(work().into());
    }
    let status = wait(checked(child)?)?;
    if let Some((verdict, stderr)) = take(&mut words)?.split_once('\0') {
        return Err(Crash::During { verdict: verdict.into(), stderr: stderr.trim().into() });
    }
    match status.code() {
        Some(code) => Ok(u8::try_from(code).unwrap_or(1)),
        None if status.signal() == Some(libc::SIGKILL) => Err(Crash::Killed),
        None => Err(Crash::Signal(status)),
    }
}

/// Runs `work` with at most `memory` bytes of data. If it ends the process, [`in_child`] reports
/// `verdict`. Outside a child, this only runs `work`.
pub fn during<T>(verdict: &str, memory: u64, work: impl FnOnce() -> T) -> io::Result<T> {
    let words = LAST_WORDS.lock().ok().and_then(|slot| slot.as_ref().map(File::try_clone));
    let Some(mut words) = words.transpose()? else { return Ok(work()) };
    let stderr = io::stderr().as_fd().try_clone_to_owned()?;
    write!(words, "{verdict}\0")?;
    send_stderr_to(words.as_raw_fd())?;
    let limit = limit_data(|usual| usual.min(memory))?;

    let result = work();

    limit_data(|_| limit)?;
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

/// A file in memory where there is such a thing, so that a pipeline needs no writable directory.
fn nameless_file() -> io::Result<File> {
    #[cfg(target_os = "linux")]
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    unsafe {
        if let Ok(file) = checked(libc::memfd_create(c"lxform".as_ptr(), libc::MFD_CLOEXEC)) {
            return Ok(File::from_raw_fd(file));
        }
    }
    tempfile::tempfile()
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

fn wait(child: libc::pid_t) -> io::Result<ExitStatus> {
    let mut status = 0;
    loop {
        // SAFETY: `status` outlives the call.
        match checked(unsafe { libc::waitpid(child, &raw mut status, 0) }) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.map(|_| ExitStatus::from_raw(status)),
        }
    }
}

fn send_stderr_to(file: RawFd) -> io::Result<()> {
    // SAFETY: descriptor 2 stays open throughout.
    checked(unsafe { libc::dup2(file, libc::STDERR_FILENO) }).map(drop)
}

/// Changes the soft limit on data, and returns what it was.
fn limit_data(change: impl FnOnce(u64) -> u64) -> io::Result<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    checked(unsafe { libc::getrlimit(libc::RLIMIT_DATA, &raw mut limit) })?;
    let changed = libc::rlimit { rlim_cur: change(limit.rlim_cur), ..limit };
    // SAFETY: `changed` outlives the call.
    checked(unsafe { libc::setrlimit(libc::RLIMIT_DATA, &raw const changed) })?;
    Ok(limit.rlim_cur)
}

fn checked(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
