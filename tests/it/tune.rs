//! `--tune`, and the steps `stage` and `sequence` that it prints.

use crate::support::{Done, RAW, Run, ir_of, lxform, output_of};

const TRANSPOSE: &str = "void kernel(int A[N][M], int B[M][N]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < M; j++)
      B[j][i] = A[i][j];
}";

/// Calls `kernel` on two buffers, and prints a hash of both.
const MAIN: &str = r#"
#include <stdio.h>
static int area[2][8192];
int main(void) {
  unsigned hash = 0;
  for (int at = 0; at < 8192; at++) area[0][at] = at * 7 % 1001, area[1][at] = at % 13;
  CALL;
  for (int at = 0; at < 8192; at++) hash = hash * 31 + area[0][at] * 3 + area[1][at];
  printf("%u\n", hash);
}"#;
const CALL: &str = "kernel((void *)area[0], (void *)area[1])";

struct Kernel {
    bare: String,
    whole: String,
}

impl Kernel {
    fn new(source: &str, [columns, rows]: [u32; 2]) -> Self {
        Self::called(&format!("#define M {columns}\n#define N {rows}\n{source}"), CALL)
    }

    fn called(source: &str, call: &str) -> Self {
        let flags = [RAW, &["-fno-discard-value-names"]].concat();
        let whole = format!("{source}\n{}", MAIN.replace("CALL", call));
        Kernel { bare: ir_of(source, &flags), whole: ir_of(&whole, &flags) }
    }

    /// Fails unless the program prints the same under `schedule`.
    fn keeps_result(&self, schedule: &str) {
        let steps = format!("kernel: {schedule}");
        let changed = lxform().args(["--schedule", &steps]).run_on(&self.whole).stdout;
        assert_eq!(output_of(changed, &[]), output_of(&self.whole, &[]), "{schedule}");
    }

    fn refusal(&self, schedule: &str) -> String {
        let done = lxform().args(["--schedule", schedule]).attempt_on(&self.bare);
        assert_eq!(done.status, Some(1), "{schedule}");
        done.stderr
    }

    fn remarks(&self, options: &[&str]) -> Done {
        let remarks = ["-pass-remarks=.", "-pass-remarks-missed=.", "-pass-remarks-analysis=."];
        lxform().arg("--tune").args(remarks).args(options).run_on(&self.bare)
    }

    /// Tunes, and checks all that is promised. Returns the misses before and after.
    fn tune(&self, registers: i32, options: &[&str]) -> [u64; 2] {
        let scratch = crate::support::Scratch::new();
        let (trace, limit) = (scratch.path("trace"), registers.to_string());
        let own = ["--score", "--registers", &limit, "--trace", trace.to_str().unwrap()];
        let done = self.remarks(&[options, &own].concat());
        let line = |key: &str| {
            let found = done.stderr.lines().find_map(|line| line.split_once(key));
            found.unwrap_or_else(|| panic!("no `{key}` in {}", done.stderr)).1
        };
        let misses = |key| line(key).split_whitespace().nth(1).unwrap().parse().unwrap();
        let [before, after] = [" before ", " after "].map(misses);
        let claim = format!("{before} misses to {after},");
        assert!(line("Tuned from ").starts_with(&claim), "{}", done.stderr);
        assert!(!done.stderr.contains("stack"), "held values are in registers: {}", done.stderr);

        let schedule = line("Schedule: ");
        let replayed = lxform().args(["--schedule", schedule]).run_on(&self.bare);
        assert_eq!(replayed.text(), done.text());
        self.keeps_result(schedule);
        let trace = scratch.read("trace");
        let loads = trace.split(" S ").map(|run| run.matches(" L ").count() as i32);
        let per_store = trace.matches(" L ").count() as i32 / trace.matches(" S ").count() as i32;
        let mut held = 0;
        for loads in loads {
            assert!(held + loads <= registers, "{schedule}");
            held += loads - per_store;
        }
        [before, after]
    }
}

const LAB: &[&str] = &["--cache", "cachelab"];

#[test]
fn parking_fetches_each_line_once() {
    assert_eq!(Kernel::new(TRANSPOSE, [32, 32]).tune(8, LAB), [1180, 256]);
}

/// The old contents of `B` are read, so nothing can be parked there.
#[test]
fn tiles_that_conflict_get_an_order_of_their_own() {
    let kernel = Kernel::new(&TRANSPOSE.replace(" = A", " += A"), [16, 16]);
    let [before, after] = kernel.tune(6, &["--cache", "s=4,E=1,b=4"]);
    assert!(after * 2 < before, "{before} {after}");
}

