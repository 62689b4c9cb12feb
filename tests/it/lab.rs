//! `lxform lab`.

use serde_json::{Value, json};

use crate::support::{Done, Run, Scratch, lxform, repo};

const NAIVE: &str = "for (int i = 0; i < N; i++) for (int j = 0; j < M; j++) B[j][i] = A[i][j];";

/// A trans.c that registers a function for each body, the first as the submission.
fn trans_c(helpers: &str, bodies: &[&str]) -> String {
    let (mut functions, mut calls) = (String::new(), String::new());
    for (at, body) in bodies.iter().enumerate() {
        let description = if at == 0 { "Transpose submission" } else { "Other" };
        functions += &format!("void f{at}(int M, int N, int A[N][M], int B[M][N]) {{ {body} }}\n");
        calls += &format!("registerTransFunction(f{at}, \"{description}\");");
    }
    let headers = "#include <stdlib.h>\n#include \"cachelab.h\"";
    format!("{headers}\n{helpers}\n{functions}void registerFunctions() {{ {calls} }}")
}

fn lab(source: &str, flags: &[&str]) -> Done {
    let scratch = Scratch::new();
    scratch.write("trans.c", source);
    scratch.lxform().args(["lab", "trans.c"]).args(flags).attempt()
}

fn report(source: &str) -> Value {
    let done = lab(source, &["-M5", "-N3", "--format=json"]);
    serde_json::from_slice(&done.stdout).expect(&done.stderr)
}

