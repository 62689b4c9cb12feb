// The sum of each row must keep its order, so the sums of several rows overlap.
//
// RUN: %plan | FileCheck %s
// CHECK: steps: {{.*}}unroll-jam L1=

void multiply(int n, double *restrict y, double a[restrict][n], double *restrict x) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++)
      sum += a[i][j] * x[j];
    y[i] = sum;
  }
}
