// A product of complex matrices, kept as structs.
#include "../kernels/bench.h"

struct z {
  double re, im;
};

KERNEL void kernel(int n, struct z c[n][n], struct z a[n][n], struct z b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double re = 0, im = 0;
      for (int k = 0; k < n; k++) {
        re += a[i][k].re * b[k][j].re - a[i][k].im * b[k][j].im;
        im += a[i][k].re * b[k][j].im + a[i][k].im * b[k][j].re;
      }
      c[i][j].re = re;
      c[i][j].im = im;
    }
}

int main(void) {
  int n = opaque(450);
  void *c = doubles(2 * n * n), *a = doubles(2 * n * n), *b = doubles(2 * n * n);
  TIMED(kernel(n, c, a, b));
  hash(c, 16 * n * n);
  return report();
}
