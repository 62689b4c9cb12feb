//! What a run must not leave behind, however it ends: temporary files, and other processes.

use std::ffi::{CString, OsStr};
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use libc::pid_t;
use tempfile::TempDir;

use super::{checked, ended, nameless_file, send};

/// How long a process has to remove its own files before it is killed.
const GRACE: Duration = Duration::from_millis(200);
/// When to give up on a process that cannot be killed.
const PATIENCE: Duration = Duration::from_secs(5);

/// The paths to remove, each ended by a NUL. A supervisor shares the file with its child.
static PATHS: OnceLock<File> = OnceLock::new();

/// A temporary directory that goes even if the run is interrupted or crashes.
pub fn scratch_dir() -> io::Result<TempDir> {
    let directory = tempfile::Builder::new().prefix("lxform").tempdir()?;
    remove_at_end(directory.path())?;
    Ok(directory)
}

/// Has the supervisor, if there is one, remove whatever is at `path` when the run ends.
pub fn remove_at_end(path: &Path) -> io::Result<()> {
    let Some(mut paths) = PATHS.get() else { return Ok(()) };
    paths.write_all(&[path::absolute(path)?.as_os_str().as_bytes(), b"\0"].concat())
}

/// Gives a name to a file that was opened with `O_TMPFILE`.
pub fn link(file: &File, path: &Path) -> io::Result<()> {
    let from = CString::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let to = CString::new(path.as_os_str().as_bytes())?;
    let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
    // SAFETY: both paths are C strings.
    checked(unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) }).map(drop)
}

/// Makes this process the one that tidies up after all that it will start.
pub(super) fn take_charge() -> io::Result<()> {
    let _ = PATHS.set(nameless_file()?);
    // SAFETY: takes no pointer. Descendants that lose their parent become children of this process.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
    Ok(())
}

/// Ends every descendant, and removes the temporary files.
pub(super) fn clear() {
    end_descendants();
    let (Some(mut paths), mut list) = (PATHS.get(), Vec::new()) else { return };
    let _ = paths.rewind().and_then(|()| paths.read_to_end(&mut list));
    for path in list.split(|&byte| byte == 0).map(OsStr::from_bytes) {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
}

fn end_descendants() {
    let (began, mut asked) = (Instant::now(), Vec::new());
    while let (Ok(reaped), true) = (ended(-1), began.elapsed() < PATIENCE) {
        if reaped.is_some() {
            continue;
        }
        for child in running_children() {
            if began.elapsed() > GRACE {
                send(child, libc::SIGKILL);
            } else if !asked.contains(&child) {
                send(child, libc::SIGTERM);
                asked.push(child);
            }
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn running_children() -> impl Iterator<Item = pid_t> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    processes.filter(|&process| matches!(ended(process), Ok(None)))
}
