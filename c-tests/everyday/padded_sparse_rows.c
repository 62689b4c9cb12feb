// A sparse matrix whose rows are padded to one length and stored by columns (ELLPACK), times a vector.
#include "../kernels/bench.h"

KERNEL void kernel(int n, int width, const int *column, const double *value, const double *x, double *y) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int at = 0; at < width; at++) sum += value[at * n + i] * x[column[at * n + i]];
    y[i] = sum;
  }
}

int main(void) {
  int n = opaque(9000), width = opaque(120), *column = ints(n * width);
  double *value = doubles(n * width), *x = doubles(1001), *y = doubles(n);
  TIMED(for (int round = 0; round < 20; round++) kernel(n, width, column, value, x, y));
  hash(y, sizeof(double) * n);
  return report();
}
