//! Generated C nests do the same before and after, in every mode and from every level.
//!
//! A batch is one translation unit with one [`Setting`]. Its number decides everything in it.

mod hazards;
mod idioms;
mod kernel;
mod setting;
mod source;
mod trial;

use std::ops::Range;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::kernel::Kernel;
use self::setting::{Route, Setting};
use self::trial::{Bench, Fault};

#[derive(Default)]
struct Tally {
    programs: usize,
    transformed: usize,
    failures: usize,
}

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// Prints each failure as it is found, and goes on.
fn run(batches: Range<u64>, size: usize) -> Tally {
    let (bench, mut tally) = (Bench::new(), Tally::default());
    let [any, scheduled, tunable] = [kernel::any_kind(), kernel::scheduled(), kernel::tunable()];
    for batch in batches {
        let config = Config { rng_seed: RngSeed::Fixed(batch), ..Config::default() };
        let (mut runner, setting) = (TestRunner::new(config), Setting::nth(batch));
        let strategy = match setting.route {
            Route::Ir | Route::Wrapper | Route::Source => &any,
            Route::Steps => &scheduled,
            Route::Tuned => &tunable,
        };
        let mut trees: Vec<_> =
            (0..setting.kernels(size)).map(|_| strategy.new_tree(&mut runner).unwrap()).collect();
        let kernels: Vec<_> = trees.iter().map(ValueTree::current).collect();
        let outcome = bench.try_out(&kernels, setting);
        tally.programs += kernels.len();
        tally.transformed += outcome.transformed;
        for fault in outcome.faults {
            tally.failures += 1;
            let at = culprit(&bench, &kernels, setting, &fault);
            let (kernel, fault) = shrink(&bench, &mut trees[at], setting, fault);
            println!("// batch {batch}, k{at}: {}\n// {setting}", fault.kind);
            println!("/* {} */\n{}", fault.detail, source::unit(&[kernel]));
        }
        let Tally { programs, transformed, failures } = tally;
        let share = 100 * transformed / programs;
        eprintln!(
            "batch {batch}: {programs} programs, {transformed} transformed ({share}%), \
             {failures} failed"
        );
    }
    tally
}

/// The kernel to blame, by bisection if the fault does not say.
fn culprit(bench: &Bench, kernels: &[Kernel], setting: Setting, fault: &Fault) -> usize {
    let half = kernels.len() / 2;
    match fault.kernel {
        Some(at) => at,
        None if half == 0 => 0,
        None => match again(bench, &kernels[..half], setting, fault) {
            Some(fault) => culprit(bench, &kernels[..half], setting, &fault),
            None => half + culprit(bench, &kernels[half..], setting, fault),
        },
    }
}

/// The first fault of these kernels that is of the same kind.
fn again(bench: &Bench, kernels: &[Kernel], setting: Setting, known: &Fault) -> Option<Fault> {
    bench.try_out(kernels, setting).faults.into_iter().find(|fault| fault.kind == known.kind)
}

/// The simplest kernel found that fails in the same way.
fn shrink(
    bench: &Bench,
    tree: &mut impl ValueTree<Value = Kernel>,
    setting: Setting,
    fault: Fault,
) -> (Kernel, Fault) {
    let (mut least, mut fails) = ((tree.current(), fault), true);
    let text =
        |kernel: &Kernel| (source::unit(std::slice::from_ref(kernel)), source::steps(kernel));
    let mut trials = variable("FUZZ_SHRINKS", 300);
    while trials > 0 && if fails { tree.simplify() } else { tree.complicate() } {
        let kernel = [tree.current()];
        fails = text(&kernel[0]) == text(&least.0);
        if !fails {
            trials -= 1;
            if let Some(fault) = again(bench, &kernel, setting, &least.1) {
                (least, fails) = ((tree.current(), fault), true);
            }
        }
    }
    least
}

#[test]
fn a_batch_in_each_mode_keeps_its_results() {
    let tally = run(0..setting::MODES.len() as u64, 6);
    assert_eq!(tally.failures, 0);
    assert!(3 * tally.transformed > tally.programs, "too few were transformed to show much");
}

#[test]
#[ignore = "scripts/fuzz runs it"]
fn many_batches_keep_their_results() {
    const SIZE: usize = 50;
    let first = variable("FUZZ_FIRST", 0);
    let (mut end, mut left) = (first, variable("FUZZ_PROGRAMS", 1000));
    while left > 0 {
        left = left.saturating_sub(Setting::nth(end).kernels(SIZE) as u64);
        end += 1;
    }
    assert_eq!(run(first..end, SIZE).failures, 0);
}
