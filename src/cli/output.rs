//! Output files that appear whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempPath;

/// As many links as Linux follows.
const MAX_LINKS: usize = 40;

/// A file being written. Dropped before [`commit`](Self::commit), it leaves the old one as it was.
pub struct Output {
    name: String,
    writer: BufWriter<File>,
    /// The draft and the file that it will replace. Devices and pipes are written in place.
    rename: Option<(TempPath, PathBuf)>,
}

impl Output {
    /// Opens `path`, or stdout if it is absent or `-`.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let path = path.filter(|&path| path != "-");
        let name = path.map_or("stdout".into(), |path| path.display().to_string());
        let opened = match path {
            Some(path) => open(path),
            None => io::stdout().as_fd().try_clone_to_owned().map(|it| (it.into(), None)),
        };
        let (file, rename) = opened.with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, writer: BufWriter::new(file), rename })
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
        let Some((draft, path)) = self.rename else { return Ok(()) };
        let renamed = draft.persist(path).map_err(|failure| failure.error);
        renamed.with_context(|| format!("cannot write {}", self.name))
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

fn open(path: &Path) -> io::Result<(File, Option<(TempPath, PathBuf)>)> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        // These name a descriptor, even when they lead to an ordinary file.
        let descriptor = path.starts_with("/dev/fd") || path.starts_with("/proc");
        if descriptor || fs::metadata(&path).is_ok_and(|it| !it.is_file()) {
            return Ok((OpenOptions::new().append(true).open(path)?, None));
        }
        let directory = path.parent().unwrap_or(Path::new(""));
        match fs::read_link(&path) {
            Ok(target) => path = directory.join(target),
            Err(_) => {
                let (file, draft) = draft_in(directory)?;
                if let Ok(old) = fs::metadata(&path) {
                    file.set_permissions(old.permissions())?;
                }
                return Ok((file, Some((draft, path))));
            }
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn draft_in(directory: &Path) -> io::Result<(File, TempPath)> {
    // Opened here so that the mode follows the umask, and an error does not name the draft.
    let draft = tempfile::Builder::new()
        .prefix(".lxform")
        .make_in(directory, |path| File::create_new(path))?;
    Ok(draft.into_parts())
}
