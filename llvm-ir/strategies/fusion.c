// The second nest reads the next row of the first. It is delayed by one row, and the two are fused.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}shift L3=1
// CHECK-SAME: fuse L1 L3

void blur(int n, float out[restrict][n], float rows[restrict][n], float in[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n - 1; j++)
      rows[i][j] = in[i][j] + in[i][j + 1];
  for (int i = 0; i < n - 1; i++)
    for (int j = 0; j < n - 1; j++)
      out[i][j] = rows[i][j] + rows[i + 1][j];
}
