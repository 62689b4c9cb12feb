//! When each statement instance runs: the schedule tree, the steps that rewrite it, their text, and
//! the one check of legality.

mod error;
mod idle;
mod legality;
mod open;
mod operands;
mod order;
mod permission;
mod step;
mod steps;
mod storage;
mod text;
mod tree;

pub use error::StepError;
pub use idle::{Idle, idle_steps};
pub use legality::advice::remedies;
pub use legality::witness::{Instance, Witness};
pub use legality::{Illegal, Legal, check, verdict};
pub use operands::{Spelt, Text, trip_count};
pub use order::Placed;
pub use step::{Anchor, Count, Side, Size, Step, StepOf};
pub use steps::{Instances, MOST_POINTS, MOST_STAGED, Move, Sequence};
pub use storage::frame::{Contents, Frame, Home};
pub use storage::{Phases, Storage};
pub use text::parse::{Line, is_word, parse};
pub use text::print::{quoted, text};
pub use tree::{Leaf, LoopKind, LoopNode, Node, Schedule, Spot, Tiles, Transfer};
