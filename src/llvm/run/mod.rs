//! Running a module in a child process, and listening to what it records.
//!
//! The module defines [`START`] and calls [`RECORD`]. Its events cross in batches through a ring
//! of shared memory, so that the listener works on one batch while the code fills the next, and
//! nothing that the code does to its own memory can harm the listener.

mod child;
mod ring;

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

pub use child::{BUFFER, EXIT, RECORD, REPLACED, START, buffer_lead, main_batch};
pub use ring::Event;
use ring::{Message, Ring};

use super::Module;
use super::process::{kill_and_wait, readable};

/// How much of the end of the code's stderr is kept.
const STDERR_BYTES: usize = 2000;
/// How often the listener is called, with no events, while the code records none.
const TICK: Duration = Duration::from_millis(100);

/// How to start the code.
pub struct Launch<'a> {
    /// The program's arguments, its name first.
    pub argv: &'a [OsString],
    pub stdin: &'a File,
    /// Whether to load the OpenMP runtime, limited to one thread.
    pub openmp: bool,
    /// The tag of the first event, which gives the top and size of the stack.
    pub stack_tag: u32,
    pub timeout: Duration,
}

/// How the code ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// By returning or by `exit`, with every event delivered.
    Exited(i32),
    /// LLVM could not compile or link it.
    NeverStarted,
    /// By a signal, or in a way that lost events, such as `exec`.
    Died(ExitStatus),
    TimedOut,
}

/// Runs `module`, whose stdout is discarded. Returns how it ended, and the end of its stderr.
/// An error from `listen` stops it.
pub fn run<E: From<io::Error>>(
    module: &Module,
    launch: &Launch,
    mut listen: impl FnMut(&[Event]) -> Result<(), E>,
) -> Result<(End, String), E> {
    let ring = Ring::new()?;
    let (mut socket, childs_socket) = UnixStream::pair()?;
    let (mut stderr, childs_stderr) = io::pipe()?;
    // SAFETY: the copy takes only locks of libc, which `fork` resets, and of LLVM, which the
    // program uses from one thread. It never returns, so it drops nothing of ours.
    let mut child = match unsafe { libc::fork() } {
        ..0 => return Err(io::Error::last_os_error().into()),
        0 => unsafe { child::main(module, launch, ring, childs_socket, childs_stderr) },
        id => Child { id, status: None },
    };
    drop((childs_socket, childs_stderr));

    let mut sources = [socket.as_raw_fd(), stderr.as_raw_fd()];
    let (mut started, mut batches, mut said, mut spent) = (false, 0, Vec::new(), Duration::ZERO);
    let mut exited = None;
    let end = loop {
        let began = Instant::now();
        // Asked before polling, so that all it sent while alive is read before the loop ends.
        let ended = child.ended();
        // With nothing left to watch, the process is about to end.
        let patience = if sources == [-1; 2] { Duration::from_millis(1) } else { TICK };
        let ready =
            readable(sources, Some(if ended.is_some() { Duration::ZERO } else { patience }));
        if ready[1] && !keep_tail(&mut stderr, &mut said) {
            sources[1] = -1;
        }
        match ready[0].then(|| Message::receive(&mut socket)) {
            Some(Ok(Message::Started)) => started = true,
            Some(Ok(Message::Batch(length))) => {
                listen(ring.batch(batches, length))?;
                batches += 1;
                // A child that has gone needs no room.
                let _ = socket.write_all(&[0]);
            }
            Some(Ok(Message::Exited(status))) => exited = Some(End::Exited(status)),
            Some(Err(_)) => sources[0] = -1,
            None => listen(&[])?,
        }
        match (exited, ended) {
            (Some(end), _) => break end,
            (_, Some(status)) if ready == [false; 2] => {
                break if started { End::Died(status) } else { End::NeverStarted };
            }
            _ => {}
        }
        // A long wait is the listener's, whose reader may be a pager, and not the code's.
        spent += began.elapsed().min(2 * TICK);
        if spent > launch.timeout {
            break End::TimedOut;
        }
    };
    Ok((end, String::from_utf8_lossy(&said).trim().to_owned()))
}

/// A process that is killed when dropped.
struct Child {
    id: libc::pid_t,
    status: Option<ExitStatus>,
}

impl Child {
    fn ended(&mut self) -> Option<ExitStatus> {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        if self.status.is_none()
            && unsafe { libc::waitpid(self.id, &mut status, libc::WNOHANG) } != 0
        {
            self.status = Some(ExitStatus::from_raw(status));
        }
        self.status
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.status.is_none() {
            kill_and_wait(self.id);
        }
    }
}

/// Reads once, and keeps the last [`STDERR_BYTES`]. Returns whether more may come.
fn keep_tail(from: &mut impl Read, tail: &mut Vec<u8>) -> bool {
    let mut chunk = [0; 1 << 14];
    let count = from.read(&mut chunk).unwrap_or(0);
    tail.extend(&chunk[..count]);
    tail.drain(..tail.len().saturating_sub(STDERR_BYTES));
    count > 0
}
