//! `--schedule`: the textbook answers, every step run before and after, and what refusals say.

use std::fs;

use itertools::{Itertools, iproduct};

use crate::support::{RAW, Run, Scratch, ir_of, llvm_tool, lxform, output_of, repo};

const NAMED: &[&str] = &["-O2", "-Xclang", "-disable-llvm-passes", "-g"];
const PRELUDE: &str = "#define FOR(i, first, last) for (int i = first; i <= last; i++)
    long A[10][10], B[10][10], C[10][10], T[6][6][6], a[12], b[12], c[12], d[12];
    int printf(const char *, ...), edge;";

const DIAGONAL: &str = "FOR(i, 1, 2) FOR(j, 1, 3) A[i][j] = A[i-1][j+1] + 1;";
const STENCIL: &str = "FOR(i, 1, 8) FOR(j, 1, 8) A[i][j] = A[i-1][j+1] + A[i][j-1];";
const PAIR: &str = "FOR(i, 1, 8) a[i] = b[i] + 1; FOR(i, 1, 8) c[i] = a[i+2] * 2;";

/// The IR of a function `kernel(n)` with this body, and of a `main` with that one.
fn program(nest: &str, main: &str) -> String {
    let source = format!("{PRELUDE}\nvoid kernel(int n) {{ {nest} }}\nint main() {{ {main} }}");
    ir_of(&source, NAMED)
}

fn scheduled(ir: &str, steps: &str) -> String {
    lxform().args(["--function=kernel", "--schedule", steps]).run_on(ir).text()
}

fn refusal(nest: &str, steps: &str) -> String {
    let done = lxform().args(["--schedule", steps]).attempt_on(program(nest, ""));
    assert_eq!((done.status, done.text()), (Some(1), String::new()), "{}", done.stderr);
    done.stderr
}

/// The cells of a 10 by 10 array that a program stores to, in order, given the first of them.
fn stores(ir: &str, (row, column): (u64, u64)) -> Vec<(u64, u64)> {
    let trace = lxform().args(["trace", "-", "--function=kernel"]).run_on(ir).text();
    let address = |line: &str| {
        let (address, size) =
            line.strip_prefix(" S ").or(line.strip_prefix(" M "))?.split_once(',')?;
        u64::from_str_radix(address, 16).ok().filter(|_| size == "8")
    };
    let addresses = trace.lines().filter_map(address).collect_vec();
    let cells = addresses.iter().map(|address| (address - addresses[0]) / 8 + row * 10 + column);
    cells.map(|cell| (cell / 10, cell % 10)).collect()
}

fn square_by<Key: Ord>(key: impl Fn(u64, u64) -> Key) -> Vec<(u64, u64)> {
    iproduct!(1..=8, 1..=8).sorted_by_key(|&(i, j)| key(i, j)).collect()
}

