//! What the guard loads, divides and compares.

use super::{SWAP, assert_same};
use crate::support::{RAW, Run, ir_of, lxform};

/// Gives the sum of each column a cell of a buffer, whose length is known only at run time.
const EXPAND: &[&str] = &["--schedule=expand t; distribute L1; interchange L2 L1_2"];

#[test]
fn nothing_is_loaded_or_divided_for_loops_that_do_not_run() {
    let source = "struct matrix { int rows, width; double *data; };
        double cells[64];
        void kernel(int n, int d, struct matrix *m) {
          for (int j = 0; j < n; j++)
            for (int i = 0; i < m->rows; i++) m->data[i * (m->width / d) + j] += i;
        }
        void run(void) {
          kernel(0, 0, 0);
          kernel(4, 0, &(struct matrix){0, 8, 0});
          kernel(4, 2, &(struct matrix){5, 16, cells});
          HASH(cells);
        }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn two_names_for_one_array_overlap() {
    let source = "int a[20][20]; extern int b[20][20] __attribute__((alias(\"a\")));
        void kernel(int n) {
          for (int j = 1; j < n; j++) for (int i = 0; i < n; i++) a[i][j] += b[i + 1][j - 1];
        }
        void run(void) { FILL_INT(a, 0, 99); kernel(19); HASH(a); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_buffer_on_the_heap_leaves_errno_alone() {
    let source = "#include <errno.h>
        double a[20][20];
        void *refuse(size_t bytes) { errno = ENOMEM; return 0; }
        __asm__(\".set malloc, refuse\");
        void kernel(int n) {
          for (int j = 0; j < n; j++) {
            double s = 0;
            for (int i = 0; i < n; i++) a[i][j] = s += a[i][j];
          }
        }
        void run(void) {
          void (*volatile call)(int) = kernel;
          FILL(a); errno = 0; call(19); hash_int(errno); HASH(a);
        }";
    assert_same(source, RAW, EXPAND);
}

#[test]
fn a_loop_that_reads_errno_sees_what_its_calls_left() {
    for nest in [
        "for (int i = 0; i < n && errno == 0; i++) b[i] = sqrt(a[i]) > 1;",
        "for (int i = 0; i < n; i++) b[i] = (acos(a[i] / 4 - 1) > 0) + (errno == EDOM);",
        "for (int i = 0; i < n + *limit; i++) b[i] = sqrt(a[i]) > 1;",
    ] {
        let source = format!(
            "#include <errno.h>
            #include <math.h>
            double a[200], b[200];
            void kernel(int n, const int *limit) {{ {nest} }}
            void run(void) {{
              void (*volatile call)(int, const int *) = kernel;
              for (int i = 0; i < 200; i++) a[i] = i == 10 ? -1 : 4;
              errno = 0; call(100, &errno); HASH(b);
            }}"
        );
        assert_same(&source, RAW, &["--schedule=tile L1=4"]);
    }
}

#[test]
fn the_guard_uses_no_pointer_or_divisor_before_it_is_set() {
    for (setup, bound) in [("level[l] = &size", "*level[1]"), ("step[l] = l + 1", "n / step[1]")] {
        let source = format!(
            "int a[64][64], step[4];
            long size = 64, *level[4];
            __attribute__((noinline)) void kernel(int levels, int n) {{
              for (int l = 0; l < levels; l++) {setup};
              for (int i = 0; i < n; i++) for (int j = 0; j < {bound}; j++) a[j][i] += i;
            }}
            void run(void) {{ kernel(4, 64); HASH(a); }}"
        );
        assert_same(&source, RAW, SWAP);
    }
}

#[test]
fn the_guard_loads_nothing_ahead_of_the_check_that_protects_it() {
    let inner = "for (long j = 0; j < v->size; j++) a[j][i] += i;";
    let bodies = [
        "long j = 0; for (int *p = v->begin; p != v->end; p++) a[j++][i] += *p;".into(),
        format!("{inner} if (i == stop) break;"),
        format!("{inner} if (i == *last) break;"),
    ];
    for body in bodies {
        let source = format!(
            "void exit(int);
            int a[999][999];
            struct span {{ int *begin, *end; long size; }};
            __attribute__((noinline)) void kernel(int n, int length, struct span *v, int stop, int *last) {{
              for (int i = 0; i < n; i++) {{ if (i >= length) exit(0); {body} }}
            }}
            void run(void) {{ kernel(999, 0, 0, 70, &(int){{70}}); }}"
        );
        assert_same(&source, RAW, &["--schedule=tile L2=4; cutoff S1=100"]);
    }
}

#[test]
fn a_pointer_that_is_loaded_again_may_have_changed() {
    let source = "int a[64][64];
        char pool[200], *t[64];
        __attribute__((noinline)) void kernel(int n) {
          for (int i = 0; i < n; i++) {
            char *old = t[i];
            for (int j = 0; j < n; j++) t[j] = pool + i + j;
            if (t[i] != old) a[0][i] = 1;
          }
          for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) a[j][i] += i;
        }
        void run(void) { kernel(64); HASH(a); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn overlap_is_seen_when_skipped_accesses_would_lie_below_address_zero() {
    let source = "int g[128], use[9][9];
        __attribute__((noinline)) void kernel(int *a, int *b, long n, long ld) {
          for (long i = 1; i < 9; i++) for (long j = -8; j < n; j++) for (long k = 0; k < 1; k++)
            if (use[j + 8][i]) a[j * ld * 4096 + i] = b[j * ld * 4096 + i - 1] + 1;
        }
        void run(void) {
          for (int i = 0; i < 9; i++) use[8][i] = 1;
          kernel(g, g, 1, 1L << 36); HASH(g);
        }";
    assert_same(source, RAW, &["--schedule=reverse L1"]);
}

#[test]
fn a_program_with_its_own_malloc_or_free_is_given_no_heap() {
    for own in ["static int free;", "static int malloc(void) { return 1; }"] {
        let name = if own.contains("free") { "free" } else { "malloc" };
        let source = format!(
            "{own} void *keep = &{name};
            void kernel(int n, double a[][20]) {{
              for (int j = 0; j < n; j++) {{
                double s = 0;
                for (int i = 0; i < n; i++) a[i][j] = s += a[i][j];
              }}
            }}"
        );
        let mut lxform = lxform();
        let done =
            lxform.args(EXPAND).arg("-pass-remarks-missed=.").attempt_on(ir_of(&source, RAW));
        assert!(done.stderr.contains("the C library's malloc and free"), "{}", done.stderr);
    }
}

#[test]
fn rows_that_are_loaded_under_a_test_may_be_missing() {
    let source = "double row[9], *table[9] = {row};
        void kernel(int n, int m, double **a, double **b) {
          for (int j = 0; j < n; j++) for (int i = 0; i < m; i++) if (a[0][j] > 0) b[i][j] = 1;
          for (int j = 0; j < n; j++) for (int i = 0; i < 1; i++) a[i][j] += j;
        }
        void run(void) { kernel(9, 9, table, 0); HASH(row); }";
    assert_same(source, &["-O0"], &["--tile=4", "--force"]);
}

#[test]
fn two_sizes_are_one_only_if_their_addresses_are() {
    let source = "int a[64][64], sizes[300] = {[1] = 50, [257] = 60};
        __attribute__((noinline)) void kernel(int *restrict p, int x) {
          for (int i = 0; i < p[x]; i++) for (int j = 0; j < p[(signed char)x]; j++) a[j][i]++;
        }
        void run(void) { kernel(sizes, 257); HASH(a); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn an_end_at_the_top_of_memory_is_far_away() {
    let source = "int a[64][64];
        __attribute__((noinline)) void kernel(int n, char *from, char *end) {
          for (int i = 0; i < n; i++) {
            char *p = from;
            for (int j = 0; j < n && p < end; j++, p++) a[j][i]++;
          }
        }
        void run(void) { kernel(8, (char *)4096, (char *)-4); HASH(a); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_check_that_the_loops_make_fail_still_protects_a_division() {
    let source = "void exit(int);
        int a[64][64], flags[64] = {1};
        __attribute__((noinline)) void kernel(int n, int d, int *ok) {
          for (int i = 0; i < n; i++) {
            flags[i] = 0;
            if (*ok == 0) exit(0);
            for (int j = 0; j < n / d; j++) a[j][i]++;
          }
        }
        void run(void) { kernel(64, 0, flags); }";
    assert_same(source, RAW, &["--schedule=tile L2=4"]);
}

#[test]
fn a_call_that_left_its_loop_reads_no_input_that_is_the_output() {
    let source = "#include <math.h>
        double a[100], b[100];
        __attribute__((noinline)) void kernel(int n, double *out, double *in) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) out[i] += cos(in[i]) * b[j];
        }
        void run(void) { FILL(a); FILL(b); kernel(99, a, a); HASH(a); }";
    assert_same(source, RAW, &["--schedule=unroll-jam L1=2"]);
}

#[test]
fn a_cell_that_a_counter_in_memory_chooses_is_not_invariant() {
    let source = "#include <math.h>
        int i, j; double a[40][40];
        __attribute__((noinline)) void kernel(int n, double (*c)[40]) {
          for (i = 0; i < n; i++) for (j = 1; j < n; j++) if (c[j][0] > 0) c[j][i + 1] += 1;
          for (i = 0; i < n; i++) for (j = 1; j < n; j++) c[j][i + 1] += exp(c[i][0]);
        }
        void run(void) { FILL(a); kernel(39, a); HASH(a); hash_int(i + j); }";
    assert_same(source, RAW, &["--schedule=interchange L2 L1; tile L3=4"]);
}

#[test]
fn the_counter_of_an_earlier_loop_bounds_no_index() {
    let source = "unsigned cells[200], sums[40]; int at[40];
        __attribute__((noinline)) void kernel(int n, unsigned *to, unsigned *table) {
          for (int j = 0; j < n; j++) {
            int u = at[j]; unsigned sum = 1;
            if (u < 0) continue;
            for (int k = 0; k < u; k++) sum = 3 * sum + k;
            for (int i = 0; i < 4; i++) to[4 * j + i] += table[u] * sum;
          }
        }
        void run(void) {
          FILL_INT(cells, 1, 99); FILL_INT(at, 20, 99); kernel(40, cells + 20, cells); HASH(cells);
        }";
    assert_same(source, RAW, &["--schedule=reverse L1"]);
}
