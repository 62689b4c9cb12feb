//! The commands that clang's driver would run, as `clang -###` prints them.
//!
//! Asking the driver, and not parsing its hundreds of options, is what lets `lxform cc` accept
//! every command line that clang does.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path};
use std::process::Command;
use std::{fs, io};

use serde_json::json;

/// The `-cc1` options that choose what a compilation produces, where that involves code.
const ACTIONS: [&str; 4] = ["-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc"];
const LANGUAGES: [&str; 4] = ["c", "c++", "cpp-output", "c++-cpp-output"];
/// Options, each with a value, whose files are the front end's to write.
const FRONT_END_FILES: [&str; 3] =
    ["-dependency-file", "-header-include-file", "-serialize-diagnostic-file"];

/// One command: the program, then its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job(Vec<OsString>);

/// What `clang -###` printed.
#[derive(Debug, Default)]
pub struct Listing {
    pub jobs: Vec<Job>,
    /// The other lines: the driver's version, and its warnings.
    pub remarks: Vec<String>,
}

impl Listing {
    pub fn parse(mut text: &[u8]) -> Self {
        let mut listing = Self::default();
        while !text.is_empty() {
            let words: Vec<_> = std::iter::from_fn(|| quoted_word(&mut text)).collect();
            let end = text.iter().position(|&byte| byte == b'\n').unwrap_or(text.len());
            if words.is_empty() {
                listing.remarks.push(String::from_utf8_lossy(&text[..end]).into_owned());
            } else {
                listing.jobs.push(Job(words));
            }
            text = text.get(end + 1..).unwrap_or_default();
        }
        listing
    }
}

/// Takes a space and a word in double quotes, in which a backslash protects the next byte.
fn quoted_word(text: &mut &[u8]) -> Option<OsString> {
    let mut bytes = text.strip_prefix(b" \"")?.iter();
    let mut word = Vec::new();
    loop {
        match *bytes.next()? {
            b'"' => break,
            b'\\' => word.push(*bytes.next()?),
            byte => word.push(byte),
        }
    }
    *text = bytes.as_slice();
    Some(OsString::from_vec(word))
}

impl Job {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command.args(self.args());
        command
    }

    pub fn args(&self) -> &[OsString] {
        &self.0[1..]
    }

    pub fn has(&self, flag: impl AsRef<OsStr>) -> bool {
        self.args().iter().any(|arg| arg == flag.as_ref())
    }

    /// The argument after the last `option`.
    pub fn value(&self, option: &str) -> Option<&OsStr> {
        self.0.windows(2).rfind(|pair| pair[0] == option).map(|pair| pair[1].as_os_str())
    }

    /// The rest of the last argument that starts with `prefix`.
    pub fn joined(&self, prefix: &str) -> Option<&str> {
        self.args().iter().rev().find_map(|arg| arg.to_str()?.strip_prefix(prefix))
    }

    /// Whether this is clang itself, which explains its own failures.
    pub fn is_clang(&self) -> bool {
        self.args().first().is_some_and(|mode| mode == "-cc1" || mode == "-cc1as")
    }

    /// The job as `clang -v` shows it, which CMake reads to learn the link line.
    pub fn verbose(&self) -> String {
        let show = |(at, word): (usize, &OsString)| {
            let word = word.to_string_lossy();
            let escaped = word.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
            if at == 0 || word.contains([' ', '"', '\\', '$']) {
                format!(" \"{escaped}\"")
            } else {
                format!(" {word}")
            }
        };
        self.0.iter().enumerate().map(show).collect()
    }

    /// Whether this compiles C or C++ for speed. Builds for debugging or for size keep their loops.
    pub fn optimises_source(&self) -> bool {
        let [.., x, language, _source] = self.args() else { return false };
        let mut levels =
            self.args().iter().rev().filter_map(|arg| arg.to_str()?.strip_prefix("-O"));
        self.has("-cc1")
            && ACTIONS.iter().any(|action| self.has(action))
            && x == "-x"
            && LANGUAGES.iter().any(|known| language == known)
            && levels.next().is_some_and(|level| !["0", "g", "s", "z"].contains(&level))
    }

    /// Splits a job that [`optimises_source`](Self::optimises_source) in two: source to
    /// unoptimised `bitcode`, and `bitcode` to the job's own output. Writes a file beside `bitcode`.
    pub fn split(&self, bitcode: &Path) -> io::Result<(Self, Self)> {
        let (common, source) = self.0.split_at(self.0.len().saturating_sub(3));

        // Of `-o` the last wins, but two actions are an error.
        let mut front = without(common, &["-opt-record-file"]);
        front.retain(|arg| !ACTIONS.iter().any(|action| arg == action));
        let raw = ["-emit-llvm-bc", "-emit-llvm-uselists", "-disable-llvm-passes", "-o"];
        front.extend(raw.map(OsString::from).into_iter().chain([bitcode.into()]));
        front.extend_from_slice(source);

        // A module is named after its file, and sanitizers put that name in the object. So that
        // builds are reproducible, clang reads the bitcode under the source's name.
        let (name, overlay) = (self.module_name(), bitcode.with_extension("overlay"));
        let file =
            json!({"type": "file", "name": name, "external-contents": bitcode.to_string_lossy()});
        let files = json!({"version": 0, "use-external-names": false, "roots": [file]});
        fs::write(&overlay, files.to_string())?;

        let mut back = without(common, &FRONT_END_FILES);
        back.retain(|arg| arg != "-v");
        back.extend(["-ivfsoverlay".into(), overlay.into(), "-x".into(), "ir".into(), name.into()]);
        Ok((Self(front), Self(back)))
    }

    /// The source's path, as nearly as an overlay can spell it.
    fn module_name(&self) -> String {
        let source =
            self.args().last().filter(|&it| it != "-").map_or("<stdin>".as_ref(), Path::new);
        let path = Path::new(self.value("-working-directory").unwrap_or_default()).join(source);
        let name = path.to_string_lossy();
        if path.components().any(|it| it == Component::ParentDir) {
            format!("/{}", path.file_name().unwrap_or_default().display())
        } else {
            name.into_owned()
        }
    }
}

/// `words`, less each of `options` and the value after it.
fn without(words: &[OsString], options: &[&str]) -> Vec<OsString> {
    let mut words = words.iter();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        if options.iter().any(|option| word == option) {
            words.next();
        } else {
            kept.push(word.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_survives() {
        let listing = Listing::parse(b"Target: x\n \"cc\" \"a \\$b\\\"\nc\" \"\"\n \"ld\"");
        assert_eq!(listing.remarks, ["Target: x"]);
        assert_eq!(listing.jobs[0].args(), ["a $b\"\nc", ""]);
        assert_eq!(listing.jobs[1].verbose(), " \"ld\"");
    }
}
