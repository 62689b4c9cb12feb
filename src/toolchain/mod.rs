//! LLVM's own programs: finding them, and running them.

pub mod clang;
pub mod jobs;
pub mod opt;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fmt};

use regex::Regex;

/// The one release of LLVM whose tools can read what lxform writes.
pub const LLVM_MAJOR: u32 = 22;

/// A program that lxform runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Clang,
    Opt,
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
        if let Some(chosen) = env::var_os(self.variable()).filter(|it| !it.is_empty()) {
            return self.first_of([chosen.clone()]).map_err(|error| match error {
                ToolError::Missing(tool) => ToolError::Unusable(tool, chosen.into()),
                other => other,
            });
        }
        let built_with = Path::new(env!("LXFORM_LLVM_BINDIR")).join(self.to_string());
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
            Self::Opt => "LXFORM_OPT",
        }
    }

    fn hint(self) -> String {
        let package = match self {
            Self::Clang => "clang",
            Self::Opt => "llvm",
        };
        format!("install {package}-{LLVM_MAJOR}, or set {} to its path", self.variable())
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Clang => "clang",
            Self::Opt => "opt",
        })
    }
}

fn major_version(program: &Path) -> Option<u32> {
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:clang|LLVM) version (\d+)\.").expect("a valid pattern"));
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
    VERSION.captures(&String::from_utf8_lossy(&output.stdout))?[1].parse().ok()
}
