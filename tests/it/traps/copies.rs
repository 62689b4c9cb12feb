//! Steps that keep an array's values elsewhere, and loads that take in more than one lane needs.

use super::assert_same;
use crate::support::{RAW, Run, ir_of, lxform};

/// `body` as a kernel over `n` rows of `m` columns, which is run for each shape.
fn program(body: &str) -> String {
    format!(
        "double a[ROWS][COLS], b[ROWS][COLS], line[ROWS + COLS], two[2][COLS]; int at[COLS];
        #define FOR(i, first, end) for (int i = first; i < end; i++)
        __attribute__((noinline)) void kernel(int n, int m) {{ {body} }}
        void run(void) {{
          FOR_EACH_SHAPE(n, m) {{
            FILL(a); FILL(b); FILL(line); FILL(two);
            FOR(j, 0, COLS) at[j] = j % 11 == 10 ? j / 2 : j;
            kernel(n, m); HASH(a); HASH(b); HASH(line); HASH(two);
          }}
        }}"
    )
}

#[track_caller]
fn keeps_results(body: &str, steps: &str) {
    assert_same(&program(body), RAW, &["--schedule", steps]);
}

#[track_caller]
fn is_refused(body: &str, steps: &str, why: &str) {
    let ir = ir_of(&format!("#include \"check.h\"\n{}", program(body)), RAW);
    let done = lxform().args(["--function=kernel", "--schedule", steps]).attempt_on(ir);
    assert!(done.status != Some(0) && done.stderr.contains(why), "{}", done.stderr);
}

#[test]
fn a_private_line_ends_with_the_last_value_of_each_cell() {
    let body = "FOR(j, 0, m) {
        FOR(i, 0, n - j) line[i] = a[i][j];
        FOR(i, 1, n - j) line[i] += line[i - 1];
        FOR(i, 0, n - j) b[i][j] = line[n - j - 1 - i];
      }";
    keeps_results(body, "privatize L1 line=20; vectorize L1=4");
}

#[test]
fn sizes_at_which_a_line_is_read_first_run_the_original() {
    let body = "FOR(j, 0, m) { b[0][j] = 0;
        FOR(i, 0, n) line[i] = a[i][j];
        b[1][j] = line[3]; line[3] = j;
      }";
    keeps_results(body, "privatize L1 line=500; peel L1=-1; vectorize L1=4");
}

#[test]
fn a_line_that_carries_values_is_not_private() {
    let steps = "privatize L1 line=500";
    is_refused("FOR(j, 0, m) FOR(i, 0, n) b[i][j] = line[i] += a[i][j];", steps, "not written");
    let skips = "FOR(j, 0, m) {
        FOR(i, 0, n) if (a[i][j] > 0) line[i] = a[i][j];
        FOR(i, 0, n) b[i][j] = line[i];
      }";
    is_refused(skips, steps, "not surely assigned");
}

#[test]
fn rows_that_take_turns_end_as_the_source_leaves_them() {
    let body = "FOR(i, 1, n) {
        two[i % 2][0] = i;
        FOR(j, 1, m) two[i % 2][j] = two[i % 2][j - 1] / 3 - two[(i + 1) % 2][j] / 5 + two[(i + 1) % 2][j - 1];
        line[i] = two[i % 2][m / 2];
      }";
    keeps_results(body, "roll L2 two=30");
}

#[test]
fn a_table_rolls_in_any_direction_and_shape() {
    let steps = "roll L2 a=500; expand a_left; tile L1=4; skew L2 L1=1; interchange L2 L1";
    let backwards = "for (int i = n - 2; i >= 0; i--) for (int j = m - 2; j >= 0; j--)
        a[i][j] = a[i + 1][j] / 3 - a[i][j + 1] / 5 + a[i + 1][j + 1] + a[i][j];";
    keeps_results(backwards, steps);
    let triangle = "FOR(i, 1, n) FOR(j, 1, i) if (j < m) a[i][j] = a[i - 1][j] / 3 - a[i][j - 1] + a[i - 1][j - 1];";
    keeps_results(triangle, steps);
    is_refused("FOR(i, 2, n) FOR(j, 0, m) a[i][j] = a[i - 2][j];", steps, "neighbouring cells");
}

#[test]
fn indices_that_are_nearly_consecutive_find_their_own_elements() {
    keeps_results(
        "FOR(i, 0, n) FOR(j, 0, m) b[i][j] = a[i][at[j]] - line[at[j] + i];",
        "vectorize L2=4",
    );
}

