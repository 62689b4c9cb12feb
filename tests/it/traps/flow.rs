//! Branches, early exits and calls that end the program.

use super::{SWAP, assert_same};
use crate::support::RAW;

#[test]
fn a_counter_after_a_break_has_its_last_value() {
    let source = "int a[40][40], b[40][40];
        void kernel(int n, int m) {
          int i = 0;
          for (; i < n; i++) {
            int j = 0;
            do a[j][i]++; while (++j < 9);
            if (i == m) break;
          }
          for (int k = 0; k < 9; k++) for (int j = 0; j < 9; j++) b[j + i][k]++;
        }
        void run(void) { kernel(20, 5); kernel(5, 20); HASH(a); HASH(b); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_row_that_is_kept_after_a_break_is_the_last_one() {
    let source = "int a[40][40], *rows[40];
        void kernel(int n, int m, int **rows, int *restrict counts) {
          int *row = 0;
          for (int i = 0; i < n; i++) {
            int j = 0;
            do counts[j * 40 + i]++; while (++j < 9);
            row = rows[i];
            if (i == m) break;
          }
          for (int k = 0; k < 9; k++) for (int j = 0; j < 9; j++) row[j * 9 + k] += k;
        }
        void run(void) {
          static int counts[400];
          for (int i = 0; i < 13; i++) rows[i] = a[3 * i];
          kernel(12, 5, rows, counts); kernel(5, 20, rows, counts); HASH(a); HASH(counts);
        }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_value_is_merged_ahead_of_debug_records() {
    let source = "double a[40][40], b[40][40];
        void kernel(int n, int m) {
          for (int j = 0; j < n; j++) {
            for (int i = 0; i < m; i++) a[i][j] += 1;
            b[j][j] = a[j][j];
          }
          for (unsigned long j = 0; j < (unsigned long)n; j++)
            for (int i = 0; i < m; i++) if (i * j < 20) b[i][j] += hash_of(i);
        }
        void run(void) {
          void (*volatile call)(int, int) = kernel;
          FILL(a); call(19, 23); HASH(a); HASH(b);
        }";
    let helper = "__attribute__((noinline)) int hash_of(int i) { hash_int(i); return i; }";
    assert_same(&format!("{helper}\n{source}"), &["-O1", "-g"], SWAP);
}

#[test]
fn a_loop_that_data_skips_may_have_any_bound() {
    let source = "char a[8][8], wanted[8];
        void kernel(long n, char (*p)[8]) {
          for (int j = 0; j < 8; j++) if (wanted[j]) for (long i = 0; i < n; i++) p[i][j]++;
        }
        void run(void) {
          void (*volatile call)(long, char (*)[8]) = kernel;
          char (*volatile far)[8] = (void *)(1L << 47);
          call(1L << 39, far);
          wanted[3] = 1; call(8, a); HASH(a);
        }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_block_that_another_branch_also_leads_round_keeps_its_guard() {
    for (first, second) in [("yes", "no"), ("no", "yes")] {
        let source = format!(
            "double a[64], b[64], c[64];
            void kernel(int n) {{
              for (int i = 0; i < n; i++) {{
                if (a[i] < 0) goto no;
                if (b[i] < 0) {{ c[i] += 1; if (a[i] < 1) goto {first}; else goto {second}; }}
                else {{ c[i] += 2; if (a[i] > 1) goto {first}; else goto {second}; }}
                no: a[i] = 7; continue;
                yes: b[i] += 9;
              }}
            }}
            void run(void) {{
              void (*volatile call)(int) = kernel;
              for (int i = 0; i < 64; i++) a[i] = i % 4 - 1, b[i] = i % 3 - 1;
              call(60); HASH(a); HASH(b); HASH(c);
            }}"
        );
        assert_same(&source, RAW, &["--schedule=tile L1=4"]);
    }
}

#[test]
fn a_block_keeps_its_guard_when_the_other_branch_is_a_loop() {
    let source = "int a[64][64], b[64][64], x[64], y[64], hit[64];
        __attribute__((noinline)) void kernel(int n) {
          for (int i = 0; i < n; i++)
            if (x[i] > 0 || y[i] > 0) hit[i] = 1; else for (int j = 0; j < n; j++) a[j][i] += i;
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j][i] += i;
        }
        void run(void) { x[3] = y[7] = 1; kernel(64); HASH(hit); HASH(a); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn the_program_still_ends_after_a_nest() {
    let source = "void exit(int);
        int a[64][64], b[64][64];
        __attribute__((noinline)) void kernel(int bad, int n) {
          if (bad) {
            if (n > 0) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] = 0;
            exit(0);
          }
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) b[j][i] += i;
        }
        void run(void) { kernel(1, 64); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_value_reaches_a_failure_that_later_code_shares() {
    let source = "void exit(int);
        int a[64][64], b[64][64];
        void kernel(int n, int length) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] += i;
          int x = a[1][1];
          for (int i = 0; i < n; i++) {
            if (i >= length) goto fail;
            for (int j = 0; j < n; j++) b[j][i] += i;
          }
          puts(\"done\");
          if (b[1][1] < 0) return;
          fail: printf(\"%d\", x); exit(0);
        }
        void run(void) { kernel(64, 64); }";
    assert_same(source, &["-O0"], SWAP);
}

#[test]
fn a_variable_is_reset_after_a_write_that_data_may_skip() {
    let source = "int a[64][64], out[64];
        __attribute__((noinline)) void kernel(int n, int m) {
          for (int i = 0; i < n; i++) {
            int x = 0;
            for (int j = 0; j < m; j++) if (j * j % 7 == 1) x = 1000 / (j + 1);
            if (i >= 4) { x = 0; for (int k = 0; k < m; k++) x += a[k][i]; }
            out[i] = x;
          }
        }
        void run(void) { FILL_INT(a, 1, 9); kernel(8, 10); HASH(out); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn assignments_of_values_that_a_guard_mentions_stay_apart() {
    let source = "double a[8][8], out[8];
        __attribute__((noinline)) void kernel(int n, double alpha) {
          for (int i = 0; i < n; i++)
            if (alpha != 0) {
              double s;
              if (i > 0) { s = 0; for (int j = 0; j < n; j++) s += a[j][i]; } else s = alpha;
              out[i] = s;
            }
        }
        void run(void) { kernel(8, 5); HASH(out); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_loop_that_moves_outwards_does_not_idle_through_a_bound_that_was_never_reached() {
    let source = "unsigned alarm(unsigned);
        double a[9], b[9][9];
        __attribute__((noinline)) void kernel(long n, long m) {
          for (int t = 0; t < 2; t++) {
            a[t]++;
            for (long i = 0; i < n; i++) for (long j = 0; j < m; j++) b[j][i] += 1;
          }
        }
        void run(void) { alarm(20); kernel(0, 1L << 39); kernel(9, 9); HASH(a); HASH(b); }";
    assert_same(source, RAW, &["--schedule=interchange L3 L2; tile L3=2"]);
}

#[test]
fn a_row_that_data_ends_may_have_the_highest_address_as_its_bound() {
    let source =
        "struct row { int *begin, *end; } rows[8]; int cells[64], sums[8]; double a[40][40];
        __attribute__((noinline)) void kernel(int n, struct row *rows) {
          for (int j = 0; j < 40; j++) for (int i = 0; i < 40; i++) a[i][j] += 1;
          for (int i = 0; i < n; i++)
            for (int *p = rows[i].begin; p < rows[i].end; p++) { if (!*p) break; sums[i] += *p; }
          for (int i = 0; i < n; i++) {
            int k = 0;
            for (int *p = rows[i].begin; p < rows[i].end && k < n; p++, k++) sums[i] += 2 * *p;
          }
        }
        void run(void) {
          for (int i = 0; i < 8; i++) {
            cells[8 * i] = i + 1; rows[i] = (struct row){cells + 8 * i, (int *)-1};
          }
          kernel(8, rows); HASH(sums);
        }";
    assert_same(source, RAW, &["--schedule=kernel: interchange L2 L1"]);
}
