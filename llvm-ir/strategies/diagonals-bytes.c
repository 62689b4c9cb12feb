// No instruction gathers the bytes of a diagonal, so a wavefront of rows does better.
//
// RUN: clang -O2 --target=x86_64-linux-gnu -march=znver5 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --cache 48K:12:64,1M:16:64,16M:16:64 --auto --print schedule -o /dev/null 2>&1 | FileCheck %s
//
// CHECK: steps: cutoff {{[^;]*}}; skew L3 L2=1; unroll-jam L2

void smooth(int n, int m, int sweeps, unsigned char *restrict c) {
  for (int k = 0; k < sweeps; k++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++)
        c[i * m + j] = (c[(i - 1) * m + j] + c[(i + 1) * m + j] + c[i * m + j - 1] + c[i * m + j + 1]) / 4;
}
