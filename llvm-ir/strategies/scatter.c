// Taken by `i + k`, the scattered terms are a filter, whose outputs run as lanes.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}matrix L1 L2 =
// CHECK-SAME: vectorize L1=

void polynomials(int n, int m, double *restrict y, double *restrict x, double *restrict h) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < m; k++)
      y[i + k] += x[i] * h[k];
}
