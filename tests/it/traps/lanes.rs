//! Vectors, masks and register tiles.

use super::assert_same;
use crate::support::RAW;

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
fn a_jammed_memset_is_no_accumulator() {
    let source = "double a[20][20];
        void kernel(int n) {
          for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) __builtin_memset(a[i], k, 24);
        }
        void run(void) { void (*volatile call)(int) = kernel; FILL(a); call(19); HASH(a); }";
    assert_same(source, RAW, &["--schedule=unroll-jam L1=2"]);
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

#[test]
fn a_load_that_a_test_of_counters_skips_stays_masked() {
    let source = "#include <sys/mman.h>
        int peaks[64];
        __attribute__((noinline)) void kernel(int n, const int *restrict a) {
          for (int i = 0; i < n; i++) if (i == n - 1 || a[i + 1] < a[i]) peaks[i] = i;
        }
        void run(void) {
          char *pages = mmap(0, 1 << 17, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(pages + (1 << 16), 1 << 16, PROT_NONE);
          int *a = (int *)(pages + (1 << 16)) - 64;
          for (int i = 0; i < 64; i++) a[i] = i * 7 % 5;
          kernel(64, a); HASH(peaks);
        }";
    assert_same(source, RAW, &["--schedule=vectorize L1=8"]);
}
