//! The sizes past which a nest is declined. `docs/recognition.md` lists them.

use super::Obstacle;

/// A bound on one kind of thing.
pub struct Limit(pub &'static str, pub usize);

pub const DEPTH: Limit = Limit("levels", 12);
pub const INSTRUCTIONS: Limit = Limit("instructions", 4000);
pub const STATEMENTS: Limit = Limit("statements", 96);
/// One loop has few plans to try, and a helper that is written out in it has many values.
pub const STATEMENTS_OF_ONE_LOOP: Limit = Limit("statements", 256);
pub const ACCESSES: Limit = Limit("distinct accesses", 400);
pub const PARAMETERS: Limit = Limit("run-time sizes", 48);
pub const TESTS: Limit = Limit("conditions around one statement", 16);
pub const CASES: Limit = Limit("cases in a switch", 16);
pub const PIECES: Limit = Limit("cases in the conditions on its counters", 16);
pub const NESTS: Limit = Limit("nests before it in its function", 200);

/// The most sibling nests in one region.
pub const SIBLINGS: usize = 8;
/// The isl operations for one attempt at one region.
pub const OPERATIONS: u32 = 400_000;

impl Limit {
    pub fn check(&self, count: usize) -> Result<(), Obstacle> {
        if count <= self.1 { Ok(()) } else { Err(Obstacle::TooLarge(self.0, self.1)) }
    }
}
