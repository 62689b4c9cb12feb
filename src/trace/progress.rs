//! Showing a long run's progress, where stderr is a terminal.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;

/// Shorter runs show nothing.
const QUIET: Duration = Duration::from_millis(500);

/// A count of accesses, which leaves the screen when dropped.
pub struct Progress {
    bar: ProgressBar,
    began: Instant,
    accesses: u64,
}

impl Progress {
    pub fn new(function: &str) -> Self {
        let template = "{spinner} running {prefix}: {human_pos} accesses in {elapsed}";
        let bar = crate::progress::bar(template, u64::MAX).with_prefix(function.to_owned());
        Self { bar, began: Instant::now(), accesses: 0 }
    }

    pub fn add(&mut self, accesses: usize) {
        self.accesses += accesses as u64;
        if self.began.elapsed() > QUIET {
            self.bar.set_position(self.accesses);
        }
    }
}
