// Three passes over long vectors.
#include "../kernels/bench.h"

KERNEL void kernel(int n, float *a, float *b, float *c, const float *x) {
  for (int i = 0; i < n; i++)
    a[i] = 2 * x[i] + 1;
  for (int i = 0; i < n; i++)
    b[i] = a[i] * x[i];
  for (int i = 1; i < n - 1; i++)
    c[i] = b[i - 1] + b[i + 1] + a[i];
}

int main(void) {
  int n = opaque(12000000);
  void *a = floats(n), *b = floats(n), *c = floats(n), *x = floats(n);
  TIMED(for (int r = 0; r < 4; r++) kernel(n, a, b, c, x));
  hash(c, 4 * n);
  return report();
}
