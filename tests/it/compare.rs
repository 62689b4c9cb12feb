//! `lxform compare`, against the real opt.

use serde_json::{Value, json};

use crate::remarks::TWO_NESTS;
use crate::support::{Run, Scratch, ir_of, lxform, repo};

const TRIANGLE: &str = "void triangle(void) {
  for (int j = 0; j < 256; j++)
    for (int i = 0; i <= j; i++) a[i][j] += 1;
}
void single(void) { for (int i = 0; i < 256; i++) a[0][i] += 1; }
";

#[test]
fn each_nest_gets_both_verdicts() {
    let scratch = Scratch::new();
    scratch.write("a.c", format!("{TWO_NESTS}{TRIANGLE}"));
    insta::assert_snapshot!(scratch.lxform().args(["compare", "a.c"]).run().text());
}

#[test]
fn json_covers_several_inputs_and_ir_without_locations() {
    let scratch = Scratch::new();
    scratch.write("a.c", TWO_NESTS);
    scratch.write("plain.ll", ir_of(TWO_NESTS, &["-O0"]));
    let done = scratch.lxform().args(["compare", "a.c", "plain.ll", "--format=json"]).run();
    let answer: Value = serde_json::from_slice(&done.stdout).unwrap();
    assert_eq!(
        answer["total"],
        json!({"nests": 4, "agree": 4, "both": 2, "only_lxform": 0, "only_opt": 0, "illegal": 0})
    );
    assert_eq!(answer["nests"][0]["location"], json!({"file": "a.c", "line": 3, "column": 3}));
    assert_eq!(answer["nests"][2]["location"], Value::Null);
    assert_eq!(answer["nests"][2]["opt"]["interchanged"], true);
}

#[test]
fn an_illegal_swap_by_opt_gets_a_witness() {
    let source = repo("c-tests/nests/keep_memset_spill.c");
    let text = lxform().arg("compare").arg(source).run().text();
    assert!(text.contains("in kernel: only opt") && text.contains("\n  illegal: "), "{text}");
}
