// A scaled product in the manner of BLAS: column-major, with leading dimensions.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int ld, double alpha, double beta, double *c, const double *a, const double *b) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i + k * ld] * b[k + j * ld];
      c[i + j * ld] = alpha * sum + beta * c[i + j * ld];
    }
}

int main(void) {
  int n = opaque(650), ld = opaque(700);
  double *c = doubles(n * ld), *a = doubles(n * ld), *b = doubles(n * ld);
  TIMED(kernel(n, ld, 1.5, 0.25, c, a, b));
  hash(c, sizeof *c * n * ld);
  return report();
}
