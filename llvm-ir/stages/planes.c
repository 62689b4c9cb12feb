// A counter that runs on through planes gives the subscripts in the order of its loops.
//
// RUN: clang -O2 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --interchange --print region -o /dev/null 2>&1 | FileCheck %s
// CHECK: write out[p][y][x]

void fill(int planes, int h, int w, int k, float *out) {
  int at = 0;
  for (int p = 0; p < planes; p++)
    for (int y = 0; y <= h - k; y++)
      for (int x = 0; x <= w - k; x++)
        out[at++] = p + x * y;
}
