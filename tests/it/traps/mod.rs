//! Programs that were miscompiled once, or that aim at one weak place each.

mod copies;
mod flow;
mod guards;
mod helpers;
mod lanes;
mod open;
mod values;

use crate::support::{Run, ir_of, lxform, output_of};

/// `source` defines `kernel` and `run`, and may use `check.h`. lxform must change it.
#[track_caller]
fn assert_same(source: &str, level: &[&str], mode: &[&str]) {
    let source = format!("#include \"check.h\"\n{source}\nint main(void) {{ run(); report(); }}");
    let before = ir_of(&source, level);
    let mut lxform = lxform();
    lxform.args(["--function=kernel", "-pass-remarks-analysis=lxform", "-pass-remarks-missed=."]);
    let done = lxform.args(mode).run_on(&before);
    assert!(done.stderr.contains("Schedule: "), "{}", done.stderr);
    let expected = output_of(before, &["-O0"]);
    for level in ["-O0", "-O2"] {
        assert_eq!(output_of(&done.stdout, &[level]), expected, "{level}: {}", done.stderr);
    }
}

const SWAP: &[&str] = &["--interchange", "--force"];