#[test]
fn legality_belongs_to_the_tile_sizes() {
    let ir = program(DIAGONAL, r#"kernel(0); FOR(i, 1, 2) FOR(j, 1, 3) printf("%ld ", A[i][j]);"#);
    for steps in ["tile L1=1 L2=2", "tile L1=2 L2=3"] {
        assert_eq!(output_of(scheduled(&ir, steps), &[]), "1 1 1 2 2 1 ");
    }
    insta::assert_snapshot!(refusal(DIAGONAL, "tile L1=2 L2=2"));
}

#[test]
fn a_product_runs_tile_by_tile() {
    let nest = "FOR(i, 0, 2) FOR(j, 0, 4) FOR(k, 0, 1) C[i][j] = C[i][j] * 3 + A[i][k] * B[k][j];";
    let ir = scheduled(&program(nest, "kernel(0);"), "tile L1=2 L2=3 L3=2");
    let tiles = stores(&ir, (0, 0)).into_iter().map(|(i, j)| (i / 2, j / 3)).dedup_with_count();
    assert_eq!(tiles.collect_vec(), [(12, (0, 0)), (8, (0, 1)), (6, (1, 0)), (4, (1, 1))]);
    let listing = refusal(nest, "tile L1=2 L2=3 L3=2; reverse L9");
    assert!(listing.contains("L1t, L2t, L3t, L1 (i, line 4), L2 (j, line 4), L3 (k"), "{listing}");
    // Only a band that is legal for any sizes takes them at run time.
    assert!(scheduled(&program(nest, ""), "tile L1=n L2=edge L3=n").contains("L3t"));
}

#[test]
fn four_orders_of_the_cube_are_legal() {
    let ir =
        program("FOR(i, 1, 4) FOR(j, 1, 4) FOR(k, 1, 4) T[i][j][k] = T[i-1][j+1][k-1] + 1;", "");
    let is_legal = |order: &Vec<char>| {
        let steps = format!("interchange {}", order.iter().join(" "));
        lxform().args(["--schedule", &steps]).attempt_on(&ir).status == Some(0)
    };
    let legal = "ijk".chars().permutations(3).filter(is_legal).map(String::from_iter);
    assert_eq!(legal.collect_vec(), ["ijk", "ikj", "kij", "kji"]);
}

#[test]
fn pluto_and_feautrier_find_the_textbook_schedules() {
    let ir = program(STENCIL, "kernel(0);");
    let after = |steps| scheduled(&ir, steps);
    assert_eq!(after("pluto"), after("map { S1[i,j] -> [i, i+j] }"));
    let tiled = square_by(|i, j| ((i - 1) / 4, (i + j - 2) / 4, i, j));
    assert_eq!(stores(&after("pluto; tile i=4 j=4"), (1, 1)), tiled);

    let fronts = stores(&after("feautrier"), (1, 1)).into_iter().map(|(i, j)| 2 * i + j);
    let steps = fronts.dedup().collect_vec();
    assert_eq!((steps.len(), steps), (22, (3..=24).collect()));
}

#[test]
fn tile_sizes_are_read_at_run_time() {
    let steps = "skew L2 L1=1; tile L1=n L2=edge";
    for (rows, columns) in [(3, 5), (1, 1), (i32::MAX, 2), (2, i32::MAX), (0, 2), (2, i32::MIN)] {
        let ir = program(STENCIL, &format!("edge = {columns}; kernel({rows});"));
        let expected = match (u64::try_from(rows), u64::try_from(columns)) {
            (Ok(rows @ 1..), Ok(columns @ 1..)) => {
                square_by(|i, j| ((i - 1) / rows, (i + j - 2) / columns, i, j))
            }
            _ => square_by(|i, j| (i, j)),
        };
        assert_eq!(stores(&scheduled(&ir, steps), (1, 1)), expected, "{rows} by {columns}");
    }
    insta::assert_snapshot!(refusal(STENCIL, "tile L1=n L2=n"));
}

#[test]
fn tiles_reach_the_ends_of_int() {
    let source = r#"#include <limits.h>
        int printf(const char *, ...);
        unsigned A[10][10];
        void kernel(int first, int end, long size) {
          for (int i = first; i < end; i++)
            for (int j = first; j < end; j++) A[i - first][j - first] += i * 7u + j;
        }
        int main() {
          long sizes[] = {LONG_MIN, 0, 1, 4, INT_MAX, 1L << 40, LONG_MAX};
          for (int at = 0; at < 7; at++) {
            kernel(INT_MAX - 10, INT_MAX, sizes[at]);
            kernel(INT_MIN, INT_MIN + 9, sizes[at]);
            kernel(INT_MAX, INT_MIN, sizes[at]);
            for (int cell = 0; cell < 100; cell++) printf("%x ", A[cell / 10][cell % 10]);
          }
        }"#;
    let ir = ir_of(source, RAW);
    let expected = output_of(&ir, &[]);
    for steps in ["tile L1=4 L2=7", "tile L1=2147483647 L2=3", "tile L1=arg3 L2=arg3"] {
        assert_eq!(output_of(scheduled(&ir, steps), &["-O1"]), expected, "{steps}");
    }
}

#[test]
fn distribution_follows_the_cycles() {
    let parts = |extra| {
        let nest = format!(
            "FOR(i, 1, 8) {{ a[i] = b[i]+1; c[i] = a[i-1]*2 {extra}; d[i] = d[i-1]+c[i]; }}"
        );
        let args = ["--schedule=distribute L1", "-pass-remarks=loop-distribute"];
        lxform().args(args).run_on(program(&nest, "")).stderr
    };
    insta::assert_snapshot!(parts("+ a[i+1]") + &parts(""));
}

#[test]
fn a_distributed_loop_becomes_vectors_or_a_call() {
    let kernel = |second: &str| {
        let source = format!(
            "void kernel(int n, float *restrict a, float *restrict b, float *restrict c, float *restrict d) {{
               for (int i = 0; i < n; i++) {{ a[i+1] = a[i] * b[i]; c[i] = {second}; }}
             }}"
        );
        ir_of(&source, RAW)
    };
    let vector_loops = |ir: &str| {
        let args = ["-O2", "-w", "-Rpass=loop-vectorize", "-S", "-xir", "-", "-o-"];
        llvm_tool("clang").args(args).run_on(ir).stderr.matches("vectorized loop").count()
    };
    let ir = kernel("d[i] * 3");
    assert_eq!([vector_loops(&ir), vector_loops(&scheduled(&ir, "distribute L1"))], [0, 1]);

    for (second, call) in [("0", "call void @llvm.memset"), ("d[i]", "call void @llvm.memcpy")] {
        let after = scheduled(&kernel(second), "distribute L1; idiom L1_2");
        assert_eq!(after.matches(call).count(), 1, "{after}");
    }
}

