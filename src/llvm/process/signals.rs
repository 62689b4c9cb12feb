//! Reading signals as events, so that a process can tidy up before it obeys one.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::ptr::{null, null_mut};

use super::checked;

/// What a supervisor is sent when its parent ends. Unlike the others, it is never left ignored.
pub const ORPHANED: c_int = libc::SIGUSR1;
/// The ways in which terminals, `timeout` and build tools ask a process to stop.
const REQUESTS: [c_int; 5] =
    [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGALRM];

/// While this lives, requests to stop and the ends of children wait in a queue.
pub struct Signals {
    queue: File,
    usual: Mask,
}

/// A set of blocked signals.
#[derive(Clone, Copy)]
pub struct Mask(libc::sigset_t);

impl Signals {
    /// A request that is being ignored, as under `nohup`, stays so.
    pub fn catch() -> io::Result<Self> {
        let requests = REQUESTS.into_iter().filter(|&signal| !is_ignored(signal));
        let caught = set_of(requests.chain([libc::SIGCHLD, ORPHANED]));
        let mut usual = set_of([]);
        // SAFETY: the sets outlive the calls, and the new descriptor has no other owner. An
        // inherited "ignore" for SIGCHLD would discard the children's statuses.
        let queue = unsafe {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            let queue = checked(libc::signalfd(-1, &raw const caught, libc::SFD_CLOEXEC))?;
            libc::sigprocmask(libc::SIG_BLOCK, &raw const caught, &raw mut usual);
            File::from_raw_fd(queue)
        };
        Ok(Self { queue, usual: Mask(usual) })
    }

    /// Waits for a signal, and returns it if it is a request to stop.
    pub fn next_request(&self) -> io::Result<Option<c_int>> {
        let mut record = [0; size_of::<libc::signalfd_siginfo>()];
        (&self.queue).read_exact(&mut record)?;
        let [a, b, c, d, ..] = record;
        Ok(Some(c_int::from_ne_bytes([a, b, c, d])).filter(|&signal| signal != libc::SIGCHLD))
    }

    /// The mask from before, for children to go back to.
    pub fn usual(&self) -> Mask {
        self.usual
    }
}

impl AsRawFd for Signals {
    fn as_raw_fd(&self) -> RawFd {
        self.queue.as_raw_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.usual.restore();
    }
}

impl Mask {
    pub fn restore(self) {
        // SAFETY: the set outlives the call.
        unsafe { libc::sigprocmask(libc::SIG_SETMASK, &raw const self.0, null_mut()) };
    }
}

pub fn set_of(signals: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: a set is plain bits, and outlives the calls.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&raw mut set);
        for signal in signals {
            libc::sigaddset(&raw mut set, signal);
        }
        set
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: an action is plain data, and outlives the call.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
