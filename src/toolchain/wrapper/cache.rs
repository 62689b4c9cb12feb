//! The user's cache folder, which holds the libraries that the command carries. Nothing depends on
//! it: where it cannot be had, they are offered from memory.

use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fmt};

use crate::driver::Options;
use crate::llvm::relay::{self, Library};
use crate::llvm::{self, process};

/// A library where a compiler that this process starts can load it. Its path needs no quoting.
pub struct Offered {
    path: String,
    _memory: Option<File>,
}

impl Offered {
    pub fn new(library: &Library) -> io::Result<Self> {
        if let Some(path) = stored(library) {
            return Ok(Self { path, _memory: None });
        }
        let mut memory = process::inherited_file()?;
        memory.write_all(library.bytes)?;
        // A compiler cache may tell plugins apart by their dates.
        memory.set_modified(SystemTime::UNIX_EPOCH)?;
        let path = format!("/proc/self/fd/{}", memory.as_raw_fd());
        fs::metadata(&path)?;
        Ok(Self { path, _memory: Some(memory) })
    }
}

impl fmt::Display for Offered {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.path)
    }
}

/// A digest of all that decides what lxform makes of a module: the options, with the text of their
/// schedule, and this program, which is known by its size and date as ccache knows a compiler.
pub fn fingerprint(options: &Options) -> String {
    let program = env::current_exe().and_then(fs::metadata).ok();
    let program = program.map(|file| (file.len(), file.modified().ok()));
    digest((format!("{options:?}"), program, llvm::version(), relay::PLUGIN.name))
}

/// Whether `test` passes. A pass is remembered for as long as `subject` and the plugin are the same.
pub fn passes(subject: impl Hash, test: impl FnOnce() -> bool) -> bool {
    let name = format!("serves-{}", digest((subject, relay::PLUGIN.name, relay::PRELOAD.name)));
    let mark = folder().map(|folder| folder.join(name));
    if mark.as_deref().is_some_and(Path::exists) {
        return true;
    }
    let passed = test();
    if let Some(mark) = mark.filter(|_| passed) {
        let _ = File::create(mark);
    }
    passed
}

fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Builds may race to write the file, and each puts the same bytes in place at once.
fn stored(library: &Library) -> Option<String> {
    let folder = folder()?;
    let path = folder.join(library.name);
    if !fs::read(&path).is_ok_and(|bytes| bytes == library.bytes) {
        let mut draft = tempfile::NamedTempFile::new_in(folder).ok()?;
        draft.write_all(library.bytes).ok()?;
        draft.as_file().set_permissions(Permissions::from_mode(0o700)).ok()?;
        draft.persist(&path).ok()?;
    }
    // A mount may forbid running what is on it.
    process::may_execute(&path).then(|| path.to_str().map(str::to_owned))?
}

/// A folder that only this user can write to, with a plain name.
fn folder() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "/._-+@".contains(letter);
    caches.to_str().filter(|name| name.chars().all(is_plain))?;

    let is_own = |path: &Path| fs::metadata(path).is_ok_and(|found| found.uid() == process::user());
    let folder = caches.join("lxform");
    // Under sudo, HOME may still be another user's.
    for missing in [&caches, &folder].into_iter().filter(|path| !path.exists()) {
        missing.parent().filter(|parent| is_own(parent))?;
        let _ = DirBuilder::new().mode(0o700).create(missing);
    }
    let is_private = fs::metadata(&folder).is_ok_and(|found| found.mode() & 0o022 == 0);
    (is_private && is_own(&caches) && is_own(&folder)).then_some(folder)
}