#[test]
fn the_stored_schedule_runs_every_step_however_it_was_saved() {
    let read = |name| fs::read_to_string(repo("tests/schedules").join(name)).unwrap();
    let (ir, steps) = (ir_of(&read("steps.c"), NAMED), read("steps.schedule"));
    let scratch = Scratch::new();
    let run = |text: String| {
        scratch.write("steps", text);
        scratch.lxform().args(["--schedule=@steps", "-pass-remarks-analysis=lxform"]).run_on(&ir)
    };
    let after = run(steps.clone());
    let functions = steps.lines().filter(|line| line.contains(':')).count();
    assert_eq!(after.stderr.matches("Schedule:").count(), functions, "{}", after.stderr);
    assert_eq!(output_of(&after.stdout, &[]), output_of(&ir, &[]));

    let untidy = steps.replace("; tile", ";\tTILE").replace("L1", "l1").replace('\n', " \r\n\r\n");
    assert_eq!(run(format!("\u{feff}{untidy}")).text(), after.text());
}

#[test]
fn a_refusal_says_what_would_be_legal() {
    let sums = "FOR(i, 0, n) { double s = 0; FOR(j, 0, n) s += A[j][i]; a[i] = s; }";
    let cube =
        "FOR(i, 1, 4) FOR(j, 1, 4) FOR(k, 1, 4) T[i][j][k] = T[i-1][j][k+1] + T[i][j-1][k+1];";
    let cases = [
        (STENCIL, "interchange L2 L1"),
        (STENCIL, "unroll-jam L1=2"),
        (cube, "tile i=2 j=2 k=n"),
        (PAIR, "fuse L1 L2"),
        (sums, "interchange L2 L1"),
        ("FOR(i, 0, n) a[i+5] = a[i] + 1;", "vectorize L1=8"),
        (DIAGONAL, "reverse L1"),
    ];
    insta::assert_snapshot!(cases.map(|(nest, steps)| refusal(nest, steps)).concat());
}

#[test]
fn a_mistake_is_marked() {
    let apart = r#"FOR(i, 1, 8) a[i] = 1; printf("."); FOR(k, 1, 8) b[k] = 2;"#;
    let cases = [
        (STENCIL, "skew L2 L1=1\r\ntile L1=4 L2 4"),
        (STENCIL, "tiel L1=4"),
        (STENCIL, "interchange L2 L3"),
        (STENCIL, "tile L1=0"),
        (STENCIL, "tile L1=rows"),
        (STENCIL, "tile L1=n; reverse L1t"),
        (STENCIL, "kernal: reverse L1"),
        (STENCIL, "matrix i j = [[2,0],[0,1]]"),
        (STENCIL, "map { S1[i] -> [i] }"),
        (PAIR, "reverse i"),
        (apart, "fuse L1 L2"),
    ];
    insta::assert_snapshot!(cases.map(|(nest, steps)| refusal(nest, steps)).concat());
}

#[test]
fn sums_that_may_be_reordered_are_still_neither_copied_early_nor_shared() {
    let cases = [
        (
            "for (int i = 0; i < 64; i++) a[i] += b[i]; for (int i = 0; i < 64; i++) a[i] += i;",
            "fuse L2 L1; pack L2 S1.1",
            "would be older",
        ),
        (
            "for (int i = 0; i < 128; i++) { a[64 + i] += b[i]; a[i] += a[318 - i]; }",
            "peel L1=64; shift L1=-63; fuse L1p L1; parallel L1p",
            "would run them at once",
        ),
    ];
    for (nest, steps, reason) in cases {
        let source = format!("unsigned a[512], b[128]; void kernel(void) {{ {nest} }}");
        let done = lxform().args(["--schedule", steps]).attempt_on(ir_of(&source, RAW));
        assert_eq!(done.status, Some(1));
        assert!(done.stderr.contains(reason), "{}", done.stderr);
    }
}
