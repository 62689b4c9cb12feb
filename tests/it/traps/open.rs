//! Loops that data ends, addresses that data chooses, and statements that keep their order amid vectors.

use super::assert_same;
use crate::support::{RAW, Run, ir_of, lxform};

/// A processor with masks in vector registers, where the tests' machine has them.
fn native() -> Vec<&'static str> {
    [RAW, &["-march=native"]].concat()
}

/// `body` as a kernel over `n` rows of `m` columns, which is run for each shape.
fn program(body: &str) -> String {
    format!(
        "#include <math.h>
        double a[ROWS][COLS], b[ROWS][COLS], c[ROWS][COLS]; int at[ROWS][COLS], out[ROWS][COLS];
        __attribute__((noinline)) void kernel(int n, int m) {{ {body} }}
        void run(void) {{
          FOR_EACH_SHAPE(n, m) {{
            FILL(a); FILL(b); FILL(c); FILL_INT(at, 0, 99); FILL_INT(out, 0, 9);
            kernel(n, m); HASH(b); HASH(c); HASH(out);
          }}
        }}"
    )
}

#[track_caller]
fn keeps_results(body: &str, steps: &str) {
    assert_same(&program(body), &native(), &["--schedule", steps]);
}

/// What lxform says of `body` for a processor with AVX2, whatever its exit status.
fn remarks(body: &str, options: &[&str]) -> String {
    let source = format!("#include \"check.h\"\n{}", program(body));
    let ir = ir_of(&source, &[RAW, &["--target=x86_64-linux-gnu", "-march=x86-64-v3"]].concat());
    let flags = ["--function=kernel", "-pass-remarks-analysis=lxform", "-pass-remarks-missed=."];
    lxform().args(flags).args(options).attempt_on(ir).stderr
}

const ESCAPE: &str = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {
    double re = 0, im = 0; int k = 0;
    while (k < n && re * re + im * im <= 4) {
      double next = re * re - im * im + 3 * a[i][j];
      im = 2 * re * im + b[i][j]; re = next; k++;
    }
    out[i][j] = k; c[i][j] = re;
  }";

#[test]
fn lanes_that_have_finished_keep_their_values() {
    keeps_results(ESCAPE, "vectorize L2=12");
    assert!(remarks(ESCAPE, &["--auto"]).contains("vectorize L2="));
}

#[test]
fn each_way_out_of_a_loop_does_its_own_work() {
    let body = "for (int j = 0; j < m; j++) {
        double sum = 0; int i;
        for (i = 0; i < n; i++) {
          double term = a[i][j];
          if (term < -0.3) continue;
          if (term > 0.8) { c[0][j] = sum; goto next; }
          sum += term; b[i][j] = sum;
          if (sum > 1 || at[i][j] == 7) { c[1][j] = term; break; }
        }
        out[0][j] = i;
        next:;
      }";
    keeps_results(body, "vectorize L1=8");
}

#[test]
fn a_loop_with_no_bound_ends_for_each_lane_that_enters_it() {
    let body = "for (int j = 0; j < m; j++) if (at[0][j] > 30) {
        unsigned v = at[1][j] + 1; int steps = 0;
        do {
          while (v % 2 == 0) v /= 2, steps++;
          if (v != 1) v = 3 * v + 1;
        } while (v != 1);
        out[0][j] = steps;
      }";
    keeps_results(body, "vectorize L1=8");
    keeps_results(body, "unroll-jam L1=3");
}

#[test]
fn a_lane_that_has_finished_reads_and_divides_no_more() {
    let source = "#include <sys/mman.h>
        int found[16];
        __attribute__((noinline)) void kernel(int n, int m, const int (*restrict rows)[16]) {
          for (int j = 0; j < m; j++) {
            int i = 0;
            while (i < n && rows[i][j] != 0 && 1000 / rows[i][j] > 1) i++;
            found[j] = i;
          }
        }
        void run(void) {
          int (*rows)[16] = mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(rows + 1024, 1 << 16, PROT_NONE);
          for (int j = 0; j < 16; j++) for (int i = 0; i < 1008 + j; i++) rows[i][j] = 1 + i % 9;
          kernel(5000, 16, rows); HASH(found);
        }";
    assert_same(source, &native(), &["--schedule=vectorize L1=16"]);
}

#[test]
fn a_loop_that_data_ends_is_not_taken_apart() {
    for steps in ["tile L3=4", "reverse L3", "vectorize L3=4", "peel L3=1", "interchange L3 L2"] {
        assert!(remarks(ESCAPE, &["--schedule", steps]).contains("data ends L3"), "{steps}");
    }
}

