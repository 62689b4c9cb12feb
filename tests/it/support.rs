//! What the tests share: running commands, and getting from C to a program's output.

use std::ffi::OsStr;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// Flags for the recommended IR: optimisable, but not yet optimised.
pub const RAW: &[&str] = &["-O2", "-Xclang", "-disable-llvm-passes", "-gline-tables-only"];

/// The binary under test: the one that cargo built, unless `LXFORM` names another.
pub fn lxform() -> Command {
    Command::new(std::env::var_os("LXFORM").unwrap_or(env!("CARGO_BIN_EXE_lxform").into()))
}

/// The pass plugin, which cargo builds beside the test binary.
pub fn plugin() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("liblxform.so")
}

/// A program of the LLVM that lxform was built against, such as `clang` or `opt`.
pub fn llvm_tool(name: &str) -> Command {
    Command::new(Path::new(env!("LXFORM_LLVM_BINDIR")).join(name))
}

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// How a command ended.
#[derive(Debug)]
pub struct Done {
    /// The exit status, or `None` after a signal.
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Done {
    /// Stdout as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

/// Ways to run a command to its end.
pub trait Run {
    /// Runs with this stdin, whatever the outcome.
    fn attempt_on(&mut self, stdin: impl AsRef<[u8]>) -> Done;

    /// Runs with this stdin, and fails the test unless the status is 0.
    fn run_on(&mut self, stdin: impl AsRef<[u8]>) -> Done;

    /// Runs with an empty stdin, whatever the outcome.
    fn attempt(&mut self) -> Done {
        self.attempt_on("")
    }

    /// Runs with an empty stdin, and fails the test unless the status is 0.
    #[track_caller]
    fn run(&mut self) -> Done {
        self.run_on("")
    }
}

impl Run for Command {
    fn attempt_on(&mut self, stdin: impl AsRef<[u8]>) -> Done {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(stdin.as_ref()).unwrap();
        file.rewind().unwrap();
        let output = self.stdin(file).output().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Done { status: output.status.code(), stdout: output.stdout, stderr }
    }

    #[track_caller]
    fn run_on(&mut self, stdin: impl AsRef<[u8]>) -> Done {
        let done = self.attempt_on(stdin);
        assert_eq!(done.status, Some(0), "{self:?}\n{}{}", done.text(), done.stderr);
        done
    }
}

/// A directory that is removed when the test ends.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    /// Creates a file, and the folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// lxform, started in this directory.
    pub fn lxform(&self) -> Command {
        let mut command = lxform();
        command.current_dir(self.dir());
        command
    }
}

/// The text IR of a C or C++ file.
pub fn ir_of_file(source: impl AsRef<OsStr>, flags: &[&str]) -> String {
    llvm_tool("clang").args(flags).args(["-w", "-S", "-emit-llvm", "-o-"]).arg(source).run().text()
}

/// The text IR of C source, which may include `check.h`.
pub fn ir_of(source: &str, flags: &[&str]) -> String {
    let mut clang = llvm_tool("clang");
    clang.args(flags).arg("-I").arg(repo("c-tests/nests"));
    clang.args(["-w", "-S", "-emit-llvm", "-o-", "-xc", "-"]).run_on(source).text()
}

/// Compiles IR with these flags, runs the program, and returns what it printed.
pub fn output_of(ir: impl AsRef<[u8]>, flags: &[&str]) -> String {
    let scratch = Scratch::new();
    let program = scratch.path("program");
    llvm_tool("clang").args(["-w", "-xir", "-", "-lm", "-o"]).arg(&program).args(flags).run_on(ir);
    Command::new(program).run().text()
}
