//! What must keep its order and what must not be promised, checked on the IR since a run may not
//! show it.

use std::fs;

use crate::support::{RAW, Run, ir_of, lxform, repo};

const MODES: [&[&str]; 3] =
    [&["--interchange", "--force"], &["--tile=4", "--force"], &["--auto", "--parallel", "--force"]];

/// The new IR, and all remarks.
fn transform(ir: &str, mode: &[&str]) -> (String, String) {
    let remarks = ["-pass-remarks=.", "-pass-remarks-missed=.", "-pass-remarks-analysis=."];
    let done = lxform().args(mode).args(remarks).run_on(ir);
    (done.text(), done.stderr)
}

/// The bodies of all functions.
fn code(ir: &str) -> Vec<&str> {
    ir.lines().filter(|line| line.starts_with("  ")).collect()
}

/// A nest that walks down columns, with `pragma` on its outer loop.
fn columns(pragma: &str, body: &str) -> String {
    format!(
        "#include <math.h>\n#include <setjmp.h>\n#include <stdio.h>
         double a[64][64], b[64][64], sum; int counts[64][64], total, last;
         volatile int port[64][64]; jmp_buf there; void may_throw(void);
         void f(void) {{\n{pragma}
           for (int j = 0; j < 64; j++) for (int i = 0; i < 64; i++) {{ {body} }}
         }}"
    )
}

#[track_caller]
fn assert_untouched(ir: &str, reason: &str) {
    let plain = lxform().run_on(ir).text();
    for mode in MODES {
        let (after, remarks) = transform(ir, mode);
        assert_eq!(code(&after), code(&plain), "{mode:?}");
        assert!(remarks.contains(reason), "{mode:?}: {remarks}");
    }
}

fn case(name: &str) -> String {
    fs::read_to_string(repo("llvm-ir/order").join(name)).unwrap()
}

#[test]
fn the_nest_is_transformed_when_nothing_pins_it() {
    for mode in MODES {
        let (_, remarks) = transform(&ir_of(&columns("", "a[i][j] += 1;"), RAW), mode);
        assert!(remarks.contains("Schedule: "), "{mode:?}: {remarks}");
    }
}

#[test]
fn volatile_and_atomic_accesses_keep_their_order() {
    let bodies = [
        "port[i][j] = 1;",
        "a[i][j] = port[i][j];",
        "__atomic_store_n(&counts[i][j], 1, __ATOMIC_RELAXED);",
        "a[i][j] = __atomic_load_n(&counts[i][j], __ATOMIC_RELAXED);",
        "__atomic_fetch_add(&counts[i][j], 1, __ATOMIC_RELAXED);",
        "a[i][j] = 1; __atomic_signal_fence(__ATOMIC_SEQ_CST);",
    ];
    for body in bodies {
        assert_untouched(&ir_of(&columns("", body), RAW), "must keep their order");
    }
    assert_untouched(&case("volatile-memset.ll"), "must keep their order");
}

#[test]
fn output_and_assembly_keep_their_order() {
    assert_untouched(&ir_of(&columns("", "putchar(counts[i][j]++);"), RAW), "`putchar`");
    assert_untouched(&ir_of(&columns("", "a[i][j] = 1; __asm__ volatile(\"\");"), RAW), "assembly");
}

#[test]
fn a_pure_call_that_may_not_return_keeps_its_order() {
    assert_untouched(&case("may-not-return.ll"), "`search`");
}

#[test]
fn floating_point_sums_and_errno_keep_their_order() {
    for body in ["sum += a[i][j];", "log(b[i][j]); exp(b[i][j]);"] {
        let ir = ir_of(&columns("", body), RAW);
        let refused = lxform().arg("--schedule=interchange L2 L1").attempt_on(&ir);
        assert!(refused.stderr.contains("illegal"), "{body}: {}", refused.stderr);
        for mode in MODES {
            let (after, remarks) = transform(&ir, mode);
            assert!(!remarks.contains("Loop interchanged"), "{body} {mode:?}: {remarks}");
            assert!(!after.contains("__kmpc_") && !after.contains("reassoc"), "{body} {mode:?}");
        }
    }
}

#[test]
fn without_errno_the_calls_may_move() {
    let flags = [RAW, &["-fno-math-errno"]].concat();
    let ir = ir_of(&columns("", "a[i][j] = log(b[i][j]) + exp(b[i][j]);"), &flags);
    assert!(transform(&ir, MODES[0]).1.contains("Loop interchanged"));
}

#[test]
fn strict_floating_point_exceptions_and_setjmp_are_declined() {
    let strict = columns("#pragma STDC FENV_ACCESS ON", "a[i][j] += 1;");
    assert_untouched(&ir_of(&strict, RAW), "strict floating point");
    let jumps = columns("if (setjmp(there)) return;", "a[i][j] += 1;");
    assert_untouched(&ir_of(&jumps, RAW), "setjmp");
    assert_untouched(&case("invoke.ll"), "Cannot analyse");
}

/// The plan for the nest has `step` in it, unless the pragma is there.
#[track_caller]
fn assert_forbids(pragma: &str, body: &str, mode: &[&str], step: &str) {
    let plan = |pragma| {
        let remarks = transform(&ir_of(&columns(pragma, body), RAW), mode).1;
        remarks.lines().filter(|line| line.contains("Schedule: ")).collect::<String>()
    };
    assert!(plan("").contains(step), "{}", plan(""));
    assert!(!plan(pragma).contains(step), "{pragma}: {}", plan(pragma));
}

#[test]
fn pragmas_forbid_what_they_name() {
    let (auto, two) = (["--auto", "--force"], "a[i][j] += 1; b[i][j] += 2;");
    let product = "for (int k = 0; k < 64; k++) a[j][i] += b[j][k] * b[k][i];";
    let distribute = ["--distribute", "--force"];
    assert_forbids("#pragma clang loop distribute(disable)", two, &distribute, "distribute L1");
    assert_forbids("#pragma clang loop vectorize(disable)", product, &auto, "vectorize");
    assert_forbids("#pragma clang loop vectorize_width(1)", product, &auto, "vectorize");
    assert_forbids("#pragma nounroll_and_jam", product, &auto, "unroll-jam L1");
}

#[test]
fn a_loop_keeps_its_hints_but_not_a_promise_of_independence() {
    let nest = |pragma| ir_of(&columns(pragma, "a[j][i] += a[j][(i + 1) % 64];"), RAW);
    let after = |pragma| transform(&nest(pragma), &["--schedule=reverse L1"]).0;
    assert!(after("#pragma clang loop unroll_count(7)").contains("unroll.count\", i32 7"));
    assert!(!after("#pragma clang loop vectorize(assume_safety)").contains("parallel_accesses"));
}
