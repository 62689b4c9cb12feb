//! The files that this run of the command reads, so that it writes over none of them.
//!
//! A file is known by its inode, which sees through links and other spellings of its name.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

static INPUTS: Mutex<Vec<((u64, u64), PathBuf)>> = Mutex::new(Vec::new());

/// Records that the run reads `path`, or stdin if that is `-`. Devices and pipes are no concern.
pub fn note(path: &Path) {
    let (file, name) =
        if path == "-" { ("/dev/stdin".as_ref(), "<stdin>".as_ref()) } else { (path, path) };
    if let Some(file) = fs::metadata(file).ok().filter(Metadata::is_file) {
        let mut inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
        inputs.push((identity(&file), name.to_owned()));
    }
}

/// Records a file, or every file in and under a folder. It follows no link to another folder.
pub fn note_tree(path: &Path) {
    note(path);
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder { note_tree(&entry.path()) } else { note(&entry.path()) }
    }
}

/// The name under which the run reads the file at `path`, if it does.
pub fn find(path: &Path) -> Option<PathBuf> {
    let wanted = identity(&fs::metadata(path).ok()?);
    let inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    inputs.iter().find(|(known, _)| *known == wanted).map(|(_, name)| name.clone())
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
