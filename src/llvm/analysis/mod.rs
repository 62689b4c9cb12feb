//! Questions that LLVM's own analyses and code generators answer.

pub mod contraction;
pub mod demangle;
pub mod loops;
pub mod rounding;
pub mod spelling;
pub mod target;
