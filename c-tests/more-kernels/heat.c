// A seven-point stencil in three dimensions, with a copy back after each step.
#include "../kernels/bench.h"

KERNEL void kernel(int steps, int n, float u[n][n][n], float v[n][n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          v[z][y][x] = 0.4f * u[z][y][x] + 0.1f * (u[z - 1][y][x] + u[z + 1][y][x] + u[z][y - 1][x] +
                                                   u[z][y + 1][x] + u[z][y][x - 1] + u[z][y][x + 1]);
    for (int z = 1; z < n - 1; z++)
      for (int y = 1; y < n - 1; y++)
        for (int x = 1; x < n - 1; x++)
          u[z][y][x] = v[z][y][x];
  }
}

int main(void) {
  int n = opaque(226);
  void *u = floats(n * n * n), *v = floats(n * n * n);
  TIMED(kernel(opaque(12), n, u, v));
  hash(u, sizeof(float) * n * n * n);
  return report();
}
