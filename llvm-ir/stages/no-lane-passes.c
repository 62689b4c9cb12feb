// One test skips the ordered sum for all lanes of a vector.
//
// RUN: clang --target=x86_64-linux-gnu -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --schedule 'near: vectorize L1=4 except S3 S4 S5' -o - | FileCheck %s
// CHECK: fcmp olt <4 x float>
// CHECK: freeze <4 x i{{[0-9]+}}>
// CHECK: llvm.vector.reduce.or
// CHECK: fadd float

void near(int n, float *restrict x, float *restrict sums) {
  for (int i = 0; i < n; i++) {
    float square = x[i] * x[i] + x[i] / 3;
    if (square < 1) sums[0] += square, sums[1] += 1 / square, sums[2] += x[i];
  }
}
