// Each row is a chain, and needs the row above. Several run together, each behind the one before.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}skew L2 L1=1
// CHECK-SAME: unroll-jam L1=

void relax(int n, double a[restrict][n]) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      a[i][j] = (a[i - 1][j] + a[i][j - 1] + a[i][j + 1] + a[i + 1][j]) / 5;
}