#[test]
fn fields_of_records_are_loaded_in_order() {
    let body =
        "FOR(i, 0, n) FOR(j, 0, m / 4) b[i][j] = a[i][3 * j + 2] - a[i][2 * j] * line[4 * j + 1];";
    keeps_results(body, "vectorize L2=6");
}

#[test]
fn a_speculated_product_touches_no_row_that_the_source_skips() {
    let source = "#include <sys/mman.h>
        double a[8][8], b[8][512];
        __attribute__((noinline)) void kernel(int n, double (*c)[512], double (*b)[512]) {
          for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (a[i][k] != 0)
            for (int j = 0; j < 4 * n; j++) c[i][j] += a[i][k] * b[k][j];
        }
        void run(void) {
          double (*rows)[512] = mmap(0, 16 * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          for (int gap = -1; gap < 16; gap++) {
            FILL(a); FILL(b); __builtin_memcpy(rows + 8, b, sizeof b);
            a[3][5] = 0;
            for (int at = 0; at < 8 && gap >= 0; at++) *(gap < 8 ? &a[gap][at] : &a[at][gap - 8]) = 0;
            if (gap >= 0) mprotect(rows + gap, 4096, PROT_NONE);
            kernel(8, rows, rows + 8);
            mprotect(rows, 16 * 4096, 3);
            __builtin_memcpy(b, rows, sizeof b); HASH(b);
          }
        }";
    let steps = "speculate S1; limit L2=8; interchange L3 L1 L2; vectorize L3=4; unroll-jam L1=2; pack L3 S1.2";
    assert_same(source, RAW, &["--schedule", steps]);
    let triangle = "FOR(i, 0, n) FOR(k, 0, m) if (a[i][k] != 0) FOR(j, 0, k) b[i][j] += line[j];";
    is_refused(triangle, "speculate S1", "all of its cells");
}

#[test]
fn a_speculated_triangle_reads_only_what_its_test_does() {
    let update = "FOR(i, 0, n) FOR(k, 0, m) if (a[i][k] > -0.9) FOR(j, 0, i + 1) b[i][j] += a[i][k] * a[j][k];";
    let steps = "speculate S1; limit L2=500; interchange L3 L1 L2; vectorize L3=4; unroll-jam L1=2; pack L3 S1.2";
    keeps_results(update, steps);
    is_refused(&update.replace("a[j][k]", "a[j + 1][k]"), "speculate S1", "all of its cells");
}

#[test]
fn a_factor_is_read_again_only_if_its_cell_stays_the_same() {
    let body = "FOR(i, 0, n) FOR(k, 0, m) { double f = a[i][k]; FOR(j, k + 1, m) a[i][j] -= f * line[j]; }";
    keeps_results(body, "expand t into S1; interchange L2 L1");
    is_refused(&body.replace("k + 1", "k"), "expand t into S1", "it is written");
}

#[test]
fn a_private_index_differs_from_lane_to_lane() {
    let body = "FOR(j, 0, m) {
        FOR(i, 0, n) if (i < COLS) at[i] = (a[i][j] > 0) + (j & 2);
        FOR(i, 0, n) if (i < COLS) b[i][j] = line[at[i] + j];
      }";
    keeps_results(body, "privatize L1 at=500; peel L1=-1; vectorize L1=4");
}

#[test]
fn a_load_before_its_test_sees_what_the_iteration_has_stored() {
    let body = "FOR(j, 1, m - 1) FOR(i, 0, n) {
        a[i][j] = a[i][j - 1] - a[i][j + 1] / 2;
        b[i][j] = b[i][j] > 0 ? line[i] > 0 && a[i][j] > 0 : line[j] > 0 && a[i][j + 1] < 0;
      }";
    keeps_results(body, "interchange L2 L1");
}

#[test]
fn blocks_that_are_transposed_in_registers_cover_a_ragged_tile() {
    for element in ["char", "short", "float", "double"] {
        let source = format!(
            "{element} a[COLS][COLS], b[COLS][COLS];
            __attribute__((noinline)) void kernel(int n, int m) {{
              for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) b[i][j] = a[j][i];
            }}
            void run(void) {{
              FOR_EACH_SHAPE(n, m) {{
                for (int at = 0; at < COLS * COLS; at++) a[at / COLS][at % COLS] = next_random() % 127;
                kernel(n, m); hash_bytes(b, sizeof b);
              }}
            }}"
        );
        for cpu in [&[][..], &["-march=native"]] {
            let steps = ["--schedule", "tile L1=20 L2=27; pack L2t S1.1"];
            assert_same(&source, &[RAW, cpu].concat(), &steps);
        }
    }
}
