// After the interchange LLVM writes the inner loop out, and would fold each product and sum with one rounding. The
// original rounds twice on this target, so the C must forbid that.
//
// RUN: %lxform %s --schedule 'interchange L2 L1' --emit=c -- --target=x86_64-linux-gnu > %t.c
// RUN: clang --target=x86_64-linux-gnu -O2 -Xclang -disable-llvm-passes -S -emit-llvm %t.c -o - \
// RUN:   | FileCheck %s --implicit-check-not=@llvm.fmuladd
// CHECK: fmul double

double grid[144][144];

void ramp(int n) {
  for (int j = 0; j < 24; j++)
    for (int i = 0; i < n; i++) grid[i][j] = j * 0.1 - 1;
}
