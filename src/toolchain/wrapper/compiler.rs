//! Which compiler a command line means.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::llvm::process;
use crate::toolchain::{Tool, ToolError, locate};

/// The names of drivers that are, or may turn out to be, clang or flang. A target may come before
/// one and a version after it, as in `aarch64-linux-gnu-clang++-22`.
const DRIVERS: [&str; 16] = [
    "clang",
    "clang++",
    "flang",
    "flang-new",
    "cc",
    "c++",
    "gcc",
    "g++",
    "gfortran",
    "f95",
    "mpicc",
    "mpic++",
    "mpicxx",
    "mpif77",
    "mpif90",
    "mpifort",
];

/// How a compiler is given the pass.
#[derive(Clone, Copy, Debug)]
pub enum Family {
    Driver,
    Rustc,
    /// What cargo also sends through its wrapper, and ccache without a compiler.
    Bystander,
}

/// A compiler, and what must come before its arguments.
#[derive(Debug)]
pub struct Compiler {
    family: Family,
    /// ccache, if it is to run the compiler.
    cache: Option<PathBuf>,
    program: PathBuf,
    mode: Option<&'static str>,
}

type Found<'a> = Result<(Compiler, &'a [OsString]), ToolError>;

impl Compiler {
    /// The compiler that lxform's own command line asks for, if any, and the arguments for it.
    ///
    /// That is `lxform cc …`, a link such as `lxform-cc …`, or a launcher: `lxform [ccache] clang …`.
    pub fn asked_for(words: &[OsString]) -> Option<Found<'_>> {
        let (own_name, rest) = words.split_first()?;
        let link = file_name(own_name).and_then(|name| name.strip_prefix("lxform-"));
        if let Some(found) = link.and_then(Self::stand_in) {
            return Some(found.map(|compiler| (compiler, rest)));
        }
        let (first, args) = rest.split_first()?;
        match first.to_str().and_then(Self::stand_in) {
            Some(found) => Some(found.map(|compiler| (compiler, args))),
            None => Self::launched(rest),
        }
    }

    fn stand_in(name: &str) -> Option<Result<Self, ToolError>> {
        let found = match name {
            "cc" => Tool::Clang.find().map(Self::driver),
            "c++" => Tool::Clang.find().map(Self::cxx_beside),
            "fc" => Tool::Flang.find().map(Self::driver),
            _ => return None,
        };
        Some(found)
    }

    fn launched(words: &[OsString]) -> Option<Found<'_>> {
        let (program, args) = words.split_first()?;
        let (path, name) = (Path::new(program), file_name(program)?);
        // An input may be called anything.
        if name.starts_with('-') || path.is_file() && !process::may_execute(path) {
            return None;
        }
        let unversioned = name.trim_end_matches(|letter| matches!(letter, '0'..='9' | '.'));
        let stem = unversioned.strip_suffix('-').unwrap_or(name);
        let is = |known: &str| {
            stem.strip_suffix(known)
                .is_some_and(|target| target.is_empty() || target.ends_with('-'))
        };
        let of = |family| Ok(Self { family, ..Self::driver(path.into()) });
        let found = match stem {
            // The build has lxform both as its launcher and as its compiler.
            "lxform" | "lxform-cc" | "lxform-c++" | "lxform-fc" => return Self::asked_for(words),
            "ccache" => match Self::launched(args) {
                Some(found) => {
                    let cached = |compiler| Self { cache: Some(path.into()), ..compiler };
                    return Some(found.map(|(compiler, args)| (cached(compiler), args)));
                }
                None => of(Family::Bystander),
            },
            "rustc" => of(Family::Rustc),
            "clippy-driver" => of(Family::Bystander),
            // Debian's have only names with a version.
            "clang" if name == program && locate(path).is_none() => Self::stand_in("cc")?,
            "clang++" if name == program && locate(path).is_none() => Self::stand_in("c++")?,
            "flang" if name == program && locate(path).is_none() => Self::stand_in("fc")?,
            _ if DRIVERS.into_iter().any(is) => of(Family::Driver),
            _ => return None,
        };
        Some(found.map(|compiler| (compiler, args)))
    }

    pub(super) fn driver(program: PathBuf) -> Self {
        Self { family: Family::Driver, cache: None, program, mode: None }
    }

    /// clang++ by its own name if it has one, since diagnostics show the name.
    pub(super) fn cxx_beside(clang: PathBuf) -> Self {
        let name = file_name(clang.as_ref()).map(|name| name.replacen("clang", "clang++", 1));
        let twin = clang.with_file_name(name.unwrap_or_default());
        if twin != clang && locate(&twin).is_some_and(|real| Some(real) == locate(&clang)) {
            Self::driver(twin)
        } else {
            Self { mode: Some("--driver-mode=g++"), ..Self::driver(clang) }
        }
    }

    pub(super) fn family(&self) -> Family {
        self.family
    }

    pub(super) fn program(&self) -> &Path {
        &self.program
    }

    /// The command for a build's own work.
    pub(super) fn command(&self) -> Command {
        let Some(cache) = &self.cache else { return self.uncached() };
        let mut command = Command::new(cache);
        command.arg(&self.program).args(self.mode);
        command
    }

    /// The command for a question of lxform's.
    pub(super) fn uncached(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(self.mode);
        command
    }
}

impl fmt::Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.program.display().fmt(f)
    }
}

fn file_name(program: &OsStr) -> Option<&str> {
    Path::new(program).file_name()?.to_str()
}
