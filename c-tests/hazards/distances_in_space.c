// Distances between all pairs of points. The number of dimensions is three, but known only at run time.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int dimensions, const double *points, double *out) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int d = 0; d < dimensions; d++) {
        double gap = points[i * dimensions + d] - points[j * dimensions + d];
        sum += gap * gap;
      }
      out[i * n + j] = sqrt(sum);
    }
}

int main(void) {
  int n = opaque(300), dimensions = opaque(3);
  double *points = doubles(n * dimensions), *out = doubles(n * n);
  TIMED(for (int round = 0; round < 600; round++) kernel(n, dimensions, points, out));
  hash(out, n * n * sizeof *out);
  return report();
}
