//! When each statement instance runs: the schedule tree, the steps that rewrite it, their text, and
//! the one check of legality.

mod advice;
mod error;
mod frame;
mod idle;
mod legality;
mod open;
mod operands;
mod order;
mod parking;
mod parse;
mod permission;
mod print;
mod resolve;
mod step;
mod steps;
mod storage;
mod tree;
mod witness;

pub use advice::remedies;
pub use error::StepError;
pub use frame::{Contents, Frame, Home};
pub use idle::{Idle, idle_steps};
pub use legality::{Illegal, Legal, check};
pub use operands::{Spelt, Text};
pub use order::Placed;
pub use parse::{Line, is_word, parse};
pub use print::{quoted, text};
pub use step::{Anchor, Count, Side, Size, Step, StepOf};
pub use steps::{Instances, MOST_POINTS, MOST_STAGED, Move, Sequence};
pub use storage::{Phases, Storage};
pub use tree::{Leaf, LoopKind, LoopNode, Node, Schedule, Spot, Tiles, Transfer};
pub use witness::{Instance, Witness};
