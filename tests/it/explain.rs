//! `lxform explain`, as text and JSON.

use serde_json::{Value, json};

use crate::support::{Run, Scratch, llvm_tool, lxform, repo};

const PRODUCT: &str = "int A[3][2], B[2][5], C[3][5];
    void f(void) { for (int i = 0; i < 3; i++) for (int j = 0; j < 5; j++) for (int k = 0; k < 2; k++)
      C[i][j] += A[i][k] * B[k][j]; }";

fn example(name: &str) -> String {
    std::fs::read_to_string(repo("c-tests/explain").join(name)).unwrap()
}

fn text(source: &str, flags: &[&str]) -> String {
    let scratch = Scratch::new();
    scratch.write("x.c", source);
    scratch.lxform().args(["explain", "x.c"]).args(flags).run().text()
}

fn whole(source: &str, flags: &[&str]) -> Value {
    serde_json::from_str(&text(source, &[&["--format=json"], flags].concat())).unwrap()
}

fn region(source: &str, flags: &[&str]) -> Value {
    whole(source, flags)["functions"][0]["regions"][0].take()
}

fn verified(source: &str, schedule: &str) -> Value {
    region(source, &["--verify", "--schedule", schedule])
}

/// One part of each item.
fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

#[test]
fn the_text_is_a_worked_solution() {
    let flags = ["--schedule", "skew j i=1; tile i=4 j=4", "--verify"];
    let masked = regex::Regex::new(r"([<>=]\) +|cycles: )[\d.]+k?( -> [\d.]+k?| +)").unwrap();
    // The cost model's numbers are not this test's concern.
    let text = text(&example("wavefront.c"), &flags);
    insta::assert_snapshot!(masked.replace_all(&text, "${1}N "));
}

#[test]
fn an_illegal_tiling_changes_one_element() {
    let region = verified(&example("diagonal.c"), "tile i=2 j=2");
    let found = &region["verification"];
    assert_eq!(region["decision"]["verdict"], "illegal");
    assert_eq!(each(&found["elements"], "/value/before"), json!([1, 1, 1, 2, 2, 1]));
    assert_eq!(each(&found["elements"], "/value/after"), json!([1, 1, 1, 2, 1, 1]));
    assert_eq!(
        each(&found["elements"], "/differs"),
        json!([false, false, false, false, true, false])
    );
    assert!(region["decision"]["remedies"].to_string().contains("skew"));
    let violation = json!({
        "element": "A[1][3]",
        "source": {"statement": "S1", "iteration": [1, 3], "position": {"before": 3, "after": 5}},
        "sink": {"statement": "S1", "iteration": [2, 2], "position": {"before": 5, "after": 4}},
    });
    assert_eq!(found["violation"], violation);
    for legal in ["tile i=1 j=2", "tile i=2 j=3"] {
        let found = &verified(&example("diagonal.c"), legal)["verification"];
        assert_eq!([&found["edges"], &found["broken_edges"], &found["differing"]], [2, 0, 0]);
    }
}

#[test]
fn tiles_of_a_product_are_counted_in_the_new_loops() {
    let found = &verified(PRODUCT, "tile i=2 j=3 k=2")["verification"];
    assert_eq!(each(&found["tiles"], "/instances/S1"), json!([12, 8, 6, 4]));
    assert_eq!(
        each(&found["tiles"], "/index"),
        json!([[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]])
    );
    assert_eq!([&found["instances"], &found["miscounted"]], [30, 0]);
    assert_eq!(found["order"], "loops");
}

#[test]
fn tiles_of_a_size_read_at_run_time_are_enumerated() {
    let flags = ["--verify", "--schedule", "tile i=b j=b", "--arg", "b=2"];
    let region = region(&PRODUCT.replace("f(void)", "f(int b)"), &flags);
    assert_eq!(each(&region["verification"]["tiles"], "/instances/S1"), json!([8, 8, 4, 4, 4, 2]));
    assert_eq!(region["verification"]["order"], "loops");
    assert!(region["decision"]["code"].as_str().unwrap().contains("jt += b"));
}

#[test]
fn every_order_has_its_vectors_and_verdict() {
    let source = "int A[20][20][20]; void f(int n) { for (int i = 1; i < n; i++)
        for (int j = 1; j < n; j++) for (int k = 1; k < n; k++) A[i][j][k] = A[i-1][j+1][k-1] + 1; }";
    let region = region(source, &[]);
    let orders = &region["nests"][0]["orders"];
    assert_eq!(each(&region["dependences"], "/distance"), json!([[1, -1, 1]]));
    assert_eq!(
        each(&region["loops"], "/parallelism"),
        json!(["sequential", "parallel", "parallel"])
    );
    assert_eq!(each(orders, "/legal"), json!([true, true, false, false, true, true]));
    assert_eq!(each(orders, "/loops/0"), json!(["L1", "L1", "L2", "L2", "L3", "L3"]));
    assert_eq!(orders[3]["vectors"], json!([[">", "<", "<"]]));
    assert!(orders[0]["cycles"].as_u64() < orders[5]["cycles"].as_u64());
}

