// A product gets cache tiles, a register tile of rows by vectors, and a packed operand.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}tile
// CHECK-SAME: vectorize L3=
// CHECK-SAME: unroll-jam L1=
// CHECK-SAME: pack L3 S1.

void product(int n, double c[restrict][n], double a[restrict][n], double b[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        c[i][j] += a[i][k] * b[k][j];
}
