//! Standing in for another program while it runs, and answering its requests meanwhile.

use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use libc::pid_t;

use super::signals::Signals;
use super::{checked, depend_on, ended, fork, kill_and_wait, readable, send, user};

/// A request to stop that went to the whole process group has reached the program too, and a
/// second would cut its tidying short. So one is passed on only if the program outlasts this.
const RELAY_DELAY: Duration = Duration::from_millis(50);

/// What answers a program's requests.
pub trait Service {
    /// Where the requests arrive.
    fn listener(&self) -> &UnixListener;
    /// Answers one, in a process of its own. It must not unwind.
    fn answer(&self, connection: &UnixStream);
    /// Hears that such a process was killed. Its connection is still open.
    fn crashed(&self, status: ExitStatus);
}

/// Runs `program` to its end. Whoever stops or kills this process does the same to the program.
pub fn attend(mut program: Command, service: &impl Service) -> io::Result<ExitStatus> {
    let signals = Signals::catch()?;
    let (usual, parent) = (signals.usual(), std::process::id());
    // SAFETY: the closure only makes system calls.
    unsafe {
        program.pre_exec(move || {
            usual.restore();
            depend_on(parent, libc::SIGKILL)
        })
    };
    let child = program.spawn()?.id() as pid_t;

    let mut workers: Vec<(pid_t, UnixStream)> = Vec::new();
    let mut unsent = None;
    loop {
        let listener = service.listener().as_raw_fd();
        let patience = unsent.map(|_| RELAY_DELAY);
        match readable([signals.as_raw_fd(), listener], patience) {
            [true, _] => unsent = signals.next_request()?.or(unsent),
            [_, true] => {
                // If this fails the connection closes, and the program does without an answer.
                let _ = service.listener().accept().and_then(|(connection, _)| {
                    check_peer(&connection)?;
                    let worker = fork(libc::SIGKILL, || {
                        usual.restore();
                        workers.clear();
                        service.answer(&connection);
                        0
                    })?;
                    workers.push((worker, connection));
                    Ok(())
                });
            }
            _ => unsent.take().into_iter().for_each(|request| send(child, request)),
        }
        workers.retain(|&(worker, _)| {
            let status = ended(worker).ok().flatten();
            if let Some(status) = status.filter(|end| !end.success()) {
                service.crashed(status);
            }
            status.is_none()
        });
        if let Some(status) = ended(child)? {
            workers.iter().for_each(|&(worker, _)| kill_and_wait(worker));
            return Ok(status);
        }
    }
}

/// Fails unless the other end belongs to the same user.
fn check_peer(connection: &UnixStream) -> io::Result<()> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of_val(&peer) as libc::socklen_t;
    let (socket, to) = (connection.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `peer` has `size` bytes, and both outlive the call.
    checked(unsafe {
        libc::getsockopt(socket, libc::SOL_SOCKET, libc::SO_PEERCRED, to, &raw mut size)
    })?;
    if peer.uid == user() { Ok(()) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}