#[test]
fn skews_and_wavefronts_are_the_textbook_ones() {
    let region_of = region(&example("wavefront.c"), &[]);
    assert_eq!(each(&region_of["dependences"], "/distance"), json!([[1, -1], [0, 1]]));
    let band = &region_of["nests"][0]["bands"][0];
    assert_eq!(band["skew"], json!(["skew L2 L1=1"]));
    assert_eq!(band["wavefront"], json!({"time": "2*i + j", "steps": "22"}));

    let seidel = "double A[99][99]; void f(int m, int n) { for (int t = 0; t < m; t++)
        for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) A[i][j] = A[i-1][j+1] + A[i+1][j+1]; }";
    let band = &region(seidel, &["--interchange"])["nests"][0]["bands"][0];
    assert_eq!(band["skew"], json!(["skew L2 L1=1", "skew L3 L1=1 L2=1"]));
    let tiled = verified(seidel, "skew L2 L1=1; skew L3 L1=1 L2=1; tile L1=2 L2=2 L3=2");
    assert_eq!(tiled["decision"]["verdict"], "transformed");
}

#[test]
fn components_are_marked_parallel_or_sequential() {
    let components = |ahead: &str| {
        let source = format!(
            "int a[99], b[99], c[99], d[99]; void f(int n) {{ for (int i = 1; i < n; i++) {{
             a[i] = b[i] + 1; c[i] = a[i-1] * 2 {ahead}; d[i] = d[i-1] + c[i]; }} }}"
        );
        let list = &region(&source, &[])["graphs"][0]["components"];
        [each(list, "/statements"), each(list, "/parallel")]
    };
    assert_eq!(components("+ a[i+1]"), [json!([["S1", "S2"], ["S3"]]), json!([false, false])]);
    assert_eq!(components(""), [json!([["S1"], ["S2"], ["S3"]]), json!([true, true, false])]);
}

#[test]
fn dataflow_names_the_last_write_only() {
    let origins = |write: &str| {
        let source = format!(
            "double a[99], b[99], c[99]; void f(int n) {{ for (int i = 0; i < n; i++) a[i] = 1;
             for (int i = 0; i < n; i++) {write} a[i] = 2; for (int i = 0; i < n; i++) b[i] = a[i]; }}"
        );
        let mut flow = region(&source, &[])["dataflow"].take();
        let read = flow.as_array_mut().unwrap().pop().unwrap();
        json!([read["exact"], each(&read["origins"], "/writer"), each(&read["origins"], "/when")])
    };
    assert_eq!(origins(""), json!([true, ["S2"], [null]]));
    assert_eq!(origins("if (i > 4)"), json!([true, ["S1", "S2"], ["i <= 4", "i >= 5"]]));
    assert_eq!(origins("if (c[i] > 0)"), json!([false, ["S1", "S2"], [null, null]]));
}

#[test]
fn distances_follow_the_order_of_iteration() {
    let source = "int a[99]; void f(int n) { for (int i = n; i > 0; i--) a[i] = a[i + 2] * 3; }";
    let region = region(source, &["--verify"]);
    assert_eq!(each(&region["dependences"], "/kind"), json!(["flow"]));
    assert_eq!(each(&region["dependences"], "/distance"), json!([[2]]));
    assert_eq!(region["verification"]["edges"], 5);
}

#[test]
fn enumeration_finds_each_kind_of_fault() {
    let scalar = "double a[99], b[99], c[99]; void f(int n) {
        for (int i = 0; i < n; i++) { double t = a[i] * a[i]; a[i] = 0; b[i] = t + a[i + 1]; } }";
    let sum = "int s, a[99][99]; void f(int n) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) s += a[j][i]; }";
    let far = "int A[999][999]; void f(void) { for (int i = 1; i < 998; i++)
        for (int j = 1; j < 998; j++) A[i][j] = A[i-1][j+1] + 1; }";
    let cases: [(&str, _, _, _); _] = [
        (&*scalar.replace("i + 1", "i"), "distribute L1 (S1) (S2 S3)", true, true),
        (scalar, "reverse L1", true, true),
        (&scalar.replace("i + 1", "i"), "reverse L1", false, false),
        (sum, "interchange L2 L1; reverse L1", false, false),
        (&sum.replace("int s,", "float s,"), "interchange L2 L1", true, true),
        (&example("wavefront.c"), "vectorize j=4", true, false),
        (far, "tile i=600 j=600", true, true),
    ];
    for (source, schedule, is_illegal, differs) in cases {
        let region = verified(source, schedule);
        let found = &region["verification"];
        assert_eq!(region["decision"]["verdict"] == "illegal", is_illegal, "{schedule}");
        assert_eq!(found["broken_edges"].as_u64() > Some(0), is_illegal, "{schedule}: {found}");
        assert_eq!(found["differing"].as_u64() > Some(0), differs, "{schedule}: {found}");
        let witness = &region["decision"]["witness"];
        assert_eq!(
            found["violation"]["sink"]["iteration"], witness["sink"]["iteration"],
            "{schedule}"
        );
    }
}

