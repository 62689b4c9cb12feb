// LLVM multiplies where the source divides by a power of two. Only a true division is slow enough to repay rows as lanes.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -march=x86-64-v4 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto --print schedule -o /dev/null 2>&1 | FileCheck %s
//
// CHECK-LABEL: schedule of L1 in halves
// CHECK:       steps: {{.*}}unroll-jam L1
// CHECK-LABEL: schedule of L1 in thirds
// CHECK:       steps: {{.*}}vectorize L1

#define SMOOTH(name, by)                                                                           \
  void name(int n, int m, float *a, const float *b, float *c) {                                    \
    for (int i = 1; i < n; i++)                                                                    \
      for (int j = 1; j < m; j++) {                                                                \
        c[i * m + j] = c[i * m + j - 1] / by + b[i * m + j];                                       \
        a[i * m + j] = b[i * m + j] * 3;                                                           \
      }                                                                                            \
  }

SMOOTH(halves, 2)
SMOOTH(thirds, 3)
