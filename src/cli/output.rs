//! Output files that appear whole or not at all, and never in the place of an input.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tempfile::TempPath;

use crate::input::ledger;
use crate::llvm::process::litter;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// A file being written. Dropped before [`commit`](Self::commit), it leaves the old one as it was.
pub struct Output {
    name: String,
    writer: BufWriter<File>,
    /// Devices and pipes are written in place.
    draft: Option<Draft>,
}

/// What will replace a file.
struct Draft {
    /// Absent where the file system lets a draft go without one, so that not even `kill -9` can
    /// leave it behind.
    name: Option<TempPath>,
    directory: PathBuf,
    target: PathBuf,
}

/// The targets of the drafts that are open.
static TARGETS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

impl Output {
    /// Opens `path`, or stdout if it is absent or `-`.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|&path| path != "-");
        let name = path.map_or("stdout".into(), |path| path.display().to_string());
        let opened = match path {
            Some(path) => open(path),
            None => io::stdout()
                .as_fd()
                .try_clone_to_owned()
                .map(|descriptor| (descriptor.into(), None)),
        };
        let (file, draft) = opened.with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, writer: BufWriter::new(file), draft })
    }

    /// Writes `bytes` through to the disk, so that only the renaming is left to fail.
    pub fn fill(&mut self, bytes: &[u8]) -> Result<()> {
        Ok(self.write_all(bytes).and_then(|()| self.flush())?)
    }

    /// An error that names this file, wherever it comes to be reported.
    fn blamed(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", self.name))
    }

    /// Puts the file in place.
    pub fn commit(mut self) -> Result<()> {
        self.fill(&[])?;
        let Some(draft) = self.draft else { return Ok(()) };
        draft.commit(self.writer.get_ref()).with_context(|| format!("cannot write {}", self.name))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes).map_err(|error| self.blamed(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush().map_err(|error| self.blamed(error))
    }
}

/// Writes `bytes` to `path`, or to stdout if it is absent or `-`.
pub fn write(path: Option<&Path>, bytes: &[u8]) -> Result<()> {
    let mut output = Output::create(path)?;
    output.fill(bytes)?;
    output.commit()
}

fn open(path: &Path) -> io::Result<(File, Option<Draft>)> {
    spare_inputs(path)?;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        // These name a descriptor, even when they lead to an ordinary file.
        let descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc");
        if descriptor || fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file()) {
            return Ok((OpenOptions::new().append(true).open(path)?, None));
        }
        let directory = path.parent().unwrap_or(Path::new(""));
        match fs::read_link(&path) {
            Ok(target) => path = directory.join(target),
            Err(_) => {
                let (file, draft) = Draft::open(directory, &path)?;
                if let Ok(old) = fs::metadata(&path) {
                    file.set_permissions(old.permissions())?;
                }
                return Ok((file, Some(draft)));
            }
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn spare_inputs(path: &Path) -> io::Result<()> {
    let refusal = |input: PathBuf| format!("that would overwrite the input {}", input.display());
    ledger::find(path).map_or(Ok(()), |input| Err(io::Error::other(refusal(input))))
}

impl Draft {
    fn open(directory: &Path, path: &Path) -> io::Result<(File, Self)> {
        let directory = fs::canonicalize(Path::new(".").join(directory))?;
        let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let name = path.file_name().filter(|_| !is_folder).ok_or(io::ErrorKind::IsADirectory)?;
        let target = directory.join(name);
        if targets().contains(&target) {
            return Err(io::Error::other("it is named for two outputs"));
        }
        let nameless =
            OpenOptions::new().write(true).custom_flags(libc::O_TMPFILE).open(&directory);
        let (file, name) = match nameless {
            Ok(file) if Path::new("/proc/self/fd").exists() => (file, None),
            _ => hidden(&directory, |path| File::create_new(path))
                .map(|(file, name)| (file, Some(name)))?,
        };
        targets().push(target.clone());
        Ok((file, Self { name, directory, target }))
    }

    fn commit(mut self, file: &File) -> io::Result<()> {
        // The run may have read more files since the draft was opened.
        spare_inputs(&self.target)?;
        let name = match self.name.take() {
            Some(name) => name,
            None => hidden(&self.directory, |path| litter::link(file, path))?.1,
        };
        name.persist(&self.target).map_err(|failure| failure.error)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        targets().retain(|target| *target != self.target);
    }
}

fn targets() -> MutexGuard<'static, Vec<PathBuf>> {
    TARGETS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `make` create a file under an unused name. So the mode follows the umask, and an error does
/// not name the draft.
fn hidden<T>(
    directory: &Path,
    make: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(T, TempPath)> {
    let (made, name) =
        tempfile::Builder::new().prefix(".lxform").make_in(directory, make)?.into_parts();
    litter::remove_at_end(&name)?;
    Ok((made, name))
}
