// Vectors through a loop that data ends leave their last lane to scalar code.
//
// RUN: clang --target=x86_64-linux-gnu -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --schedule 'halve: vectorize L1=4' -o - | FileCheck %s
// CHECK: fmul <4 x float>
// CHECK: llvm.vector.reduce.add
// CHECK: fmul float
// CHECK: store <4 x float>

void halve(int n, float *x) {
  for (int i = 0; i < n; i++) {
    float own = x[i];
    while (own > 1)
      own *= 0.5f;
    x[i] = own;
  }
}
