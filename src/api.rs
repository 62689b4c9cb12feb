//! The library's public face. Its types hide the internal ones, which are free to change.

use std::fmt;
use std::str::FromStr;

use crate::driver::flags;
use crate::remark::record::Record;
use crate::remark::{self, RemarkKind};
use crate::{driver, input};

/// What to do, written as on the command line: `"--interchange --tile=32".parse()`.
///
/// The default is `--auto`.
#[derive(Clone, Debug)]
pub struct Options(driver::Options);

impl Default for Options {
    fn default() -> Self {
        Self(driver::Options { auto: true, ..Default::default() })
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self, Error> {
        flags::parse_line(line).map(Self).map_err(Error::new)
    }
}

/// Bad options, bad IR or a refused schedule. It prints as the command's message does.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn new(cause: impl fmt::Display) -> Self {
        Self(format!("{cause:#}"))
    }
}

/// The result of [`optimise`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optimised {
    /// The new module, as text IR for LLVM 22.
    pub ir: String,
    /// What was done to each nest, or why nothing was.
    pub remarks: Vec<Remark>,
}

/// One decision about one loop. It prints as opt's remarks do.
#[derive(Clone, Debug)]
pub struct Remark(remark::Remark);

impl Remark {
    /// The transformation, such as `loop-interchange`.
    pub fn pass(&self) -> &str {
        self.0.pass
    }

    /// Whether this tells of a transformation that was applied.
    pub fn applied(&self) -> bool {
        self.0.kind == RemarkKind::Passed
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Record { remark: &self.0, hotness: None }.as_opt_prints())
    }
}

/// Transforms the loops of a module, given as text IR or bitcode.
///
/// LLVM reads `ir` in this process, and damaged input can crash its readers. For input that no
/// compiler wrote, run the `lxform` command, which contains such crashes.
///
/// # Errors
///
/// If `ir` is not valid, or a `--schedule` is refused. A nest that is declined is only a remark.
pub fn optimise(ir: &[u8], options: &Options) -> Result<Optimised, Error> {
    let module = input::read(ir, "<input>").map_err(Error::new)?;
    let outcome =
        driver::optimise(&module, &driver::Options { explains: true, ..options.0.clone() })
            .map_err(Error::new)?;
    let remarks = outcome
        .remarks
        .into_iter()
        .filter(|one| one.name != remark::Remark::EXTENT)
        .map(Remark)
        .collect();
    Ok(Optimised { ir: module.to_text(), remarks })
}
