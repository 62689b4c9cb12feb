// A copy of a whole grid fits in none of its rows. The sweep is then a region without it, and not
// part of one whose guard fails unless the grid has one row.
//
// RUN: %plan | FileCheck %s
// CHECK: schedule of L2 in heat:
// CHECK: interchange L3 L2

void heat(int n, int m, int steps, double *a, double *b) {
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < m - 1; j++)
      for (int i = 1; i < n - 1; i++)
        b[i * m + j] = a[i * m + j - 1] + a[i * m + j + 1] + a[(i - 1) * m + j];
    __builtin_memcpy(a, b, n * m * sizeof *a);
  }
}
