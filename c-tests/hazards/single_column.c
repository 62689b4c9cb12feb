// Column means of a table that has one column at run time: after an interchange the inner loop has one iteration.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int m, const double *a, double *mean) {
  for (int j = 0; j < m; j++) {
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a[i * m + j];
    mean[j] = sum / n;
  }
}

int main(void) {
  int n = opaque(5000), m = opaque(1);
  double *a = doubles(n * m), *mean = doubles(m);
  TIMED(for (int round = 0; round < 30000; round++) kernel(n, m, a, mean));
  hash(mean, m * sizeof *mean);
  return report();
}
