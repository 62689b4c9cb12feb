// Gaussian elimination, with the multiplier in a scalar.
#include "../kernels/bench.h"

KERNEL void kernel(int n, double a[n][n], double b[n]) {
  for (int k = 0; k < n - 1; k++)
    for (int i = k + 1; i < n; i++) {
      double f = a[i][k] / a[k][k];
      for (int j = k; j < n; j++)
        a[i][j] -= f * a[k][j];
      b[i] -= f * b[k];
    }
}

int main(void) {
  int n = opaque(1100);
  double *a = doubles(n * n), *b = doubles(n);
  for (int i = 0; i < n; i++)
    a[i * n + i] += n;
  TIMED(kernel(n, (void *)a, b));
  hash(a, 8 * n * n);
  hash(b, 8 * n);
  return report();
}
