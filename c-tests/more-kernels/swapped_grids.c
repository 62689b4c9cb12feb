// A stencil whose two grids trade places after each step.
#include "../kernels/bench.h"

KERNEL void kernel(int steps, int n, double *u, double *v) {
  for (int t = 0; t < steps; t++) {
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++)
        v[y * n + x] =
            0.25 * (u[(y - 1) * n + x] + u[(y + 1) * n + x] + u[y * n + x - 1] + u[y * n + x + 1]);
    double *w = u;
    u = v;
    v = w;
  }
}

int main(void) {
  int n = opaque(2000);
  void *u = doubles(n * n), *v = doubles(n * n);
  TIMED(kernel(opaque(32), n, u, v));
  hash(u, 8 * n * n);
  return report();
}
