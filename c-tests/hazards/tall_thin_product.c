// Many points times one small matrix: a product with one long side and two very short ones.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, int p, const float *a, const float *b, float *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      float sum = 0;
      for (int k = 0; k < p; k++) sum += a[i * p + k] * b[k * m + j];
      c[i * m + j] = sum;
    }
}

int main(void) {
  int n = opaque(20000), m = opaque(1), p = opaque(3);
  float *a = floats(n * p), *b = floats(p * m), *c = floats(n * m);
  TIMED(for (int round = 0; round < 3000; round++) kernel(n, m, p, a, b, c));
  hash(c, n * m * sizeof *c);
  return report();
}
