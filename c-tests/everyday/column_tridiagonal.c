// An implicit step down each column, with the eliminated coefficients in a scratch line.
#include "../kernels/bench.h"

KERNEL void kernel(int rows, int cols, double *u, const double *k, double *upper) {
  for (int x = 0; x < cols; x++) {
    upper[0] = 0;
    for (int y = 1; y < rows; y++) {
      double pivot = 1 / (1 + k[y * cols + x] * (2 - upper[y - 1]));
      upper[y] = k[y * cols + x] * pivot;
      u[y * cols + x] = (u[y * cols + x] + k[y * cols + x] * u[(y - 1) * cols + x]) * pivot;
    }
    for (int y = rows - 2; y >= 0; y--) u[y * cols + x] += upper[y] * u[(y + 1) * cols + x];
  }
}

int main(void) {
  int rows = opaque(600), cols = opaque(701);
  double *u = doubles(rows * cols), *k = doubles(rows * cols), *upper = doubles(rows);
  TIMED(for (int step = 0; step < 20; step++) kernel(rows, cols, u, k, upper));
  hash(u, sizeof(double) * rows * cols), hash(upper, sizeof(double) * rows);
  return report();
}
