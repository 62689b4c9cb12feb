// Neighbouring rows of a stencil load the same vectors, and share them once they are jammed.
//
// RUN: clang --target=x86_64-linux-gnu -march=znver5 -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto --print schedule -o /dev/null 2>&1 | FileCheck %s
// CHECK: steps: {{.*}}unroll-jam L1=

void blur(int h, int w, float to[restrict][w], float from[restrict][w]) {
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      to[y][x] = from[y - 1][x - 1] + from[y - 1][x] + from[y - 1][x + 1] + from[y][x - 1] + from[y][x] +
                 from[y][x + 1] + from[y + 1][x - 1] + from[y + 1][x] + from[y + 1][x + 1];
}