#[test]
fn sizes_come_from_the_command_line() {
    let source = "int a[99][99]; void f(int n) {
        for (int i = 0; i < n; i++) for (int j = 0; j < i; j += 2) a[i][j] = 1; }";
    let found = &region(source, &["--verify", "--arg", "n=10"])["verification"];
    assert_eq!([&found["instances"], &found["corner"]], [&json!(25), &Value::Null]);
    let found = &region(source, &["--verify", "--arg", "n=2000000000"])["verification"];
    assert_eq!(found["corner"], 256);

    let scratch = Scratch::new();
    scratch.write("x.c", source);
    let done = scratch.lxform().args(["explain", "x.c", "--verify", "--arg", "m=3"]).attempt();
    assert_eq!(
        (done.status, &*done.stderr),
        (Some(1), "error: --arg m names no size of any nest; the sizes are n\n")
    );
}

#[test]
fn the_plan_replays_to_the_same_ir() {
    for name in ["swap_matmul_scalar_sum", "swap_siblings_in_time_loop", "skew_time_stencil"] {
        let run = |flags: &[&str]| {
            lxform().args(flags).arg(repo(&format!("c-tests/nests/{name}.c"))).run().text()
        };
        let explained = run(&["explain", "--format=json", "--auto", "--force", "--verify"]);
        let schedule = serde_json::from_str::<Value>(&explained).unwrap()["schedule"].take();
        let planned = run(&["--auto", "--force"]);
        assert!(planned != run(&[]), "{name} is not transformed");
        assert!(planned == run(&["--schedule", schedule.as_str().unwrap()]), "{name}: {schedule}");
    }
}

#[test]
fn the_listing_is_c_that_computes_the_same() {
    let nest = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) A[i][j] = A[i-1][j+1] * 3 + A[i][j-1] + i;";
    let source = format!("unsigned A[20][20]; void f(int n) {{ {nest} }}");
    let listing = region(&source, &["--schedule", "skew j i=1; tile i=3 j=4; unroll-jam i=2"])["decision"]["code"].take();
    let output = |loops: &str| {
        let scratch = Scratch::new();
        let program = format!(
            "#include <stdio.h>
             static long lx_min(long a, long b) {{ return a < b ? a : b; }}
             static long lx_max(long a, long b) {{ return a > b ? a : b; }}
             static long lx_floord(long a, long b) {{ return a / b - (a % b < 0); }}
             unsigned A[20][20];
             int main(void) {{ int n = 18;\n{loops}\nfor (int i = 0; i < 400; i++) printf(\"%u \", A[i / 20][i % 20]); }}"
        );
        llvm_tool("clang").args(["-xc", "-", "-o"]).arg(scratch.path("a")).run_on(program);
        std::process::Command::new(scratch.path("a")).run().text()
    };
    assert_eq!(output(listing.as_str().unwrap()), output(nest));
}

#[test]
fn declined_loops_and_empty_inputs_say_so() {
    let source = "void g(void);\nvoid f(int n) {\nfor (int i = 0; i < n; i++)\ng();\n}";
    assert!(text(source, &[]).contains("L1 at x.c:3 is declined (line 4): it calls"));
    assert_eq!(whole(source, &[])["functions"][0]["declined"][0]["code"], "CallInst");
    assert_eq!(text("int x;", &[]), "No selected function has a loop.\n");
}

#[test]
fn the_manual_names_every_field() {
    fn keys(value: &Value) -> Vec<String> {
        match value {
            Value::Object(map) => map
                .iter()
                .flat_map(|(key, value)| [vec![key.clone()], keys(value)].concat())
                .collect(),
            Value::Array(list) => list.iter().flat_map(keys).collect(),
            _ => Vec::new(),
        }
    }
    let manual = std::fs::read_to_string(repo("docs/explain.md")).unwrap();
    let two = "void g(void); void f(int n, int *a, int *b) { for (int i = 0; i < n; i++) { a[i] = 1; b[i] = a[i] + 1; }
        for (int i = 0; i < n; i++) g(); }";
    let all = json!([
        verified(&example("diagonal.c"), "tile i=2 j=2"),
        whole(two, &["--distribute", "--force", "--working"]),
        whole(&example("wavefront.c"), &["--interchange", "--working"])
    ]);
    for key in keys(&all).into_iter().filter(|key| key != "S1") {
        assert!(manual.contains(&format!("`{key}`")), "{key}");
    }
}