#[test]
fn a_loop_that_may_run_for_ever_stays() {
    let body = "for (int j = 0; j < m; j++) {
        double x = a[0][j];
        for (;;) { x = x * x - 1; if (x > 1) break; }
        b[0][j] = x;
      }";
    assert!(remarks(body, &["--auto"]).contains("allows that loop to run for ever"));
}

#[test]
fn a_search_that_needs_the_last_one_is_no_vector() {
    let body = "for (int j = 1; j < m; j++) {
        int i = out[0][j - 1];
        while (a[i % 100][j] < 0.5 && i < 200) i++;
        out[0][j] = i % 50;
      }";
    assert!(remarks(body, &["--schedule=vectorize L1=4"]).contains("illegal schedule"));
}

#[test]
fn rows_that_data_chooses_are_read_as_vectors() {
    for (column, test) in [("j", ""), ("j", "if (b[i][j] > 0)"), ("at[1][j]", ""), ("m - j", "")] {
        let body = format!(
            "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)
               for (int k = 0; k < 5; k++) {test} c[i][j] += a[at[i][k]][{column}];"
        );
        keeps_results(&body, "vectorize L2=8");
    }
}

#[test]
fn an_index_that_wraps_between_lanes_is_not_taken_for_a_row() {
    let body = "for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)
        c[i][j] = ((double *)a)[(unsigned char)(3 * at[i][0] + j)];";
    keeps_results(body, "vectorize L2=8");
}

#[test]
fn an_ordered_sum_takes_the_lanes_one_by_one() {
    let body = "double sum = 0;
      for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)
        if (a[i][j] * b[i][j] < 0.1) sum += a[i][j] / (2 + b[i][j] * b[i][j]);
      c[0][0] = sum;";
    keeps_results(body, "detach S2; vectorize L2=8 except S2");
    let refusal = remarks(body, &["--schedule=detach S2; vectorize L2=8"]);
    assert!(refusal.contains("would run them at once"), "{refusal}");
}

#[test]
fn an_arg_min_beside_vectors_finds_the_first_of_equals() {
    let body = "for (int i = 0; i < n; i++) {
        double least = 1e9; int best = -1;
        for (int j = 0; j < m; j++) {
          double d = floor(4 * sqrt(a[i][j] * a[i][j] + b[i][j] * b[i][j]));
          if (d < least) least = d, best = j;
        }
        out[i][0] = best;
      }";
    assert_same(&program(body), &native(), &["--auto"]);
    assert!(remarks(body, &["--auto"]).contains("except"));
}

#[test]
fn records_past_the_limit_take_the_original_loops() {
    let body = "for (int i = 0; i < n; i++) {
        double least = 1e9; int best = -1;
        for (int w = 0; w < 11; w++) {
          double gap = 0;
          for (int d = 0; d < m; d++) gap += (a[i][d] - b[w][d]) * (a[i][d] - b[w][d]);
          if (gap < least) least = gap, best = w;
        }
        out[0][i] = best;
      }";
    for limit in [63, 64] {
        keeps_results(
            body,
            &format!("limit L3={limit}; vectorize L1=8; unroll-jam L2=4; pack L1 S4.1"),
        );
    }
}

#[test]
fn a_lane_may_start_its_loop_after_the_others_have_left() {
    for steps in ["vectorize L1=8", "unroll-jam L1=2"] {
        for range in ["k = j; k < n; k++", "k = n - j; k >= 0; k--"] {
            let body = format!(
                "for (int j = 0; j < m; j++) {{
                   int k;
                   for ({range}) if (a[k][j] > -0.1) break;
                   out[0][j] = k;
                 }}"
            );
            keeps_results(&body, steps);
        }
    }
}

#[test]
fn an_index_in_a_global_differs_from_lane_to_lane() {
    let body = "static int chosen;
      for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {
        chosen = at[i][j];
        if (out[i][j]) out[i][j] = 1;
        c[i][j] = ((double *)a)[chosen + j];
      }";
    keeps_results(body, "vectorize L2=4");
}

#[test]
fn a_test_of_data_beside_one_of_counters_is_made_where_it_fails() {
    let body = "double sum = 0;
      for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)
        if (j == i || b[i][j] * b[i][j] > 0.03) sum += a[i][j] / 3;
      c[0][0] = sum;";
    keeps_results(body, "detach S2; vectorize L2=8 except S2");
}
