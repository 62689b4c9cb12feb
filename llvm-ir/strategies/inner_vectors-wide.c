// SSE2 has no comparison of 64-bit integers, so vectors would lose to the scalar loop.
//
// RUN: clang --target=x86_64-linux-gnu -O2 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --auto -S | FileCheck %s --implicit-check-not='x i64>'
// CHECK: @relax

void relax(int n, long *restrict best, long *restrict a, long *restrict b) {
  for (int i = 0; i < n; i++)
    if (a[i] + b[i] < best[i])
      best[i] = a[i] + b[i];
}
