// Each iteration of vectors in a loop that data ends waits for a mask. That takes several times as long as this
// recurrence, so vectors would lose wherever few lanes run long.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -march=x86-64-v4 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto --print schedule -o /dev/null 2>&1 | FileCheck %s
//
// CHECK:     schedule of L1 in settle
// CHECK-NOT: vectorize

void settle(int n, int m, int most, const double *a, const double *b, double *c, const double *on) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double x = a[i * m + j];
      for (int k = 0; k < most; k++) {
        x = x / 2 + b[j];
        if (x * on[i * m + j] == 0)
          break;
      }
      c[i * m + j] = x;
    }
}
