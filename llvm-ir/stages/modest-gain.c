// Without wide vectors a register tile gains little here, and only at large sizes. One step does as well.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto --print schedule -o /dev/null 2>&1 | FileCheck %s
//
// CHECK: steps: cutoff {{[^;]*}}; unroll-jam L2={{[0-9]+$}}

void product(int m, int n, int k, float scale, float *a, float *b, float *c) {
  for (int i = 0; i < m; i++)
    for (int p = 0; p < k; p++) {
      float part = scale * a[i * k + p];
      for (int j = 0; j < n; j++)
        c[i * n + j] += part * b[p * n + j];
    }
}
