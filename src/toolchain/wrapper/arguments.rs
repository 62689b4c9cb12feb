//! Looking into a compiler's arguments. The compiler itself always gets them as they were given.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::driver::Options;

/// How deep response files are followed. One may name itself.
const MAX_DEPTH: usize = 4;

/// Arguments, with the words of each `@FILE` in its place.
pub struct Arguments(Vec<OsString>);

impl Arguments {
    /// For clang and flang, whose files are quoted as for a shell.
    pub fn of_driver(args: &[OsString]) -> Self {
        fn expand(args: Vec<OsString>, depth: usize) -> Vec<OsString> {
            let words = |arg: OsString| match response_file(&arg).filter(|_| depth < MAX_DEPTH) {
                Some(text) => {
                    let text = String::from_utf8_lossy(&text).replace("\r\n", "\n");
                    let words = shlex::Shlex::new(text.trim_start_matches('\u{feff}'));
                    expand(words.map(OsString::from).collect(), depth + 1)
                }
                None => vec![arg],
            };
            args.into_iter().flat_map(words).collect()
        }
        Self(expand(args.to_vec(), 0))
    }

    /// For rustc, whose files have one argument on each line.
    pub fn of_rustc(args: &[OsString]) -> Self {
        let words = |arg: &OsString| match response_file(arg) {
            Some(text) => String::from_utf8_lossy(&text).lines().map(OsString::from).collect(),
            None => vec![arg.clone()],
        };
        Self(args.iter().flat_map(words).collect())
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|arg| arg == flag)
    }

    /// What follows clang's last `-O`.
    pub fn level(&self) -> String {
        let mut levels = self.0.iter().rev().filter_map(|arg| arg.to_str()?.strip_prefix("-O"));
        levels.next().unwrap_or("0").into()
    }

    /// `options` without what clang's flags forbid.
    pub fn restrict(&self, mut options: Options) -> Options {
        options.no_vectors |= self.forbids(&["vectorize", "tree-vectorize"]);
        options.no_unroll |= self.forbids(&["unroll-loops"]);
        options.no_runtime = self.has("-nostdlib") || self.has("-nodefaultlibs");
        options
    }

    /// Whether the last of clang's `-fNAME` and `-fno-NAME`, under any of these names, is the latter.
    fn forbids(&self, names: &[&str]) -> bool {
        let mut switches = self.0.iter().rev().filter_map(|arg| arg.to_str()?.strip_prefix("-f"));
        let last = switches.find(|switch| names.contains(&switch.trim_start_matches("no-")));
        last.is_some_and(|switch| switch.starts_with("no-"))
    }

    /// The values of an option, each of which follows it or is joined to it. A long option is
    /// joined by `=`.
    pub fn values(&self, option: &str) -> Vec<OsString> {
        let joined = if option.starts_with("--") { format!("{option}=") } else { option.into() };
        let value = |(at, arg): (usize, &OsString)| match arg == option {
            true => self.0.get(at + 1).cloned(),
            false => {
                Some(OsString::from_vec(arg.as_bytes().strip_prefix(joined.as_bytes())?.into()))
            }
        };
        self.0.iter().enumerate().filter_map(value).collect()
    }

    /// The last of the option's [`values`](Self::values).
    pub fn value(&self, option: &str) -> Option<OsString> {
        self.values(option).pop()
    }

    /// The last value of one of rustc's `-C NAME=VALUE` options. It is empty for `-C NAME`.
    pub fn codegen(&self, name: &str) -> Option<String> {
        let settings = self.values("--codegen").into_iter().chain(self.values("-C"));
        settings.rev().find_map(|setting| {
            let setting = setting.to_str()?;
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            (key.replace('_', "-") == name).then(|| value.to_owned())
        })
    }
}

/// A pipe is left for the compiler to read.
fn response_file(arg: &OsStr) -> Option<Vec<u8>> {
    let path = Path::new(OsStr::from_bytes(arg.as_bytes().strip_prefix(b"@")?));
    path.is_file().then(|| fs::read(path).ok())?
}
