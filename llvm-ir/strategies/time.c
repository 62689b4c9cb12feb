// A stencil is skewed, so that several time steps can run on the rows that are in the cache.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}fuse L2 L4
// CHECK-SAME: skew L2 L1=2
// CHECK-SAME: tile L1=

void jacobi(int steps, int n, double a[restrict][n], double b[restrict][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        b[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]) * 0.25;
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        a[i][j] = (b[i - 1][j] + b[i + 1][j] + b[i][j - 1] + b[i][j + 1]) * 0.25;
  }
}
