//! Calls that must stay calls.

use super::SWAP;
use crate::support::{RAW, Run, Scratch, ir_of, ir_of_file, lxform};

#[test]
#[cfg(target_arch = "x86_64")]
fn a_helper_for_another_target_is_not_inlined() {
    let source = "double a[64][64];
        __attribute__((target(\"fma\"))) static double mad(double x, double y) { return x * x + y; }
        void kernel(int n) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] = mad(a[j][i], 1);
        }";
    let done = lxform().args(SWAP).arg("-pass-remarks-missed=.").run_on(ir_of(source, RAW));
    assert!(done.stderr.contains("compiled for another target"), "{}", done.stderr);
}

#[test]
fn helpers_with_large_frames_or_hooks_stay_calls() {
    let nest = "int a[64][64];
        static int twice(int x) { return 2 * x; }
        int digest(int k) { int t[16384]; for (int i = 0; i < 16384; i++) t[i] = i; return t[k]; }
        int kernel(int n) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[j][i] += twice(i);
          return digest(n);
        }";
    let after = |flags: &[&str]| lxform().args(SWAP).run_on(ir_of(nest, flags)).text();
    let plain = after(RAW);
    assert!(plain.contains("call i32 @digest") && !plain.contains("call i32 @twice"));
    assert!(after(&[RAW, &["-finstrument-functions"]].concat()).contains("call i32 @twice"));
}

#[test]
fn a_coroutine_is_no_helper() {
    let source = "#include <coroutine>
        alignas(16) static char arena[1024];
        struct Task { struct promise_type {
          static void *operator new(std::size_t) { return arena; }
          static void operator delete(void *) {}
          Task get_return_object() { return {}; }
          std::suspend_always initial_suspend() noexcept { return {}; }
          std::suspend_always final_suspend() noexcept { return {}; }
          void return_void() noexcept {}
          void unhandled_exception() noexcept {} }; };
        Task start() { co_return; }
        int a[64][64];
        static int &at(int i, int j) { return a[i][j]; }
        void kernel(int n) {
          for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) at(j, i) += i;
          start();
        }";
    let scratch = Scratch::new();
    let before = ir_of_file(scratch.write("task.cpp", source), &[RAW, &["-std=c++20"]].concat());
    let after = lxform().args(SWAP).run_on(&before).text();
    assert!(after.contains("L2:") && after.contains("call void @_Z5startv"));
}
