// Power iteration's inner step: one dependent sum for each row.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, double *y, const double *a, const double *x) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < m; j++)
      sum += a[i * m + j] * x[j];
    y[i] = sum;
  }
}

int main(void) {
  int n = opaque(901), m = opaque(1100);
  double *y = doubles(n), *a = doubles(n * m), *x = doubles(m);
  TIMED(for (int rep = 0; rep < 150; rep++) kernel(n, m, y, a, x));
  hash(y, sizeof *y * n);
  return report();
}
