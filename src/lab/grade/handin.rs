//! Finding the submissions in a folder, and the two files in each.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

/// The files that are graded.
pub const NAMES: [&str; 2] = ["csim.c", "trans.c"];
const ARCHIVES: [&str; 3] = [".tar", ".tar.gz", ".tgz"];
const MOST_FILE_BYTES: u64 = 1 << 20;
const MOST_ARCHIVE_BYTES: u64 = 256 << 20;
const DEEPEST: usize = 4;

/// What one student handed in: a folder, an archive, or C files.
pub struct Handin {
    pub student: String,
    pub paths: Vec<PathBuf>,
}

/// The submissions in `class`, by name.
pub fn find(class: &Path) -> Result<Vec<Handin>> {
    let (mut all, mut loose) = (Vec::new(), BTreeMap::<String, Vec<PathBuf>>::new());
    for path in entries(class).with_context(|| format!("cannot read {}", class.display()))? {
        let name = file_name(&path);
        if name == "traces" || name == "__MACOSX" || without_suffix(&name, ".csv").is_some() {
            continue;
        }
        let trimmed = |name: &str| name.trim_matches(['-', '_', '.', ' ']).to_owned();
        if let Some(stem) = without_suffix(&name, ".c").filter(|_| !path.is_dir()) {
            let student = ["csim", "trans"].iter().find_map(|part| without_suffix(stem, part));
            loose.entry(trimmed(student.unwrap_or(stem))).or_default().push(path);
        } else {
            let stem = archive_stem(&name).filter(|_| !path.is_dir()).unwrap_or(&name);
            let student = without_suffix(stem, "-handin").unwrap_or(stem).to_owned();
            all.push(Handin { student, paths: vec![path] });
        }
    }
    let own_name = || class.canonicalize().map(|path| file_name(&path)).unwrap_or_default();
    all.extend(loose.into_iter().map(|(student, paths)| Handin {
        student: if student.is_empty() { own_name() } else { student },
        paths,
    }));
    all.sort_by(|a, b| a.student.cmp(&b.student));
    Ok(all)
}

/// The text of each of [`NAMES`], with how deep it lay. The shallowest counts.
#[derive(Default)]
pub struct Sources([Option<(usize, Vec<u8>)>; 2]);

impl Sources {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut sources = Self::default();
        for path in paths {
            let name = file_name(path);
            if path.is_dir() {
                sources.folder(path, 0)?;
            } else if !path.is_file() {
                bail!("{name} is not a file");
            } else if archive_stem(&name).is_some() {
                sources.archive(path, 0)?;
            } else if without_suffix(&name, ".c").is_some() {
                let text = limited(File::open(path)?, &name)?;
                let named = NAMES.iter().position(|ours| without_suffix(&name, ours).is_some());
                let registers = memchr::memmem::find(&text, b"registerFunctions").is_some();
                sources.0[named.unwrap_or(registers.into())] = Some((0, text));
            } else {
                bail!("{name} is no folder, tar file or C file");
            }
        }
        Ok(sources)
    }

    /// Writes the files that there are into `folder`, under the handout's names.
    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let mut present =
            NAMES.iter().zip(&self.0).filter_map(|(name, found)| Some((name, found.as_ref()?)));
        present.try_for_each(|(name, (_, text))| fs::write(folder.join(name), text))
    }

    /// Links are not followed, as they could lead to another student's work.
    fn folder(&mut self, folder: &Path, depth: usize) -> Result<()> {
        let mut archives = Vec::new();
        for path in entries(folder)? {
            let kind = fs::symlink_metadata(&path)?.file_type();
            if kind.is_dir() && depth < DEEPEST {
                self.folder(&path, depth + 1)?;
            } else if kind.is_file() && archive_stem(&file_name(&path)).is_some() {
                archives.push(path);
            } else if kind.is_file() {
                self.offer(&path, depth, || File::open(&path))?;
            }
        }
        let is_incomplete = self.0.iter().any(Option::is_none);
        archives.iter().filter(|_| is_incomplete).try_for_each(|path| self.archive(path, depth + 1))
    }

    /// Nothing is unpacked, so the names in an archive lead nowhere.
    fn archive(&mut self, path: &Path, depth: usize) -> Result<()> {
        let mut read = || -> Result<()> {
            let mut file = BufReader::new(File::open(path)?);
            let bytes: Box<dyn Read> = match file.fill_buf()? {
                [0x1f, 0x8b, ..] => Box::new(flate2::bufread::GzDecoder::new(file)),
                _ => Box::new(file),
            };
            for entry in tar::Archive::new(bytes.take(MOST_ARCHIVE_BYTES)).entries()? {
                let entry = entry?;
                let inner = entry.path()?.into_owned();
                if entry.header().entry_type().is_file() {
                    self.offer(&inner, depth + inner.components().count(), || Ok(entry))?;
                }
            }
            Ok(())
        };
        read().with_context(|| format!("cannot read {}", file_name(path)))
    }

    fn offer<R: Read>(
        &mut self,
        path: &Path,
        depth: usize,
        open: impl FnOnce() -> io::Result<R>,
    ) -> Result<()> {
        let name = file_name(path);
        if let Some(at) = NAMES.iter().position(|ours| name.eq_ignore_ascii_case(ours))
            && self.0[at].as_ref().is_none_or(|(known, _)| depth < *known)
        {
            self.0[at] = Some((depth, limited(open()?, &name)?));
        }
        Ok(())
    }
}

fn limited(file: impl Read, name: &str) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    file.take(MOST_FILE_BYTES + 1).read_to_end(&mut text)?;
    ensure!(
        text.len() as u64 <= MOST_FILE_BYTES,
        "{name} is larger than {} MiB",
        MOST_FILE_BYTES >> 20
    );
    Ok(text)
}

/// What a folder holds that is not hidden, by name.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths: Vec<_> = fs::read_dir(folder)?.map_ok(|entry| entry.path()).try_collect()?;
    Ok(paths.into_iter().filter(|path| !file_name(path).starts_with('.')).sorted().collect())
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn archive_stem(name: &str) -> Option<&str> {
    ARCHIVES.iter().find_map(|suffix| without_suffix(name, suffix))
}

/// In either letter case.
fn without_suffix<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(stem)
}
