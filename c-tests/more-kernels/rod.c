// A stencil in one dimension.
#include "../kernels/bench.h"

KERNEL void kernel(int steps, int n, double *u, double *v) {
  for (int t = 0; t < steps; t++) {
    for (int x = 1; x < n - 1; x++)
      v[x] = 0.3 * (u[x - 1] + u[x] + u[x + 1]);
    for (int x = 1; x < n - 1; x++)
      u[x] = 0.3 * (v[x - 1] + v[x] + v[x + 1]);
  }
}

int main(void) {
  int n = opaque(4000000);
  void *u = doubles(n), *v = doubles(n);
  TIMED(kernel(opaque(24), n, u, v));
  hash(u, 8 * n);
  return report();
}
