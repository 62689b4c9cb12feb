// Threads could take only a part of this loop, and sizes too small to fork would lose the better serial plan.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -march=znver5 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --cache 48K:12:64,1M:16:64,16M:16:64 --auto --parallel --print schedule -o /dev/null 2>&1 \
// RUN:   | FileCheck %s
// CHECK: steps: cutoff {{[^;]*}}; vectorize L1={{[0-9]+}} except S1{{$}}

void tally(int n, int *total, const int *count, float *y, const float *x) {
  for (int i = 0; i < n; i++) {
    total[i + 1] = total[i] + count[i];
    y[i] = (x[i] * (x[i] * (x[i] * 0.3f + 0.7f) + 1.1f) + 0.2f) / (x[i] * x[i] + 1) / (x[i] + 2);
  }
}
