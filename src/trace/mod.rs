//! The addresses that IR touches, in order, found by running it.
//!
//! ```text
//! module -> instrument -> program -> (child process) -> events -> decode -> accesses
//!              |                                                    |
//!              +------------------- probes -------------------------+-- memory, placement
//! ```
//!
//! The code runs wherever the system puts it. Each address is then translated to a layout that
//! depends on the program alone, so that a trace is the same on every run.

mod decode;
mod entry;
mod error;
mod heap;
mod instrument;
mod memory;
mod placement;
mod probe;
mod program;
mod progress;
mod recorder;
mod score;
mod tracer;

pub use decode::Sink;
pub use entry::{Entry, Selection};
pub use error::TraceError;
pub use memory::{Array, Storage};
pub use placement::{Layout, place};
pub use probe::Site;
pub use program::add_call;
pub use score::{Score, doubts};
pub use tracer::{Run, Setup, Tracer};
