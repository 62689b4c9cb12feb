//! Odd types, and integers at the ends of their ranges.

use super::{SWAP, assert_same};
use crate::support::{RAW, Run, ir_of, lxform};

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
fn a_choice_of_data_does_not_wrap() {
    for start in ["i > low ? i : low", "i >= low ? 100 : 0"] {
        let source = format!(
            "long a[64][64];
            __attribute__((noinline)) void kernel(int n, long low) {{
              for (long i = 0; i < n; i++) {{
                long k = {start};
                for (int j = 0; j < n; j++) a[j][i] = k++;
              }}
            }}
            void run(void) {{ kernel(64, INT64_MIN); HASH(a); }}"
        );
        assert_same(&source, RAW, SWAP);
    }
}

#[test]
fn a_start_that_a_remainder_chooses_is_not_affine() {
    let source = "double a[64][64];
        void kernel(int n) {
          for (int j = 0; j < n; j++) for (int i = j % 2 ? j : 0; i < n; i++) a[i][j] += 1;
        }";
    let done = lxform().args(SWAP).arg("-pass-remarks-missed=.").run_on(ir_of(source, RAW));
    assert!(done.stderr.contains("Cannot analyse L1"), "{}", done.stderr);
}

#[test]
fn a_counter_in_memory_may_be_stored_as_it_is() {
    let source = "int i, j, a[40][40], b[40][40];
        __attribute__((noinline)) void kernel(int n, int *out) {
          for (j = 0; j < n; j++) for (i = j; i < n; i++) out[i * 40 + j] += 1, b[i][j] = i;
        }
        void run(void) { kernel(39, a[0]); HASH(a); HASH(b); hash_int(i * 100 + j); }";
    assert_same(source, RAW, SWAP);
}

#[test]
fn a_call_is_repeated_if_its_loop_may_store_to_the_cell_that_data_chose() {
    let source = "#include <math.h>
        double w[40], b[40]; int at[40];
        __attribute__((noinline)) void kernel(int n) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) w[j] += cos(w[at[i]]) * b[j];
        }
        void run(void) { FILL(w); FILL(b); FILL_INT(at, 0, 38); kernel(39); HASH(w); }";
    assert_same(source, RAW, &["--schedule=tile L2=4"]);
}
