// `explain --verify` runs the new loops on a small case: here a memset, a packed tile and held sums.
//
// RUN: %explain %s --verify --arg n=7 --schedule 'distribute L1; idiom L2; interchange L3 L1_2 L2_2; \
// RUN:   tile L3=4; interchange L2_2 L1_2 L3; vectorize L2_2=4; unroll-jam L1_2=2; pack L2_2 S2.2' \
// RUN:   | FileCheck %s
//
// CHECK:      Verification
// CHECK-NEXT:   For n = 7, by running the new loops.
// CHECK-NEXT:   392 instances: each runs exactly once.
// CHECK:        49 elements written: all end the same.

void product(int n, double c[restrict][n], double a[restrict][n], double b[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      c[i][j] = 0;
      for (int k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
    }
}
