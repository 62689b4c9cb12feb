// Each loop is the contiguous one for one array, so no order suits both, and both are tiled.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}tile L{{[12]}}={{[0-9]+}} L{{[12]}}=

void transpose(int n, double to[restrict][n], double from[restrict][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      to[j][i] = from[i][j];
}