#[test]
fn one_size_prints_the_lines_of_test_trans() {
    let expected = "
Function 0 (2 total)
Step 1: Validating and generating memory traces
Step 2: Evaluating performance (s=5, E=1, b=5)
func 0 (Transpose submission): hits:869, misses:1184, evictions:1152

Function 1 (2 total)
Step 1: Validating and generating memory traces
Validation error at function 1! Run ./tracegen -M 32 -N 32 -F 1 for details.
Skipping performance evaluation for this function.

Summary for official submission (func 0): correctness=1 misses=1184

TEST_TRANS_RESULTS=1:1184
";
    let source = trans_c("", &[NAIVE, ""]);
    for saved in [source.clone(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
        assert_eq!(lab(&saved, &["-M", "32", "-N", "32"]).text(), expected);
    }
}

#[test]
fn a_wrong_absent_or_endless_submission_has_the_labs_results() {
    for (source, status, last) in [
        (trans_c("", &[""]), 0, "\nTEST_TRANS_RESULTS=0:2147483647\n"),
        (trans_c("", &[]), 0, "\nTEST_TRANS_RESULTS=0:0\n"),
        (trans_c("", &["for (;;);"]), 1, "timed out.\nTEST_TRANS_RESULTS=0:0\n"),
    ] {
        let timeout = if status == 1 { "--timeout=2" } else { "--timeout=60" };
        let done = lab(&source, &["-M4", "-N4", timeout]);
        assert!(done.status == Some(status) && done.text().ends_with(last), "{}", done.text());
    }
}

#[test]
fn the_three_sizes_earn_points() {
    let done = lxform().arg("lab").arg(repo("c-tests/cachelab/trans.c")).arg("-A").run();
    assert_eq!(done.stderr, "");
    insta::assert_snapshot!(done.text(), @r"
    func  description           32x32  64x64  61x67
    0     Transpose submission    288   4612   1762
    1     8x8 tiles               344   4724   2119
    2     Row by row             1184   4724   4424

    Cache Lab summary:
                            Points   Max pts      Misses
    Trans perf 32x32           8.0         8         288
    Trans perf 64x64           0.0         8        4612
    Trans perf 61x67          10.0        10        1762
              Total points    18.0        26

    AUTORESULT_STRING=18.0:288:4612:1762
    ");
}

#[test]
fn each_failure_is_explained_and_spares_the_other_functions() {
    let after = |extra| format!("{NAIVE} {extra}");
    let bodies = [
        &after("B[4][1]++;"),
        &after("A[2][4] = B[4][2] = 0;"),
        "B[1 << 30][0] = 0;",
        "exit(0);",
        NAIVE,
    ];
    let report = report(&trans_c("", &bodies));
    let result = |at: usize| &report["functions"][at]["results"][0];
    let reasons =
        ["B[4][1] is not A[1][4]", "A[2][4] was changed", "crashed", "instead of returning"];
    for (at, reason) in reasons.into_iter().enumerate() {
        assert!(result(at)["error"].as_str().unwrap().contains(reason), "{}", result(at));
    }
    assert_eq!([&result(0)["correct"], &result(4)["correct"]], [false, true]);
}

#[test]
fn broken_rules_are_warnings() {
    let helpers = "int table[4], calls;
        void six(int p, int q) { int a, b, c, d, e, f; }
        int down(int n) { return n ? down(n - 1) : 0; }";
    let bodies = [
        "int a, b, c, d, e, f; { int g, h, i, j, k, l; } { int m, n; } six(1, 2);",
        "int a, b, c, d, e, f, g; six(1, 2);",
        "int row[8], any[M]; long both; table[1] = calls;",
        "free(malloc(4)); down(2);",
    ];
    let report = report(&trans_c(helpers, &bodies));
    let brief = |warning: &Value| {
        format!(
            "{} {} {}",
            warning["function"],
            warning["rule"],
            warning.get("name").unwrap_or(&warning["count"])
        )
    };
    let warnings = report["warnings"].as_array().unwrap().iter();
    let warnings = warnings.filter(|warning| warning["rule"] != "compiler");
    let mut warnings: Vec<_> = warnings.map(|warning| brief(warning).replace('"', "")).collect();
    warnings.sort();
    let expected = [
        "down recursion null",
        "f1 locals 13",
        "f2 array any",
        "f2 array row",
        "f2 array table",
        "f2 static calls",
        "f2 wide both",
        "f3 malloc malloc",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn the_map_and_the_kept_trace_show_the_misses() {
    let scratch = Scratch::new();
    scratch.write("trans.c", trans_c("", &[NAIVE]));
    let done = scratch.lxform().args(["lab", "-M8", "-N2", "--map", "--keep-traces"]).run();
    insta::assert_snapshot!(done.text(), @r"

    Function 0 (1 total)
    Step 1: Validating and generating memory traces
    Step 2: Evaluating performance (s=5, E=1, b=5)
    func 0 (Transpose submission): hits:15, misses:22, evictions:19

    A
    oXXXX...
    o....XXX

    B
    oX
    X.
    X.
    X.
    oX
    .X
    .X
    .X

    . hit   o compulsory   + capacity   X conflict

    Summary for official submission (func 0): correctness=1 misses=22

    TEST_TRANS_RESULTS=1:22
    ");
    let replayed = scratch.lxform().args(["csim", "-s5", "-E1", "-b5", "-ttrace.f0"]).run().text();
    assert!(done.text().replace(',', "").contains(&replayed), "{replayed}");
}

#[test]
fn a_simulator_is_graded_count_by_count() {
    let scratch = Scratch::new();
    scratch.write("trans.c", trans_c("", &[]));
    for name in ["yi", "yi2", "dave", "trans", "long"] {
        scratch.write(&format!("traces/{name}.trace"), " L 10,8\n M 10,8\n");
    }
    std::os::unix::fs::symlink(lxform().get_program(), scratch.path("csim")).unwrap();
    let off = scratch
        .write("off.c", r#"int main(void) { fputs("2 9 0", fopen(".csim_results", "w")); }"#);
    crate::support::llvm_tool("clang")
        .args(["-include", "stdio.h", "-o"])
        .arg(scratch.path("off"))
        .arg(off)
        .run();
    for (program, points) in [("csim", 27.0), ("off", 18.0)] {
        let done = scratch.lxform().args(["lab", "--format=json", "--csim", program]).run();
        let report: Value = serde_json::from_slice(&done.stdout).unwrap();
        assert_eq!([&report["points"], &report["max_points"]], [&json!(points), &json!(53)]);
    }
}

#[test]
fn a_file_that_cannot_be_graded_is_an_error() {
    let many = "void registerFunctions() { for (int i = 0; i < 101; i++) registerTransFunction(0, \"\"); }";
    for (source, message) in [
        ("int x;", "does not define registerFunctions"),
        ("int", "could not compile"),
        (many, "limit is 100"),
    ] {
        let done = lab(source, &[]);
        assert!(done.status == Some(1) && done.stderr.contains(message), "{}", done.stderr);
    }
    assert_eq!(lab("", &["-M257", "-N1"]).status, Some(2));
}

#[test]
fn accesses_that_cannot_be_counted_are_refused_where_they_run() {
    let helpers = "#include <wchar.h>\n#include <string.h>\nwchar_t *(*copy)() = wmemcpy;";
    let each = |action| NAIVE.replace("B[j][i] = A[i][j];", action);
    let bodies = [
        each("wmemcpy(&B[j][i], &A[i][j], 1);"),
        each("copy(&B[j][i], &A[i][j], 1L);"),
        each(r#"__asm__ volatile("" : "=m"(B[j][i]));"#),
        format!("((volatile char *)A)[-31] = 1; {NAIVE}"),
        each("memcpy(&B[j][i], &A[i][j], sizeof(int));"),
        format!(r#"if (M > 99) wmemcpy(*B, *A, 1); printf("%d\n", M); {NAIVE}"#),
        NAIVE.into(),
    ];
    let report = report(&trans_c(helpers, &bodies.each_ref().map(String::as_str)));
    let result = |at: usize| &report["functions"][at]["results"][0];
    let reasons = ["calls wmemcpy", "lead to wmemcpy", "inline assembly", "harness's own"];
    for (at, reason) in reasons.into_iter().enumerate() {
        assert!(result(at)["error"].as_str().unwrap().contains(reason), "{}", result(at));
    }
    let accesses =
        |at| ["hits", "misses"].map(|key| result(at)[key].as_u64().unwrap()).iter().sum::<u64>();
    assert_eq!([4, 5, 6].map(accesses), [2 * 15 + 5_u64; 3]);
}

#[test]
fn each_jump_through_a_table_is_a_load() {
    let switch = |cases: usize| {
        let cases: String = (0..cases).map(|at| format!("case {at}: t += {at}; break;")).collect();
        format!("int t = 0; for (int k = 0; k < 9; k++) switch (k) {{ {cases} }} (void)t; {NAIVE}")
    };
    let report = report(&trans_c("", &[&switch(4), &switch(6)]));
    let count = |at: usize, key| report["functions"][at]["results"][0][key].as_u64().unwrap();
    assert_eq!([0, 1].map(|at| count(at, "hits") + count(at, "misses")), [35, 35 + 6]);
    assert_eq!(report["warnings"].as_array().unwrap().len(), 1, "{}", report["warnings"]);
}
