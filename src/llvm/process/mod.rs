//! Processes and signals: what it takes to survive LLVM's crashes, and to leave nothing behind.
//!
//! Whatever forks here needs a process with no other thread.

mod attend;
pub mod isolate;
pub mod litter;
pub mod pool;
mod signals;

use std::ffi::{CString, c_int, c_uint};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use libc::pid_t;

pub use attend::{Service, attend};

/// Ends this process as another has ended. It spares LLVM's destructors, which take a millisecond.
pub fn end_as(status: ExitStatus) -> ! {
    let _ = io::stdout().flush();
    // SAFETY: the set is initialised before it is read, and outlives the calls.
    unsafe {
        if let Some(signal) = status.signal() {
            let _ = limit(libc::RLIMIT_CORE, |_| 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::sigprocmask(libc::SIG_UNBLOCK, &signals::set_of([signal]), std::ptr::null_mut());
            libc::raise(signal);
        }
        libc::_exit(status.code().unwrap_or(1))
    }
}

/// Has the kernel end this process, without a core file, when it has used this much.
pub fn ration(time: Duration, memory: u64) -> io::Result<()> {
    limit(libc::RLIMIT_CORE, |_| 0)?;
    limit(libc::RLIMIT_CPU, |usual| usual.min(time.as_secs()))?;
    limit(libc::RLIMIT_DATA, |usual| usual.min(memory)).map(drop)
}

/// The user whose rights this process has.
pub fn user() -> u32 {
    // SAFETY: takes no pointer.
    unsafe { libc::geteuid() }
}

/// Whether `path` is a file that this user may run, on a mount that allows it.
pub fn may_execute(path: &Path) -> bool {
    let Ok(name) = CString::new(path.as_os_str().as_bytes()) else { return false };
    // SAFETY: the name is a C string.
    path.is_file() && unsafe { libc::access(name.as_ptr(), libc::X_OK) } == 0
}

/// Whether a library of this process defines the symbol. The C and C++ libraries are among them.
pub fn has_symbol(symbol: &str) -> bool {
    let Ok(name) = CString::new(symbol) else { return false };
    // SAFETY: the name is a C string.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.is_null()
}

/// A file in memory, which programs that this process starts inherit.
pub fn inherited_file() -> io::Result<File> {
    memory_file(0)
}

/// A file in memory where there is such a thing, so that a pipeline needs no writable directory.
pub fn nameless_file() -> io::Result<File> {
    memory_file(libc::MFD_CLOEXEC).or_else(|_| tempfile::tempfile())
}

fn memory_file(flags: c_uint) -> io::Result<File> {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    unsafe { Ok(File::from_raw_fd(checked(libc::memfd_create(c"lxform".as_ptr(), flags))?)) }
}

/// Runs `work`, which must not unwind, in a copy of this process. The copy gets the signal
/// `orphaned` if this process ends first.
fn fork(orphaned: c_int, work: impl FnOnce() -> u8) -> io::Result<pid_t> {
    let parent = std::process::id();
    // SAFETY: with one thread, no lock is held in the copy.
    let child = checked(unsafe { libc::fork() })?;
    if child == 0 {
        let code = if depend_on(parent, orphaned).is_ok() { work() } else { 1 };
        end_as(ExitStatus::from_raw(i32::from(code) << 8));
    }
    Ok(child)
}

/// Asks for `signal` when `parent` ends, and fails if it already has.
fn depend_on(parent: u32, signal: c_int) -> io::Result<()> {
    // SAFETY: takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal) };
    let is_alive = std::os::unix::process::parent_id() == parent;
    if is_alive { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::ESRCH)) }
}

/// How a child has ended, if it has. Fails if there is no such child. -1 stands for any.
fn ended(child: pid_t) -> io::Result<Option<ExitStatus>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let found = checked(unsafe { libc::waitpid(child, &raw mut status, libc::WNOHANG) })?;
    Ok((found != 0).then(|| ExitStatus::from_raw(status)))
}

/// Signals a child that has not been waited for, and whose number is therefore still its own.
fn send(child: pid_t, signal: c_int) {
    // SAFETY: takes no pointer.
    unsafe { libc::kill(child, signal) };
}

pub(super) fn kill_and_wait(child: pid_t) {
    send(child, libc::SIGKILL);
    // SAFETY: the status may be null.
    unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
}

/// Waits for one of the descriptors to have input or to end. It skips negative ones.
pub(super) fn readable(descriptors: [RawFd; 2], patience: Option<Duration>) -> [bool; 2] {
    let patience = patience.map_or(-1, |time| time.as_millis() as c_int);
    let mut polls = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    // SAFETY: the pointer is to two `pollfd`s.
    unsafe { libc::poll(polls.as_mut_ptr(), 2, patience) };
    polls.map(|poll| poll.revents != 0)
}

#[cfg(target_env = "gnu")]
type Resource = libc::__rlimit_resource_t;
#[cfg(not(target_env = "gnu"))]
type Resource = c_int;

/// Changes a soft limit, and returns what it was.
fn limit(resource: Resource, change: impl FnOnce(u64) -> u64) -> io::Result<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives the call.
    checked(unsafe { libc::getrlimit(resource, &raw mut limit) })?;
    let changed = libc::rlimit { rlim_cur: change(limit.rlim_cur), ..limit };
    // SAFETY: `changed` outlives the call.
    checked(unsafe { libc::setrlimit(resource, &raw const changed) })?;
    Ok(limit.rlim_cur)
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
