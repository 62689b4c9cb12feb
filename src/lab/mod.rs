//! CS:APP's Cache Lab: its harness for transposes, its rules and its points.

mod compiler;
pub mod grade;
mod harness;
mod map;
mod part_a;
mod points;
mod rules;
mod screen;

pub use compiler::Compiler;
pub use harness::{Attempt, Conditions, Shape, Submission};
pub use map::miss_maps;
pub use part_a::{SIMULATOR_POINTS, SimulatorCase, test_simulator};
pub use points::GRADED;
pub use rules::Violation;

/// The description of the function that is graded.
pub const SUBMISSION: &str = "Transpose submission";
/// What stands for the harness's file, functions and variables. `harness.h` has the same name.
const HARNESS_NAME: &str = "(harness)";
