// Costly work under a test that almost never holds. Masked vectors would do it for every element.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, const double *restrict level, const double *restrict weight, double *restrict out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      if (level[i * m + j] > 0.9995) {
        double sum = 0;
        for (int k = 0; k < m; k++) sum += weight[k] / (1 + level[i * m + j] * k);
        out[i * m + j] = sum;
      }
}

int main(void) {
  int n = opaque(200), m = opaque(200);
  double *level = doubles(n * m), *weight = doubles(m), *out = doubles(n * m);
  TIMED(for (int round = 0; round < 4000; round++) kernel(n, m, level, weight, out));
  hash(out, n * m * sizeof *out);
  return report();
}
