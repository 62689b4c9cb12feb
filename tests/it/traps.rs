//! Programs that were miscompiled once, or that aim at one weak place each.

use crate::support::{RAW, Run, ir_of, lxform, output_of};

/// `source` defines `kernel` and `run`, and may use `check.h`. lxform must change it.
#[track_caller]
fn assert_same(source: &str, level: &[&str], mode: &[&str]) {
    let source = format!("#include \"check.h\"\n{source}\nint main(void) {{ run(); report(); }}");
    let before = ir_of(&source, level);
    let mut lxform = lxform();
    lxform.args(["--function=kernel", "-pass-remarks-analysis=lxform", "-pass-remarks-missed=."]);
    let done = lxform.args(mode).run_on(&before);
    assert!(done.stderr.contains("Schedule: "), "{}", done.stderr);
    let expected = output_of(before, &["-O0"]);
    for level in ["-O0", "-O2"] {
        assert_eq!(output_of(&done.stdout, &[level]), expected, "{level}: {}", done.stderr);
    }
}

const SWAP: &[&str] = &["--interchange", "--force"];

#[test]
fn a_saved_test_has_a_byte_for_each_lane() {
    let source = "float a[99], b[99];
        void kernel(int n) {
          for (int i = 0; i < n; i++) if (a[i] < b[i]) { a[i] = 7; b[i] = 9; }
        }
        void run(void) { FILL_INT(a, 1, 99); FILL_INT(b, 1, 99); kernel(99); HASH(a); HASH(b); }";
    for part in ["L1", "L1_2"] {
        let steps = format!("expand t; distribute L1; vectorize {part}=4");
        assert_same(source, RAW, &["--schedule", &steps]);
    }
}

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
fn odd_types_keep_their_bytes() {
    for ty in ["long double", "_Bool", "__int128", "_BitInt(24)", "_Float16", "_Complex float"] {
        let source = format!(
            "struct __attribute__((packed)) {{ char pad; {ty} x; }} a[20][20];
            {ty} b[20][20];
            void kernel(int n) {{
              for (int j = 0; j < n; j++) {{
                {ty} s = j;
                for (int i = 0; i < n; i++) {{ s = s - b[i][j]; a[i][j].x = s; }}
              }}
            }}
            void run(void) {{
              for (int i = 0; i < 400; i++) b[i / 20][i % 20] = i % 7;
              kernel(19);
              for (int i = 0; i < 400; i++) hash_f64(a[i / 20][i % 20].x);
            }}"
        );
        assert_same(&source, RAW, SWAP);
    }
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
    assert_same(source, RAW, SWAP);
}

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
fn a_subscript_that_cancels_to_a_negative_number_divides_as_signed() {
    let source = "int a[20][20];
        void kernel(int n) {
          for (int j = 0; j < n; j++)
            for (int i = 0; i < n; i++) a[i + 3 + (3 * j - 6 - 2 * j - j) / 2][j] += i;
        }
        void run(void) { kernel(19); HASH(a); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_limit_beside_a_test_of_data_may_be_extreme() {
    let source = "int a[20][20], b[20][20];
        void kernel(long limit) {
          for (long j = 0; j < 20; j++)
            for (long i = 0; i < 20; i++) if (i < limit || b[i][j] > 4) a[i][j]++;
        }
        void run(void) {
          FILL_INT(b, 0, 9); kernel(7); kernel(INT64_MIN); kernel(INT64_MAX); HASH(a);
        }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_common_array_may_be_larger_than_it_is_declared() {
    let source = "__attribute__((common)) int table[1];
        void kernel(int n, int *restrict at, int *out) {
          for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) out[i * 8 + j] = table[at[i]];
        }";
    let mut lxform = lxform();
    let done = lxform.args(SWAP).arg("-pass-remarks-missed=.").run_on(ir_of(source, RAW));
    assert!(done.stderr.contains("may overlap"), "{}", done.stderr);
}

#[test]
fn sums_that_overlap_in_part_keep_their_order() {
    let source = "typedef unsigned __attribute__((aligned(1), may_alias)) word;
        char bytes[64]; unsigned a[20][20];
        void kernel(int n) {
          for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) *(word *)&bytes[i] *= a[i][j] | 1;
          for (int j = 0; j < n; j++) for (int i = 0; i < n; i++) a[i][j]++;
        }
        void run(void) { FILL(a); FILL(bytes); kernel(19); HASH(bytes); }";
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
fn a_jammed_memset_is_no_accumulator() {
    let source = "double a[20][20];
        void kernel(int n) {
          for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) __builtin_memset(a[i], k, 24);
        }
        void run(void) { void (*volatile call)(int) = kernel; FILL(a); call(19); HASH(a); }";
    assert_same(source, RAW, &["--schedule=unroll-jam L1=2"]);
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
fn vectors_of_square_roots_set_errno_only_for_lanes_that_exist() {
    let source = "#include <errno.h>
        #include <math.h>
        double a[24][24], b[24][24];
        void kernel(int n) {
          for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)
            if (i != 3) b[i][j] = sqrt(a[i][j] - 1) > 1;
        }
        void run(void) {
          void (*volatile call)(int) = kernel;
          for (int bad = 0; bad < 24; bad++) {
            for (int at = 0; at < 24 * 24; at++) a[at / 24][at % 24] = at / 24 == bad && at % 24 == bad ? 0 : 1 + at % 3;
            errno = 0; call(19); hash_int(errno); HASH(b);
          }
        }";
    assert_same(source, RAW, &["--schedule=expand t; interchange L2 L1; vectorize L1=8"]);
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
#[cfg(target_arch = "x86_64")]
fn a_helper_for_another_target_is_not_inlined() {
    let source = "double a[64][64];
        __attribute__((target(\"fma\"))) static double mad(double x, double y) { return x * x + y; }
        void kernel(int n) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] = mad(a[j][i], 1);
        }";
    let done = lxform().args(SWAP).arg("-pass-remarks-missed=.").run_on(ir_of(source, RAW));
    assert!(done.stderr.contains("have the same target"), "{}", done.stderr);
}

#[test]
fn a_program_with_its_own_malloc_or_free_is_given_no_heap() {
    for own in ["static int free;", "static int malloc(void) { return 1; }"] {
        let name = if own.contains("free") { "free" } else { "malloc" };
        let source = format!(
            "{own} void *keep = &{name};
            void kernel(int n, double **a) {{
              for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] += i;
            }}"
        );
        let done = lxform().args(SWAP).arg("-pass-remarks-missed=.").run_on(ir_of(&source, RAW));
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
fn a_call_for_vectors_does_not_reach_another_loops_sum() {
    let source = "float a[999], b[999], sum;
        __attribute__((noinline)) void kernel(int n) {
          float s = 0;
          _Pragma(\"clang loop vectorize(enable)\") for (int i = 0; i < n; i++) a[i] = b[i] * 3;
          for (int i = 0; i < n; i++) s += a[i];
          sum = s;
        }
        void run(void) {
          for (int i = 0; i < 999; i++) b[i] = 1.f / (i + 1);
          kernel(999); printf(\"%a\", sum);
        }";
    assert_same(source, RAW, &["--schedule=fuse L1 L2"]);
}

#[test]
fn a_packed_sum_is_not_held_in_registers() {
    let source = "double c[4], b[10][4];
        void kernel(void) { for (int k = 0; k < 10; k++) for (int j = 0; j < 4; j++) c[j] += b[k][j]; }
        void run(void) { FILL_INT(b, 1, 99); kernel(); HASH(c); }";
    assert_same(source, RAW, &["--schedule=vectorize L2=4; pack L1 S1.1"]);
}

#[test]
fn staged_vectors_of_mixed_widths_stay_within_their_buffers() {
    let source = "char c[64]; double a[64], b[64];
        void kernel(void) { for (int i = 0; i < 5; i++) b[i] = c[i] + a[i]; }
        void run(void) { for (int i = 0; i < 64; i++) c[i] = i, a[i] = i * 9; kernel(); HASH(b); }";
    let native = [RAW, &["-march=native"]].concat();
    assert_same(source, &native, &["--schedule=vectorize L1=32; stage S1"]);
}

#[test]
fn lanes_that_are_off_do_not_divide() {
    let source = "int a[40], b[40];
        void kernel(int n) { for (int i = 0; i < n; i++) if (b[i]) a[i] = a[i] / b[i] + 7 % b[i]; }
        void run(void) { FILL_INT(a, 1, 99); FILL_INT(b, 0, 2); kernel(37); HASH(a); }";
    assert_same(source, RAW, &["--schedule=vectorize L1=8"]);
}

#[test]
fn lanes_that_are_off_claim_no_alignment() {
    let source = "typedef double line __attribute__((aligned(64)));
        _Alignas(64) double cells[128]; double b[128];
        __attribute__((noinline)) void kernel(int n, double *restrict a) {
          for (int i = 0; i < n; i++) { b[i] += 1; if (i % 8 == 1) *(line *)&a[i] = b[i]; }
        }
        void run(void) { kernel(61, cells + 7); HASH(cells); }";
    assert_same(source, &[RAW, &["-march=native"]].concat(), &["--schedule=vectorize L1=12"]);
}
