// A product of polynomials, which scatters each term.
#include "../kernels/bench.h"

KERNEL void kernel(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      c[i + j] += a[i] * b[j];
}

int main(void) {
  int n = opaque(20000);
  void *c = doubles(2 * n), *a = doubles(n), *b = doubles(n);
  TIMED(kernel(n, c, a, b));
  hash(c, 16 * n);
  return report();
}
