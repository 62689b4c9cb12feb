//! When each statement instance runs: the schedule tree, the steps that rewrite it, their text, and
//! the one check of legality.

mod judge;
mod order;
mod step;
mod steps;
mod storage;
mod syntax;
mod tree;
mod witness;

pub use judge::{Illegal, Legal, check};
pub use order::Placed;
pub use step::{Side, Step, StepError};
pub use storage::{Dimension, Storage};
pub use syntax::{Line, SyntaxError, parse};
pub use tree::{Band, BandKind, Leaf, Node, Schedule};
pub use witness::{Instance, Witness};
