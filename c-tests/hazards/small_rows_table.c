// A sweep down the columns of a table of short rows, which already fits in the first cache. The test of rows is not free.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, double **a, double **b) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i][j] = 0.5 * a[i][j] + b[i][j];
}

int main(void) {
  int n = opaque(600), m = opaque(3);
  double **a = malloc(n * sizeof *a), **b = malloc(n * sizeof *b);
  for (int i = 0; i < n; i++) a[i] = doubles(m), b[i] = doubles(m);
  for (int i = 0; i < n; i++) {
    int other = n * uniform();
    double *row = a[i];
    a[i] = a[other], a[other] = row;
  }
  TIMED(for (int round = 0; round < 80000; round++) kernel(n, m, a, b));
  for (int i = 0; i < n; i++) hash(a[i], m * sizeof **a);
  return report();
}
