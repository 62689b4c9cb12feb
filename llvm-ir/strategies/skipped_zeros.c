// Once a sample has shown that few factors are zero, the product gets a register tile.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}speculate S1
// CHECK-SAME: unroll-jam L1=

void product(int n, double c[restrict][n], double a[restrict][n], double b[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      if (a[i][k] != 0)
        for (int j = 0; j < n; j++)
          c[i][j] += a[i][k] * b[k][j];
}
