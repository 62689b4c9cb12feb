//! When each statement instance runs: the schedule tree, the steps that rewrite it, their text, and
//! the one check of legality.

mod advice;
mod frame;
mod idle;
mod legality;
mod open;
mod order;
mod parking;
mod permission;
mod step;
mod steps;
mod storage;
mod syntax;
mod tree;
mod witness;

pub use advice::remedies;
pub use frame::{Contents, Frame, Home};
pub use idle::{Idle, idle_steps};
pub use legality::{Illegal, Legal, check};
pub use order::Placed;
pub use step::{Side, Size, Step, StepError};
pub use steps::{Instances, MOST_POINTS, MOST_STAGED, Move, Sequence};
pub use storage::{Phases, Storage};
pub use syntax::{Line, parse, quoted, text};
pub use tree::{Leaf, LoopKind, LoopNode, Node, Schedule, Spot, Tiles, Transfer};
pub use witness::{Instance, Witness};
