//! LLVM's own programs: finding them, and running them.

mod jobs;
pub mod opt;
pub mod source;
pub mod wrapper;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt, fs};

use crate::llvm::{MAJOR as LLVM_MAJOR, process};

/// Where the programs of the LLVM that lxform was built against are.
const LLVM_BINDIR: &str = env!("LXFORM_LLVM_BINDIR");

/// A program that lxform runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Clang,
    Flang,
    Opt,
    Profdata,
}

/// Why a tool cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("cannot find {0}-{LLVM_MAJOR} or {0}: {hint}", hint = .0.hint())]
    Missing(Tool),
    #[error("{variable} is `{path}`, which does not run as {0}", variable = .0.variable(), path = .1.display())]
    Unusable(Tool, PathBuf),
    #[error("`{}` is version {found}, but lxform needs {tool} {LLVM_MAJOR}: {}", path.display(), tool.hint())]
    WrongVersion { tool: Tool, path: PathBuf, found: u32 },
}

impl Tool {
    /// The program that the tool's variable names; otherwise the first of the right version on
    /// `PATH`, with or without a suffix, or beside the LLVM that lxform was built against.
    pub fn find(self) -> Result<PathBuf, ToolError> {
        if let Some(chosen) = env::var_os(self.variable()).filter(|value| !value.is_empty()) {
            return self.first_of([chosen.clone()]).map_err(|error| match error {
                ToolError::Missing(tool) => ToolError::Unusable(tool, chosen.into()),
                other => other,
            });
        }
        let built_with = Path::new(LLVM_BINDIR).join(self.to_string());
        let suffixed = format!("{self}-{LLVM_MAJOR}");
        self.first_of([suffixed.into(), self.to_string().into(), built_with.into()])
    }

    fn first_of(
        self,
        candidates: impl IntoIterator<Item = OsString>,
    ) -> Result<PathBuf, ToolError> {
        let mut error = ToolError::Missing(self);
        for path in candidates.into_iter().map(PathBuf::from) {
            match major_version(&path) {
                Some(LLVM_MAJOR) => return Ok(path),
                Some(found) => error = ToolError::WrongVersion { tool: self, path, found },
                None => {}
            }
        }
        Err(error)
    }

    fn variable(self) -> &'static str {
        match self {
            Self::Clang => "LXFORM_CLANG",
            Self::Flang => "LXFORM_FLANG",
            Self::Opt => "LXFORM_OPT",
            Self::Profdata => "LXFORM_PROFDATA",
        }
    }

    fn hint(self) -> String {
        let package = match self {
            Self::Clang => "clang",
            Self::Flang => "flang",
            Self::Opt | Self::Profdata => "llvm",
        };
        format!("install {package}-{LLVM_MAJOR}, or set {} to its path", self.variable())
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Clang => "clang",
            Self::Flang => "flang",
            Self::Opt => "opt",
            Self::Profdata => "llvm-profdata",
        })
    }
}

fn major_version(program: &Path) -> Option<u32> {
    // Asking costs as much as compiling a small file.
    if own_program(program).is_some() {
        return Some(LLVM_MAJOR);
    }
    let banner = banner(Command::new(program).arg("--version"))?;
    let after = |words| Some(banner.split_once(words)?.1);
    let version =
        ["clang version ", "flang version ", "LLVM version "].into_iter().find_map(after)?;
    version.split('.').next()?.parse().ok()
}

/// What a program prints when it is asked about itself.
fn banner(question: &mut Command) -> Option<String> {
    let output = question.stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The file that running `program` would start, with its links followed.
fn locate(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return fs::canonicalize(program).ok();
    }
    let path = env::var_os("PATH")?;
    let mut candidates = env::split_paths(&path).map(|folder| folder.join(program));
    fs::canonicalize(candidates.find(|file| process::may_execute(file))?).ok()
}

/// The real name of `program`, if it belongs to the LLVM that lxform was built against. A folder
/// that is not LLVM's alone, such as `/usr/bin`, proves nothing.
fn own_program(program: &Path) -> Option<String> {
    let (real, folder) = (locate(program)?, fs::canonicalize(LLVM_BINDIR).ok()?);
    let name = real.strip_prefix(&folder).ok()?.to_str()?;
    let is_private = folder.to_str()?.contains(&format!("llvm-{LLVM_MAJOR}/"));
    (is_private || name.ends_with(&format!("-{LLVM_MAJOR}"))).then(|| name.to_owned())
}
