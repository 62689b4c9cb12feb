//! Getting IR from source.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Tool;

/// IR with type-based alias information and the source's names, whose loops no pass has touched.
pub const BEST_IR: [&str; 5] =
    ["-O2", "-Xclang", "-disable-llvm-passes", "-g", "-fno-discard-value-names"];

/// Whether the file's name marks it as C or C++.
pub fn is_source(path: &Path) -> bool {
    let known = ["c", "i", "cc", "cp", "cpp", "cxx", "c++", "ii"];
    path.extension().is_some_and(|it| known.iter().any(|known| it.eq_ignore_ascii_case(known)))
}

/// Compiles `source` to bitcode. `flags` override the defaults; diagnostics go to stderr.
pub fn bitcode_of(source: &Path, flags: &[OsString]) -> Result<Vec<u8>> {
    let clang = Tool::Clang.find()?;
    // clang has no way to end its options, and reads `@name` as a file of more of them.
    let like_option = matches!(source.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
    let mut command = Command::new(&clang);
    command.args(BEST_IR).args(flags).args(["-c", "-emit-llvm", "-o", "-"]);
    command.arg(Path::new(if like_option { "." } else { "" }).join(source));
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {}", clang.display()))?;
    ensure!(output.status.success(), "clang could not compile {}", source.display());
    Ok(output.stdout)
}