#[test]
fn strips_follow_the_borders_of_lines_and_are_polished() {
    let done = Kernel::new(TRANSPOSE, [61, 67]).remarks(LAB);
    assert!(done.stderr.contains("from 4420 misses to 1444,"), "{}", done.stderr);
}

#[test]
fn sizes_come_from_arg_and_registers_are_respected() {
    let source = "void kernel(int n, int *restrict a, int *restrict b) {
      for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j * n + i] += 2 * a[i * n + j];
    }";
    let kernel = Kernel::called(source, "kernel(19, area[0], area[1])");
    let cache = ["--cache", "s=3,E=1,b=4"];
    let remarks = kernel.remarks(&cache).stderr;
    assert!(remarks.contains("tuning needs their sizes; give --arg n=N"), "{remarks}");
    let [before, after] = kernel.tune(3, &[&cache[..], &["--arg", "n=16"]].concat());
    assert!(after * 3 < before * 2, "{before} {after}");
}

#[test]
fn a_product_is_tiled_for_an_associative_cache() {
    let source = "void kernel(int A[restrict N][N], int B[restrict N][N]) {
      for (int i = 0; i < N; i++) for (int j = 0; j < N; j++) for (int k = 0; k < N; k++)
        B[i][j] += A[i][k] * A[k][j];
    }";
    let [before, after] = Kernel::new(source, [0, 20]).tune(8, &["--cache", "s=2,E=4,b=5"]);
    assert!(after * 3 < before, "{before} {after}");
}

#[test]
fn loops_that_cannot_be_beaten_are_left_alone() {
    let source = "void kernel(int A[N][M], int B[N][M]) {
      for (int i = 0; i < N; i++) for (int j = 0; j < M; j++) A[i][j]++;
    }";
    let kernel = Kernel::new(source, [8, 8]);
    let done = kernel.remarks(LAB);
    assert!(done.stderr.contains("beats the source's 8 misses"), "{}", done.stderr);
    let body = |ir: &str| ir[ir.find("define").unwrap()..ir.find("\n}").unwrap()].to_owned();
    assert_eq!(body(&done.text()), body(&lxform().run_on(&kernel.bare).text()));
}

#[test]
fn endless_sizes_are_declined_quickly() {
    let source = "void kernel(long n, char *a) { for (long i = 0; i < n; i++) a[8 * i] = 1; }";
    let done = Kernel::called(source, "").remarks(&["--arg", "n=1000000000000"]);
    assert!(done.stderr.contains("too large to simulate"), "{}", done.stderr);
}

#[test]
fn staged_loads_keep_the_result_or_are_refused() {
    let source = "void kernel(int A[restrict N][M], int B[restrict N][M]) {
      for (int i = 1; i < N; i++) for (int j = 3; j < M; j++) {
        B[i][j] = A[i][j] + B[i - 1][j];
        A[i][j] = A[i][j - 3] + 1;
      }
    }";
    let kernel = Kernel::new(source, [21, 9]);
    for schedule in ["stage S1", "stage S1=8", "stage S2=3", "stage S1; tile L2=5; stage S2=2"] {
        kernel.keeps_result(schedule);
    }
    assert!(kernel.refusal("stage S2=4").contains("illegal"));
    assert!(kernel.refusal("stage S1=65").contains("from 1 to 64"));
    assert!(kernel.refusal("stage S1; stage S1").contains("has no load"));
}

#[test]
fn a_sequence_must_run_each_instance_once_and_after_its_load() {
    let kernel = Kernel::new(TRANSPOSE, [7, 5]);
    let with = |orders: &str| format!("stage S1; sequence L1=2 L2=2 {orders}");
    kernel.keeps_result(&with(
        "{ [a, b] : a = b } (S1a[0-1,0-1]\n S1[0-1,1] S1[0-1,0]) else (S1a+S1[1,0-1] S1a+S1[0,0-1])",
    ));
    for (orders, message) in [
        ("(S1[0-1,0-1] S1a[0-1,0-1])", "illegal"),
        ("(S1a[0-1,0-1] S1[0,0-1])", "leaves out S1[1,0]"),
        ("(S1a+S1[0-1,0-1] S1[1,1])", "repeats S1[1,1]"),
        ("(S1a+S1[0-2,0-1])", "not in the tile"),
        ("{ [a, b] : a = b } (S1a+S1[0-1,0-1])", "needs `else`"),
        ("{ [a] : a = 0 } (S1a+S1[0-1,0-1])", "no set of 2 tile numbers"),
        ("(S1a+S1[x])", "offsets in the tile"),
    ] {
        let refusal = kernel.refusal(&with(orders));
        assert!(refusal.contains(message), "{orders}: {refusal}");
    }
}

