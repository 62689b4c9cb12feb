// Four dot products at a time, each in a variable of its own.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, int len, double *out, const double *x, const double *w) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j + 3 < m; j += 4) {
      double s0 = 0, s1 = 0, s2 = 0, s3 = 0;
      for (int k = 0; k < len; k++) {
        double v = x[i * len + k];
        s0 += v * w[j * len + k], s1 += v * w[(j + 1) * len + k];
        s2 += v * w[(j + 2) * len + k], s3 += v * w[(j + 3) * len + k];
      }
      out[i * m + j] = s0, out[i * m + j + 1] = s1, out[i * m + j + 2] = s2, out[i * m + j + 3] = s3;
    }
}

int main(void) {
  int n = opaque(600), m = opaque(640), len = opaque(768);
  double *out = doubles(n * m), *x = doubles(n * len), *w = doubles(m * len);
  TIMED(kernel(n, m, len, out, x, w));
  hash(out, sizeof(double) * n * m);
  return report();
}
