// Jammed rows each keep their last sum in a register, and load from `sums` only before their loop.
//
// RUN: %lxform %s --schedule 'integrate: unroll-jam L1=2' --print program -o /dev/null 2>&1 \
// RUN:   | FileCheck %s
//
// CHECK:      [[FIRST:r[0-9]+]] = sums[2*i][0];
// CHECK-NEXT: [[SECOND:r[0-9]+]] = sums[2*i + 1][0];
// CHECK-NEXT: for (long j = 1;
// CHECK-NEXT:   sums[2*i][j] = [[FIRST]] + terms[2*i][j];
// CHECK:        sums[2*i + 1][j] = [[SECOND]] + terms[2*i + 1][j];
// CHECK:      // validated on {{[1-9][0-9]+}} instances
// CHECK-NEXT: // proved for all sizes

void integrate(int n, double sums[restrict][1000], double terms[restrict][1000]) {
  for (int i = 0; i < n; i++)
    for (int j = 1; j < 1000; j++)
      sums[i][j] = sums[i][j - 1] + terms[i][j];
}
