//! Independent pieces of work, each in a process of its own, so that a crash loses only one.

use std::collections::HashMap;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;

use super::{checked, fork, nameless_file};

/// Runs `work` on each item, `jobs` at a time. As each ends, `done` gets its position, and the bytes
/// that it made or else how its process ended. This process must have no other children.
pub fn each<T>(
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> Vec<u8>,
    mut done: impl FnMut(usize, Result<Vec<u8>, ExitStatus>),
) -> io::Result<()> {
    let (mut waiting, mut running) = (items.iter().enumerate(), HashMap::new());
    loop {
        for (at, item) in waiting.by_ref().take(jobs - running.len()) {
            let mut answer = nameless_file()?;
            let child = fork(libc::SIGKILL, || {
                let bytes = panic::catch_unwind(AssertUnwindSafe(|| work(item)));
                u8::from(!bytes.is_ok_and(|bytes| answer.write_all(&bytes).is_ok()))
            })?;
            running.insert(child, (at, answer));
        }
        if running.is_empty() {
            return Ok(());
        }
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let child = checked(unsafe { libc::wait(&raw mut status) })?;
        let Some((at, mut answer)) = running.remove(&child) else { continue };
        let (status, mut bytes) = (ExitStatus::from_raw(status), Vec::new());
        answer.rewind()?;
        answer.read_to_end(&mut bytes)?;
        done(at, if status.success() { Ok(bytes) } else { Err(status) });
    }
}
