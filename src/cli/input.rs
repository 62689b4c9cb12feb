//! Loading the input that the command line names.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::contain::Usage;
use crate::backend::c::Source;
use crate::driver::Options;
use crate::input::{self, ledger};
use crate::llvm::Module;
use crate::toolchain::source;

/// The most IR that one run reads, in GiB.
const MAX_GIB: u64 = 2;

/// Where the IR comes from.
#[derive(Clone, Debug, clap::Args)]
pub struct InputArgs {
    /// LLVM IR (.ll, .bc), or C, C++, Fortran or Rust source; stdin if absent or "-"
    pub input: Option<PathBuf>,
    /// Flags for the compiler, when INPUT is source
    #[arg(last = true, value_name = "COMPILER FLAGS")]
    pub clang_flags: Vec<OsString>,
}

impl InputArgs {
    /// The verified module.
    pub fn load(&self) -> Result<Module> {
        load(self.input.as_deref(), &self.clang_flags)
    }

    /// The options, changed to ask for each changed function as C that can stand in the input.
    pub fn with_c(&self, options: Options) -> Result<Options> {
        let is_c =
            |path: &&Path| path.extension().is_some_and(|kind| kind == "c") && path.is_file();
        let read = |path: &Path| {
            let bytes = File::open(path).map_err(Into::into).and_then(read_all);
            bytes
                .map(|bytes| Source::new(path, bytes).into())
                .with_context(|| format!("cannot read {}", path.display()))
        };
        let source = self.input.as_deref().filter(is_c).map(read).transpose()?;
        Ok(Options { writes_c: true, source, ..options })
    }
}

/// Reads IR from `path` or stdin, or has a compiler make it from source.
pub fn load(path: Option<&Path>, clang_flags: &[OsString]) -> Result<Module> {
    let no_input = "no input: name a file, or pipe IR in. For more, try `lxform --help`";
    ensure!(path.is_some() || !io::stdin().is_terminal(), Usage(no_input));
    ledger::note(path.unwrap_or("-".as_ref()));
    let path = path.filter(|&path| path != "-");
    let source = path.filter(|path| source::is_source(path));
    let stray_flags = "the flags after `--` are for the compiler, which runs only on a source file";
    ensure!(source.is_some() || clang_flags.is_empty(), Usage(stray_flags));

    let name = path.map_or("<stdin>".into(), |path| path.display().to_string());
    let unreadable = || format!("cannot read {name}");
    let file = path.map(File::open).transpose().with_context(unreadable)?;
    let bytes = match (source, file) {
        (Some(source), _) => source::bitcode_of(source, clang_flags)?,
        (None, Some(file)) => read_all(file).with_context(unreadable)?,
        (None, None) => read_all(io::stdin()).with_context(unreadable)?,
    };
    Ok(input::read(&bytes, &name)?)
}

fn read_all(from: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = from.take((MAX_GIB << 30) + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= MAX_GIB << 30, "it is larger than the limit of {MAX_GIB} GiB");
    Ok(bytes)
}