const PARKED: &str =
    "stage S1; sequence L1=2 L2=2 (S1a[0,0-1] park S1a[0,0-1] in S1[1,0-1] S1a[1,0-1]
    unpark S1a[0,0-1] park S1a[1,1] in S1[0,0] S1[1,0] S1[0,1] unpark S1a[1,1] S1[0,0] S1[1,1])";

#[test]
fn parked_values_come_back_in_partial_tiles_and_as_other_types() {
    Kernel::new(TRANSPOSE, [7, 5]).keeps_result(PARKED);
    let converting = TRANSPOSE.replace("int B", "float B").replace("= A", "= 0.5f * A");
    Kernel::new(&converting, [7, 5]).keeps_result(PARKED);
    // Without parking, the new loops would be right for a call in place.
    let source = TRANSPOSE.replace("B[M][N]", "B[N][M]").replace("B[j][i] = A", "B[i][j] = 3 * A");
    let source = format!("#define M 6\n#define N 4\n{source}");
    Kernel::called(&source, "kernel((void *)area[0], (void *)area[0])").keeps_result(PARKED);
}

#[test]
fn only_dead_cells_are_borrowed_and_by_one_value_at_a_time() {
    for (body, message) in [
        ("B[j][i] += A[i][j]", "reads or writes those cells"),
        ("B[j][0] = A[i][j]", "reads or writes those cells"),
        ("((char (*)[N])B)[j][i] = A[i][j]", "no store of the value's size"),
    ] {
        let refusal =
            Kernel::new(&TRANSPOSE.replace("B[j][i] = A[i][j]", body), [6, 6]).refusal(PARKED);
        assert!(refusal.contains(message), "{body}: {refusal}");
    }
    let kernel = Kernel::new(TRANSPOSE, [6, 6]);
    for (moves, message) in [
        ("park S1a[0,0] in S1[0,1] S1a+S1[0,0-1]", "in no register"),
        ("S1a+S1[0,0] park S1a[0,0] in S1[0,1] S1a+S1[0,1]", "in no register"),
        ("S1a+S1[0,0] S1a[0,1] park S1a[0,1] in S1[0,0] S1[0,1]", "cell is in use"),
        (
            "S1a[0,0-1] park S1a[0,0] in S1[0,1] park S1a[0,1] in S1[0,1] S1[0,0-1]",
            "cell is in use",
        ),
        ("S1a[0,0-1] park S1a[0,0] in S1[0,1] S1[0,1] S1[0,0]", "S1a[0,0] is parked there"),
        ("S1a[0,0-1] park S1a[0,0] in S1[0,1] S1[0,0] S1[0,1]", "while S1a[0,0] is parked"),
        ("S1a[0,0-1] unpark S1a[0,0] S1[0,0-1]", "not parked"),
        ("S1a[0,0-1] park S1a[0,0-1] in S1[0,1] S1[0,0-1]", "differ in size"),
        ("S1a[0,0-1] park S1a[0,0] in S1[1,1] S1[0,0-1]", "not in the tile"),
        ("S1a[0,0] park S1a[0,0] in S1a[0,1] unpark S1a[0,0] S1a[0,1] S1[0,0-1]", "no store"),
        ("S1a[0,0-1] park S1a[0,0] S1[0,0-1]", "expected `in`"),
    ] {
        let refusal = kernel.refusal(&format!("stage S1; sequence L1=1 L2=2 ({moves})"));
        assert!(refusal.contains(message), "{moves}: {refusal}");
    }
    for later in ["interchange L2t L1t", "unroll-jam L2t=2"] {
        assert!(kernel.refusal(&format!("{PARKED}; {later}")).contains("last step"), "{later}");
    }
}

#[test]
fn specialised_loops_leave_other_sizes_to_the_original() {
    let source = "void kernel(int n, int *restrict a, int *restrict b) {
      for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j * n + i] += a[i * n + j];
    }";
    let call = "for (int n = 3; n < 7; n++) kernel(n, area[0], area[1])";
    let kernel = Kernel::called(source, call);
    kernel.keeps_result("specialize L1 n=4; interchange L2 L1; unroll-jam L1=4");
    let options = ["--schedule=specialize L1 n=61; interchange L2 L1", "--print=program"];
    let printed = lxform().args(options).run_on(&kernel.bare).stderr;
    assert!(printed.contains("validated on") && !printed.contains("on 0 instances"), "{printed}");
    assert!(kernel.refusal("specialize L1 m=4").contains("no integer argument or global `m`"));
}

#[test]
fn rows_behind_pointers_are_declined() {
    let source = "void kernel(int **a, int **b) {
      for (int i = 0; i < 9; i++) for (int j = 0; j < 9; j++) b[j][i] = a[i][j];
    }";
    let done = Kernel::called(source, "").remarks(LAB);
    assert!(done.stderr.contains("behind pointers"), "{}", done.stderr);
}
