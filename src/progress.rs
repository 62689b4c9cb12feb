//! Progress bars, which show only on a terminal and leave it when dropped.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, panic, thread};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

/// `template` is in indicatif's notation.
pub fn bar(template: &'static str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is a constant");
    let bar = ProgressBar::new(length).with_style(style.progress_chars("=> "));
    bar.with_finish(ProgressFinish::AndClear)
}

/// A bar for this many items.
pub fn counting(doing: &'static str, items: usize) -> ProgressBar {
    bar("{prefix} [{bar:30}] {pos}/{len}, {eta} left", items as u64).with_prefix(doing)
}

/// The result of `work` for each item, in order, from at most `jobs` threads.
pub fn in_parallel<T: Sync, R: Send>(
    doing: &'static str,
    items: &[T],
    jobs: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let (bar, next) = (counting(doing, items.len()), AtomicUsize::new(0));
    let take_turns = || {
        let turns = iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done = turns.map_while(|at| Some((at, work(items.get(at)?))));
        done.inspect(|_| bar.inc(1)).collect_vec()
    };
    thread::scope(|scope| {
        let threads = (0..jobs.min(items.len())).map(|_| scope.spawn(take_turns)).collect_vec();
        let joined = threads.into_iter().map(|thread| thread.join());
        let done =
            joined.flat_map(|done| done.unwrap_or_else(|payload| panic::resume_unwind(payload)));
        done.sorted_by_key(|&(at, _)| at).map(|(_, result)| result).collect()
    })
}
