// A walk down columns that can be interchanged only after a reversal.
#include "../kernels/bench.h"

KERNEL void kernel(int n, double a[n][n]) {
  for (int j = 1; j < n; j++)
    for (int i = 0; i < n - 1; i++)
      a[i][j] += 0.5 * a[i + 1][j - 1];
}

int main(void) {
  int n = opaque(3000);
  void *s = doubles(n * n);
  TIMED(kernel(n, s));
  hash(s, 8 * n * n);
  return report();
}
