//! The pipeline: from a module and options to a changed module and remarks.

mod options;

pub use options::Options;

use crate::llvm::Module;
use crate::report::remark::Remark;

/// What a run did.
#[derive(Debug, Default)]
pub struct Outcome {
    pub remarks: Vec<Remark>,
    /// Whether any loop was rewritten.
    pub changed: bool,
}

/// Why a run failed. A nest that is merely declined is no failure.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the optimised IR is not valid, which is a fault in lxform: {0}")]
    InvalidOutput(String),
}

/// Transforms `module` in place.
pub fn optimise(module: &Module, options: &Options) -> Result<Outcome, Error> {
    if !options.keep_optnone {
        module.functions().iter().for_each(|function| function.remove_attribute("optnone"));
    }
    module.verify().map_err(Error::InvalidOutput)?;
    Ok(Outcome::default())
}
