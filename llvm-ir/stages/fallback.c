// Where the original loops stay in their function, they are optimised as they are without lxform. Here LLVM must
// still know that `m` is above 1, or it would add a version for a stride of 1, and test for it in each column.
//
// RUN: clang --target=x86_64-linux-gnu -O3 -Xclang -disable-llvm-passes -S -emit-llvm %s -o - \
// RUN:   | %lxform --schedule 'columns: cutoff L1=8 L2=24; interchange L2 L1' -S \
// RUN:   | opt -O3 -S | FileCheck %s
//
// CHECK-LABEL: define {{.*}} @columns(
// CHECK-NOT:   columns.original
// CHECK-NOT:   found.conflict
// CHECK:       {{^}}}

void columns(int n, int m, short *a, short *b, short *c) {
  c[0] = 0;
  for (int j = 1; j < m; j++)
    for (int i = 1; i < n; i++) {
      c[i * m + j] = c[i * m + j - 1] + b[i * m + j];
      a[i * m + j] = b[i * m + j] * 3;
    }
}
