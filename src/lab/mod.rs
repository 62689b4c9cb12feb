//! CS:APP's Cache Lab: its harness for transposes, its rules and its points.

mod harness;
mod map;
mod part_a;
mod points;
mod rules;

pub use harness::{Attempt, Shape, Submission};
pub use map::miss_maps;
pub use part_a::{SIMULATOR_POINTS, SimulatorCase, test_simulator};
pub use points::GRADED;
pub use rules::{Violation, violations};

/// The description of the function that is graded.
pub const SUBMISSION: &str = "Transpose submission";
